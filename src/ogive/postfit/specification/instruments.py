"""Whether instruments are strong, and whether spare ones agree."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array
from ogive.fitting.covariance import kind_of, sandwich
from ogive.fitting.fit import Fit
from ogive.fitting.least_squares import Linear, System, linear_system, residuals
from ogive.numerics.linear import quadratic_form, unexplained
from ogive.numerics.tails import f_tail
from ogive.postfit.hypotheses import Test, meaningless, tests_table
from ogive.postfit.own_rows import problem_of
from ogive.tables import Table


def test_instruments(fit: Fit, data: Any) -> Table:
    if fit.request.instruments is None:
        raise meaningless(fit, "The test of instruments", "an lpm with instruments (y ~ x | endogenous ~ z)")
    system = linear_system(problem_of(fit, data))
    zz, zx, zy = system.moments()
    tests, spare = list(_first_stages(system, zz, zx)), zx.shape[0] - zx.shape[1]
    notes = ["A first-stage F below about 10 marks weak instruments, with which estimates and intervals mislead."]
    classical = kind_of(fit.request) == "classical"
    if not spare:
        notes.append("With no spare instrument, their validity cannot be tested.")
    elif not unexplained(spread := _moment_variance(system, fit.theta, zz, classical), 1e-10).all():
        notes.append("There are too few clusters to test over-identification.")
    else:
        weighted = np.linalg.solve(spread, zx)
        statistic = quadratic_form(zy - zx @ np.linalg.solve(weighted.T @ zx, weighted.T @ zy), spread)[0]
        tests.append(Test.chi_squared("over-identification", "sargan" if classical else "hansen", statistic, spare))
        notes.append("A small p-value for over-identification says that the instruments disagree.")
    return tests_table(tests, "Tests of the instruments", notes)


def _first_stages(system: System, zz: Array, zx: Array) -> Iterator[Test]:
    (x, z), inverse = system.problem.layout.designs, np.linalg.inv(zz)
    x_names, z_names = ([design.coding.names[j] for j in design.kept] for design in (x, z))
    outside = z.to_natural[[j for j, name in zip(z.kept, z_names, strict=True) if name not in x_names]]
    # Each row says which combination of the working columns makes one of the formula's.
    for name, mix in zip(x_names, np.linalg.inv(x.to_natural[list(x.kept)]).T, strict=True):
        if name not in z_names:
            stage = inverse @ zx @ mix
            residual = partial(_stage_residuals, mix, stage)
            errors = system.errors(residual, inverse, inverse, _squares(system, residual))
            statistic, df = _robust_wald(outside @ stage, outside, errors.covariance, inverse)
            p_value = f_tail(statistic / df, df, errors.df or math.inf)
            yield Test(f"first stage of {name}", "F", statistic / df, df, p_value)


def _robust_wald(values: Array, jacobian: Array, covariance: Array, classical: Array) -> tuple[float, int]:
    """An interacted term is zero outside its group, and so are some robust variances. Those directions are left out."""
    whiten = np.linalg.inv(np.linalg.cholesky(jacobian @ classical @ jacobian.T))
    variances, axes = np.linalg.eigh(whiten @ jacobian @ covariance @ jacobian.T @ whiten.T)
    real = variances > 1e-10 * variances.max()
    return float(((whiten @ values @ axes[:, real]) ** 2 / variances[real]).sum()), max(int(real.sum()), 1)


def _moment_variance(system: System, theta: Array, zz: Array, classical: bool) -> Array:
    residual = partial(residuals, theta)
    if classical:
        return zz * _squares(system, residual) / system.problem.size.nobs
    meat = sandwich(system.problem, system.rows, lambda rows: rows.scores(residual(rows)), np.eye(len(zz)), "HC0", 0)
    return meat.covariance / meat.factor


def _squares(system: System, residual: Callable[[Linear], Array]) -> float:
    return system.rows.sum(lambda rows: rows.block.total(residual(rows) ** 2))


def _stage_residuals(mix: Array, stage: Array, rows: Linear) -> Array:
    return rows.x.times(mix) - rows.z.times(stage)
