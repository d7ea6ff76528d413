"""Likelihood-ratio, Wald and score tests of variables and of restrictions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ogive.columns import Array
from ogive.engine.newton import Function, Maximum
from ogive.errors import ConvergenceError, OptionError, listing, unknown
from ogive.fitting.firth import penalised
from ogive.fitting.fit import Fit
from ogive.fitting.least_squares import least_squares
from ogive.fitting.likelihood import FamilyWatcher, climb_within
from ogive.fitting.problem import Problem
from ogive.formula import parse_restrictions
from ogive.numerics.linear import absolute_inverse, quadratic_form
from ogive.numerics.tails import chi_squared_tail
from ogive.postfit.coefficients import function_of, parameter_names
from ogive.tables import Table

METHODS = ("lr", "wald", "score")

Restrictions = Callable[[Array], tuple[Array, Array]]
"""Values that are zero under the null, and their Jacobian, at some parameters."""


class Test(NamedTuple):
    tested: str
    method: str
    statistic: float
    df: int
    p_value: float

    @staticmethod
    def chi_squared(tested: str, method: str, statistic: float, df: int) -> "Test":
        return Test(tested, method, max(statistic, 0.0), df, chi_squared_tail(statistic, df) if df else math.nan)


def tests_table(tests: Sequence[Test], title: str, notes: Sequence[str] = ()) -> Table:
    return Table(
        {name: list(column) for name, column in zip(Test._fields, zip(*tests, strict=True), strict=True)}, title, notes
    )


def test(fit: Fit, what: Any, method: str | None, problem_of: Callable[[], Problem], has_rows: bool) -> Table:
    if not fit.has_errors:
        raise OptionError("This model was given its coefficients, so it has no standard errors to test with.")
    texts = list(what) if isinstance(what, list | tuple) else [what]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OptionError('Name the variables to test, or give a restriction such as "a = 2 * b".', "what")
    known = {*fit.layout.variables, *parameter_names(fit)}
    equations = [text for text in texts if "=" in text and text not in known]
    restrictions = partial(
        _restrictions, fit, _rows_of(fit, [text for text in texts if text not in equations]), equations
    )
    has_likelihood = fit.loglik is not None and fit.request.instruments is None
    if method is None:
        method = "lr" if has_rows and has_likelihood and not (fit.errors.robust or equations) else "wald"
    if not isinstance(method, str) or (method := method.casefold()) not in METHODS:
        raise OptionError(unknown("method", method, METHODS), "method")
    values, jacobian = independent(*restrictions(fit.theta), fit.errors.covariance)
    if not len(values):
        raise OptionError("That restricts no coefficient, so there is nothing to test.", "what")
    notes, df = [], len(values)
    if method == "wald":
        statistic, rank = quadratic_form(values, jacobian @ fit.errors.covariance @ jacobian.T)
        if rank < df:
            raise OptionError(
                f"The covariance supports only {rank} restrictions, as with too few clusters: test fewer.", "what"
            )
    elif not has_likelihood or "weights" in fit.request.options:
        raise OptionError(
            f'With sampling weights, instruments or two steps there is no likelihood for "{method}": use "wald".',
            "method",
            [{"method": "wald"}],
        )
    else:
        statistic = _by_likelihood(fit, problem_of(), restrictions, method)
        notes += ["This test ignores the robust standard errors; the Wald test uses them."] if fit.errors.robust else []
    tested = ", ".join(texts)
    return tests_table([Test.chi_squared(tested, method, statistic, df)], f"Test of {tested}", notes)


def independent(values: Array, jacobian: Array, covariance: Array) -> tuple[Array, Array]:
    """The same restrictions without repeats, and orthonormal in units of the standard errors."""
    scale = np.sqrt(covariance.diagonal())
    scaled = jacobian * np.where(scale > 0, scale, 1.0)
    lengths = np.linalg.norm(scaled, axis=1)
    lengths[lengths == 0] = 1.0
    left, sizes, _ = np.linalg.svd(scaled / lengths[:, None], full_matrices=False)
    mix = (left / sizes).T[sizes > 1e-13] / lengths
    return mix @ values, mix @ jacobian


def _rows_of(fit: Fit, names: list[str]) -> list[int]:
    """The coefficients of each variable, factor or term."""
    rows, named, found = fit.parameters.rows, parameter_names(fit), []
    for name in names:
        own = [i for i, row in enumerate(rows) if name in (row.variables or ())]
        own = own or [i for i, row in enumerate(rows) if row.term == name or named.get(name) == i]
        own = own or [
            i for i, row in enumerate(rows) if row.variables and row.term.startswith(f"{name}[") and ":" not in row.term
        ]
        if not own:
            raise OptionError(unknown("variable in the model called", name, [*fit.layout.variables, *named]), "what")
        found += [i for i in own if fit.parameters.estimated[i]]
    if names and not found:
        raise OptionError(f"{listing(names)} was omitted from the fit, so there is nothing to test.", "what")
    return found


def _restrictions(fit: Fit, rows: list[int], equations: list[str], theta: Array) -> tuple[Array, Array]:
    values, jacobian = fit.parameters.values(theta)
    if not equations:
        return values[rows], jacobian[rows]
    exprs = [expr for text in equations for expr in parse_restrictions(text, list(parameter_names(fit)))]
    more, slopes = function_of(fit, exprs, theta)
    if not np.isfinite(more.sum() + slopes.sum()):
        raise OptionError("The restriction is infinite or undefined at the estimates.", "what")
    return np.concatenate([values[rows], more]), np.vstack([jacobian[rows], slopes])


def _by_likelihood(fit: Fit, problem: Problem, restrictions: Restrictions, method: str) -> float:
    if fit.request.model == "lpm":
        return _linear(fit, problem, restrictions, method)
    covariance = np.diag(problem.scale**-2) if fit.errors.robust else fit.errors.covariance
    tops = []
    for start in (fit.theta, problem.start()):
        theta = start
        for _ in range(30):  # Newton's method finds the nearest point at which the restrictions hold
            values, jacobian = independent(*restrictions(theta), fit.errors.covariance)
            if np.abs(values).max() < 1e-10:
                break
            theta = theta - covariance @ jacobian.T @ np.linalg.lstsq(jacobian @ covariance @ jacobian.T, values)[0]
        try:
            tops.append(restricted_maximum(fit, problem, jacobian, theta))
            break
        except ConvergenceError:
            continue
    if not tops or np.abs(independent(*restrictions(tops[0].theta), fit.errors.covariance)[0]).max() > 1e-6:
        raise OptionError(
            'The model cannot be refitted under this restriction: use method="wald".', "method", [{"method": "wald"}]
        )
    if method == "lr":
        return 2 * (fit.measures.get("penalised_loglik", fit.loglik or 0.0) - tops[0].value)
    _, gradient, information = _objective(fit, problem)(tops[0].theta, 2)
    assert information is not None
    return float(gradient @ absolute_inverse(information) @ gradient)


def restricted_maximum(fit: Fit, problem: Problem, jacobian: Array, start: Array) -> Maximum:
    return climb_within(_objective(fit, problem), problem.scale, start, jacobian, watcher=FamilyWatcher(problem, None))


def _objective(fit: Fit, problem: Problem) -> Function:
    likelihood = problem.likelihood()
    return penalised(problem, likelihood) if "penalty" in fit.request.options else likelihood


def _linear(fit: Fit, problem: Problem, restrictions: Restrictions, method: str) -> float:
    """In least squares, all three statistics are functions of the classical Wald statistic."""
    errors = fit.errors
    if errors.robust:
        errors = least_squares(replace(problem, request=replace(problem.request, options={"vcov": "classical"}))).errors
    values, jacobian = independent(*restrictions(fit.theta), errors.covariance)
    assert errors.df is not None
    rise = quadratic_form(values, jacobian @ errors.covariance @ jacobian.T)[0] / errors.df
    return problem.size.nobs * (math.log1p(rise) if method == "lr" else rise / (1 + rise))
