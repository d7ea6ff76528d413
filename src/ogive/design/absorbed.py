"""Fixed effects that were absorbed in a fit, and are added back to predict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.columns import Array, Frame
from ogive.design.category import Category

GIVEN = "\0absorbed"
"""The name under which a frame may give the sum of the fixed effects itself."""


class FixedEffect(NamedTuple):
    """Each group's effect, NaN if no row used was in it.

    For the first two fixed effects, `parts` numbers the connected part of the panel in which each group lies.
    """

    name: str
    groups: Category
    effects: Array
    parts: Array


@dataclass(frozen=True, eq=False)
class Absorbed:
    fixed: tuple[FixedEffect, ...]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.fixed]

    def _look_up(self, frame: Frame) -> tuple[list[Array], Array]:
        """Each fixed effect's values, and the rows whose groups no chain of rows links, so that they have no sum."""
        codes = [each.groups.encode(frame[each.name]) for each in self.fixed]
        pairs = list(zip(self.fixed, codes, strict=True))
        parts = np.array([each.parts[at] for each, at in pairs[:2]])
        return [np.where(at < 0, np.nan, each.effects[at]) for each, at in pairs], (parts != parts[0]).any(axis=0)

    def values(self, frame: Frame) -> Array:
        if GIVEN in frame.columns:
            return np.asarray(frame[GIVEN])
        values, unlinked = self._look_up(frame)
        return np.where(unlinked, np.nan, sum(values))

    def problems(self, frame: Frame) -> Array:
        found = np.full(len(frame), None, object)
        if GIVEN in frame.columns:
            return found
        values, unlinked = self._look_up(frame)
        found[unlinked] = f"no rows of the fit link this {' and '.join(self.names[:2])}"
        for name, each in zip(self.names, values, strict=True):
            found[np.isnan(each)] = f"the model has no fixed effect for this {name}"
        return found
