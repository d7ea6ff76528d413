"""What a model cannot say, because it had to omit the columns that would say it."""

import math
from collections.abc import Iterator
from functools import cached_property

from ogive.columns import label_of
from ogive.design.coding import shares_key
from ogive.fitting.fit import Fit
from ogive.fitting.parameters import ABSORBED, COLLINEAR, why_omitted
from ogive.fitting.structure import implies_constant
from ogive.postfit.changes import Change
from ogive.postfit.estimands import Estimand, Slope
from ogive.postfit.scope import Scope


class Omissions:
    """A variable cannot be moved if a whole term that holds it was omitted: its effect would rest on that choice."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def of(self, scope: Scope, estimand: Estimand) -> str | None:
        """Why the estimand cannot be known."""
        if not self._reasons:
            return None
        if isinstance(estimand, Slope):
            changes, is_relative = [Change(estimand.variable)], True
        else:
            situations = filter(None, [estimand.situation, estimand.less])
            changes, is_relative = [change for each in situations for change in each.changes], estimand.less is not None
        # In a linear model, what an omitted column would add to both sides of a difference cancels.
        is_linear = (self.fit.request.model == "lpm" or scope.target.on == "link") and not scope.target.logged
        if not scope.is_fully_set and not (is_linear and is_relative):
            changes += [Change(name) for name in scope.at]
        found = (self._reasons.get(key) for each in changes for key in _keys(each))
        return next(filter(None, found), None)

    @cached_property
    def _reasons(self) -> dict[tuple[str, str | None], str]:
        """By variable and level, where a level of None stands for the whole variable."""
        fit = self.fit
        reasons: dict[tuple[str, str | None], str] = {(name, None): ABSORBED for name in fit.request.absorbed}
        for d in {equation.design for equation in fit.layout.equations}:
            reasons |= self._in_design(d)
        return reasons

    def _in_design(self, d: int) -> Iterator[tuple[tuple[str, str | None], str]]:
        design = self.fit.layout.designs[d]
        coding, kept = design.coding, set(design.kept)
        if design.width + implies_constant(self.fit.request, d) == len(coding.names):
            return
        columns: dict[tuple[frozenset[int], str, str | None], list[int]] = {}
        for column, recipe in enumerate(coding.recipes):
            term = frozenset(i for i, _ in recipe)
            for i, j in recipe:
                levels = [None, coding.categories[i].levels[j]] if i in coding.categories else [None]
                names = [*coding.factors[i].variables, shares_key(coding.factors[i])]
                for key in ((term, name, level) for name in names for level in levels):
                    columns.setdefault(key, []).append(column)
        alone = {j: own for j, recipe in enumerate(coding.recipes) if len(own := coding.variables_in(recipe)) == 1}
        first_kept = {name: j for j in reversed(design.kept) for name in alone.get(j, ())}
        for (term, name, level), own_columns in columns.items():
            if kept.isdisjoint(own_columns):
                reason = why_omitted(design, own_columns[0], self.fit.request)
                # The square of a two-valued variable adds nothing to it, and an empty cell spoils only its own rows.
                repeats = level is None and own_columns[0] in alone and first_kept.get(name, math.inf) < own_columns[0]
                if not repeats and (len(term) == 1 or reason in (COLLINEAR, ABSORBED)):
                    yield (name, level), reason


def _keys(change: Change) -> list[tuple[str, str | None]]:
    return [(change.name, None), *([] if change.value is None else [(change.name, label_of(change.value))])]
