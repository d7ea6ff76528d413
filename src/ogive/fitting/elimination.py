"""Solve for fixed effects directly, where all but the largest have few groups.

The largest one's block of the normal equations is diagonal. Eliminating it leaves a small dense system, the Schur
complement S = R′R − R′L (L′L)⁻¹ L′R, in which L has its dummies and R those of the rest. All of these products are
cross-tabulations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from ogive.columns import Array
from ogive.design.matrix import add_by_code

PIVOT_NOISE = 1e-13
"""For each row. A true pivot of unweighted counts is about one over the length of a chain of groups, or more."""


class Factor(NamedTuple):
    """Each row's group, and each group's number of rows, which is never zero."""

    codes: Array
    counts: Array

    @property
    def size(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Elimination:
    """`across` is R′L (L′L)^(−½), and `triangle` is the Cholesky factor of the `kept` rows and columns of S."""

    order: list[int]
    places: list[slice]
    root: Array
    across: Any
    kept: Array
    triangle: Array
    rank: int

    def solve(self, sums: Sequence[Array]) -> list[Array]:
        """The effects of each factor, from its groups' weighted sums. Both have a row for each column of data."""
        large, *rest = (sums[i] for i in self.order)
        large, small = large / self.root, np.zeros((len(large), self.across.shape[0]))
        if len(self.kept):
            from scipy.linalg import cho_solve

            left = np.hstack(rest).T - self.across @ large.T
            small[:, self.kept] = cho_solve((self.triangle, False), left[self.kept], check_finite=False).T
            large -= small @ self.across
        effects = [large / self.root, *(small[:, at] for at in self.places)]
        return [effects[place] for place in np.argsort(self.order)]


def eliminate(factors: Sequence[Factor], weight: Array | None = None) -> Elimination | None:
    """None if iterating would be quicker."""
    order = sorted(range(len(factors)), key=lambda i: -factors[i].size)
    large, *rest = (factors[i] for i in order)
    if not rest:
        root = np.sqrt(_totals(large, weight))
        return Elimination(order, [], root, np.empty((0, large.size)), np.empty(0, int), np.empty((0, 0)), large.size)
    if (is_sparse := _is_sparse(large, rest)) is None:
        return None
    places = [slice(*ends) for ends in pairwise(accumulate((each.size for each in rest), initial=0))]
    # Which groups are redundant does not depend on the weights, which could only blur it.
    root, across, schur = _reduce(large, rest, places, None, is_sparse)
    kept, triangle = _cholesky(schur, PIVOT_NOISE * len(large.codes))
    rank = large.size + len(kept)
    if weight is not None and len(kept):
        del across
        root, across, schur = _reduce(large, rest, places, weight, is_sparse)
        sizes = np.sqrt(np.concatenate([_totals(each, weight) for each in rest]))[kept]
        among, triangle = _cholesky(schur[np.ix_(kept, kept)] / sizes / sizes[:, None], 1e-15)
        kept, triangle = kept[among], triangle * sizes[among]
    elif weight is not None:
        root = np.sqrt(_totals(large, weight))
    return Elimination(order, places, root, across, kept, triangle, rank)


def _is_sparse(large: Factor, rest: Sequence[Factor]) -> bool | None:
    """How to hold R′L, by rough times in nanoseconds. None if neither way beats iterating."""
    rows, levels = len(large.codes), sum(each.size for each in rest)
    cells, filled = large.size * levels, np.minimum(large.counts * len(rest), levels).astype(float)
    dense = cells * (3 + levels / 50) if cells < 8 * rows + 100_000 else np.inf
    sparse = 300_000 + 20 * rows * len(rest) + 3 * (filled @ filled)
    is_quick = min(dense, sparse) + levels**3 / 60 < 3_000_000 + 150 * rows * len(rest)
    return bool(sparse < dense) if is_quick else None


def _reduce(
    large: Factor, rest: Sequence[Factor], places: Sequence[slice], weight: Array | None, is_sparse: bool
) -> tuple[Array, Any, Array]:
    """The root of L′L, R′L over that, and S."""
    root, values = np.sqrt(_totals(large, weight)), np.ones(len(large.codes)) if weight is None else weight
    if is_sparse:
        from scipy.sparse import csc_array, vstack

        scaled = values / root[large.codes]
        tables = [csc_array((scaled, (each.codes, large.codes)), (each.size, large.size)) for each in rest]
        across = vstack(tables, format="csc")
        schur = -(across @ across.T).toarray()
    else:
        tables = [_cross_tabulate(each, large, values) for each in rest]
        across = np.vstack(tables) if len(tables) > 1 else tables[0]
        across /= root
        schur = -(across @ across.T)
    schur[np.diag_indices_from(schur)] += np.concatenate([_totals(each, weight) for each in rest])
    for (left, rows), (right, columns) in combinations(zip(rest, places, strict=True), 2):
        schur[rows, columns] += _cross_tabulate(left, right, values)
        schur[columns, rows] = schur[rows, columns].T
    return root, across, schur


def _totals(factor: Factor, weight: Array | None) -> Array:
    return factor.counts if weight is None else add_by_code(factor.codes, weight, factor.size)


def _cross_tabulate(left: Factor, right: Factor, values: Array) -> Array:
    size = left.size * right.size
    cells = np.multiply(right.codes, left.size, dtype=np.int32 if size < 2**31 else np.int64)
    cells += left.codes
    return add_by_code(cells, values, size).reshape(right.size, left.size).T


def _cholesky(matrix: Array, noise: float) -> tuple[Array, Array]:
    """The columns that others do not explain, and their factor, in an upper triangle."""
    from scipy.linalg.lapack import dpstrf

    if matrix.diagonal().max() <= noise:  # LAPACK takes its first pivot however small
        return np.empty(0, int), np.empty((0, 0))
    factor, pivots, rank, _ = dpstrf(matrix, noise)
    return pivots[:rank] - 1, factor[:rank, :rank]
