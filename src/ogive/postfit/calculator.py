"""Estimands on a block of rows, each with its exact gradient in the parameters."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ogive.columns import Array, Frame
from ogive.design.indexes import Indexes, Slot
from ogive.design.layout import Reading
from ogive.numerics.jet import Value, add_to, times
from ogive.postfit.changes import Change, changed
from ogive.postfit.estimands import Estimand, Level, Situation, Slope
from ogive.postfit.reducers import Reducer, Sums
from ogive.postfit.responses import Response, responses
from ogive.postfit.sweeps import Shift, Sweep, find_sweeps, shifted
from ogive.postfit.target import Target

TILE = 200_000
"""A sweep works on about this many predictions at a time, so that they stay in the cache."""


class Direction(NamedTuple):
    """How the indexes move with a variable: as a map from the parameters, and at the estimates."""

    slots: Sequence[Slot]
    moves: dict[int, Value]


class Read(NamedTuple):
    reading: Reading
    indexes: Indexes
    values: Array


Reader: TypeAlias = Callable[[Situation], Read]


class Calculator:
    """Works out every estimand under each of the `settings`. `order` is 0 if no gradients are wanted, else 1.

    It can take situations in sweeps only if its results are to be `summed`. `constant` keeps the directions that are
    the same in all rows.
    """

    def __init__(
        self,
        target: Target,
        estimands: Sequence[Estimand],
        order: int,
        settings: Sequence[Sequence[Change]],
        summed: bool,
    ) -> None:
        self.target, self.estimands, self.order, self.settings = target, estimands, order, settings
        self.slopes = {e: each for e, each in enumerate(estimands) if isinstance(each, Slope)}
        self.constant: dict[Slope, Direction] = {}
        bases = [each.less for each in estimands if isinstance(each, Level) and each.less is not None]
        own = {base: i for i, base in enumerate(dict.fromkeys(bases))}
        self.levels = {
            e: [own.setdefault(side, len(own)) for side in each if side is not None]
            for e, each in enumerate(estimands)
            if isinstance(each, Level)
        }
        self.each_setting = len(own)
        self.situations = [each._replace(changes=(*setting, *each.changes)) for setting in settings for each in own]
        plain = {i: each.changes for i, each in enumerate(self.situations) if each.target is None and summed}
        self.sweeps = list(find_sweeps(target.layout, plain))
        outcomes = next((each.target for each in own if each.target), target).outcomes
        self.shape = (len(settings), len(estimands), len(outcomes))
        self.value_count = math.prod(self.shape)

    def __call__(self, frame: Frame, reducer: Reducer) -> tuple[Array, dict[int, list[str]]]:
        """The reducer's results by setting, estimand and outcome. Also why some could not be worked out."""
        observed = cache(partial(self._read, frame, Situation()))

        def read(situation: Situation) -> Read:
            return observed() if situation == Situation() else self._read(frame, situation)

        out = None
        for place, result in chain(self._all_slopes(read, reducer), self._all_levels(read, reducer)):
            found = reducer.finish(result)
            if out is None:
                out = np.empty((*self.shape, *found.shape[1:]))
            out[place] = found
        assert out is not None
        known = np.isfinite(reducer.values(out))
        unknown = [] if known.all() else np.argwhere(~known.all(axis=(2, 3))).tolist()
        return out, {e: [self._problem(frame, s, e)] for e, s in {e: s for s, e in unknown}.items()}

    def _problem(self, frame: Frame, s: int, e: int) -> str:
        if e in self.slopes:
            situations, remedy = [Situation(tuple(self.settings[s]))], ": give change="
        else:
            situations, remedy = [self.situations[s * self.each_setting + side] for side in self.levels[e]], ""
        reasons = (reason for each in situations for reason in self._reading(frame, each).problems())
        return next(filter(None, reasons), f"it is infinite or undefined{remedy}")

    def _reading(self, frame: Frame, situation: Situation) -> Reading:
        layout, stride = (situation.target or self.target).layout, self.target.layout.stride
        if situation.copies and layout.long:
            columns = [*range(stride), *situation.copies]
            frame = frame.take((np.arange(0, len(frame), stride)[:, None] + columns).ravel())
        return Reading(layout, changed(frame, layout, situation.changes))

    def _read(self, frame: Frame, situation: Situation) -> Read:
        reading = self._reading(frame, situation)
        return Read(reading, *reading.at(self.target.theta))

    def _all_levels(self, read: Reader, reducer: Reducer) -> Iterator[tuple[Any, Any]]:
        swept = {i: found for sweep in self.sweeps for i, found in self._swept(sweep, read, reducer)}
        bases: dict[int, list[tuple[slice, Any]]] = {}

        def in_situation(i: int) -> list[tuple[slice, Any]]:
            if i in swept or i in bases:
                return swept.get(i) or bases[i]
            _, indexes, index = read(self.situations[i])
            return self._predictions(self.situations[i].target or self.target, index, indexes.slots, reducer)

        for s in range(len(self.settings)):
            for e, sides in self.levels.items():
                first, *less = (s * self.each_setting + side for side in sides)
                found = in_situation(first)
                for base in less:
                    bases = {base: in_situation(base)}  # the contrasts of a category share their base
                    found = [(q, reducer.difference(a, b)) for (q, a), (_, b) in zip(found, bases[base], strict=True)]
                bases = bases if less else {first: found}  # a scenario's start is its base
                yield from (((s, e, q), result) for q, result in found)
                reducer.forget()

    def _swept(self, sweep: Sweep, read: Reader, reducer: Reducer) -> Iterator[tuple[int, list[tuple[slice, Any]]]]:
        reading, indexes, index = read(Situation() if sweep.from_observed else self.situations[sweep.members[0]])
        if sweep.from_observed and np.isnan(index).any():
            return  # what a row lacks may be just what the situations set
        # A category that is set to its base has no entries left to add up.
        indexes = indexes.remade(lambda each: replace(each, strips=tuple(s for s in each.strips if s.codes.any())))
        shifts, size = sweep.shifts(reading.frame), max(TILE // index.size, 2 + 6 // len(index))
        for start in range(0, len(sweep.members) if shifts else 0, size):
            some = [shift._replace(steps=shift.steps[start : start + size]) for shift in shifts]
            found = self._predictions(
                self.target, shifted(index, some, self.target.theta), [*indexes.slots, *some], reducer
            )
            for at, member in enumerate(sweep.members[start : start + size]):
                yield member, [(q, result[:, at]) for q, result in found]
        reducer.forget()

    def _predictions(
        self, target: Target, index: Array, slots: Sequence[Slot | Shift], reducer: Reducer
    ) -> list[tuple[slice, Any]]:
        found = []
        for response in responses(target, index, self.order):
            gradient = [(slots, response.first())] if self.order else []
            found.append((response.outcomes, reducer.reduce(response.value, gradient, self._mask(index, response))))
        return found

    def _all_slopes(self, read: Reader, reducer: Reducer) -> Iterator[tuple[Any, Any]]:
        for s, setting in enumerate(self.settings if self.slopes else ()):
            rows = read(Situation(tuple(setting)))
            directions = {e: self._direction(rows.reading, slope) for e, slope in self.slopes.items()}
            for response in responses(self.target, rows.values, self.order + 1):
                for e, result in self._slopes(rows, response, directions, reducer):
                    yield (s, e, response.outcomes), result
            reducer.forget()

    def _slopes(
        self, rows: Read, response: Response, directions: dict[int, Direction], reducer: Reducer
    ) -> Iterator[tuple[int, Any]]:
        def along(moves: dict[int, Value], direct: Any, mask: Array | None) -> Any:
            slope, bends = response.along(moves)
            if rows.indexes.offset is not None:
                slope[:, np.isnan(rows.indexes.offset).any(axis=0)] = np.nan
            return reducer.reduce(slope, [(rows.indexes.slots, bends), *direct] if self.order else [], mask)

        unit = cache(lambda m: along({m: 1.0}, [], None))
        for e, slope in self.slopes.items():
            slots, moves = direction = directions[e]
            mask = self._mask(rows.values, response, slope.alternative)
            is_shared = slope in self.constant and 0 < len(moves) <= len(self.slopes)
            if is_shared and mask is None and isinstance(reducer, Sums):
                # The index moves equally in all rows, so variables share the sums for a unit move.
                yield e, _combined({m: unit(m) for m in moves}, direction)
            else:
                factor = self._factor(rows.reading, slope)
                scaled = {m: times(move, factor) for m, move in moves.items()}
                yield e, along(scaled, [(slots, response.first(factor))], mask)

    def _direction(self, reading: Reading, slope: Slope) -> Direction:
        if slope in self.constant:
            return self.constant[slope]
        moving = reading.slopes(slope.variable, slope.alternative)
        direction = Direction(moving.slots, moving.moves(self.target.theta))
        if moving.offset is not None:
            add_to(direction.moves, 0, moving.offset[0])
        if reading.rows > 1 and not slope.logarithmic and all(len(move) == 1 for move in direction.moves.values()):
            self.constant[slope] = direction
        return direction

    def _factor(self, reading: Reading, slope: Slope) -> Value:
        if not slope.logarithmic:
            return 1.0
        return reading.frame.numbers(slope.variable)[slope.alternative or 0 :: reading.layout.stride].astype(float)

    def _mask(self, index: Array, response: Response, alternative: int | None = None) -> Array | None:
        """A relative change has a meaning only where the alternatives concerned are on offer."""
        if not (self.target.logged and self.target.layout.long):
            return None
        offered = index[response.outcomes] != -np.inf
        return offered if alternative is None else offered & (index[alternative] != -np.inf)


def _combined(unit: dict[int, Array], direction: Direction) -> Array:
    out = reduce(np.add, [unit[m] * move[0] for m, move in direction.moves.items()])
    out[:, -1] = next(iter(unit.values()))[:, -1]
    for m, matrix, at in direction.slots:
        out[:, at][:, matrix.places] += matrix.dense * unit[m][:, -2, None]
    return out
