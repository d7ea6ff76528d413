"""Whether the next point of a climb is worth a Hessian, judged by how fast the steps shrink."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ogive.columns import Array

ROUGHLY = 3
"""The order of a Hessian that only has to steer, so that a few digits will do."""
MARGIN = 0.6
"""The last Hessian is asked for once the error should be this share of the tolerance."""
PATIENCE = 2.0
"""Gradients alone may cost this many Hessians before one is taken."""


class Guide(NamedTuple):
    """What is known of a function before it is climbed.

    Attributes:
        inverse: An estimate of the inverse information at the start, if there is one.
        hessian_cost: Of a rough one, in gradients.
        rate: The share of the error that a step with that estimate should leave.
        gradient: A cheap estimate of the gradient, which curves much as the real one does.
    """

    inverse: Array | None
    hessian_cost: float
    rate: float = 0.03
    gradient: Callable[[Array], Array] | None = None


class Pacer:
    def __init__(self, guide: Guide, tolerance: float) -> None:
        self.guide, self.target = guide, MARGIN * tolerance
        self.rate = self.worst_rate = guide.rate
        self.sizes: list[float] = []

    def bend(self, theta: Array, step: Array, size: float) -> Array | None:
        """The gradient that a Newton step would leave, if allowing for that makes it the last (Chebyshev's method)."""
        if not self.guide.gradient or not self._left_by_hessian(size) <= self.target < size * size / 2:
            return None
        behind, here, ahead = (self.guide.gradient(theta + sign * step) for sign in (-1, 0, 1))
        return (ahead + behind) / 2 - here

    def next_order(self, size: float, exact: bool) -> int:
        """After a step of this size, which had its own Hessian if it was `exact`."""
        self.sizes = [] if exact else [*self.sizes, size]
        if exact:
            self.rate = size / 2
        elif len(recent := self.sizes[-3:]) > 1 and recent[0] > 0:  # single steps are erratic
            self.rate = (size / recent[0]) ** (1 / (len(recent) - 1))
            self.worst_rate = max(self.worst_rate, self.rate)
        error = self._left_by_hessian(size) if exact else size * self.rate
        if error <= self.target:
            return 2
        cost = self.guide.hessian_cost
        if self.rate >= 1 or len(self.sizes) > PATIENCE * cost:
            return ROUGHLY
        now, later = self._after_hessian(error), self._after_hessian(error * self.rate)
        return ROUGHLY if now <= later and cost + now < self._gradients(error, self.rate) else 1

    def _left_by_hessian(self, error: float) -> float:
        """A Newton step squares the error. A bent one leaves only what the guide's gradient gets wrong of that."""
        plain = error * error / 2
        bent = plain * min(self.worst_rate, 1.0) / 2
        return bent if self.guide.gradient and bent <= self.target else plain

    def _after_hessian(self, error: float) -> int:
        return self._gradients(self._left_by_hessian(error), min(error / 2, 0.5))

    def _gradients(self, error: float, rate: float) -> int:
        """How many more would bring this error down to the target."""
        return math.ceil(math.log(self.target / error) / math.log(rate)) if error > self.target else 0
