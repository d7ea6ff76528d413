"""Other coefficients that fit the rows just as well, where a category's dummy was omitted as collinear.

Which dummy goes is an accident of the levels' order. An answer that differs under such coefficients is not identified.
An omitted plain number is another matter: the formula's order chose it, and earlier terms take over its effect.
"""

from dataclasses import dataclass, replace

import numpy as np

from ogive.columns import Array
from ogive.design.coding import INTERCEPT
from ogive.design.design import Design
from ogive.design.layout import Layout
from ogive.errors import listing
from ogive.fitting.fit import Fit
from ogive.fitting.parameters import ABSORBED, COLLINEAR, why_omitted
from ogive.fitting.problem import Problem
from ogive.numerics.linear import correlation
from ogive.postfit.estimands import Estimand, Level, Situation, Slope
from ogive.postfit.target import Target

FLAT = 1e-9
"""An omitted column that keeps no more than this share of its information beside the others adds nothing to them."""


@dataclass(frozen=True)
class Alias:
    """`omitted` has the dummies that each design lacks. `theta` has coefficients for them too, before the extras."""

    omitted: dict[int, Design]
    theta: Array

    @staticmethod
    def of(fit: Fit) -> "Alias | None":
        omitted = _omitted(fit)
        if not omitted or not (fit.problem or "alias" in fit.known):
            return None
        first = fit.layout.size - fit.layout.extra_count
        added = np.arange(first, first + _widened(fit.layout, omitted).size - fit.layout.size)
        theta = np.insert(fit.theta, first, np.zeros(len(added)))
        step = fit.remembered("alias", lambda: _flat_step(fit.problem, omitted, theta, added).tolist())
        return Alias(omitted, theta + step) if any(step) else None

    @property
    def reason(self) -> str:
        names = [design.coding.names[j] for design in self.omitted.values() for j in design.kept]
        dummies = listing([name for name in names if name != INTERCEPT], 3)
        return f"the data cannot identify it: it would change if another column were omitted in place of {dummies}"

    def target(self, target: Target) -> Target:
        return replace(target, layout=_widened(target.layout, self.omitted), theta=self.theta)

    def estimand(self, estimand: Estimand) -> Estimand:
        def moved(side: Situation) -> Situation:
            return side._replace(target=self.target(side.target)) if side.target else side

        if isinstance(estimand, Slope):
            return estimand
        return Level(moved(estimand.situation), estimand.less and moved(estimand.less))


def _omitted(fit: Fit) -> dict[int, Design]:
    found = {}
    for d in sorted({equation.design for equation in fit.layout.equations}):
        design, coding = fit.layout.designs[d], fit.layout.designs[d].coding
        columns = [
            j
            for j in sorted(set(range(len(coding.names))).difference(design.kept))
            if any(i in coding.categories for i, _ in coding.recipes[j])
            and why_omitted(design, j, fit.request) in (COLLINEAR, ABSORBED)
        ]
        if columns:  # fixed effects can take up a constant
            found[d] = Design(coding, (0, *columns) if fit.request.absorbed else tuple(columns))
    return found


def _widened(layout: Layout, omitted: dict[int, Design]) -> Layout:
    places = {d: place for place, d in enumerate(omitted, len(layout.designs))}
    added = [each._replace(design=places[each.design]) for each in layout.equations if each.design in places]
    return replace(layout, designs=(*layout.designs, *omitted.values()), equations=(*layout.equations, *added))


def _flat_step(problem: Problem | None, omitted: dict[int, Design], theta: Array, added: Array) -> Array:
    """A step that leaves the likelihood as it is, and has some of every such direction. It moves indexes by about 1."""
    assert problem is not None
    information = replace(problem, layout=_widened(problem.layout, omitted)).likelihood().information(theta)
    (scaled, scale), kept = correlation(information), np.delete(np.arange(len(theta)), added)
    explained = np.linalg.pinv(scaled[np.ix_(kept, kept)], 1e-14, hermitian=True) @ scaled[np.ix_(kept, added)]
    left, directions = np.linalg.eigh(scaled[np.ix_(added, added)] - scaled[np.ix_(added, kept)] @ explained)
    flat = directions[:, np.abs(left) < FLAT]
    step = np.zeros(len(theta))
    step[added] = flat @ flat.T @ np.sqrt(np.arange(2, len(added) + 2) * np.pi)  # no two of these cancel
    step[kept] = -explained @ step[added]
    typical_move = np.median([*(scale[kept] * problem.scale), 1.0])
    return step * scale / (np.abs(step).max() * typical_move or 1.0)
