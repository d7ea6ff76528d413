"""Rows in order of their predictions, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive.columns import Array
from ogive.fitting.groups import Grouping
from ogive.fitting.sample import Sample
from ogive.postfit.scoring import Scored

RANKED_ROWS = 4_000_000
"""Data that is read in pieces is put in order this many rows at a time."""
TIE = 1e-13
"""Equal rows can get scores that differ in the last digit, depending on where they lie in a block."""

Values: TypeAlias = Callable[[Scored, int], Array]
"""What to add up, for one outcome. Rows in which it is NaN are left out."""


class Runs(NamedTuple):
    """Rows that tie in their group and score, in that order. `sums` has the weight, and weighted values and squares."""

    groups: Array
    scores: Array
    sums: Array


def ranked(sample: Sample[Scored], outcome: int, values: Values, grouping: Grouping | None = None) -> Iterator[Runs]:
    """All rows, in batches of rising prediction for this outcome."""
    edges, in_pieces = np.array([-math.inf, math.inf]), sample.portion is None
    if in_pieces and sample.pieces.count > RANKED_ROWS:
        scores = sample.gathered(lambda rows: rows.predicted[outcome, :: len(rows.y) // 16 + 1])
        inner = np.quantile(scores, np.linspace(0, 1, -(-sample.pieces.count // RANKED_ROWS) + 1)[1:-1])
        edges = np.unique([*edges, *(inner + np.abs(inner) * 1e-9)])  # just past a score, so that no tie is split
    for bounds in pairwise(edges):
        parts = list(sample.map(partial(_between, outcome, values, grouping, bounds, in_pieces)))
        if any(part.scores.size for part in parts):
            yield _merged(Runs(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))))


class Bins(NamedTuple):
    """Each bin's lowest prediction, its weight, and its mean prediction, value and squared value."""

    lowest: Array
    weight: Array
    predicted: Array
    mean: Array
    square: Array

    def places(self, scores: Array) -> Array:
        return np.searchsorted(self.lowest[1:] - TIE / 2 * np.abs(self.lowest[1:]), scores, side="right")


def binned(sample: Sample[Scored], outcome: int, values: Values, bins: int) -> Bins:
    """Bins of equal weight. Ties share a bin."""
    total = sample.sum(lambda rows: rows.weight @ ~np.isnan(values(rows, outcome)))
    found, lowest, before = np.zeros((4, bins)), np.full(bins, math.inf), 0.0
    for _, scores, sums in ranked(sample, outcome, values):
        reached = before + np.cumsum(sums[0])
        places = np.minimum(((reached - sums[0]) / total * bins + 1e-9).astype(np.intp), bins - 1)
        found += [np.bincount(places, each, bins) for each in (sums[0], sums[0] * scores, *sums[1:])]
        starts = np.flatnonzero(np.diff(places, prepend=-1))
        np.minimum.at(lowest, places[starts], scores[starts])
        before = reached[-1]
    used = found[0] > 0
    return Bins(lowest[used], found[0, used], *found[1:, used] / found[0, used])


def _between(
    outcome: int, values: Values, grouping: Grouping | None, bounds: tuple[float, float], merge: bool, rows: Scored
) -> Runs:
    scores, y, weight = rows.predicted[outcome], values(rows, outcome), rows.weight
    groups = grouping.codes(rows.block) if grouping else np.zeros(len(y), np.int32)
    runs = Runs(groups, scores, np.array([weight, weight * y, weight * y * y]))
    inside = (scores > bounds[0]) & (scores <= bounds[1]) & ~np.isnan(y)
    runs = runs if inside.all() else Runs(*(each[..., inside] for each in runs))
    return _merged(runs) if merge and runs.scores.size else runs


def _merged(runs: Runs) -> Runs:
    order = np.argsort(runs.scores)
    if runs.groups.any():
        order = order[np.argsort(runs.groups[order], kind="stable")]
    groups, scores, sums = (each.take(order, axis=-1) for each in runs)
    fresh = (np.diff(scores) > TIE * np.abs(scores[1:])) | (groups[1:] != groups[:-1])
    if fresh.all():
        return Runs(groups, scores, sums)
    starts = np.flatnonzero(np.concatenate([[True], fresh]))
    return Runs(groups[starts], scores[starts], np.add.reduceat(sums, starts, axis=1))
