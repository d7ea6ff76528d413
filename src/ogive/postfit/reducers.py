"""What becomes of each row's value and gradient: `Sums` adds them up for averages, and `Singly` keeps each one."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from ogive.columns import Array
from ogive.design.indexes import GroupSums, Indexes, Pull, Variances, summed
from ogive.fitting.groups import Grouping
from ogive.fitting.selection import Block
from ogive.numerics.jet import Value

Gradient: TypeAlias = Sequence[tuple[Indexes, dict[int, Value]]]
"""A sum of parts, each the derivatives in the inputs of some indexes."""


class Reducer(Protocol):
    def reduce(self, value: Array, gradient: Gradient, mask: Array | None) -> Any:
        """Rows outside the mask play no part."""

    def difference(self, left: Any, right: Any) -> Any: ...
    def finish(self, result: Any) -> Array: ...
    def is_known(self, result: Any) -> bool: ...


class Sums:
    """Its results have a column for each group, and rows for the gradient, the value and the weight."""

    def __init__(self, block: Block, grouping: Grouping | None) -> None:
        self.weight = block.weight
        self.groups = grouping.codes(block) if grouping else None
        self.count = grouping.count if grouping else 1
        self.total = self._add_up(block.weights)

    def _add_up(self, values: Array) -> Array:
        return values.sum(keepdims=True) if self.groups is None else np.bincount(self.groups, values, self.count)

    def reduce(self, value: Array, gradient: Gradient, mask: Array | None) -> Array:
        weight, total, size = self.weight, self.total, gradient[0][0].size
        if mask is not None:
            weight = mask * (1.0 if weight is None else weight)
            value, total = np.where(mask, value, 0.0), self._add_up(weight)
            gradient = [(each, {i: np.where(mask, d, 0.0) for i, d in first.items()}) for each, first in gradient]
        pulls = [pull for indexes, first in gradient for pull in indexes.pulls(first, weight)]
        out = np.empty((size + 2, self.count))
        if self.groups is None:
            out[:size, 0] = summed(pulls, size)
        else:
            out[:size] = GroupSums(pulls, self.groups, size, self.count).table()
        out[size], out[size + 1] = self._add_up(value if weight is None else value * weight), total
        return out

    def difference(self, left: Array, right: Array) -> Array:
        return np.concatenate([left[:-1] - right[:-1], left[-1:]])

    def finish(self, result: Array) -> Array:
        return result

    def is_known(self, result: Array) -> bool:
        return bool(np.isfinite(result[-2]).all())


class Singly:
    """Its results have a column for each row, and rows for the value and the variance."""

    def __init__(self, covariance: Array) -> None:
        self.variances = Variances(covariance)

    def reduce(self, value: Array, gradient: Gradient, mask: Array | None) -> tuple[Array, list[Pull]]:
        pulls = [pull for indexes, first in gradient for pull in indexes.pulls(first)]
        return value if mask is None else np.where(mask, value, np.nan), pulls

    def difference(self, left: tuple[Array, list[Pull]], right: tuple[Array, list[Pull]]) -> tuple[Array, list[Pull]]:
        return left[0] - right[0], [*left[1], *(pull._replace(vector=-pull.vector) for pull in right[1])]

    def finish(self, result: tuple[Array, list[Pull]]) -> Array:
        value, pulls = result
        variance = self.variances.of(pulls) + 0 * value
        # A difference of equal predictions leaves only rounding, of either sign.
        return np.array([value, np.where((variance < 0) & (np.abs(value) < 1e-14), 0.0, variance)])

    def is_known(self, result: tuple[Array, list[Pull]]) -> bool:
        return bool(np.isfinite(result[0]).all())
