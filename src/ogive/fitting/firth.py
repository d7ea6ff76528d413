"""Firth's penalty for binary models: half the log determinant of the expected information X′WX."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array
from ogive.design.indexes import Variances, summed
from ogive.engine.newton import Point, maximise
from ogive.families.binary import Binary
from ogive.fitting.pilot import from_pilot
from ogive.fitting.problem import Likelihood, Problem, Rows, Solution
from ogive.numerics.linear import inverse

CHEAP, AFFORDABLE = 3e6, 1e12
PATIENCE = 4
"""The penalty's own Hessian takes rows × parameters³ steps, and matters only where few rows settle a coefficient.

So unless it is cheap, it is left out until this many steps have failed to shrink quickly.
"""
NOTE = "Estimates use Firth's penalty, which keeps them finite and draws probabilities a little towards one half."


@dataclass
class Penalised:
    """The penalised log-likelihood as a function of the parameters."""

    problem: Problem
    likelihood: Likelihood
    slow_steps: int = 0
    last: tuple[Array, float] | None = None

    @property
    def family(self) -> Binary:
        assert isinstance(self.problem.family, Binary)
        return self.problem.family

    def plain(self, theta: Array) -> Point:
        """The log-likelihood, with the expected information."""
        return self.likelihood.rows.sum(partial(_expected, self.family, theta))

    def _count_step(self, theta: Array) -> None:
        size = math.inf
        if self.last:
            size = float(np.abs((theta - self.last[0]) * self.problem.scale).max(initial=0.0))
            self.slow_steps += size > self.last[1] / 10
        self.last = theta, size

    def __call__(self, theta: Array, order: int) -> Point:
        size, (value, gradient, expected) = self.problem.size, self.plain(theta)
        assert expected is not None
        covariance = inverse(expected) if np.isfinite(expected).all() else None
        if covariance is None:
            return Point(-math.inf, gradient, expected)
        self._count_step(theta)
        exact = 0 < size.observations * len(theta) ** 3 <= (AFFORDABLE if self.slow_steps >= PATIENCE else CHEAP)
        strength = size.weight / size.nobs / 2  # sampling weights have no natural scale, so the penalty takes theirs
        penalty = partial(_penalty, self.family, theta, covariance, strength * exact)
        pull, information, changes = self.likelihood.rows.sum(penalty)
        if exact:
            changes = covariance @ changes
            information = (
                information + strength * changes.reshape(len(theta), -1) @ changes.mT.reshape(len(theta), -1).T
            )
        return Point(value + strength * np.linalg.slogdet(expected)[1], gradient + strength * pull, information)


def firth(problem: Problem, start: Array | None = None) -> Solution:
    objective = Penalised(problem, problem.likelihood())
    if start is None:
        warm = from_pilot(problem, objective.likelihood, problem.start())
        is_near = warm and objective.likelihood(warm.theta, 1).value > warm.floor
        start = warm.theta if warm and is_near else problem.start()
    top = maximise(objective, start, problem.scale)
    value, _, expected = objective.plain(top.theta)
    assert expected is not None
    measures = {"penalised_loglik": top.value}
    return Solution(problem, top.theta, value, np.linalg.inv(expected), top.path, (NOTE,), measures=measures)


def _expected(family: Binary, theta: Array, rows: Rows) -> Point:
    """W = f² / (F(1 − F)) is the product of the two outcomes' scores."""
    indexes, weight, event = rows.indexes, rows.block.weight, rows.response > 0
    yes, no = family.both_logliks(indexes.values(theta), 1)
    gradient = summed(indexes.pulls({0: np.where(event, yes.first[0], no.first[0])}, weight), len(theta))
    information = indexes.gram({(0, 0): -yes.first[0] * no.first[0]}, weight)
    return Point(rows.block.total(np.asarray(np.where(event, yes.value, no.value))), gradient, information)


def _penalty(family: Binary, theta: Array, covariance: Array, bending: float, rows: Rows) -> tuple[Any, ...]:
    """The gradient of log |X′WX|, the part of the information that adds over rows, and X′WX's derivatives.

    Without `bending`, the information is the likelihood's own.
    """
    indexes, weight = rows.indexes, rows.block.weight
    index = indexes.values(theta)
    yes, no = family.both_logliks(index, 2)
    assert yes.second is not None and no.second is not None
    w, (density_slope, density_bend) = -yes.first[0] * no.first[0], family.log_density_derivatives(index[0])
    log_slope = 2 * density_slope - yes.first[0] - no.first[0]
    spread = Variances(covariance).of(indexes.pulls({0: 1.0}))
    second, changes = np.asarray(np.where(rows.response > 0, yes.second[0, 0], no.second[0, 0])), None
    if bending:
        log_bend = 2 * density_bend - yes.second[0, 0] - no.second[0, 0]
        second += bending * spread * np.where(w > 0, w * (log_bend + log_slope**2), 0.0)
        columns = (indexes.moves(unit)[0] for unit in np.eye(len(theta)))
        changes = np.array([indexes.gram({(0, 0): w * log_slope * column}, weight) for column in columns])
    gradient = summed(indexes.pulls({0: w * log_slope * spread}, weight), len(theta))
    return gradient, indexes.gram({(0, 0): -second}, weight), changes
