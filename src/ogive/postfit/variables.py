"""What kind of thing each of a model's variables is, and where it lies in the rows used."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from ogive.columns import Array, Frame, Labels
from ogive.design.absorbed import GIVEN
from ogive.design.category import Category
from ogive.design.coding import Factors, shares_key
from ogive.design.layout import Layout
from ogive.fitting.fit import Fit
from ogive.fitting.groups import Grouping
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block
from ogive.fitting.survey import is_binary
from ogive.formula import Expr
from ogive.postfit.target import no_usable_rows, rows_for

T = TypeVar("T")
VariableKind = Literal["number", "binary", "category"]


@dataclass(frozen=True)
class Variable:
    """A predictor in the rows used. A category has `levels` and their `shares`; the others have the rest.

    `varies` is true for one that differs between the alternatives of a choice.
    """

    kind: VariableKind
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    base: str | None = None
    mean: float = math.nan
    sd: float = math.nan
    low: float = math.nan
    high: float = math.nan
    varies: bool = False


def remembered(fit: Fit, key: str, compute: Callable[[], T]) -> T:
    if key not in fit.known:
        fit.known[key] = compute()
    return fit.known[key]


def categories_of(layout: Layout) -> dict[str, tuple[Expr, Category]]:
    """The variables that are themselves categories, with the factor that says so."""
    found: dict[str, tuple[Expr, Category]] = {}
    for equation, design, _ in layout.parts():
        for i, category in design.coding.categories.items() if equation.indexes else ():
            factor = inner = design.coding.factors[i]
            while inner.op in ("C", "I"):
                inner = inner.args[0]
            if inner.column:
                found.setdefault(inner.column, (factor, category))
    return found


def varying(fit: Fit) -> list[str]:
    return fit.request.variables(fit.request.parts[0]) if fit.layout.long else []


def binary_columns(fit: Fit, sample: Sample[Block] | None) -> frozenset[str]:
    """A model made from coefficients has seen no rows, so it judges by those at hand."""
    if fit.binary is not None or sample is None:
        return fit.binary or frozenset()
    names = [name for name in fit.layout.variables if name in sample.roles and name not in fit.text]
    graded = sample.sum(lambda block: {name: 1 for name in names if not is_binary(np.asarray(block.frame[name]))})
    return frozenset(names).difference(graded or ())


def variables(fit: Fit) -> dict[str, Variable]:
    categories, changing = categories_of(fit.layout), varying(fit)
    seen = fit.problem is not None or "means" in fit.known
    means, spreads = (own_means(fit), own_spreads(fit)) if seen else ({}, {})
    found = {}
    for name in fit.layout.variables:
        if name in categories:
            factor, category = categories[name]
            shares = tuple(np.mean(means[shares_key(factor)], axis=0).tolist()) if seen else ()
            levels = tuple(category.levels)
            found[name] = Variable("category", levels, shares, levels[category.base], varies=name in changing)
        else:
            kind: VariableKind = (
                "category" if name in fit.text else "binary" if name in (fit.binary or ()) else "number"
            )
            found[name] = Variable(kind, (), (), None, *spreads.get(name, ()), varies=name in changing)  # type: ignore[misc]
    return found


def own_means(fit: Fit) -> dict[str, Array]:
    return remembered(fit, "means", lambda: means(fit, _own_rows(fit), fit.layout, None))


def own_spreads(fit: Fit) -> dict[str, list[float]]:
    return remembered(fit, "spreads", lambda: spreads(fit, _own_rows(fit), fit.layout))


def _own_rows(fit: Fit) -> Sample[Block]:
    return fit.problem.sample if fit.problem else rows_for(fit, fit.layout, None)


def spreads(fit: Fit, sample: Sample[Block], layout: Layout) -> dict[str, list[float]]:
    """The mean, standard deviation (by n − 1), minimum and maximum of each numeric variable."""
    names = [name for name in layout.variables if name not in fit.text]
    blocks = np.array(list(sample.map(partial(_block_spreads, names)))).reshape(-1, len(names) or 1, 6)
    found = {}
    for name, (weights, counts, centres, squares, lows, highs) in zip(names, blocks.transpose(1, 2, 0), strict=False):
        mean, count = weights @ centres / weights.sum(), counts.sum()
        variance = (squares.sum() + weights @ (centres - mean) ** 2) / weights.sum() * count / max(count - 1, 1)
        found[name] = [
            float(mean),
            math.sqrt(variance),
            float(lows.min(initial=np.inf)),
            float(highs.max(initial=-np.inf)),
        ]
    return found


def _block_spreads(names: list[str], block: Block) -> list[tuple[float, ...]]:
    block, found = block.offers(), []
    for name in names:
        values = np.asarray(block.frame[name], float)
        rows = Block(Frame({name: values}, block.frame.rows), block.weight, block.frequency).keep(np.isfinite(values))
        values = np.asarray(rows.frame[name])
        centre = rows.total(values) / rows.total_weight if len(rows) else 0.0
        squares = rows.total((values - centre) ** 2)
        found.append(
            (rows.total_weight, rows.nobs, centre, squares, values.min(initial=np.inf), values.max(initial=-np.inf))
        )
    return found


def means(fit: Fit, sample: Sample[Block], layout: Layout, grouping: Grouping | None) -> dict[str, Array]:
    """The columns of a frame with a row for each group and alternative: numbers at their means, categories at shares."""
    sums = sample.sum(partial(_mean_sums, layout, fit.text, grouping))
    if sums is None:
        raise no_usable_rows()
    return {name: (total.T / weight).T for name, (total, weight) in sums.items()}


def _mean_sums(layout: Layout, text: frozenset[str], grouping: Grouping | None, block: Block) -> dict[str, Any]:
    frame, stride = block.frame, block.stride
    groups = grouping.codes(block.units().frame) if grouping else np.zeros(len(block), np.intp)
    cells, count = (groups[:, None] * stride + np.arange(stride)).ravel(), (grouping.count if grouping else 1) * stride
    weight = np.ones(len(frame)) if block.weight is None else np.repeat(block.weight, stride)
    offered = weight * (frame.positions() >= 0) if layout.long else weight

    def add_up(values: Array) -> Array:
        return values.sum(keepdims=True) if count == 1 else np.bincount(cells, values, count)

    def numbers(values: Array, weight: Array, whole: Array) -> tuple[Array, Array]:
        total = add_up(values * weight)
        if np.isfinite(total).all():
            return total, whole
        known = np.isfinite(values)
        return add_up(np.where(known, values, 0.0) * weight), add_up(weight * known)

    sums: dict[str, Any] = {}
    totals = {False: (weight, add_up(weight)), True: (offered, add_up(offered))}
    for design, varies in {(design, equation.varies): 0 for equation, design, _ in layout.parts() if equation.indexes}:
        factors = Factors(design.coding, frame)
        for i, factor in enumerate(design.coding.factors):
            if category := design.coding.categories.get(i):
                size = len(category.levels) + 1
                table = np.bincount(cells * size + factors[i] + 1, totals[varies][0], count * size).reshape(
                    count, size
                )[:, 1:]
                sums[shares_key(factor)] = table, table.sum(axis=1)
            elif not text.isdisjoint(factor.variables):
                sums[shares_key(factor)] = numbers(factors[i], *totals[varies])
            for name in factor.variables:
                if name not in sums and not isinstance(frame[name], Labels):
                    sums[name] = numbers(np.asarray(frame[name]), *totals[varies])
    for name in layout.offset.variables if layout.offset else ():
        sums[name] = numbers(np.asarray(frame[name]), *totals[False])
    if layout.absorbed:
        sums[GIVEN] = numbers(layout.absorbed.values(frame), *totals[False])
    return sums


def typical(columns: dict[str, Array], binary: frozenset[str]) -> dict[str, Array]:
    """Means, but with categories and 0/1 columns at their commonest value."""

    def commonest(name: str, values: Array) -> Array:
        if values.ndim == 2:
            return np.eye(values.shape[1])[values.argmax(axis=1)]
        return (values > 0.5) * 1.0 if name.removeprefix("\0") in binary else values

    return {name: commonest(name, values) for name, values in columns.items()}
