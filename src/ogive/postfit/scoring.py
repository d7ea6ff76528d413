"""Rows with their outcomes beside their predictions, and those rows in order of the prediction."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ogive.columns import Array
from ogive.design.layout import Layout, Reading
from ogive.errors import DataError, listing
from ogive.fitting.cases import value_at
from ogive.fitting.fit import Fit
from ogive.fitting.intake import complete_if_selected
from ogive.fitting.outcome import Outcome
from ogive.fitting.problem import working_numbers
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block
from ogive.formula import evaluate
from ogive.postfit.target import Target, rows_for, with_index

RANKED_ROWS = 4_000_000
"""Data that is read in pieces is put in order this many rows at a time."""


class Scored(NamedTuple):
    """`predicted` has a row for each outcome. `y` is NaN in rows that are not selected."""

    block: Block
    y: Array
    predicted: Array
    loglik: Array
    index: Array | None = None

    @property
    def weight(self) -> Array:
        return np.ones(len(self.y)) if self.block.weight is None else self.block.weight

    def observed(self, outcome: int) -> Array:
        return self.y.astype(float) if len(self.predicted) == 1 else (self.y == outcome) * 1.0


class Runs(NamedTuple):
    """Rows that tie in their group and score, in that order. `sums` holds the weight, and weighted y and y²."""

    groups: Array
    scores: Array
    sums: Array


def blocks_to_score(
    fit: Fit, data: Any, also: tuple[str, ...] = (), reading: Mapping[str, Any] | None = None, check: bool = False
) -> Sample[Block]:
    """An unselected row needs no outcome index, so in a selection model it is the selected that must have one.

    The fit's own rows are taken to have their indexes, unless asked to `check`.
    """
    gate = fit.outcome.gate
    if not gate:
        rows = rows_for(fit, fit.layout, data, also, True, reading)
        return rows.through(partial(with_index, fit.layout)) if check else rows
    further = (*also, *fit.layout.columns)
    rows = rows_for(fit, fit.layout.only([1]), data, further, True, reading)
    return rows.through(partial(complete_if_selected, gate, list(fit.outcome.expr.variables))).through(
        partial(_with_index_if_selected, fit.layout, gate)
    )


def scored(fit: Fit, blocks: Sample[Block]) -> Sample[Scored]:
    target = Target.of(fit, "conditional" if fit.outcome.gate else None)
    return blocks.through(partial(_score, target, fit.outcome), working_numbers(fit.family, fit.layout))


def bernoulli_loglik(y: Array, p: Array) -> Array:
    """NaN where p is no probability."""
    return np.log(np.where(y == 1, p, 1 - p)) + np.where((p < 0) | (p > 1), np.nan, 0.0)


def _with_index_if_selected(layout: Layout, gate: Outcome, block: Block) -> Block:
    offset = Reading(layout, block.frame).indexes().offset
    return block if offset is None else block.keep(~np.isnan(offset[0]) | (gate.read(block.frame) == 0))


def _score(target: Target, outcome: Outcome, block: Block) -> Scored:
    family, y = target.family, outcome.read(block.frame)
    if outcome.category and y.min() < 0:
        value = value_at(evaluate(outcome.expr, block.frame, {}), int(y.argmin()))
        raise DataError(
            f"The outcome '{outcome.expr.name}' has the value '{value}', but the model knows only "
            f"{listing(outcome.category.levels)}: mend or leave out those rows.",
            "data",
        )
    index = target.indexes(block.frame).values(target.theta)
    if outcome.gate:
        index[0, np.isnan(y)] = 0.0
    predicted = np.array([jet.value for jet in target.jets(index, 0)])
    if family.name == "lpm":
        loglik = bernoulli_loglik(y, predicted[0])
    elif family.name == "heckman_twostep":
        loglik = np.full(len(y), np.nan)
    else:
        loglik = family.loglik(family.response(y), index, target.layout.extra(target.theta), 0).value
    return Scored(block, y, predicted, loglik, index)


def ranked(sample: Sample[Scored], columns: Callable[[Scored], tuple[Array | None, Array, Array]]) -> Iterator[Runs]:
    """All rows, in batches of rising score. `columns` gives each row's group, score and y."""
    edges = np.array([-math.inf, math.inf])
    if sample.portion is None and sample.pieces.count > RANKED_ROWS:
        scores = sample.pilot(0).gathered(lambda rows: columns(rows)[1][:: len(rows.y) // 64 + 1])
        inner = np.nanquantile(scores, np.linspace(0, 1, -(-sample.pieces.count // RANKED_ROWS) + 1)[1:-1])
        edges = np.unique([*edges, *(inner + np.abs(inner) * 1e-9)])  # just past a score, so that no tie is split
    for low, high in pairwise(edges):
        parts = list(sample.map(partial(_between, columns, low, high, sample.portion is None)))
        if (
            parts
            and (
                runs := _merged(Runs(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))))
            ).scores.size
        ):
            yield runs


def _between(columns: Callable[[Scored], Any], low: float, high: float, merge: bool, rows: Scored) -> Runs:
    groups, scores, y = columns(rows)
    weight = rows.weight
    runs = Runs(
        np.zeros(len(y), np.int32) if groups is None else groups, scores, np.array([weight, weight * y, weight * y * y])
    )
    inside = (scores > low) & (scores <= high) & ~np.isnan(y)
    runs = runs if inside.all() else Runs(*(each[..., inside] for each in runs))
    return _merged(runs) if merge else runs


def _merged(runs: Runs) -> Runs:
    if not runs.scores.size:
        return runs
    order = np.argsort(runs.scores)
    if runs.groups.any():
        order = order[np.argsort(runs.groups[order], kind="stable")]
    groups, scores, sums = (each.take(order, axis=-1) for each in runs)
    # Equal rows can get scores that differ in the last digit, depending on where they lie in a block.
    fresh = (np.diff(scores) > 1e-13 * np.abs(scores[1:])) | (groups[1:] != groups[:-1])
    if fresh.all():
        return Runs(groups, scores, sums)
    starts = np.flatnonzero(np.concatenate([[True], fresh]))
    return Runs(groups[starts], scores[starts], np.add.reduceat(sums, starts, axis=1))


def binned(sample: Sample[Scored], columns: Callable[[Scored], Any], bins: int) -> Array:
    """For bins of equal weight by score: the weight, and the means of the score, y and y². Ties share a bin."""
    total = sample.sum(lambda rows: rows.weight @ ~np.isnan(columns(rows)[2]))
    found, before = np.zeros((4, bins)), 0.0
    for _, scores, sums in ranked(sample, columns):
        reached = before + np.cumsum(sums[0])
        places = np.minimum(((reached - sums[0]) / total * bins + 1e-9).astype(np.intp), bins - 1)
        found += [np.bincount(places, values, bins) for values in (sums[0], sums[0] * scores, *sums[1:])]
        before = reached[-1]
    found = found[:, found[0] > 0]
    return np.vstack([found[0], found[1:] / found[0]])
