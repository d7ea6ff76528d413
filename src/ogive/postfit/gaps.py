"""Gaps between groups, as observed and with the other variables held fixed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ogive.columns import Array, label_of
from ogive.design.indexes import Indexes, Slot
from ogive.design.matrix import Matrix, Strip
from ogive.errors import OptionError
from ogive.families.base import label_position
from ogive.fitting.covariance import Scores, sandwich
from ogive.fitting.fit import Fit
from ogive.fitting.groups import Grouping, find_groups
from ogive.fitting.outcome import Outcome
from ogive.fitting.request import Request
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block
from ogive.fitting.survey import Size
from ogive.postfit.averages import Results, Where
from ogive.postfit.changes import Change, check_name, checked_value
from ogive.postfit.estimands import Level, Situation
from ogive.postfit.estimates import delta_errors, errors_note, estimate_columns, presentation
from ogive.postfit.margins import table_columns
from ogive.postfit.target import Target, describe, rows_for
from ogive.postfit.variables import categories_of
from ogive.tables import Table

MOST_GAP_GROUPS = 100


@dataclass(frozen=True)
class _Sampled:
    request: Request
    sample: Sample[Block]
    size: Size


def gaps(
    fit: Fit, group: str, *, reference: Any = None, on: str | None = None, data: Any = None, level: float = 0.95
) -> Table:
    if group not in fit.layout.variables:
        check_name(
            group, fit.layout.variables, "group"
        ) if fit.problem is None or group not in fit.problem.sample.pieces.source.names else None
        raise OptionError(f"To adjust a gap in '{group}', the model must hold it: add it to the formula.", "group")
    target = Target.of(fit, "conditional" if on is None and fit.outcome.gate else on)
    sample = rows_for(fit, target.layout, data, outcome=True)
    within = Where.of(fit, target, data, by=group)
    assert within.grouping is not None
    values = within.grouping.keys[group]
    if not 1 < len(values) <= MOST_GAP_GROUPS:
        raise OptionError(
            f"'{group}' has {len(values):,} values, but gaps need 2 to {MOST_GAP_GROUPS} groups.", "group"
        )
    labels = tuple(label_of(int(value) if isinstance(value, bool) else value) for value in values)
    category = categories_of(fit.layout).get(group, (None, None))[1]
    if reference is None and category and category.levels[category.base] in labels:
        reference = category.levels[category.base]
    reference = int(reference) if isinstance(reference, bool) and group not in fit.text else reference
    base = 0 if reference is None else label_position(labels, reference, "reference", "group")
    rest = [g for g in range(len(labels)) if g != base]
    situations = [Situation((Change(group, checked_value(fit, group, value, "group")),)) for value in values]
    estimands = [Level(situations[g], situations[base]) for g in rest]
    overall, grouped = Where.of(fit, target, data).results(estimands), within.results(estimands)
    raw = _raw_gaps(fit, sample, find_groups(sample, [group]), labels, base, len(target.outcomes))
    own = np.arange(len(rest)), rest
    value = np.stack([raw[0], overall.value[:, 0], grouped.value[own]], axis=1).reshape(-1, 1, len(target.outcomes))
    error = np.stack([raw[1], overall.error[:, 0], grouped.error[own]], axis=1)
    problems = {3 * e + k: why for k, each in ((1, overall), (2, grouped)) for e, why in each.problems.items()}
    names = {
        "contrast": [f"{labels[g]} - {labels[base]}" for g in rest for _ in range(3)],
        "kind": ["raw", "adjusted", "adjusted_in_group"] * len(rest),
    }
    numbers = estimate_columns(value.ravel(), error.ravel(), level, fit.errors.df)
    notes = [
        "The raw gap compares observed outcomes. The adjusted gaps hold the other variables fixed, "
        "averaged over all rows or over the group's own.",
        "An adjusted gap is no verdict on fairness: the controls may carry past bias, and others may be missing.",
        *errors_note(fit),
    ]
    columns = table_columns(Results(value, error, {}, problems, []), names, target, numbers)
    title = f"Gaps by {group} in the {describe(fit, target.on)}"
    return Table(columns, title, notes, points=target.quantity.is_probability, **presentation(fit, level))


def _raw_gaps(
    fit: Fit, sample: Sample[Block], grouping: Grouping, labels: tuple[str, ...], base: int, outcomes: int
) -> tuple[Array, Array]:
    """Differences of observed means, with errors that allow for weights and clusters."""
    observed = partial(_observed, fit.outcome, grouping, outcomes)
    sums, weights, size = sample.sum(partial(_group_sums, observed, grouping.count))
    means = sums / weights
    options = fit.request.options
    present = {
        name: value
        for name, value in options.items()
        if name not in ("weights", "cluster") or set(fit.request.named_by(name)) <= sample.roles.keys()
    }
    sampled = _Sampled(replace(fit.request, options=present), sample, size)
    errors = sandwich(
        sampled, sample, partial(_deviations, observed, means), np.diag(np.tile(1 / weights, outcomes)), "HC0", 0
    )
    found = [label_of(int(value) if isinstance(value, bool) else value) for value in next(iter(grouping.keys.values()))]
    picks = np.array([[float(each == label) if label in found else np.nan for each in found] for label in labels])
    contrasts = np.delete(picks - picks[base], base, axis=0)
    jacobian = np.einsum("cg,oq->coqg", contrasts, np.eye(outcomes)).reshape(len(contrasts), outcomes, -1)
    return contrasts @ means.T, delta_errors(jacobian, errors.covariance)


def _observed(outcome: Outcome, grouping: Grouping, outcomes: int, block: Block) -> tuple[Array, Array, Array]:
    """The outcome with a row for each of its labels, whether it is seen, and the groups."""
    y = outcome.read(block.frame)
    seen = (y >= 0 if outcome.category else ~np.isnan(y)) * 1.0
    return (
        np.nan_to_num(y[None] if outcomes == 1 else y == np.arange(outcomes)[:, None]) * seen,
        seen,
        grouping.codes(block.units().frame),
    )


def _group_sums(observed: Any, count: int, block: Block) -> tuple[Array, Array, Size]:
    y, seen, groups = observed(block)
    weight = seen if block.weight is None else seen * block.weight
    return (
        np.array([np.bincount(groups, row * weight, count) for row in y]),
        np.bincount(groups, weight, count),
        Size.of(block),
    )


def _deviations(observed: Any, means: Array, block: Block) -> Scores:
    y, seen, groups = observed(block)
    outcomes, count = means.shape
    dummies = Matrix(count, np.empty((0, len(groups))), slice(0), (Strip(0, count, groups + 1),))
    slots = [Slot(q, dummies, slice(q * count, (q + 1) * count)) for q in range(outcomes)]
    return Scores(
        block, Indexes(slots, outcomes, len(groups), means.size), dict(enumerate((y - means[:, groups]) * seen))
    )
