"""Firth's penalty for binary models: half the log determinant of the expected information X′WX."""

import math
from functools import partial

import numpy as np

from ogive.columns import Array
from ogive.design.indexes import Variances, summed
from ogive.engine.newton import Function, Point, maximise
from ogive.families.binary import Binary
from ogive.fitting.problem import Likelihood, Problem, Rows, Solution
from ogive.numerics.jet import Value
from ogive.numerics.linear import inverse

LARGEST_EXACT = 2e9
"""The penalty's own Hessian takes rows × parameters³ steps. Past this many it is left out, where it hardly matters."""


def firth(problem: Problem, start: Array | None = None) -> Solution:
    likelihood = problem.likelihood()
    top = maximise(penalised(problem, likelihood), problem.start() if start is None else start, problem.scale)
    assert isinstance(problem.family, Binary)
    point = likelihood.rows.sum(partial(_expected, problem.family, top.theta))
    notes = (
        "Estimates use Firth's penalty, which keeps them finite and draws probabilities a little towards one half.",
    )
    measures = {"penalised_loglik": top.value}
    return Solution(
        problem, top.theta, point.value, np.linalg.inv(point.information), top.path, notes, measures=measures
    )


def penalised(problem: Problem, likelihood: Likelihood) -> Function:
    family, size = problem.family, problem.layout.size
    assert isinstance(family, Binary)
    # Sampling weights have no natural scale, so the penalty takes theirs.
    strength = problem.size.weight / problem.size.nobs / 2
    exact = 0 < problem.size.observations * size**3 <= LARGEST_EXACT

    def function(theta: Array, order: int) -> Point:
        value, gradient, expected = likelihood.rows.sum(partial(_expected, family, theta))
        covariance = inverse(expected) if np.isfinite(expected).all() else None
        if covariance is None:
            return Point(-math.inf, gradient, expected)
        pull, bend, changes = likelihood.rows.sum(partial(_penalty, family, theta, covariance, strength, exact))
        if exact:
            changes = covariance @ changes
            bend = bend + strength * np.einsum("aij,bji->ab", changes, changes, optimize=True)
        return Point(value + strength * np.linalg.slogdet(expected)[1], gradient + strength * pull, bend)

    return function


def _weights(family: Binary, theta: Array, rows: Rows) -> tuple[Value, Value, Value]:
    """W = f² / (F(1 − F)) is the product of the two outcomes' scores. Its derivatives come from those of log W."""
    index = rows.indexes.values(theta)
    yes, no = family.both_logliks(index, 2)
    assert yes.second is not None and no.second is not None
    weight = -yes.first[0] * no.first[0]
    density_slope, density_bend = family.log_density_derivatives(index[0])
    slope = 2 * density_slope - yes.first[0] - no.first[0]
    bend = 2 * density_bend - yes.second[0, 0] - no.second[0, 0]
    return weight, weight * slope, np.where(weight > 0, weight * (bend + slope**2), 0.0)


def _expected(family: Binary, theta: Array, rows: Rows) -> Point:
    jet, indexes, weight = rows.loglik(family, theta, 1), rows.indexes, rows.block.weight
    information = indexes.gram({(0, 0): _weights(family, theta, rows)[0]}, weight)
    return Point(rows.block.total(jet.value), summed(indexes.pulls(jet.first, weight), len(theta)), information)


def _penalty(family: Binary, theta: Array, covariance: Array, strength: float, exact: bool, rows: Rows) -> tuple:
    """The gradient of log |X′WX|, the part of the information that adds over rows, and X′WX's derivatives."""
    indexes, weight = rows.indexes, rows.block.weight
    _, slope, bend = _weights(family, theta, rows)
    spread = Variances(covariance).of(indexes.pulls({0: 1.0}))
    second = (rows.loglik(family, theta, 2).second or {})[0, 0]
    information = indexes.gram({(0, 0): -second - strength * bend * spread * exact}, weight)
    columns = (indexes.moves(unit)[0] for unit in np.eye(len(theta)))
    changes = np.array([indexes.gram({(0, 0): slope * column}, weight) for column in columns]) if exact else None
    return summed(indexes.pulls({0: slope * spread}, weight), len(theta)), information, changes
