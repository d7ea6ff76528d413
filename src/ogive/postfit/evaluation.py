"""How well predictions meet outcomes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array
from ogive.errors import OptionError
from ogive.fitting.groups import Grouping
from ogive.fitting.sample import Sample
from ogive.fitting.survey import Size
from ogive.postfit.scoring import Scored, ranked
from ogive.postfit.target import no_usable_rows

CELLS = ("true_negative", "false_positive", "false_negative", "true_positive")
SHARES = ("accuracy", "base_rate", "majority_accuracy", "sensitivity", "specificity", "precision")


def checked_costs(costs: Any) -> tuple[float, float] | None:
    """Of a false positive and of a false negative."""
    if costs is None:
        return None
    if (
        not isinstance(costs, Mapping)
        or costs.keys() != set(CELLS[1:3])
        or not all(_is_number(c) and 0 < c < np.inf for c in costs.values())
    ):
        raise OptionError(
            'costs must be two positive numbers, such as {"false_positive": 1, "false_negative": 9}.', "costs"
        )
    return float(costs["false_positive"]), float(costs["false_negative"])


def choose_cutoff(cutoff: Any, costs: tuple[float, float] | None = None, saved: float | None = None) -> float:
    if cutoff is None:
        return costs[0] / sum(costs) if costs else 0.5 if saved is None else saved
    if not _is_number(cutoff) or not 0 <= cutoff <= 1:
        raise OptionError(f"cutoff must be a probability between 0 and 1, not {cutoff!r}.", "cutoff")
    return float(cutoff)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def measures(
    sample: Sample[Scored], outcomes: int, grouping: Grouping | None, cutoff: float, costs: tuple[float, float] | None
) -> tuple[dict[str, Any], int]:
    """The measures for each group, and the input rows behind them. `outcomes` is 0 for a number."""
    sums, size = _summed(sample, outcomes, grouping, cutoff)
    weight, found = sums["weight"], {"nobs": sums["nobs"].astype(np.int64)}
    if not outcomes:
        seen = sums["seen"]
        found |= {"mean_observed": sums["y"] / seen, "mean_predicted": sums["predicted"] / seen}
        return found | {
            "rmse": np.sqrt(sums["squares"] / seen),
            "mae": sums["misses"] / seen,
            "loglik": sums["loglik"],
        }, size.rows
    table = sums["table"].reshape(-1, outcomes, outcomes)
    fit = {"brier": sums["squares"] / weight, "log_loss": -sums["loglik"] / weight, "loglik": sums["loglik"]}
    hits = {
        "accuracy": np.einsum("gii->g", table) / weight,
        "majority_accuracy": table.sum(axis=2).max(axis=1) / weight,
    }
    if not sums["binary"]:
        return found | hits | fit, size.rows
    rates = class_rates(*as_counts(table.reshape(-1, 4).T), costs)
    cost = rates.pop("cost")
    return found | {"cutoff": np.full(len(weight), cutoff)} | rates | {"auc": _auc(sample, grouping, table)} | fit | {
        "cost": cost
    }, size.rows


def class_rates(tn: Array, fp: Array, fn: Array, tp: Array, costs: tuple[float, float] | None) -> dict[str, Array]:
    total, events = tn + fp + fn + tp, tp + fn
    return {
        "true_positive": tp,
        "false_positive": fp,
        "true_negative": tn,
        "false_negative": fn,
        "accuracy": (tp + tn) / total,
        "base_rate": events / total,
        "majority_accuracy": np.maximum(events, total - events) / total,
        "sensitivity": tp / events,
        "specificity": tn / (tn + fp),
        "precision": tp / (tp + fp),
        "cost": costs[0] * fp + costs[1] * fn if costs else np.full(len(tp), np.nan),
    }


def as_counts(weights: Array) -> Array:
    return weights.astype(np.int64) if (weights == np.floor(weights)).all() else weights


def confusion_table(sample: Sample[Scored], outcomes: int, cutoff: float) -> Array:
    """Observed by predicted."""
    return as_counts(_summed(sample, outcomes, None, cutoff)[0]["table"].reshape(outcomes, outcomes))


def _summed(
    sample: Sample[Scored], outcomes: int, grouping: Grouping | None, cutoff: float
) -> tuple[dict[str, Any], Size]:
    found = sample.sum(partial(_sums, outcomes, grouping, cutoff))
    if found is None:
        raise no_usable_rows()
    return found


def _groups(grouping: Grouping | None, rows: Scored) -> Array | None:
    return grouping.codes(rows.block.units().frame) if grouping else None


def _sums(outcomes: int, grouping: Grouping | None, cutoff: float, rows: Scored) -> tuple[dict[str, Any], Size]:
    groups, count, block = _groups(grouping, rows), grouping.count if grouping else 1, rows.block

    def add_up(values: Array, weight: Array | None = block.weight) -> Array:
        values = values if weight is None else values * weight
        return np.array([values.sum()], float) if groups is None else np.bincount(groups, values, count)

    ones = np.ones(len(rows.y))
    sums = {"nobs": add_up(ones, block.frequency), "weight": add_up(ones), "loglik": add_up(rows.loglik)}
    misses = np.array([rows.observed(q) for q in range(len(rows.predicted))]) - rows.predicted
    if outcomes:
        binary = len(rows.predicted) == 1
        cells = rows.y * outcomes + (rows.predicted[0] > cutoff if binary else rows.predicted.argmax(axis=0))
        table = np.bincount(
            cells if groups is None else groups * outcomes**2 + cells, block.weight, count * outcomes**2
        )
        return sums | {"table": table * 1.0, "squares": add_up((misses**2).sum(axis=0)), "binary": binary}, Size.of(
            block
        )
    seen = ~np.isnan(rows.y)
    parts = {
        "seen": ones,
        "y": rows.y,
        "predicted": rows.predicted[0],
        "squares": misses[0] ** 2,
        "misses": np.abs(misses[0]),
    }
    return sums | {name: add_up(np.where(seen, values, 0.0)) for name, values in parts.items()}, Size.of(block)


def _auc(sample: Sample[Scored], grouping: Grouping | None, table: Array) -> Array:
    """The chance that an event scores above a non-event, ties counting half."""
    count = len(table)
    below, wins = np.zeros(count), np.zeros(count)
    for groups, _, (weight, events, _) in ranked(
        sample, lambda rows: (_groups(grouping, rows), rows.predicted[0], rows.y)
    ):
        others = weight - events
        totals = np.bincount(groups, others, count)
        lower = np.cumsum(others) - others / 2 + (below - np.cumsum(totals) + totals)[groups]
        wins += np.bincount(groups, events * lower, count)
        below += totals
    return wins / table.sum(axis=2).prod(axis=1)
