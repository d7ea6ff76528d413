"""The tables that check a model against outcomes: overall measures, cutoffs, calibration, confusion and residuals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array
from ogive.errors import OptionError, unknown
from ogive.families.base import Family
from ogive.fitting.fit import Fit
from ogive.fitting.groups import find_groups
from ogive.fitting.sample import Sample
from ogive.fitting.survey import Size
from ogive.numerics.tails import critical_value
from ogive.postfit.averages import Where
from ogive.postfit.estimates import beside
from ogive.postfit.evaluation import (
    SHARES,
    as_counts,
    checked_costs,
    choose_cutoff,
    class_rates,
    confusion_table,
    measures,
)
from ogive.postfit.scoring import Scored, binned, blocks_to_score, scored
from ogive.postfit.target import Target, no_usable_rows
from ogive.tables import Table

RESIDUALS = ("response", "pearson", "deviance")
IN_SAMPLE_NOTE = (
    "These are the rows that the model was fitted to, which flatters it: check new rows, or cross_validate()."
)


def evaluate(
    fit: Fit, data: Any, cutoff: Any, costs: Any, by: Any, saved: float | None, reading: Mapping[str, Any]
) -> Table:
    if cutoff is not None or costs is not None:
        require_binary(fit, "A cutoff")
    prices, names = checked_costs(costs), Where.of(fit, Target.of(fit), data, by=by).by
    blocks = blocks_to_score(fit, data, names, reading)
    grouping = find_groups(blocks, names) if names else None
    found, rows = measures(
        scored(fit, blocks), len(fit.family.outcomes), grouping, choose_cutoff(cutoff, prices, saved), prices
    )
    count = len(found["nobs"])
    dropped = fit.dropped if data is None else blocks.pieces.count - rows
    notes = [IN_SAMPLE_NOTE] if data is None else [*blocks.pieces.notes]
    if grouping and dropped:
        notes.append("dropped counts the rows of all groups.")
    columns = {"nobs": found["nobs"], "dropped": [dropped] * count, "in_sample": [data is None] * count} | found
    return evaluation_table(
        beside(grouping.keys if grouping else {}, columns) | columns, "Predictions against outcomes", notes
    )


def evaluation_table(columns: Mapping[str, Any], title: str, notes: list[str]) -> Table:
    return Table(columns, title, notes, percent=[name for name in SHARES if name in columns])


def require_binary(fit: Fit, what: str) -> None:
    if fit.family.kind != "binary":
        raise OptionError(f"{what} has a meaning only for a yes/no outcome, not for {fit.request.model}.", "cutoff")


def cutoffs(fit: Fit, data: Any, costs: Any) -> Table:
    require_binary(fit, "A table of cutoffs")
    prices = checked_costs(costs)
    usual = np.append(np.arange(101) / 100, [choose_cutoff(None, prices)])
    fine = np.concatenate([np.arange(1, 10) / 10**power for power in (3, 4, 5)])
    grid = np.unique(np.concatenate([usual, fine, np.round(1 - fine, 5)]))
    counts = scored(fit, blocks_to_score(fit, data)).sum(partial(_between_cutoffs, grid))
    if counts is None:
        raise no_usable_rows()
    below, above = np.cumsum(counts, axis=0)[:-1], np.cumsum(counts[::-1], axis=0)[-2::-1]
    # The finer steps near 0 and 1 are shown only where many predictions lie there.
    crowded = np.where(grid < 0.5, below[grid == 0.01].sum(), above[grid == 0.99].sum()) > 0.25 * counts.sum()
    shown = np.isin(grid, usual) | crowded
    rates = class_rates(*as_counts(np.array([below[:, 0], above[:, 0], below[:, 1], above[:, 1]])[:, shown]), prices)
    del rates["base_rate"], rates["majority_accuracy"]
    notes = [IN_SAMPLE_NOTE] if data is None else []
    if prices:
        notes.append(
            f"The costs imply a cutoff of {choose_cutoff(None, prices):.3g}; in these rows {grid[shown][rates['cost'].argmin()]:g} costs least."
        )
    return evaluation_table({"cutoff": grid[shown]} | rates, "Hits and misses at each cutoff", notes)


def _between_cutoffs(grid: Array, rows: Scored) -> Array:
    cells = np.searchsorted(grid, rows.predicted[0]) * 2 + rows.y
    return np.bincount(cells, rows.weight, 2 * len(grid) + 2).reshape(-1, 2)


def confusion(fit: Fit, data: Any, cutoff: Any, costs: Any, saved: float | None) -> Table:
    labels = fit.family.outcomes
    if not labels:
        raise OptionError(f"{fit.request.model} predicts a number, so it has no confusion table: use evaluate().")
    if cutoff is not None or costs is not None:
        require_binary(fit, "A cutoff")
    cutoff = choose_cutoff(cutoff, checked_costs(costs), saved)
    table = confusion_table(scored(fit, blocks_to_score(fit, data)), len(labels), cutoff)
    columns = {
        "observed": [label for label in labels for _ in labels],
        "predicted": list(labels) * len(labels),
        "count": table.ravel(),
        "share": (table / table.sum(axis=1, keepdims=True)).ravel(),
    }
    rule = (
        f"{labels[1]} is predicted above {cutoff:g}."
        if fit.family.kind == "binary"
        else "The likeliest outcome is predicted."
    )
    return Table(
        columns, "Observed and predicted", [rule, "share is of the rows with that observed outcome."], percent=["share"]
    )


def checked_bins(bins: Any) -> int:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 10_000:
        raise OptionError(f"bins must be a whole number from 1 to 10,000, not {bins!r}.", "bins")
    return int(bins)


def _by_bin(fit: Fit, sample: Sample[Scored], values: Any, bins: Any) -> tuple[dict[str, Any], Array]:
    """The columns that name each bin, and its rows, mean prediction, mean value and the variance of the values."""
    size = sample.sum(lambda rows: Size.of(rows.block))
    if size is None:
        raise no_usable_rows()
    outcomes = Target.of(fit).outcomes
    parts = [binned(sample, partial(_ranking, values, q), checked_bins(bins)) for q in range(len(outcomes))]
    weight, predicted, mean, square = np.concatenate(parts, axis=1)
    nobs = weight * size.nobs / size.weight
    columns = {
        "outcome": [label for label, part in zip(outcomes, parts, strict=True) for _ in part.T],
        "bin": np.concatenate([np.arange(1, part.shape[1] + 1) for part in parts]),
        "nobs": np.round(nobs).astype(np.int64),
    }
    return columns, np.array([nobs, predicted, mean, np.maximum(square - mean**2, 0.0)])


def _ranking(values: Any, outcome: int, rows: Scored) -> tuple[None, Array, Array]:
    return None, rows.predicted[outcome], values(rows, outcome)


def calibration(fit: Fit, data: Any, bins: int, level: float) -> Table:
    columns, (nobs, predicted, observed, variance) = _by_bin(
        fit, scored(fit, blocks_to_score(fit, data)), Scored.observed, bins
    )
    z = critical_value(level)
    if fit.family.outcomes:  # Wilson's interval
        centre, margin = (
            (observed + z**2 / nobs / 2) / (1 + z**2 / nobs),
            z * np.sqrt(variance / nobs + (z / nobs / 2) ** 2) / (1 + z**2 / nobs),
        )
        low, high = np.clip(centre - margin, 0, observed), np.clip(centre + margin, observed, 1)
    else:
        low, high = (observed + sign * z * np.sqrt(variance / (nobs - 1)) for sign in (-1, 1))
    columns |= {"predicted": predicted, "observed": observed, "conf_low": low, "conf_high": high}
    notes = ["Bins hold equal shares of the rows, in order of the prediction. Intervals treat rows as independent."]
    return Table(columns, "Calibration", notes, level=level)


def residuals(fit: Fit, kind: str, bins: int | None, data: Any) -> Table:
    if kind not in RESIDUALS:
        raise OptionError(unknown("kind of residual", kind, RESIDUALS), "kind")
    family, one = fit.family, np.ones(1)
    defined = {
        "pearson": family.predicted_outcomes or family.variance(one, fit.extra) is not None,
        "deviance": family.best_index(one) is not None,
    }
    if not defined.get(kind, True):
        raise OptionError(f'{fit.request.model} has no {kind} residuals: use kind="response".', "kind")
    sample, values = scored(fit, blocks_to_score(fit, data)), partial(_residuals, family, fit.extra, kind)
    if bins is not None:
        columns, (nobs, fitted, mean, variance) = _by_bin(fit, sample, values, bins)
        error = np.sqrt(variance / (nobs - 1))
        low, high = (mean + sign * critical_value(0.95) * error for sign in (-1, 1))
        columns |= {"fitted": fitted, "residual": mean, "std_error": error, "conf_low": low, "conf_high": high}
        return Table(columns, f"Mean {kind} residuals, in bins of the fitted value")
    blocks = list(sample.map(partial(_residual_rows, values)))
    if not blocks:
        raise no_usable_rows()
    rows, outcomes, observed, fitted, residual, loglik = np.concatenate(blocks, axis=1)
    labels = np.array(Target.of(fit).outcomes, object)[outcomes.astype(np.intp)].tolist()
    columns = {
        "row": rows.astype(np.int64),
        "outcome": labels,
        "observed": observed,
        "fitted": fitted,
        "residual": residual,
        "loglik": loglik,
    }
    return Table(columns, f"{kind.capitalize()} residuals")


def _residuals(family: Family, extra: Array, kind: str, rows: Scored, outcome: int) -> Array:
    fitted = rows.predicted[outcome]
    residual = rows.observed(outcome) - fitted
    if kind == "pearson":
        return residual / np.sqrt(
            fitted * (1 - fitted) if family.predicted_outcomes else family.variance(fitted, extra)
        )  # type: ignore[arg-type]
    if kind == "deviance":
        best, own = (
            family.loglik(family.response(rows.y), index, extra, 0).value
            for index in (family.best_index(rows.y)[None], rows.index)
        )  # type: ignore[index, arg-type]
        return np.sign(residual) * np.sqrt(2 * np.maximum(best - own, 0.0))
    return residual


def _residual_rows(values: Any, rows: Scored) -> Array:
    count, size = rows.predicted.shape
    observed, residual = (np.array([each(rows, q) for q in range(count)]) for each in (Scored.observed, values))
    positions = rows.block.frame.positions().reshape(size, -1).T
    columns = np.array(
        np.broadcast_arrays(positions, np.arange(count)[:, None], observed, rows.predicted, residual, rows.loglik)
    )
    columns = columns.transpose(0, 2, 1).reshape(len(columns), -1)
    return columns[:, (columns[0] >= 0) & ~np.isnan(columns[2])]
