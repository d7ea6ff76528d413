"""Sums for so many groups that a block should pay only for those that it has."""

from dataclasses import dataclass, replace

import numpy as np

from ogive.columns import Array
from ogive.fitting.groups import Grouping
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block, rows_of

MANY_GROUPS = 2_000


def in_groups(sample: Sample[Block], grouping: Grouping) -> Sample[Block]:
    """Rows in memory are taken in the order of their groups, if those are many, so that a block has few."""
    portion, stride = sample.portion, sample.plan.selection.stride
    if portion is None or grouping.count < MANY_GROUPS:
        return sample
    rows = np.arange(portion.count) if portion.kept is None else portion.kept
    keys = replace(portion.frame, columns={axis.name: portion.frame[axis.name] for axis in grouping.axes}).take(rows)
    # Sixteen bits keep neighbours together, and let NumPy sort by radix.
    coarse = grouping.codes(Block(keys, stride=stride)) // (grouping.count // 2**16 + 1)
    order = np.argsort(coarse.astype(np.uint16), kind="stable")
    return replace(sample, portion=replace(portion, kept=rows[rows_of(order, stride)], pilots={}), memory=None)


def groups_in(block: Block, grouping: Grouping | None) -> tuple[Array, Array | None]:
    """The groups that the block has, and each observation's place among them."""
    if grouping is None:
        return np.zeros(1, np.intp), None
    codes = grouping.codes(block)
    has_rows = np.bincount(codes, minlength=grouping.count) > 0
    return np.flatnonzero(has_rows), codes if has_rows.all() else (np.cumsum(has_rows) - 1)[codes]


@dataclass
class ByGroup:
    """The last axis of `sums` runs over the groups `present`, out of `count`."""

    sums: Array
    present: Array
    count: int

    def table(self) -> Array:
        if len(self.present) < self.count:
            sums = np.zeros((*self.sums.shape[:-1], self.count))
            sums[..., self._places] = self.sums
            self.sums, self.present = sums, np.arange(self.count)
        return self.sums

    @property
    def _places(self) -> slice | Array:
        first, last = self.present[[0, -1]]
        return slice(first, last + 1) if last - first + 1 == len(self.present) else self.present

    def __add__(self, other: "ByGroup") -> "ByGroup":
        self.table()[..., other._places] += other.sums
        return self
