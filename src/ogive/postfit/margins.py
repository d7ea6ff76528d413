"""Average predictions, and scenarios."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.columns import Array, label_of
from ogive.errors import OptionError
from ogive.families.base import label_position
from ogive.families.multinomial import Choice
from ogive.fitting.fit import Fit
from ogive.postfit.averages import Results, Where, problem_column, tabulate
from ogive.postfit.changes import Change, check_name, checked_value, parse_change
from ogive.postfit.estimands import Level, Situation
from ogive.postfit.estimates import beside, errors_note, estimate_columns, presentation
from ogive.postfit.related import related_columns
from ogive.postfit.target import Target, describe
from ogive.postfit.variables import varying
from ogive.tables import Table

FIXED_EFFECTS_NOTE = "The uncertainty of absorbed fixed effects is not known, so predictions have no standard errors."


def average_predictions(
    fit: Fit,
    at: Any = None,
    *,
    others: str = "observed",
    by: Any = None,
    alternative: Any = None,
    on: str | None = None,
    data: Any = None,
    level: float = 0.95,
) -> Table:
    target = Target.of(fit, on)
    where = Where.of(fit, target, data, at, others, by, alternative)
    results = where.results([Level()])
    error = results.error.ravel() + (np.nan if fit.layout.absorbed else 0.0)
    numbers = estimate_columns(results.value.ravel(), error, level, fit.errors.df, target.quantity.range)
    title = f"{'Average predicted' if where.others == 'observed' else 'Predicted'} {describe(fit, on)}"
    notes = [*results.notes, *([FIXED_EFFECTS_NOTE] if fit.layout.absorbed else errors_note(fit))]
    return Table(
        table_columns(results, {}, target, numbers),
        title.replace("predicted expected", "expected"),
        notes,
        **presentation(fit, level),
    )


def scenario(
    fit: Fit,
    change: Mapping[str, Any] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    alternative: Any = None,
    remove: Any = None,
    add: Mapping[str, Any] | None = None,
    by: Any = None,
    on: str | None = None,
    data: Any = None,
    level: float = 0.95,
) -> Table:
    if not (change or at or add or remove is not None):
        raise OptionError("A scenario needs something to differ: give change=, at=, remove= or add=.", "change")
    for option, value in (("change", change), ("at", at), ("add", add)):
        if not isinstance(value, Mapping | None):
            raise OptionError(f"{option} must be a dict, such as {{'price': 10}} or add={{'Pro Lite': 'Pro'}}.", option)
    target = Target.of(fit, on)
    where = Where.of(fit, target, data, by=by)
    first, second, copies, notes = _choice_sets(fit, target, remove, add or {})
    before, after = [], []
    for name, how in (change or {}).items():
        check_name(name, fit.layout.columns, "change")
        if name in fit.text and isinstance(how, str):
            at = {**(at or {}), name: how}
        else:
            _, old, new = parse_change(fit, name, how, lambda name: where.spreads[name][1])
            before, after = [*before, *filter(None, [old])], [*after, new]
    after += [
        Change(check_name(name, fit.layout.columns, "at"), checked_value(fit, name, value, "at"))
        for name, value in (at or {}).items()
    ]
    if alternative is not None:
        if shared := [each.name for each in after if each.name not in varying(fit)]:
            raise OptionError(f"{shared[0]} does not vary by alternative, so leave out alternative=.", "alternative")
        wanted = alternative if isinstance(alternative, list | tuple) else [alternative]
        places = [label_position(second.family.outcomes, each, "alternative", "alternative") for each in wanted]
        before, after = ([each.for_alternative(j) for each in side for j in places] for side in (before, after))
    old_rows, new_rows = Situation(tuple(before), first, copies), Situation(tuple(after), second, copies)
    results = where.results([Level(old_rows), Level(new_rows), Level(new_rows, old_rows)])
    numbers = {"before": results.value[0].ravel(), "after": results.value[1].ravel()}
    numbers |= estimate_columns(results.value[2].ravel(), results.error[2].ravel(), level, fit.errors.df)
    difference = results._replace(value=results.value[2:], problems={0: results.problems.get(2, "")})
    points = target.quantity.is_probability
    return Table(
        table_columns(difference, {}, second, numbers),
        f"Change in the {describe(fit, on)}",
        [*results.notes, *notes, *(related_columns(fit) if after else ()), *errors_note(fit)],
        percent=("before", "after") if points else (),
        points=points,
        **presentation(fit, level),
    )


def _choice_sets(
    fit: Fit, target: Target, remove: Any, add: Mapping[str, Any]
) -> tuple[Target, Target, tuple[int, ...], list[str]]:
    """The targets before and after. Both know of the copies, which before are not on offer."""
    family, layout = target.family, target.layout
    if remove is None and not add:
        return target, target, (), []
    if not isinstance(family, Choice):
        raise OptionError(
            f"{fit.request.model} has no alternatives to remove or add: use mlogit or a choice model.", "remove"
        )
    copies, notes, count = [], [], len(family.outcomes)
    for label, original in add.items():
        if label_of(label) in family.outcomes:
            raise OptionError(f"There is already an alternative '{label}': give the copy a new name.", "add")
        copies.append(label_position(family.outcomes[:count], original, "add", "alternative"))
        family, layout = family.with_copy(label_of(label), copies[-1]), layout.with_copy(copies[-1])
    labels = [] if remove is None else remove if isinstance(remove, list | tuple) else [remove]
    removed = tuple(label_position(family.outcomes, label, "remove", "alternative") for label in labels)
    if len(set(removed)) == len(family.outcomes):
        raise OptionError("That removes every alternative: keep one.", "remove")
    if family.ratio == "odds":
        notes.append(
            "Under this model's IIA, each case's other alternatives gain or lose in proportion to their probabilities."
        )
    before = replace(target, family=family, layout=replace(layout, removed=tuple(range(count, len(family.outcomes)))))
    return before, replace(before, layout=replace(layout, removed=removed)), tuple(copies), notes


def table_columns(
    results: Results, labels: dict[str, list[Any]], target: Target, numbers: dict[str, Array]
) -> dict[str, Any]:
    own, places = tabulate(results, labels, target.outcomes)
    return beside(places, [*own, *numbers, "problem"]) | own | numbers | {"problem": problem_column(results)}
