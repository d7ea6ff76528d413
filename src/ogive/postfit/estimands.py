"""Predictions, their differences and their slopes on a block, each with its exact gradient in the parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ogive.columns import Array, Frame
from ogive.design.indexes import Indexes
from ogive.design.layout import Reading
from ogive.numerics.jet import Jet, Value, add_to, times
from ogive.postfit.changes import Change, changed
from ogive.postfit.reducers import Gradient, Reducer, Sums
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


class Direction(NamedTuple):
    """How the indexes move with a variable: as a map from the parameters, and at the estimates."""

    indexes: Indexes
    moves: dict[int, Value]


@dataclass(eq=False)
class Calculator:
    """`order` is 0 if no gradients are wanted, else 1. `constant` keeps directions that are the same in all rows."""

    target: Target
    estimands: Sequence[Estimand]
    order: int
    constant: dict[Slope, Direction] = field(default_factory=dict)

    def __call__(self, frame: Frame, reducer: Reducer) -> tuple[list[list[Array]], dict[int, list[str]]]:
        """For each estimand, a result for each outcome. Also why some could not be worked out."""
        results: list[list[Array]] = [[] for _ in self.estimands]
        problems: dict[int, list[str]] = {}
        reading = Reading(self.target.layout, frame)
        for e, result, read in chain(self._slopes(reading, reducer), self._levels(reading, reducer)):
            results[e].append(reducer.finish(result))
            if e not in problems and not reducer.is_known(result):
                reasons = (reason for each in read for reason in each.problems())
                remedy = ": give change=" if isinstance(self.estimands[e], Slope) else ""
                problems[e] = [next(filter(None, reasons), f"it is infinite or undefined{remedy}")]
        return results, problems

    def _levels(self, observed: Reading, reducer: Reducer) -> Iterator[tuple[int, Any, list[Reading]]]:
        base = None
        for e, level in enumerate(self.estimands):
            if isinstance(level, Level):
                found, reading = self._in_situation(observed, level.situation, reducer)
                read = [reading]
                if level.less is not None:
                    if base is None or base[0] is not level.less:  # the contrasts of a category share their base
                        base = level.less, *self._in_situation(observed, level.less, reducer)
                    found = [reducer.difference(each, other) for each, other in zip(found, base[1], strict=True)]
                    read.append(base[2])
                yield from ((e, result, read) for result in found)

    def _in_situation(self, observed: Reading, situation: Situation, reducer: Reducer) -> tuple[list[Any], Reading]:
        target, frame, stride = situation.target or self.target, observed.frame, self.target.layout.stride
        if situation.copies and target.layout.long:
            columns = [*range(stride), *situation.copies]
            frame = frame.take((np.arange(0, len(frame), stride)[:, None] + columns).ravel())
        reading = Reading(target.layout, changed(frame, target.layout, situation.changes))
        indexes = reading.indexes()
        index = indexes.values(target.theta)
        jets = enumerate(target.jets(index, self.order))
        return [reducer.reduce(jet.value, [(indexes, jet.first)], self._mask(index, q, q)) for q, jet in jets], reading

    def _slopes(self, reading: Reading, reducer: Reducer) -> Iterator[tuple[int, Any, list[Reading]]]:
        slopes = {e: each for e, each in enumerate(self.estimands) if isinstance(each, Slope)}
        if not slopes:
            return
        indexes = reading.indexes()
        index = indexes.values(self.target.theta)
        directions = {e: self._direction(reading, slope) for e, slope in slopes.items()}
        for q, jet in enumerate(self.target.jets(index, self.order + 1)):
            unit: dict[int, Array] = {}
            for e, slope in slopes.items():
                moving = directions[e].indexes
                mask = self._mask(index, q, q if slope.alternative is None else slope.alternative)
                moves = {m: move for m, move in directions[e].moves.items() if m in jet.first}
                if isinstance(reducer, Sums) and slope in self.constant and mask is None and moves:
                    # The index moves equally in all rows, so variables share the sums for a unit move.
                    for m in moves.keys() - unit.keys():
                        unit[m] = reducer.reduce(*_along(jet, indexes, {m: 1.0}), None)
                    yield e, _combined(unit, moving, moves), [reading]
                    continue
                factor = self._factor(reading, slope)
                value, gradient = _along(jet, indexes, {m: times(move, factor) for m, move in moves.items()})
                direct = {m: times(jet.first[m], factor) for m in moves} if self.order else {}
                yield (
                    e,
                    reducer.reduce(value, [*gradient, (replace(moving, rows=indexes.rows), direct)], mask),
                    [reading],
                )

    def _direction(self, reading: Reading, slope: Slope) -> Direction:
        if slope in self.constant:
            return self.constant[slope]
        moving = reading.slopes(slope.variable, slope.alternative)
        direction = Direction(moving, moving.moves(self.target.theta))
        if moving.offset is not None:
            add_to(direction.moves, 0, moving.offset[0])
        if reading.rows > 1 and not slope.logarithmic and all(len(move) == 1 for move in direction.moves.values()):
            self.constant[slope] = direction
        return direction

    def _factor(self, reading: Reading, slope: Slope) -> Value:
        if not slope.logarithmic:
            return 1.0
        return reading.frame.numbers(slope.variable)[slope.alternative or 0 :: reading.layout.stride].astype(float)

    def _mask(self, index: Array, outcome: int, alternative: int) -> Array | None:
        """A relative change has a meaning only where the alternatives concerned are on offer."""
        if not (self.target.logged and self.target.layout.long):
            return None
        return (index[outcome] != -np.inf) & (index[alternative] != -np.inf)


def _along(jet: Jet, indexes: Indexes, moves: dict[int, Value]) -> tuple[Array, Gradient]:
    """The jet's slope when the indexes move so, and that slope's gradient if the moves are held fixed."""
    slope = sum((times(jet.first[m], move) for m, move in moves.items()), np.zeros(indexes.rows))
    if indexes.offset is not None:
        slope[np.isnan(indexes.offset).any(axis=0)] = np.nan
    bends: dict[int, Value] = {}
    for (a, b), bend in (jet.second or {}).items():
        for m, other in {(a, b), (b, a)}:
            if m in moves:
                add_to(bends, other, times(bend, moves[m]))
    return slope, [(indexes, bends)]


def _combined(unit: dict[int, Array], moving: Indexes, moves: dict[int, Array]) -> Array:
    out = sum(unit[m] * move[0] for m, move in moves.items())
    assert isinstance(out, np.ndarray)
    out[-1] = unit[next(iter(moves))][-1]
    for m, matrix, at in moving.slots:
        if m in moves:
            out[at][matrix.places] += matrix.dense * unit[m][-2]
    return out
