"""Refit on redrawn rows: the bootstrap, and cross-validation. Clusters and cases stay whole."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array
from ogive.errors import ConvergenceError, OgiveError, OptionError
from ogive.fitting.covariance import Errors
from ogive.fitting.estimate import estimate, solve
from ogive.fitting.fit import Fit
from ogive.fitting.groups import find_groups
from ogive.fitting.parameters import Parameters
from ogive.fitting.problem import Problem
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block
from ogive.postfit.checks import evaluation_table, require_binary
from ogive.postfit.evaluation import checked_costs, choose_cutoff, measures
from ogive.postfit.scoring import blocks_to_score, scored
from ogive.progress import track
from ogive.tables import Table

SALT = 0x6F67697665
"""Keeps these draws apart from those of a user who made the data with the same seed."""


def random_from(seed: Any) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise OptionError(f"seed must be a whole number, 0 or more, not {seed!r}.", "seed")
    return np.random.default_rng([SALT, int(seed)])


@dataclass(frozen=True)
class Units:
    """What is drawn: clusters, or observations. `sizes` is how many each stands for, as frequencies say."""

    ids: Any
    sizes: Array
    are_clusters: bool

    @staticmethod
    def of(problem: Problem, what: str) -> "Units":
        sample, request = problem.sample, problem.request
        sample.require_memory(what)
        if len(request.clusters) > 1:
            raise OptionError(
                f"{what} can keep the clusters of one column whole, not of two: refit with one.", "cluster"
            )
        if names := request.named_by("cluster") or request.named_by("case"):
            ids = find_groups(sample, names, count_only=True, only_used=True).codes
        else:
            ids = partial(_row_ids, sample.gathered(lambda block: block.frame.positions()))
        codes = sample.gathered(lambda block: ids(block.units().frame))
        sizes = np.ones(codes.max() + 1, np.int64)
        if "frequency" in request.options and not request.clusters:
            sizes[codes] = sample.gathered(lambda block: block.frequency)  # type: ignore[arg-type, return-value]
        return Units(ids, sizes, bool(request.clusters))

    def drawn(self, sample: Sample[Block], counts: Array) -> Sample[Block]:
        """Each unit taken `counts` times in place of `sizes`."""
        return sample.through(partial(_reweighted, self.ids, counts / self.sizes))


def _row_ids(positions: Array, frame: Any) -> Array:
    return np.searchsorted(positions, frame.positions())


def _reweighted(ids: Any, factors: Array, block: Block) -> Block:
    factor = factors[ids(block.units().frame)]
    weight, frequency = (factor if each is None else each * factor for each in (block.weight, block.frequency))
    return Block(block.frame, weight, np.round(frequency), block.stride).keep(factor > 0)


def bootstrap(fit: Fit, problem: Problem, reps: int, seed: int) -> Fit:
    if not isinstance(reps, int | np.integer) or reps < 2:
        raise OptionError(f"reps must be a whole number, 2 or more, not {reps!r}.", "reps")
    units, random = Units.of(problem, "The bootstrap"), random_from(seed)
    # The replicates need no standard errors of their own.
    options = {
        name: value for name, value in fit.request.options.items() if name not in ("cluster", "weights", "start")
    }
    plain = replace(problem, request=replace(fit.request, options=options | {"vcov": "classical"}))
    plain = plain.with_family(fit.request.family()) if fit.derived else plain
    names = [
        row.name for row, estimated in zip(fit.parameters.rows, fit.parameters.estimated, strict=True) if estimated
    ]
    draws, total = [], units.sizes.sum()
    for _ in track(range(reps), "Bootstrap"):
        counts = random.multinomial(total, units.sizes / total)
        try:
            found = solve(replace(plain, sample=units.drawn(problem.sample, counts)), fit.theta)
        except (OgiveError, np.linalg.LinAlgError):
            continue
        parameters = Parameters(fit.request, found.problem.family, found.problem.layout, found.derived)
        values = dict(zip((row.name for row in parameters.rows), parameters.values(found.theta)[0], strict=True))
        if np.isfinite(draw := [values[name] for name in names]).all():
            draws.append(draw)
    failed = reps - len(draws)
    if len(draws) < max(2, reps // 2):
        raise ConvergenceError(
            f"{failed:,} of {reps:,} resamples could not be fitted, as with a rare level or rare events: use the model's own errors."
        )
    values, jacobian = fit.parameters.values(fit.theta)
    deviations = np.linalg.solve(jacobian[fit.parameters.estimated], (np.array(draws) - np.mean(draws, axis=0)).T)
    what = f"clusters of {fit.request.clusters[0]}" if units.are_clusters else "cases" if fit.layout.long else "rows"
    words = f"from a bootstrap of {what} ({len(draws):,} resamples)"
    errors = Errors(
        deviations @ deviations.T / (len(draws) - 1), words, True, clusters=fit.errors.clusters, df=fit.errors.df
    )
    notes = [f"{failed:,} of {reps:,} bootstrap resamples failed to fit and were left out."] if failed else []
    known = {key: value for key, value in fit.known.items() if key != "effects"}
    return replace(fit, errors=errors, notes=(*fit.notes, *notes), known=known | {"bootstrap": [int(reps), int(seed)]})


def cross_validate(
    fit: Fit, problem: Problem, folds: int, seed: int, cutoff: Any, costs: Any, saved: float | None
) -> Table:
    if cutoff is not None or costs is not None:
        require_binary(fit, "A cutoff")
    units, prices = Units.of(problem, "Cross-validation"), checked_costs(costs)
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= units.sizes.sum():
        raise OptionError(f"folds must be a whole number from 2 to {units.sizes.sum():,}, not {folds!r}.", "folds")
    # Dealing the units out in order of their outcome gives each fold its share of a rare one.
    order = random_from(seed).permutation(len(units.sizes))
    if fit.family.outcomes and not units.are_clusters:
        outcomes = np.zeros(len(order), np.intp)
        outcomes[problem.sample.gathered(lambda b: units.ids(b.units().frame))] = problem.sample.gathered(
            lambda b: fit.outcome.read(b.frame)
        )
        order = order[np.argsort(outcomes[order], kind="stable")]
    ends = np.zeros(len(order), np.int64)
    ends[order] = np.cumsum(units.sizes[order])
    rows = []
    for fold in track(range(folds), "Cross-validation"):
        held = (ends + fold) // folds - (ends - units.sizes + fold) // folds
        try:
            trained = estimate(fit.request, units.drawn(problem.sample, units.sizes - held), fit.outcome)
            test_rows = replace(trained, problem=replace(problem, sample=units.drawn(problem.sample, held)))
            offered = test_rows.problem.sample.sum(lambda block: block.nobs)  # type: ignore[union-attr]
            blocks = blocks_to_score(test_rows, None, check=True)
            found, _ = measures(
                scored(trained, blocks),
                len(trained.family.outcomes),
                None,
                choose_cutoff(cutoff, prices, saved),
                prices,
            )
        except OgiveError as error:
            raise type(error)(f"In fold {fold + 1} of {folds}: {error}", error.option) from None
        rows.append({"fold": [fold + 1], "nobs": found["nobs"], "dropped": offered - found["nobs"]} | found)
    columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    means = [
        f"{name} {np.mean(columns[name]):.4g}" for name in ("accuracy", "auc", "log_loss", "rmse") if name in columns
    ]
    return evaluation_table(columns, f"Held-out rows in {folds} folds", [f"Means over the folds: {', '.join(means)}."])
