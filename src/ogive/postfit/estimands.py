"""Predictions, their differences and their slopes on a block, each with its exact gradient in the parameters.

A reducer decides what becomes of the rows: `Sums` adds them up for averages, and `Singly` keeps each one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ogive.columns import Array, Frame
from ogive.design.indexes import GroupSums, Indexes, Pull, Variances, summed
from ogive.design.layout import Reading
from ogive.numerics.jet import Jet, Value, add_to, times
from ogive.postfit.changes import Change, changed
from ogive.postfit.target import Target


class Situation(NamedTuple):
    """The rows with some changes. Alternatives may also be copied, in a `target` that knows of the copies."""

    changes: tuple[Change, ...] = ()
    target: Target | None = None
    copies: tuple[int, ...] = ()


class Level(NamedTuple):
    """The prediction in a situation, less that in another if there is one."""

    situation: Situation = Situation()
    less: Situation | None = None


class Slope(NamedTuple):
    """The derivative along a variable, or along its logarithm."""

    variable: str
    alternative: int | None = None
    logarithmic: bool = False


Estimand: TypeAlias = Level | Slope


class Sums:
    """Its results have a column for each group, and rows for the gradient, the value and the weight."""

    def __init__(self, weight: Array | None, groups: Array | None, count: int, rows: int) -> None:
        self.weight, self.groups, self.count = weight, groups, count
        self.total = self._add_up(np.ones(rows) if weight is None else weight)

    def _add_up(self, values: Array) -> Array:
        return values.sum(keepdims=True) if self.groups is None else np.bincount(self.groups, values, self.count)

    def reduce(
        self, value: Array, parts: Sequence[tuple[Indexes, dict[int, Value]]], size: int, mask: Array | None
    ) -> Array:
        weight = self.weight if mask is None else mask * (1.0 if self.weight is None else self.weight)
        if mask is not None:
            value = np.where(mask, value, 0.0)
            parts = [(indexes, {i: np.where(mask, each, 0.0) for i, each in first.items()}) for indexes, first in parts]
        pulls = [pull for indexes, first in parts for pull in indexes.pulls(first, weight)]
        out = np.empty((size + 2, self.count))
        out[:size] = (
            summed(pulls, size)[:, None]
            if self.groups is None
            else GroupSums(pulls, self.groups, size, self.count).table()
        )
        out[size] = self._add_up(value if weight is None else value * weight)
        out[size + 1] = self.total if mask is None or weight is None else self._add_up(weight)
        return out

    def difference(self, left: Array, right: Array) -> Array:
        return np.concatenate([left[:-1] - right[:-1], left[-1:]])

    def finish(self, result: Array) -> Array:
        return result

    def is_known(self, result: Array) -> bool:
        return not np.isnan(result[-2]).any()


class Singly:
    """Its results have a column for each row, and rows for the value and the variance."""

    def __init__(self, covariance: Array) -> None:
        self.variances = Variances(covariance)

    def reduce(
        self, value: Array, parts: Sequence[tuple[Indexes, dict[int, Value]]], size: int, mask: Array | None
    ) -> Any:
        return value if mask is None else np.where(mask, value, np.nan), [
            p for each, first in parts for p in each.pulls(first)
        ]

    def difference(self, left: Any, right: Any) -> tuple[Array, list[Pull]]:
        return left[0] - right[0], [*left[1], *(pull._replace(vector=-pull.vector) for pull in right[1])]

    def finish(self, result: tuple[Array, list[Pull]]) -> Array:
        value, pulls = result
        return np.array([value, self.variances.of(pulls) + 0 * value])

    def is_known(self, result: tuple[Array, list[Pull]]) -> bool:
        return not np.isnan(result[0]).any()


@dataclass(eq=False)
class Calculator:
    """`order` is 0 if no gradients are wanted, else 1."""

    target: Target
    estimands: Sequence[Estimand]
    order: int
    constant: dict[Slope, tuple[Indexes, dict[int, Array]]] = field(default_factory=dict)

    def __call__(self, frame: Frame, reducer: Sums | Singly) -> tuple[list[list[Array]], dict[int, list[str]]]:
        """For each estimand, a result for each outcome. Also why some could not be worked out."""
        results: list[list[Array]] = [[] for _ in self.estimands]
        problems: dict[int, list[str]] = {}
        slopes = {e: each for e, each in enumerate(self.estimands) if isinstance(each, Slope)}
        if slopes:
            reading = Reading(self.target.layout, frame)
            for e, result in self._slopes(reading, slopes, reducer):
                results[e].append(reducer.finish(result))
                if not reducer.is_known(result):
                    problems[e] = _reasons(reading)
        last: tuple[Any, Any] = (None, None)
        for e, each in enumerate(self.estimands):
            if isinstance(each, Level):
                found, reasons = self._levels(frame, each.situation, reducer)
                if each.less is not None:
                    # The contrasts of a category come in a run, and share their base.
                    last = last if last[0] is each.less else (each.less, self._levels(frame, each.less, reducer))
                    found = [reducer.difference(a, b) for a, b in zip(found, last[1][0], strict=True)]
                    reasons = reasons or last[1][1]
                results[e] = [reducer.finish(result) for result in found]
                problems |= {e: reasons} if reasons else {}
        return results, problems

    def _levels(self, frame: Frame, situation: Situation, reducer: Sums | Singly) -> tuple[list[Any], list[str]]:
        target, stride = situation.target or self.target, self.target.layout.stride
        if situation.copies and target.layout.long:
            columns = [*range(stride), *situation.copies]
            frame = frame.take((np.arange(0, len(frame), stride)[:, None] + columns).ravel())
        reading = Reading(target.layout, changed(frame, target.layout, situation.changes))
        indexes = reading.indexes()
        index = indexes.values(target.theta)
        found = [
            reducer.reduce(jet.value, [(indexes, jet.first)], indexes.size, self._mask(index, q, None))
            for q, jet in enumerate(target.jets(index, self.order))
        ]
        return found, [] if all(map(reducer.is_known, found)) else _reasons(reading)

    def _slopes(self, reading: Reading, slopes: dict[int, Slope], reducer: Sums | Singly) -> Iterator[tuple[int, Any]]:
        target, indexes = self.target, reading.indexes()
        index = indexes.values(target.theta)
        directions = {e: self._direction(reading, slope) for e, slope in slopes.items()}
        for q, jet in enumerate(target.jets(index, self.order + 1)):
            unit: dict[int, Array] = {}
            for e, slope in slopes.items():
                (moving, moves), mask = directions[e], self._mask(index, q, slope.alternative)
                moves = {m: move for m, move in moves.items() if m in jet.first}
                if isinstance(reducer, Sums) and slope in self.constant and mask is None and moves:
                    # The index moves equally in all rows, so variables share the sums for a unit move.
                    for m in moves.keys() - unit.keys():
                        unit[m] = self._along(jet, indexes, None, {m: 1.0}, 1.0, reducer, None)
                    yield e, _combined(unit, moving, moves)
                else:
                    factor = self._factor(reading, slope)
                    yield e, self._along(jet, indexes, moving, moves, factor, reducer, mask)

    def _direction(self, reading: Reading, slope: Slope) -> tuple[Indexes, dict[int, Array]]:
        if slope in self.constant:
            return self.constant[slope]
        moving = reading.slopes(slope.variable, slope.alternative)
        moves = moving.moves(self.target.theta)
        if moving.offset is not None:
            add_to(moves, 0, moving.offset[0])
        if reading.rows > 1 and not slope.logarithmic and all(len(move) == 1 for move in moves.values()):
            self.constant[slope] = moving, moves
        return moving, moves

    def _factor(self, reading: Reading, slope: Slope) -> Value:
        if not slope.logarithmic:
            return 1.0
        return np.asarray(reading.frame[slope.variable], float)[slope.alternative or 0 :: reading.layout.stride]

    def _along(
        self,
        jet: Jet,
        indexes: Indexes,
        moving: Indexes | None,
        moves: dict[int, Value],
        factor: Value,
        reducer: Any,
        mask: Any,
    ) -> Any:
        moves = {m: times(move, factor) for m, move in moves.items()}
        value = sum(
            (times(jet.first[m], move) for m, move in moves.items()),
            0 * jet.value if mask is None else np.zeros(len(mask)),
        )
        bends: dict[int, Value] = {}
        for (a, b), bend in (jet.second or {}).items():
            for m, other in {(a, b), (b, a)}:
                if m in moves:
                    add_to(bends, other, times(bend, moves[m]))
        parts = [(indexes, bends)]
        if moving and self.order:
            parts.append((replace(moving, rows=indexes.rows), {m: times(jet.first[m], factor) for m in moves}))
        return reducer.reduce(value, parts, indexes.size, mask)

    def _mask(self, index: Array, outcome: int, alternative: int | None) -> Array | None:
        """A relative change has a meaning only where the alternatives concerned are on offer."""
        if not (self.target.logged and self.target.layout.long):
            return None
        return (index[outcome] != -np.inf) & (index[outcome if alternative is None else alternative] != -np.inf)


def _combined(unit: dict[int, Array], moving: Indexes, moves: dict[int, Array]) -> Array:
    out = sum(unit[m] * move[0] for m, move in moves.items())
    assert isinstance(out, np.ndarray)
    out[-1] = unit[next(iter(moves))][-1]
    for m, matrix, at in moving.slots:
        if m in moves:
            out[at][matrix.places] += matrix.dense * unit[m][-2]
    return out


def _reasons(reading: Reading) -> list[str]:
    return [next(filter(None, reading.problems()), "the quantity is undefined")]
