"""Decide exactly, by a linear programme, whether the likelihood rises for ever along some direction.

Such a direction d makes every margin of every row non-negative and some positive. The programme maximises their sum
subject to a few rows, and adds the rows that d violates until there are none. It runs only when a climb drags.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from ogive.columns import Array
from ogive.design.indexes import GroupSums, Pull, summed
from ogive.errors import ConvergenceError
from ogive.families.base import Family
from ogive.fitting.cells import separation_error
from ogive.fitting.problem import Problem, Rows
from ogive.fitting.sample import Sample
from ogive.numerics.jet import Value

VIOLATION = 1e-9
RISE = 1e-6
"""Both are in typical sizes of a column. Rows that overlap by less than the first count as tied."""


def refuse_separation(problem: Problem, rows: Sample[Rows]) -> None:
    search = _Search(problem.family, rows, _usual_scale(problem, rows))
    direction = search.direction(np.zeros((0, problem.layout.size)))
    if direction is None:
        return
    # Many directions separate. Name a set of variables none of which can be spared.
    restrictions = _restrictions(problem, search.scale)
    needed = list(restrictions)
    reaches = {name: _reach(rows, direction) for name, rows in restrictions.items()}
    for variable in sorted(reaches, key=reaches.__getitem__):
        held = np.vstack([rows for name, rows in restrictions.items() if name not in needed or name == variable])
        with suppress(ConvergenceError):
            other = direction if _reach(held, direction) < VIOLATION else search.direction(held)
            if other is not None:
                needed.remove(variable)
                direction = other
    remedies: list[dict[str, object]] = [{"penalty": "firth"}] if "penalty" in problem.family.options else []
    never = [label for label, count in zip(problem.tally.labels, problem.tally.counts, strict=False) if not count]
    raise separation_error(needed or [f"never choosing {label}" for label in never] or ["the constants"], remedies)


def _usual_scale(problem: Problem, rows: Sample[Rows]) -> Array:
    """Each column's median size. Beside one huge value, the root mean square would make all the others look tied."""

    scale = np.concatenate([problem.column_scale, np.ones(problem.layout.extra_count)])

    def medians(each: Rows) -> list[Array]:
        found = scale.copy()
        for _, matrix, at in each.indexes.slots:
            sizes = np.median(np.abs(matrix.dense), axis=1) if len(matrix.dense) else 0.0
            found[at][matrix.places] = np.where(sizes > 0, sizes, found[at][matrix.places])
        return [found]

    return np.median(rows.thinned(256).sum(medians), axis=0)


class _Search:
    """Directions and constraints are in units of `scale`."""

    def __init__(self, family: Family, rows: Sample[Rows], scale: Array) -> None:
        self.family, self.rows, self.scale = family, rows, scale
        self.objective = rows.sum(partial(_margin_sum, family)) / scale
        self.constraints = np.zeros((0, len(scale)))

    def direction(self, held: Array) -> Array | None:
        from scipy.optimize import linprog

        tolerances = {"primal_feasibility_tolerance": VIOLATION / 10, "dual_feasibility_tolerance": VIOLATION / 10}
        size = max(np.abs(self.objective).max(initial=0.0), 1.0)
        for _ in range(200):
            zeros = np.zeros(len(self.constraints)), np.zeros(len(held))
            found = linprog(
                -self.objective / size, -self.constraints, zeros[0], held, zeros[1], (-1, 1), options=tolerances
            )
            if found.status != 0:
                break
            if self.objective @ found.x < RISE:
                return None
            wanted = max(2 * len(self.scale), 50)
            worst = _Worst(np.zeros(0), self.constraints[:0], 0.0, wanted)
            for each in self.rows.map(partial(_violations, self.family, found.x / self.scale, wanted)):
                worst += each
            if not len(worst.margins):
                return found.x if worst.highest > RISE else None
            fresh = np.unique(worst.rows / self.scale, axis=0)
            fresh /= np.abs(fresh).max(axis=1, keepdims=True).clip(1.0)
            if (fresh @ found.x > -VIOLATION).all():
                return None  # an outlier's row is violated by less than the programme can resolve
            self.constraints = np.vstack([self.constraints, fresh])
        raise ConvergenceError("The data is too near separation to tell whether estimates exist: use fewer terms.")


class _Worst:
    """The most violated margins, their rows of the constraint matrix, and the highest margin seen."""

    def __init__(self, margins: Array, rows: Array, highest: float, wanted: int) -> None:
        kept = np.argsort(margins)[:wanted]
        self.margins, self.rows, self.highest, self.wanted = margins[kept], rows[kept], highest, wanted

    def __add__(self, other: "_Worst") -> "_Worst":
        margins, rows = np.concatenate([self.margins, other.margins]), np.vstack([self.rows, other.rows])
        return _Worst(margins, rows, max(self.highest, other.highest), self.wanted)


def _margins(family: Family, rows: Rows) -> list[dict[int, Value]]:
    return family.margins(rows.response, rows.indexes.values(np.zeros(rows.indexes.size)))


def _margin_sum(family: Family, rows: Rows) -> Array:
    return summed([pull for margin in _margins(family, rows) for pull in rows.indexes.pulls(margin)], rows.indexes.size)


def _violations(family: Family, direction: Array, wanted: int, rows: Rows) -> _Worst:
    margins, size = _margins(family, rows), len(direction)
    moves = rows.indexes.moves(direction, {i for margin in margins for i in margin})
    worst = _Worst(np.zeros(0), np.zeros((0, size)), 0.0, wanted)
    for margin in margins:
        values = sum((weight * moves[i] for i, weight in margin.items() if i in moves), np.zeros(len(rows.block)))
        violated = np.flatnonzero(values < -VIOLATION)
        # Equal margins mostly come from equal rows, and one of those is enough.
        violated = violated[np.unique(values[violated], return_index=True)[1][:wanted]]
        groups = np.full(len(values), len(violated))
        groups[violated] = np.arange(len(violated))
        pulls: list[Pull] = rows.indexes.pulls(margin) if len(violated) else []
        table = GroupSums(pulls, groups, size, len(violated) + 1).table()
        worst += _Worst(values[violated], table[:, :-1].T, values.max(), wanted)
    return worst


def _restrictions(problem: Problem, scale: Array) -> dict[str, Array]:
    """For each variable, the combinations of parameters that are zero when it plays no part."""
    found: dict[str, list[Array]] = {}
    for _, design, at in problem.layout.parts():
        for column in design.kept:
            row = np.zeros(problem.layout.size)
            row[at] = design.to_natural[column] / scale[at]
            for variable in design.coding.variables_in(design.coding.recipes[column]):
                found.setdefault(variable, []).append(row / np.abs(row).max())
    return {name: np.array(found[name]) for name in problem.layout.variables if name in found}


def _reach(restrictions: Array, direction: Array) -> float:
    return float(np.abs(restrictions @ direction).max())
