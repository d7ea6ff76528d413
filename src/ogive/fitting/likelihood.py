"""Maximum likelihood: a start from a pilot or a simpler family, then Newton's method on all rows."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ogive.columns import Array
from ogive.design.matrix import NARROW
from ogive.engine.newton import (
    NO_MAXIMUM,
    TOLERANCE,
    UNWATCHED,
    Function,
    Maximum,
    Point,
    Visit,
    Watcher,
    maximise,
    restricted,
)
from ogive.engine.pacing import ROUGHLY, Guide
from ogive.errors import ConvergenceError
from ogive.fitting.problem import Likelihood, Problem, Solution
from ogive.fitting.selection import Block
from ogive.fitting.separation import refuse_separation
from ogive.numerics.linear import null_space

RIDGE = 1e6
"""An extra whose variance the other parameters inflate this much is not identified."""
DEAR_ROWS = 500_000
"""Beyond this a pass is dear, and the last one is spared if standard errors are right to nine digits without it."""
PASS_NUMBERS = 300_000
"""Python's share of a pass takes as long as reading this many numbers."""
PILOT_TOLERANCE = 0.03
PILOT_PRIOR = 0.7
"""A prior worth this many rows keeps a pilot finite where it lacks a rare level or a rare event."""


@dataclass
class FamilyWatcher(Watcher):
    """`unchecked` is the likelihood, until it has been searched for separation. `share` is that of the rows climbed."""

    problem: Problem
    unchecked: Likelihood | None
    share: float = 1.0

    def opening(self, gain: float) -> float:
        """A binary model first steps to least squares. Divided by 1 − R², that is the linear discriminant."""
        if self.problem.family.kind != "binary" or "start" in self.problem.request.options:
            return 1.0
        return 1 / (1 - min(gain / (self.share * self.problem.size.weight), 0.5))

    def steer(self, theta: Array, step: Array) -> Array:
        family, layout = self.problem.family, self.problem.layout
        family.check(layout.extra(theta))
        if math.isinf(family.stride):
            return step
        return step * (family.stride / np.abs(layout.extra(step)).max(initial=family.stride))

    def slow(self) -> None:
        if likelihood := self.unchecked:
            self.unchecked = None
            refuse_separation(self.problem, likelihood.rows)

    def failed(self, theta: Array) -> None:
        self.problem.family.check(self.problem.layout.extra(theta), failed=True)


def maximum_likelihood(problem: Problem, start: Array | None = None) -> Solution:
    simpler = problem.family.simpler()
    if start is None and simpler:
        first = maximum_likelihood(problem.with_family(simpler))
        factor, extra = problem.family.start_from(problem.layout.extra(problem.start()))
        start = np.concatenate([first.theta * factor, extra])
    top = climb(problem, problem.likelihood(), problem.start() if start is None else start)
    # The simpler family has shown that the columns differ. Extras can still trade off exactly against them.
    inflation = problem.layout.extra(top.covariance.diagonal() * top.information.diagonal())
    if simpler and inflation.max(initial=0.0) > RIDGE:
        problem.family.check(problem.layout.extra(top.theta), failed=True)
        raise ConvergenceError(NO_MAXIMUM)
    return solution_at(problem, top)


def solution_at(problem: Problem, top: Maximum, *notes: str) -> Solution:
    notes = (*notes, *problem.family.notes(problem.layout.extra(top.theta)))
    return Solution(problem, top.theta, top.value, top.covariance, top.path, notes)


def climb(problem: Problem, likelihood: Likelihood, start: Array) -> Maximum:
    watcher, size = FamilyWatcher(problem, likelihood), problem.size.observations
    warm = from_pilot(problem, likelihood, start)
    guide = _piloted_guide(problem, warm) if warm else _guide(problem, size)
    if guide:
        # A pilot can miss an outlier that matters.
        floor = (warm.top.value - 10 * abs(warm.top.value)) / warm.share if warm else -math.inf
        tolerance = TOLERANCE * (4 if size > DEAR_ROWS else 1)
        with suppress(ConvergenceError):
            near = warm.top.theta if warm else start
            return maximise(
                likelihood, near, problem.scale, guide=guide, tolerance=tolerance, floor=floor, watcher=watcher
            )
    return maximise(likelihood, start, problem.scale, watcher=watcher)


def climb_within(
    function: Function,
    scale: Array,
    start: Array,
    restrictions: Array,
    tolerance: float = TOLERANCE,
    watcher: Watcher = UNWATCHED,
) -> Maximum:
    """The maximum among the points at which `restrictions @ theta` is what it is at the start."""
    directions = null_space(restrictions / scale) / scale[:, None]
    count = directions.shape[1]
    plane = _OnPlane(watcher, start, directions)
    top = maximise(
        restricted(function, start, directions), np.zeros(count), np.ones(count), tolerance=tolerance, watcher=plane
    )
    path = [Visit(start + directions @ visit.theta, visit.value) for visit in top.path]
    return Maximum(path[-1].theta, top.value, top.information, directions @ top.covariance @ directions.T, path)


@dataclass
class _OnPlane(Watcher):
    whole: Watcher
    origin: Array
    directions: Array

    def steer(self, theta: Array, step: Array) -> Array:
        wanted = self.directions @ step
        allowed = self.whole.steer(self.origin + self.directions @ theta, wanted)
        return step if allowed is wanted else step * (allowed @ wanted / max(wanted @ wanted, 1e-300))

    def slow(self) -> None:
        self.whole.slow()


class Warm(NamedTuple):
    """A pilot's maximum, and its share of the weight."""

    top: Maximum
    share: float
    likelihood: Likelihood


def from_pilot(problem: Problem, likelihood: Likelihood, start: Array) -> Warm | None:
    rows = likelihood.rows.pilot(len(start))
    if rows is likelihood.rows or "start" in problem.request.options:
        return None
    pilot, weight = replace(likelihood, rows=rows.remembering()), problem.size.weight
    precision = PILOT_PRIOR * weight / problem.size.observations * problem.scale**2

    def penalised(theta: Array, order: int) -> Point:
        value, gradient, information = pilot(theta, 1 if order == 1 else ROUGHLY)
        pull = precision * (theta - start)
        if information is not None:
            information[np.diag_indices_from(information)] += precision
        return Point(value - pull @ (theta - start) / 2, gradient - pull, information)

    share = problem.sample.pilot(len(start)).sum(_weight) / weight
    guide, watcher = _guide(problem, problem.size.observations / rows.every), FamilyWatcher(problem, None, share)
    try:
        top = maximise(penalised, start, problem.scale, guide=guide, tolerance=PILOT_TOLERANCE, watcher=watcher)
    except ConvergenceError:
        return None
    return Warm(top, share, pilot)


def _weight(block: Block) -> float:
    return block.total_weight


def _guide(problem: Problem, observations: float) -> Guide | None:
    """None if every step should have its Hessian."""
    cost = _hessian_cost(problem, observations)
    return Guide(None, cost) if cost > 2.5 and "start" not in problem.request.options else None


def _piloted_guide(problem: Problem, warm: Warm) -> Guide:
    size, every = problem.size.observations, warm.likelihood.rows.every
    rate = min(1.2 * math.sqrt(problem.layout.size * every / size), 0.5)
    # A bend takes three passes over the pilot.
    is_cheap = 3 * _pass_numbers(problem, size / every) < _pass_numbers(problem, size) / 4
    gradient = (lambda theta: warm.likelihood(theta, 1).gradient / warm.share) if is_cheap else None
    cost = _hessian_cost(problem, size)
    return Guide(warm.top.covariance * warm.share if cost > 1.2 else None, cost, rate, gradient)


def _pass_numbers(problem: Problem, observations: float) -> float:
    layout = problem.layout
    return observations * (sum(d.dense_count for d in layout.designs) + 16 * layout.index_count) + PASS_NUMBERS


def _hessian_cost(problem: Problem, observations: float) -> float:
    """Of a rough one and its inverse, in gradient passes, as measured. Beside reading a file, it is nearly free."""
    if problem.sample.portion is None:
        return 1.0
    layout, numbers = problem.layout, _pass_numbers(problem, observations)
    columns = min(sum(design.dense_count for design in layout.designs) * layout.index_count, 2 * NARROW)
    extra = 0.3 + math.sqrt(columns) / 4 + sum(len(design.strips) for design in layout.designs) / 2
    # The dummies of one large category are eliminated at little cost.
    largest = max((len(strip.columns) for design in layout.designs for strip in design.strips), default=0)
    inverting = layout.size**2 * ((layout.size - largest) / 4 + 20)
    return 1 + (extra * (numbers - PASS_NUMBERS) + inverting) / numbers
