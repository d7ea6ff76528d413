"""Marginal effects: one for each variable, however many terms it is in."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.design.layout import Layout
from ogive.errors import OptionError
from ogive.fitting.fit import Fit
from ogive.fitting.parameters import why_omitted
from ogive.postfit.averages import Results, Where, problem_column, tabulate
from ogive.postfit.changes import Change, check_name, parse_change
from ogive.postfit.estimands import Estimand, Level, Situation, Slope
from ogive.postfit.estimates import ESTIMATE_COLUMNS, beside, errors_note, estimate_columns, presentation
from ogive.postfit.explain import Effects
from ogive.postfit.related import related_columns
from ogive.postfit.target import Target, describe
from ogive.postfit.variables import categories_of, varying

SCALES = {None: "dY/dX", "elasticity": "dlog(Y)/dlog(X)", "semi_elasticity": "dlog(Y)/dX"}
TITLES = {None: "effects on", "elasticity": "elasticities of", "semi_elasticity": "semi-elasticities of"}


class Contrast(NamedTuple):
    """One that cannot be estimated has a `problem`."""

    name: str
    estimand: Estimand
    problem: str | None = None


def effects(
    fit: Fit,
    variables: Any = None,
    *,
    at: Any = None,
    others: str = "observed",
    change: Any = None,
    by: Any = None,
    alternative: Any = None,
    on: str | None = None,
    scale: str | None = None,
    average: bool = True,
    data: Any = None,
    level: float = 0.95,
) -> Effects:
    if not isinstance(scale, str | None) or scale not in SCALES:
        raise OptionError(f'scale must be "elasticity" or "semi_elasticity", not {scale!r}.', "scale")
    target = Target.of(fit, on)
    target = replace(target, logged=True) if scale else target
    where = Where.of(fit, target, data, at, others, by, alternative)
    names = _names(fit, target.layout, variables)
    changes = _changes(fit, where, names, change)
    changing, contrasts = varying(fit), []
    alternatives = range(len(fit.family.outcomes)) if where.alternative is None else [where.alternative]
    for name in names:
        for j in alternatives if name in changing else [None]:
            contrasts += [(name, j, each) for each in _contrasts(where, name, j, changes, scale)]
    results = _results(where, [each for _, _, each in contrasts], average)
    labels = {
        "variable": [name for name, _, _ in contrasts],
        "contrast": [each.name for _, _, each in contrasts],
        "alternative": [None if j is None else fit.family.outcomes[j] for _, j, _ in contrasts],
    }
    own, places = tabulate(results, labels, target.outcomes)
    numbers = estimate_columns(results.value.ravel(), results.error.ravel(), level, fit.errors.df)
    columns = (
        own | beside(places, [*own, *ESTIMATE_COLUMNS, "problem"]) | numbers | {"problem": problem_column(results)}
    )
    lead = (
        f"average {TITLES[scale]}"
        if average and where.others == "observed" and not where.is_fully_set
        else TITLES[scale]
    )
    notes = [*results.notes, *related_columns(fit), *_step_notes(target.layout, names), *errors_note(fit)]
    points = target.quantity.is_probability and not scale
    table = Effects(
        columns, f"{lead.capitalize()} the {describe(fit, on)}", notes, points=points, **presentation(fit, level)
    )
    return table.worded(where, [name for name in columns if name not in own][: len(places)], level)


def _names(fit: Fit, layout: Layout, variables: Any) -> list[str]:
    if variables is None:
        return layout.variables
    names = list(variables) if isinstance(variables, list | tuple) else [variables]
    return [check_name(name, fit.layout.variables, "variables") for name in names]


def _changes(fit: Fit, where: Where, names: list[str], change: Any) -> Mapping[str, Any]:
    if change is None or isinstance(change, Mapping):
        return {check_name(name, fit.layout.variables, "change"): how for name, how in (change or {}).items()}
    discrete = {*categories_of(fit.layout), *where.binary, *fit.text}
    return {name: change for name in names if name not in discrete or len(names) == 1}


def _results(where: Where, contrasts: list[Contrast], average: bool) -> Results:
    """Contrasts with a problem keep their rows, with null numbers."""
    sound = [i for i, each in enumerate(contrasts) if each.problem is None]
    results = where.results([contrasts[i].estimand for i in sound] or [Level()], average)
    if len(sound) == len(contrasts) > 0:
        return results
    value, error = np.full((2, len(contrasts), *results.value.shape[1:]), np.nan)
    value[sound], error[sound] = results.value[: len(sound)], results.error[: len(sound)]
    problems = {i: each.problem for i, each in enumerate(contrasts) if each.problem}
    problems |= {sound[e]: reason for e, reason in results.problems.items() if sound}
    return results._replace(value=value, error=error, problems=problems)


def _contrasts(
    where: Where, name: str, alternative: int | None, changes: Mapping[str, Any], scale: str | None
) -> Iterator[Contrast]:
    fit, layout = where.fit, where.target.layout

    def situation(change: Change | None) -> Situation:
        return Situation((change.for_alternative(alternative),) if change else ())

    problem = _omission(fit, name, None)
    factors = [factor for factor in layout.factors if name in factor.variables]
    if not factors:
        problem = problem or f"it plays no part in the {describe(fit, where.target.on)}"
    if name in changes:
        contrast, before, after = parse_change(fit, name, changes[name], lambda name: where.spreads[name][1])
        problem = problem or _omission(fit, name, after.value) or _omission(fit, name, before and before.value)
        yield Contrast(contrast, Level(situation(after), situation(before)), problem)
    elif found := categories_of(layout).get(name):
        levels, base = found[1].levels, found[1].levels[found[1].base]

        def at_level(level: str) -> Situation:
            return situation(Change(name, level if name in fit.text else float(level)))

        less = at_level(base)
        for level in (level for level in levels if level != base):
            yield Contrast(f"{level} - {base}", Level(at_level(level), less), _omission(fit, name, level))
    elif name in where.binary:
        yield Contrast("1 - 0", Level(situation(Change(name, 1.0)), situation(Change(name, 0.0))), problem)
    else:
        if factors and all(_is_step(factor, name, fit) for factor in factors):
            problem = f"it enters only in steps, so it has no slope: give change={{'{name}': (from, to)}}"
        yield Contrast(SCALES[scale], Slope(name, alternative, scale == "elasticity"), problem)
        if not scale and factors and all(name in factor.logged for factor in factors):
            yield Contrast("dY/dlog(X)", Slope(name, alternative, True), problem)


def _is_step(factor: Any, name: str, fit: Fit) -> bool:
    """Whether every appearance of the variable lies under a comparison, a rounding or C()."""
    if name in fit.text:
        return True
    steps = [arg for arg in factor.args if name in arg.variables]
    jumps = name in factor.stepped and not any(name in arg.stepped for arg in steps) and factor.op != "where"
    return jumps or (bool(steps) and all(_is_step(arg, name, fit) for arg in steps))


def _omission(fit: Fit, name: str, level: Any) -> str | None:
    """Why the variable, or this level of it, has no coefficient."""
    if all(design.width == len(design.coding.names) for design in fit.layout.designs):
        return None
    reasons = []
    for design in dict.fromkeys(design for _, design, _ in fit.layout.parts()):
        coding, kept = design.coding, set(design.kept)
        for column, recipe in enumerate(coding.recipes):
            for i, j in recipe:
                is_other = i in coding.categories and isinstance(level, str) and coding.categories[i].levels[j] != level
                if name in coding.factors[i].variables and not is_other:
                    if column in kept:
                        return None
                    reasons.append(why_omitted(design, column, fit.request))
    return next(iter(reasons), None)


def _step_notes(layout: Layout, names: list[str]) -> list[str]:
    stepped = {name for factor in layout.factors if factor.args and factor.op != "C" for name in factor.stepped}
    return [
        f"A slope in {name} leaves out the jumps of its steps; change= counts them."
        for name in names
        if name in stepped
    ]
