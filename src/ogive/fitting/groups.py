"""Number the groups that one or more columns make, in the same way in every block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from ogive.columns import Array, Column, Frame, Labels
from ogive.errors import OptionError, listing
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block

MOST_GROUPS = 100_000
"""For groups that become rows of a table."""


@dataclass(frozen=True)
class Grouping:
    """`keys` has each column's value in every group, with None for a missing one."""

    codes: Callable[[Frame], Array]
    count: int
    keys: dict[str, list[Any]]


def find_groups(
    sample: Sample[Block], names: Sequence[str], count_only: bool = False, only_used: bool = False
) -> Grouping:
    """Groups in sorted order. With `count_only` there are no keys, and unless `only_used` some groups may have no rows."""
    labels = [sample.labels(name) for name in names]
    if count_only and not only_used and len(names) == 1 and labels[0] is not None:
        return Grouping(partial(_positions, names[0], None), len(labels[0].levels), {})
    values = [
        None if each is not None else _distinct(sample, partial(_column, name))
        for name, each in zip(names, labels, strict=True)
    ]
    shape = [len(found) if each is None else len(each.levels) + 1 for found, each in zip(values, labels, strict=True)]  # type: ignore[arg-type]
    cells = partial(
        _cells, [partial(_positions, name, found) for name, found in zip(names, values, strict=True)], shape
    )
    present = _distinct(sample, cells)
    keys: dict[str, list[Any]] = {}
    if not count_only:
        if len(present) > MOST_GROUPS:
            raise OptionError(f"{listing(names)} makes over {MOST_GROUPS:,} groups: group by something coarser.", "by")
        for name, at, found, each in zip(names, np.unravel_index(present, shape), values, labels, strict=True):
            if each is not None:
                keys[name] = [each.levels[i] if i < len(each.levels) else None for i in at.tolist()]
            else:
                keys[name] = [None if value != value else value for value in found[at].tolist()]  # type: ignore[index]
    return Grouping(partial(_look_up, cells, present), len(present), keys)


def _column(name: str, frame: Frame) -> Column:
    return frame[name]


def _distinct(sample: Sample[Block], values: Callable[[Frame], Any]) -> Array:
    return _unique(sample.gathered(lambda block: _unique(values(block.units().frame))))


def _unique(values: Array) -> Array:
    """Sorting is several times quicker than NumPy's hashing here."""
    ordered = np.sort(values)
    fresh = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    return ordered[np.concatenate([[True], fresh])]


def _positions(name: str, values: Array | None, frame: Frame) -> Array:
    column = frame[name]
    if isinstance(column, Labels):
        return np.where(column.codes < 0, len(column.levels), column.codes.astype(np.intp))
    assert values is not None
    return np.searchsorted(values, column)


def _cells(positions: list[Callable[[Frame], Array]], shape: list[int], frame: Frame) -> Array:
    return reduce(lambda cells, each: cells * each[1] + each[0](frame), zip(positions, shape, strict=True), np.intp(0))  # type: ignore[return-value, arg-type]


def _look_up(cells: Callable[[Frame], Array], present: Array, frame: Frame) -> Array:
    return cells(frame) if present[-1] == len(present) - 1 else np.searchsorted(present, cells(frame))
