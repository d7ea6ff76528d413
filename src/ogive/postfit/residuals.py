"""Where predictions miss: each row's residual, and outcomes or residuals in bins of the prediction."""

from functools import partial
from typing import Any

import numpy as np

from ogive import limits
from ogive.arguments import one_of, whole_number
from ogive.columns import Array
from ogive.errors import OptionError
from ogive.families.base import Family
from ogive.fitting.fit import Fit
from ogive.fitting.survey import Size
from ogive.numerics.tails import critical_value
from ogive.postfit.ranking import Values, binned
from ogive.postfit.rows import some_rows
from ogive.postfit.scoring import Scored, scored_rows
from ogive.postfit.target import Target
from ogive.tables import Table

KINDS = ("response", "pearson", "deviance")


def calibration(fit: Fit, data: Any, bins: int, level: float) -> Table:
    z = critical_value(level)
    columns, (nobs, predicted, observed, variance) = _by_bin(fit, data, Scored.observed, bins)
    if fit.family.outcomes:  # Wilson's interval
        shrink = 1 + z**2 / nobs
        centre, margin = (
            (observed + z**2 / nobs / 2) / shrink,
            z * np.sqrt(variance / nobs + (z / nobs / 2) ** 2) / shrink,
        )
        low, high = np.clip(centre - margin, 0, observed), np.clip(centre + margin, observed, 1)
    else:
        low, high = (observed + sign * z * np.sqrt(variance / (nobs - 1)) for sign in (-1, 1))
    columns |= {"predicted": predicted, "observed": observed, "conf_low": low, "conf_high": high}
    notes = ["Bins hold equal shares of the rows, in order of the prediction. Intervals treat rows as independent."]
    return Table(columns, "Calibration", notes, level=level)


def residuals(fit: Fit, kind: str, bins: int | None, data: Any) -> Table:
    values = partial(_residuals, fit.family, fit.extra, one_of(kind, KINDS, "kind", "kind of residual"))
    if bins is not None:
        columns, (nobs, fitted, mean, variance) = _by_bin(fit, data, values, bins)
        error = np.sqrt(variance / (nobs - 1))
        low, high = (mean + sign * critical_value(0.95) * error for sign in (-1, 1))
        columns |= {"fitted": fitted, "residual": mean, "std_error": error, "conf_low": low, "conf_high": high}
        return Table(columns, f"Mean {kind} residuals, in bins of the fitted value", level=0.95)
    blocks = some_rows(list(scored_rows(fit, data).map(partial(_by_row, values))) or None)
    rows, outcomes, *numbers = np.concatenate(blocks, axis=1)
    labels = np.array(Target.of(fit).outcomes, object)[outcomes.astype(np.intp)].tolist()
    columns = {"row": rows.astype(np.int64), "outcome": labels}
    columns |= dict(zip(("observed", "fitted", "residual", "loglik"), numbers, strict=True))
    return Table(columns, f"{kind.capitalize()} residuals")


def _by_bin(fit: Fit, data: Any, values: Values, bins: Any) -> tuple[dict[str, Any], Array]:
    """The columns that name each bin, and its rows, mean prediction, mean value and the variance of the values."""
    count, sample = whole_number(bins, "bins", 1, limits.BINS), scored_rows(fit, data)
    size, outcomes = some_rows(sample.sum(lambda rows: Size.of(rows.block))), Target.of(fit).outcomes
    parts = [binned(sample, q, values, count) for q in range(len(outcomes))]
    weight, predicted, mean, square = np.concatenate(parts, axis=1)
    nobs = weight * size.nobs / size.weight
    columns = {
        "outcome": [label for label, part in zip(outcomes, parts, strict=True) for _ in part.T],
        "bin": np.concatenate([np.arange(1, part.shape[1] + 1) for part in parts]),
        "nobs": np.round(nobs).astype(np.int64),
    }
    return columns, np.array([nobs, predicted, mean, np.maximum(square - mean**2, 0.0)])


def _residuals(family: Family, extra: Array, kind: str, rows: Scored, outcome: int) -> Array:
    fitted = rows.predicted[outcome]
    residual = rows.observed(outcome) - fitted
    if kind == "response":
        return residual
    if kind == "pearson" and (variance := family.variance(fitted, extra)) is not None:
        return residual / np.sqrt(variance)
    if kind == "deviance" and (best := family.best_index(rows.y)) is not None:
        highest, own = (family.loglik(family.response(rows.y), index, extra, 0) for index in (best[None], rows.index))
        return np.sign(residual) * np.sqrt(2 * np.maximum(highest.value - own.value, 0.0))
    raise OptionError(f'{kind.capitalize()} residuals have no meaning for this model: use kind="response".', "kind")


def _by_row(values: Values, rows: Scored) -> Array:
    """A column for each row and outcome, or in long data for each input row."""
    count, size = rows.predicted.shape
    observed, residual = (np.array([each(rows, q) for q in range(count)]) for each in (Scored.observed, values))
    positions = rows.block.frame.positions().reshape(size, -1).T
    parts = np.broadcast_arrays(positions, np.arange(count)[:, None], observed, rows.predicted, residual, rows.loglik)
    columns = np.array(parts).transpose(0, 2, 1).reshape(len(parts), -1)
    return columns[:, (columns[0] >= 0) & ~np.isnan(columns[2])]
