"""The design matrix in the basis in which the model is fitted and kept.

Columns are centred, and made orthogonal too if they are nearly collinear. Working in that basis keeps full precision
for a year and its square. Only tables of coefficients go back to the formula's own columns.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.columns import Array, Labels, label_of
from ogive.design.coding import Cell, Coding, Factors, Recipe
from ogive.design.matrix import Matrix, Strip
from ogive.formula import evaluate

FEWEST_CODED = 6
"""Fewer dummies than this are quicker as dense columns."""


class StripPlan(NamedTuple):
    """Columns that differ only in the levels of some categories. `codes` turns a cell of those into a strip's code."""

    start: int
    columns: list[int]
    categories: tuple[int, ...]
    numbers: Recipe
    codes: Array


@dataclass(frozen=True, eq=False)
class Design:
    """The working columns are `whitening @ (dense columns − centre)`, then the strips.

    Attributes:
        coding: All the formula's columns.
        kept: Those that have a coefficient.
        coded: Whether large categories are held as strips.
        centre: For each of the coding's columns, what is taken from it if it is dense.
        whitening: A lower triangular matrix, if the dense columns need one.
        blind: Cells in which nothing can be predicted.
    """

    coding: Coding
    kept: tuple[int, ...]
    coded: bool = True
    centre: Array | None = None
    whitening: Array | None = None
    blind: tuple[Cell, ...] = ()

    @cached_property
    def strips(self) -> list[StripPlan]:
        recipes, categories = self.coding.recipes, self.coding.categories
        groups: dict[tuple[tuple[int, ...], Recipe], list[int]] = {}
        for column in self.kept if self.coded and categories else ():
            if factors := tuple(i for i, _ in recipes[column] if i in categories):
                numbers = tuple(part for part in recipes[column] if part[0] not in categories)
                groups.setdefault((factors, numbers), []).append(column)
        groups = {key: columns for key, columns in groups.items() if len(columns) >= FEWEST_CODED}
        plans, start = [], len(self.kept) - sum(map(len, groups.values()))
        for (factors, numbers), columns in groups.items():
            codes = np.zeros([len(categories[i].levels) for i in factors], np.intp)
            cells = np.array([[j for i, j in recipes[column] if i in categories] for column in columns])
            codes[tuple(cells.T)] = np.arange(1, len(columns) + 1)
            plans.append(StripPlan(start, columns, factors, numbers, codes))
            start += len(columns)
        return plans

    @cached_property
    def order(self) -> list[int]:
        """The coding's column behind each working column."""
        coded = [column for strip in self.strips for column in strip.columns]
        return sorted(set(self.kept).difference(coded)) + coded

    @property
    def width(self) -> int:
        return len(self.kept)

    @property
    def dense_count(self) -> int:
        return self.strips[0].start if self.strips else self.width

    @property
    def has_intercept(self) -> bool:
        return self.coding.terms.intercept and 0 in self.kept[:1]

    @cached_property
    def to_natural(self) -> Array:
        """The matrix that turns working coefficients into those of the coding's columns.

        If the intercept is not kept, its row still says what constant the centring has added to the index.
        """
        dense = self.order[: self.dense_count]
        natural = np.zeros((len(self.coding.names), self.width))
        natural[self.order, np.arange(self.width)] = 1.0
        if self.whitening is not None:
            natural[dense, : len(dense)] = self.whitening.T
        if self.centre is not None:
            natural[0] -= self.centre[dense] @ natural[dense]
        return natural

    def matrix(self, factors: Factors) -> tuple[Matrix, Array | None]:
        """The working columns, and which rows have none, if any. Those rows are zero."""
        strips = [] if factors.shares else self.strips
        dense = np.empty((strips[0].start if strips else self.width, len(factors.frame)))
        centre = self._dense_centre
        for row, column in enumerate(self.order[: len(dense)]):
            np.subtract(factors.product(self.coding.recipes[column]), centre[row], out=dense[row])
        values = [factors.product(plan.numbers) if plan.numbers else None for plan in strips]
        unknown = ~np.isfinite(sum((each for each in values if each is not None), np.dot(np.ones(len(dense)), dense)))
        for i in self.coding.categories.keys() - factors.shares.keys():
            unknown |= factors[i] < 0
        for cell in self.blind:
            unknown |= factors.inside(cell)
        if not unknown.any():
            return self._assemble(factors, dense, strips, values), None
        dense[:, unknown] = 0.0
        values = [each if each is None else np.where(unknown, 0.0, each) for each in values]
        return self._assemble(factors, dense, strips, values), unknown

    def slope(self, factors: Factors, variable: str) -> Matrix | None:
        """The derivative of the working columns along a variable, if it is in any."""
        places = self._places_of.get(variable)
        if not places:
            return None
        strips = [] if factors.shares else [plan for plan in self.strips if plan.start in places and plan.numbers]
        dense_places = [place for place in places if factors.shares or place < self.dense_count]
        slopes = [factors.slope(self.coding.recipes[self.order[place]], variable) for place in dense_places]
        constant = not strips and all(isinstance(slope, float) for slope in slopes)
        if self.whitening is None:
            dense, rows = np.empty((len(slopes), 1 if constant else len(factors.frame))), range(len(slopes))
        else:
            size = self.width if factors.shares else self.dense_count
            dense, rows = np.zeros((size, 1 if constant else len(factors.frame))), dense_places  # type: ignore[assignment]
        for row, slope in zip(rows, slopes, strict=True):
            dense[row] = slope
        values = [factors.slope(plan.numbers, variable) * np.ones(len(factors.frame)) for plan in strips]
        return self._assemble(factors, dense, strips, values, np.array(dense_places, np.intp))

    def _assemble(
        self, factors: Factors, dense: Array, plans: list[StripPlan], values: list, places: Array | None = None
    ) -> Matrix:
        if self.whitening is not None:
            dense[: len(self.whitening)] = self.whitening @ dense[: len(self.whitening)]
            places = None
        strips = tuple(
            Strip(plan.start, len(plan.columns), plan.codes[tuple(factors[i] for i in plan.categories)], each)
            for plan, each in zip(plans, values, strict=True)
        )
        return Matrix(self.width, dense, slice(len(dense)) if places is None else places, strips)

    @cached_property
    def _dense_centre(self) -> list[float]:
        centre = [] if self.centre is None else self.centre[self.order[: self.dense_count]].tolist()
        return centre + [0.0] * (self.width - len(centre))

    @cached_property
    def _places_of(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, column in enumerate(self.order):
            for variable in self.coding.variables_in(self.coding.recipes[column]):
                places.setdefault(variable, []).append(place)
        return places

    def problems(self, factors: Factors) -> Array:
        """For each row, why it has no working columns, or None. Missing values are for the caller to name."""
        found = np.full(len(factors.frame), None, object)
        for cell in self.blind:
            found[factors.inside(cell)] = cell.reason
        for i, factor in enumerate(self.coding.factors):
            if i not in self.coding.categories:
                reason = "is outside the range of its spline" if factor.op == "bs" else "is infinite or undefined"
                found[~np.isfinite(np.atleast_2d(factors[i])).all(axis=0)] = f"{factor.name} {reason}"
            elif i not in factors.shares and (unseen := np.flatnonzero(factors[i] < 0)).size:
                column = evaluate(factor, factors.frame.take(unseen), self.coding.state)
                values, at = np.unique(column.codes if isinstance(column, Labels) else column, return_inverse=True)
                names = (
                    [column.levels[code] if code >= 0 else "" for code in values]
                    if isinstance(column, Labels)
                    else [label_of(value) if not math.isnan(value) else "" for value in values]
                )
                reasons = [f"{factor.name} is '{name}', which the model has not seen" for name in names]
                found[unseen] = np.array(reasons, object)[at]
        return found
