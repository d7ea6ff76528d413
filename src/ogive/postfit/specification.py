"""Tests of a model's assumptions."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ogive.columns import Array
from ogive.design.indexes import Indexes, Slot
from ogive.design.layout import Equation, Layout, Reading
from ogive.design.matrix import ONE
from ogive.errors import ConvergenceError, OptionError, SeparationError
from ogive.families.base import Family, Tally
from ogive.families.counts import Poisson
from ogive.families.multinomial import ConditionalLogit
from ogive.families.ordered import Ordered
from ogive.fitting.covariance import Scores, kind_of, sandwich
from ogive.fitting.estimate import estimate
from ogive.fitting.fit import Fit
from ogive.fitting.least_squares import Linear, linear_system, residuals
from ogive.fitting.likelihood import climb, climb_within, maximum_likelihood
from ogive.fitting.outcome import Outcome
from ogive.fitting.problem import Problem, Rows
from ogive.fitting.selection import Block
from ogive.formula import parse_formula
from ogive.numerics.jet import Jet, Value
from ogive.numerics.linear import correlation, quadratic_form, unexplained
from ogive.numerics.tails import chi_squared_tail, f_tail
from ogive.postfit.checks import calibration, require_binary
from ogive.postfit.hypotheses import Test, independent, test, tests_table
from ogive.tables import Table


def require(fit: Fit, holds: bool, what: str, owners: str) -> None:
    if not holds:
        raise OptionError(f"{what} is for {owners}, so it has no meaning for this {fit.request.model}.")


def test_link(fit: Fit, problem: Problem) -> Table:
    """Refit on the index and its square."""
    require(
        fit,
        fit.layout.index_count == 1 and not fit.request.instruments,
        "The link test",
        "models with one index and no instruments",
    )
    name = "fitted_index"
    while name in problem.sample.roles:
        name += "_"
    layout = replace(fit.layout, offset=None, absorbed=None)
    sample = problem.sample.through(partial(_with_index, layout, fit.theta, name))
    refit = estimate(replace(fit.request, parts=parse_formula(f"~ {name} + I({name} ** 2)").parts), sample, fit.outcome)
    square = next(i for i, row in enumerate(refit.parameters.rows) if row.term.startswith("I("))
    if not refit.parameters.estimated[square]:
        raise OptionError("The index takes too few values for a link test: it needs three or more.")
    values, jacobian = refit.parameters.values(refit.theta)
    statistic = values[square] ** 2 / (jacobian[square] @ refit.errors.covariance @ jacobian[square])
    note = "A small p-value suggests a missing term or the wrong link."
    return tests_table([Test.chi_squared("the square of the index", "wald", statistic, 1)], "Link test", [note])


def _with_index(layout: Layout, theta: Array, name: str, block: Block) -> Block:
    return replace(block, frame=block.frame.assign({name: Reading(layout, block.frame).indexes().values(theta)[0]}))


def test_calibration(fit: Fit, data: Any, bins: int) -> Table:
    """Hosmer and Lemeshow's."""
    require_binary(fit, "The calibration test")
    table = calibration(fit, data, bins, 0.95)
    nobs, predicted, observed = (np.asarray(table[name]) for name in ("nobs", "predicted", "observed"))
    df = len(nobs) - 2 * (data is None)
    if df < 1 or not ((predicted > 0) & (predicted < 1)).all():
        raise OptionError("The calibration test needs three bins or more, each with a mean prediction between 0 and 1.")
    statistic = float(nobs @ ((observed - predicted) ** 2 / (predicted * (1 - predicted))))
    notes = ["A small p-value suggests that predicted and observed rates differ; calibration() shows where."]
    if {"weights", "cluster"} & fit.request.options.keys():
        notes.append("This test treats rows as independent and equally weighted, so its p-value is rough here.")
    return tests_table(
        [Test.chi_squared(f"calibration in {len(nobs)} bins", "hosmer-lemeshow", statistic, df)],
        "Calibration test",
        notes,
    )


def test_dispersion(fit: Fit, problem: Problem) -> Table:
    """One-sided, because α cannot be negative."""
    require(fit, fit.family.kind == "count", "The dispersion test", "poisson and negbin")
    plain = problem.with_family(Poisson())
    poisson = maximum_likelihood(plain, fit.theta[: plain.layout.size])
    if fit.request.model == "negbin" and not fit.errors.robust:
        statistic = 2 * ((fit.loglik or 0.0) - (poisson.loglik or 0.0)) if fit.layout.extra_count else 0.0
        found = Test("alpha = 0", "lr", statistic, 1, chi_squared_tail(statistic, 1) / 2 if statistic > 0 else 1.0)
    else:
        # Cameron and Trivedi regress ((y − μ)² − y) / μ on μ.
        rows = plain.rows().through(partial(_excess, poisson.theta))
        total, squares = rows.sum(lambda each: (each[0].total(each[1]), each[0].total(each[2])))
        errors = sandwich(problem, rows, partial(_excess_scores, total / squares), np.eye(1), "HC1", 1)
        z = total / math.sqrt(errors.covariance[0, 0])
        found = Test("alpha = 0", "score", z * z, 1, math.erfc(z / math.sqrt(2)) / 2)
    return tests_table(
        [found], "Test of overdispersion", ["One-sided. A small p-value favours negbin, or Poisson with robust errors."]
    )


def _excess(theta: Array, rows: Rows) -> tuple[Block, Array, Array]:
    y, mean = rows.response.y, np.exp(rows.indexes.values(theta)[0])
    return rows.block, (y - mean) ** 2 - y, mean**2


def _excess_scores(alpha: float, item: tuple[Block, Array, Array]) -> Scores:
    block, excess, squares = item
    return Scores(block, Indexes([Slot(0, ONE, slice(1))], 1, len(block), 1), {0: excess - alpha * squares})


@dataclass(frozen=True)
class Splits(Family):
    """The binary models of y > j, for every j, each with its own slopes."""

    kind = "ordered"
    quantities: ClassVar = {}
    ordered: Any = None

    @property
    def index_count(self) -> int:
        return len(self.outcomes) - 1

    @property
    def extras(self) -> tuple:
        return self.ordered.extras

    def start(self, tally: Tally) -> tuple[Array, Array]:
        return np.zeros(self.index_count), self.ordered.start(tally)[1]

    def response(self, y: Array) -> Array:
        return np.where(y > np.arange(self.index_count)[:, None], 1.0, -1.0)

    def loglik(self, response: Array, index: Array, extra: Array, order: int) -> Jet:
        inputs = self.inputs(index, extra, order)
        parts = [
            self.ordered.distribution.log_probability((inputs[j] - inputs[len(index) + j]) * sign)
            for j, sign in enumerate(response)
        ]
        return sum(parts[1:], parts[0])

    def margins(self, response: Array, index: Array) -> list[dict[int, Value]]:
        return [{j: sign, len(index) + j: -sign} for j, sign in enumerate(response)]


def test_parallel(fit: Fit, problem: Problem) -> Table:
    """Brant's."""
    family, design = fit.family, fit.layout.designs[0]
    require(
        fit,
        isinstance(family, Ordered) and len(family.outcomes) > 2 and design.width > 0,
        "The test of parallel lines",
        "ordered models with predictors and three outcomes or more",
    )
    splits = Splits(family.outcomes, family)
    count = splits.index_count
    layout = Layout((design,), tuple(Equation(str(j), 0, (j,)) for j in range(count)), count, count)
    separate = replace(problem, family=splits, layout=layout, column_scale=np.tile(problem.column_scale, count))
    likelihood = separate.likelihood()
    try:
        top = climb(separate, likelihood, np.concatenate([np.tile(fit.theta[: design.width], count), fit.extra]))
    except SeparationError as error:
        raise SeparationError(
            f"The test fits each split of the outcome on its own, and one of them fails. {error}"
        ) from None
    if fit.errors.robust:
        covariance = sandwich(
            separate, likelihood.rows, partial(_scores, splits, top.theta), top.covariance, "HC0", 0
        ).covariance
    else:
        within, across = likelihood.rows.sum(partial(_split_information, splits, top.theta))
        covariance = np.linalg.solve(within, np.linalg.solve(within, across).T)
    columns = {
        name: [j for j in design.kept if name in design.coding.variables_in(design.coding.recipes[j])]
        for name in fit.layout.variables
    }
    tests = []
    for name, own in [("all variables", list(design.kept)), *((name, own) for name, own in columns.items() if own)]:
        differences = np.pad(np.kron(np.diff(np.eye(count), axis=0), design.to_natural[own]), ((0, 0), (0, count)))
        values, jacobian = independent(differences @ top.theta, differences, covariance)
        tests.append(Test.chi_squared(name, "brant", *quadratic_form(values, jacobian @ covariance @ jacobian.T)))
    return tests_table(
        tests,
        "Test of parallel lines",
        ["A small p-value says that slopes differ between the outcome's steps; mlogit allows that."],
    )


def _scores(family: Family, theta: Array, rows: Rows) -> Scores:
    return Scores(rows.block, rows.indexes, rows.loglik(family, theta, 1).first)


def _split_information(splits: Splits, theta: Array, rows: Rows) -> tuple[Array, Array]:
    """The expected information of the splits, and the covariance of their scores."""
    count, distribution = splits.index_count, splits.ordered.distribution
    index = (rows.indexes.values(theta) - theta[-count:, None]).ravel()
    up, down = (distribution.log_cdf(sign * index, 1)[1].reshape(count, -1) for sign in (1, -1))
    found: list[dict[tuple[int, int], Value]] = [{}, {}]
    for j in range(count):
        for k in range(j, count):
            # For j ≤ k, Cov(y > j, y > k) is P(y > k) P(y ≤ j), and those cancel against the scores' weights.
            shared = up[j] * down[k]
            entries = {(j, k): shared, (count + j, count + k): shared, (j, count + k): -shared, (k, count + j): -shared}
            for each in found[j != k :]:
                each.update(entries)
    return rows.indexes.gram(found[0], rows.block.weight), rows.indexes.gram(found[1], rows.block.weight)


def test_iia(fit: Fit, problem: Problem) -> Table:
    """Refit without each alternative, and compare by a sandwich of both fits' scores. For nests, test every λ = 1."""
    if fit.family.name == "nested_logit" and fit.family.extras:
        method = "wald" if fit.errors.robust else "lr"
        table = test(fit, [f"`{extra.name}` = 1" for extra in fit.family.extras], method, lambda: problem, True)
        found = Test(**table.rows()[0])._replace(tested="every lambda = 1")
        return tests_table([found], "Nested against conditional logit", ["A small p-value says that the nests matter."])
    labels = fit.family.outcomes
    require(
        fit,
        isinstance(fit.family, ConditionalLogit) and len(labels) > 2,
        "The IIA test",
        "mlogit, clogit and nested_logit with three alternatives or more",
    )
    rows = problem.likelihood()
    bread = np.linalg.inv(rows(fit.theta, 2).information)  # type: ignore[arg-type]
    tests, notes = (
        [],
        [
            "A small p-value says that the odds among the others change without that alternative: try nested_logit or mprobit."
        ],
    )
    for dropped, label in enumerate(labels):
        try:
            tests.append(
                Test.chi_squared(f"without {label}", "hausman", *_hausman(fit, problem, rows.rows, bread, dropped))
            )
        except ConvergenceError:
            tests.append(Test(f"without {label}", "hausman", math.nan, 0, math.nan))
            notes.append(f"Without {label} the model cannot be fitted.")
    return tests_table(tests, "Test of the independence of irrelevant alternatives", notes)


def _hausman(fit: Fit, problem: Problem, rows: Any, bread: Array, dropped: int) -> tuple[float, int]:
    sample = problem.sample.through(partial(_not_choosing, fit.outcome, dropped))
    likelihood = replace(problem, layout=replace(fit.layout, removed=(dropped,)), sample=sample).likelihood()
    _, scale = correlation(np.linalg.inv(bread))
    sizes, directions = np.linalg.eigh(likelihood(fit.theta, 2).information * scale * scale[:, None])  # type: ignore[operator]
    known = sizes > 1e-10 * sizes.max()
    top = climb_within(likelihood, problem.scale, fit.theta, directions[:, ~known].T / scale)
    contrasts = directions[:, known].T / scale
    scores = partial(_both_scores, fit.family, fit.theta, top.theta, dropped)
    errors = sandwich(problem, rows, scores, contrasts @ np.hstack([-bread, top.covariance]), "HC1", 1)
    # In a saturated model the two fits agree exactly, which leaves only rounding.
    variances, axes = np.linalg.eigh(errors.covariance)
    real = variances > 1e-12 * np.linalg.eigvalsh(contrasts @ bread @ contrasts.T).min() + 1e-14 * variances.max()
    return float((((contrasts @ (top.theta - fit.theta)) @ axes[:, real]) ** 2 / variances[real]).sum()), int(
        real.sum()
    )


def _not_choosing(outcome: Outcome, dropped: int, block: Block) -> Block:
    return block.keep(outcome.read(block.frame) != dropped)


def _both_scores(family: Family, full: Array, reduced: Array, dropped: int, rows: Rows) -> Scores:
    indexes, count, size = rows.indexes, rows.indexes.index_count, len(full)
    index = indexes.values(reduced)
    index[dropped] = -np.inf
    second = family.loglik(rows.response, index, np.empty(0), 1).first
    first = rows.loglik(family, full, 1).first | {
        count + j: np.where(rows.response[dropped], 0.0, each) for j, each in second.items()
    }
    shifted = [Slot(count + s.input, s.matrix, slice(size + s.at.start, size + s.at.stop)) for s in indexes.slots]
    return Scores(rows.block, Indexes([*indexes.slots, *shifted], 2 * count, indexes.rows, 2 * size), first)


def test_instruments(fit: Fit, problem: Problem) -> Table:
    require(
        fit,
        fit.request.instruments is not None,
        "The test of instruments",
        "an lpm with instruments (y ~ x | endogenous ~ z)",
    )
    system = linear_system(problem)
    (x, z), (zz, zx, zy) = system.problem.layout.designs, system.moments()
    inverse, names = np.linalg.inv(zz), [{design.coding.names[j]: j for j in design.kept} for design in (x, z)]
    outside = z.to_natural[[j for name, j in names[1].items() if name not in names[0]]]
    tests = []
    for name, column in ((name, j) for name, j in names[0].items() if name not in names[1]):
        # The working columns span the formula's, so this combination of them is the instrumented one.
        mix = np.linalg.solve(x.to_natural[list(x.kept)], np.eye(x.width)[x.kept.index(column)])
        stage = inverse @ zx @ mix
        residual = partial(_first_stage, mix, stage)
        squares = system.rows.sum(lambda rows, residual=residual: rows.block.total(residual(rows) ** 2))  # type: ignore[misc]
        errors = system.errors(residual, inverse, inverse, squares)
        values, jacobian = independent(outside @ stage, outside, errors.covariance)
        statistic = quadratic_form(values, jacobian @ errors.covariance @ jacobian.T)[0] / len(values)
        tests.append(
            Test(
                f"first stage of {name}",
                "F",
                statistic,
                len(values),
                f_tail(statistic, len(values), errors.df or math.inf),
            )
        )
    notes = ["A first-stage F below about 10 marks weak instruments, with which estimates and intervals mislead."]
    if z.width == x.width:
        return tests_table(
            tests, "Tests of the instruments", [*notes, "With no spare instrument, their validity cannot be tested."]
        )
    residual, kind = partial(residuals, fit.theta), kind_of(fit.request)
    if kind == "classical":
        spread = zz * system.rows.sum(lambda rows: rows.block.total(residual(rows) ** 2)) / problem.size.nobs
    else:
        meat = sandwich(problem, system.rows, lambda rows: rows.scores(residual(rows)), np.eye(z.width), "HC0", 0)
        spread = meat.covariance / meat.factor
    if not unexplained(spread, 1e-10).all():
        return tests_table(
            tests, "Tests of the instruments", [*notes, "There are too few clusters to test over-identification."]
        )
    weighted = np.linalg.solve(spread, zx)
    moments = zy - zx @ np.linalg.solve(weighted.T @ zx, weighted.T @ zy)
    method = "sargan" if kind == "classical" else "hansen"
    tests.append(Test.chi_squared("over-identification", method, quadratic_form(moments, spread)[0], z.width - x.width))
    return tests_table(
        tests,
        "Tests of the instruments",
        [*notes, "A small p-value for over-identification says that the instruments disagree."],
    )


def _first_stage(mix: Array, stage: Array, rows: Linear) -> Array:
    return rows.x.times(mix) - rows.z.times(stage)
