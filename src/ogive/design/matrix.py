"""A block of the design matrix, stored by column. Dummies of large categories are kept as codes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ogive.columns import Array

TILE = 512
NARROW = 36
"""Up to this many columns, BLAS multiplies tiles of rows in place, which beats its packed kernels."""


class Strip(NamedTuple):
    """`size` adjacent columns, of which row i has `values[i]` (or 1) in the `codes[i]`-th. Code 0 means none."""

    start: int
    size: int
    codes: Array
    values: Array | None = None

    @property
    def places(self) -> slice:
        return slice(self.start, self.start + self.size)

    def scaled(self, vector: Array) -> Array:
        return vector if self.values is None else vector * self.values

    def add_up(self, vector: Array) -> Array:
        return np.bincount(self.codes, self.scaled(vector), self.size + 1)[1:]

    def look_up(self, table: Array) -> Array:
        """Each row's entry of `table`, whose last axis runs over all the matrix's columns."""
        padded = np.zeros((*table.shape[:-1], self.size + 1))
        padded[..., 1:] = table[..., self.places]
        return self.scaled(padded.take(self.codes, axis=-1))


class Stack(NamedTuple):
    """Separate vectors, often the data's own, and what turns them into dense columns.

    Stacking them anew in each pass costs less than reading a stored copy, and takes no memory.
    """

    rows: int
    intercept: bool
    vectors: list[Array]
    centres: dict[int, float]
    whitening: Array | None = None
    unknown: Array | None = None

    def dense(self) -> Array:
        dense = np.empty((self.intercept + len(self.vectors), self.rows))
        dense[: int(self.intercept)] = 1.0
        if self.vectors:
            np.concatenate(self.vectors, out=dense[int(self.intercept) :].reshape(-1))
        for row, centre in self.centres.items():
            dense[row] -= centre
        if self.unknown is not None:
            dense[:, self.unknown] = 0.0
        return whitened(dense, self.whitening)


def whitened(dense: Array, whitening: Array | None) -> Array:
    if whitening is not None:
        dense[: len(whitening)] = whitening @ dense[: len(whitening)]
    return dense


@dataclass(frozen=True, slots=True, eq=False)
class Matrix:
    """`dense` has one row for each column in `places`. If it has a single column, that stands for every row."""

    width: int
    dense: Array
    places: slice | Array
    strips: tuple[Strip, ...] = ()
    stack: Stack | None = None

    @property
    def is_constant(self) -> bool:
        return self.dense.shape[1] == 1 and not self.strips

    def arrays(self) -> list[Array | None]:
        coded = [each for strip in self.strips for each in (strip.codes, strip.values)]
        return [self.dense, *coded, *(self.stack.vectors if self.stack else ())]

    def packed(self) -> "Matrix":
        """Without what `unpacked` can make again."""
        return replace(self, dense=np.empty((0, 0))) if self.stack else self

    def unpacked(self) -> "Matrix":
        return replace(self, dense=self.stack.dense()) if self.stack else self

    def times(self, beta: Array) -> Array:
        """X β."""
        product = np.dot(beta[self.places], self.dense)
        for strip in self.strips:
            product = product + strip.look_up(beta)
        return product

    def add_up(self, vector: Array) -> Array:
        """X′ v."""
        sums = np.zeros(self.width)
        sums[self.places] = self.dense[:, 0] * vector.sum() if self.dense.shape[1] == 1 else np.dot(self.dense, vector)
        for strip in self.strips:
            sums[strip.places] += strip.add_up(vector)
        return sums

    def cross(self, other: "Matrix", weight: Array) -> Array:
        """X′ diag(w) Z."""
        if other.is_constant:
            return np.outer(self.add_up(weight), other.add_up(np.ones(1)))
        if self.is_constant or len(self.dense) > len(other.dense):
            return other.cross(self, weight).T
        if (
            not self.strips
            and not other.strips
            and self.dense.shape[0] + other.dense.shape[0] == self.width + other.width
        ):
            return _dense_cross(self.dense, other.dense, weight)
        out = np.zeros((self.width, other.width))
        out[_mesh(self.places, other.places)] = _dense_cross(self.dense, other.dense, weight)
        for strip, sums in self._by_strip(other, weight):
            out[self.places, strip.places] = sums
        if other is self:
            for strip in self.strips:
                out[strip.places, self.places] = out[self.places, strip.places].T
        else:
            for strip, sums in other._by_strip(self, weight):
                out[strip.places, other.places] = sums.T
        for i, left in enumerate(self.strips):
            for j, right in enumerate(other.strips):
                if other is self and j < i:
                    out[left.places, right.places] = out[right.places, left.places].T
                else:
                    out[left.places, right.places] = _cross_tabulate(left, right, weight)
        return out

    def _by_strip(self, other: "Matrix", weight: Array) -> list[tuple[Strip, Array]]:
        weighted = self.dense * weight if other.strips else self.dense
        return [(s, np.array([s.add_up(row) for row in weighted]).reshape(-1, s.size)) for s in other.strips]

    def between(self, middle: Array, other: "Matrix") -> Array:
        """x′ M z for each row."""
        left = middle[_mesh(self.places, other.places)].T @ self.dense
        for strip in self.strips:
            left = left + strip.look_up(middle.T[other.places])
        result = np.einsum("kn,kn->n", *np.broadcast_arrays(left, other.dense))
        for right in other.strips:
            result = result + (right.look_up(middle[self.places]) * self.dense).sum(axis=0)
            for strip in self.strips:
                table = np.pad(middle[strip.places, right.places], (1, 0))
                result = result + strip.scaled(right.scaled(table[strip.codes, right.codes]))
        return result

    def scatter(self, out: Array, groups: Array, vector: Array) -> None:
        """Add each row of X, times its entry of `vector`, to its group's column of `out`."""
        for place, row in zip(np.arange(self.width)[self.places], self.dense, strict=True):
            np.add.at(out[place], groups, row * vector)
        for strip in self.strips:
            cells = (strip.start + np.maximum(strip.codes - 1, 0)) * out.shape[1] + groups
            np.add.at(out.reshape(-1), cells, strip.scaled(vector) * (strip.codes > 0))


ONE = Matrix(1, np.ones((1, 1)), slice(1))


def _mesh(rows: slice | Array, columns: slice | Array) -> tuple[slice | Array, slice | Array]:
    return (rows, columns) if isinstance(rows, slice) or isinstance(columns, slice) else (rows[:, None], columns)


def _dense_cross(left: Array, right: Array, weight: Array) -> Array:
    count = left.shape[1]
    if left is right and len(left) > NARROW and (weight.min() >= 0 or weight.max() <= 0):
        rooted = left * np.sqrt(np.abs(weight))
        return np.dot(rooted, rooted.T) * np.sign(weight.sum())  # NumPy sees the symmetry, and halves the work
    weighted = left * weight
    if len(right) > NARROW or count <= 4 * TILE:
        return np.dot(weighted, right.T)
    tiles, whole = count // TILE, count - count % TILE
    by_tile = weighted[:, :whole].reshape(len(left), tiles, TILE).transpose(1, 0, 2)
    product = np.matmul(by_tile, right[:, :whole].reshape(len(right), tiles, TILE).transpose(1, 2, 0)).sum(axis=0)
    return product + weighted[:, whole:] @ right[:, whole:].T


def _cross_tabulate(left: Strip, right: Strip, weight: Array) -> Array:
    if left.codes is right.codes:
        return np.diag(left.add_up(right.scaled(weight)))
    shape = (left.size + 1, right.size + 1)
    cells = left.codes * shape[1]
    cells += right.codes
    return np.bincount(cells, left.scaled(right.scaled(weight)), shape[0] * shape[1]).reshape(shape)[1:, 1:]
