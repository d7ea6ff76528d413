"""Sweep any number of fixed effects out of some columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ogive.columns import Array, label_of
from ogive.design.absorbed import Absorbed, Divide, FixedEffect
from ogive.design.category import Category
from ogive.errors import ConvergenceError
from ogive.fitting.groups import find_ids
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block

TOLERANCE = 1e-11


@dataclass(frozen=True)
class Groups:
    """Each row's group, numbered among those that have rows. `used` gives their places in `category`."""

    name: str
    codes: Array
    used: Array
    category: Category

    def by_level(self, values: Array, unused: float) -> Array:
        table = np.full(len(self.category.levels), unused, values.dtype)
        table[self.used] = values
        return table

    def is_within(self, clusters: Array) -> bool:
        cluster_of = np.zeros(len(self.used), clusters.dtype)
        cluster_of[self.codes] = clusters
        return bool((cluster_of[self.codes] == clusters).all())


class Within:
    def __init__(self, sample: Sample[Block], names: tuple[str, ...]) -> None:
        sample.require_memory("Absorbing fixed effects")
        self.sample = sample
        self.groups = [self._groups(name) for name in names]
        weights: list[Any] = list(sample.map(lambda block: block.weight))
        self.weight = np.concatenate(weights) if weights else None

    def sweep(self, columns: Array) -> tuple[Array, Array]:
        """Each row of `columns` less its fixed effects, and those effects, one fixed effect after another."""
        import within

        design = np.asfortranarray(np.array([each.codes for each in self.groups], np.uint32).T)
        options = within.LsmrOptions(tol=TOLERANCE, maxiter=20_000)
        found = within.solve_batch(design, columns.T, self.weight, options)
        if not all(found.converged):
            raise ConvergenceError("The fixed effects did not converge: too few rows link their groups. Absorb fewer.")
        return np.ascontiguousarray(found.demeaned.T), found.x.T

    def absorbed(self, effects: Array) -> Absorbed:
        ends = np.cumsum([len(each.used) for each in self.groups])
        fixed = [
            FixedEffect(each.name, each.category, each.by_level(values, np.nan))
            for each, values in zip(self.groups, np.split(effects, ends[:-1]), strict=True)
        ]
        divides = []
        for (i, j), (count, parts) in self._links.items():
            if count > 1:
                first, second = np.split(parts, [len(self.groups[i].used)])
                divides.append(Divide(i, j, self.groups[i].by_level(first, -1), self.groups[j].by_level(second, -1)))
        return Absorbed(tuple(fixed), tuple(divides))

    def count(self, clusters: tuple[str, ...]) -> int:
        """The parameters absorbed: a constant, and the fixed effects that are not nested in clusters."""
        codes = [self.sample.gathered(find_ids(self.sample, name).codes) for name in clusters]
        counted = [i for i, each in enumerate(self.groups) if not any(map(each.is_within, codes))]
        # Each connected part of two fixed effects makes one of their groups redundant.
        redundant = (max((self._links[i, j][0] for i in counted if i < j), default=1) for j in counted)
        return 1 + sum(len(self.groups[i].used) for i in counted) - sum(redundant)

    @cached_property
    def _links(self) -> dict[tuple[int, int], tuple[int, Array]]:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        links = {}
        for (i, left), (j, right) in combinations(enumerate(self.groups), 2):
            size = len(left.used) + len(right.used)
            edges = (left.codes.astype(np.int32), (right.codes + len(left.used)).astype(np.int32))
            graph = coo_array((np.ones(len(left.codes)), edges), (size, size))
            links[i, j] = connected_components(graph, directed=False)
        return links

    def _groups(self, name: str) -> Groups:
        labels, grouping = self.sample.labels(name), find_ids(self.sample, name)
        levels = tuple(map(label_of, grouping.keys()[name])) if labels is None else labels.levels
        codes = self.sample.gathered(grouping.codes)
        present = np.bincount(codes, minlength=grouping.count) > 0
        codes = codes if present.all() else (np.cumsum(present) - 1)[codes]
        return Groups(name, codes, np.flatnonzero(present), Category(levels, exact=True))
