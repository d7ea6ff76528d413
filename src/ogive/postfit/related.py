"""Columns that cannot move one at a time, because one is made of others or they are dummies of one category."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ogive.columns import Array
from ogive.errors import listing
from ogive.fitting.fit import Fit
from ogive.fitting.selection import Block
from ogive.formula.tokens import quote_name
from ogive.postfit.variables import categories_of

ROWS = 2_048
FEW_ROWS = 48
MOST_COLUMNS = 300
LEAST_EXPECTED = 4
"""Two 0/1 columns that never meet count as exclusive if chance would have had them meet this often."""


def related_columns(fit: Fit) -> list[str]:
    def find() -> list[str]:
        skipped = {*fit.text, *categories_of(fit.layout)}
        names = [name for name in fit.layout.variables if name not in skipped][:MOST_COLUMNS]
        if fit.problem is None or len(names) < 2:
            return []
        rows = fit.problem.sample.thinned(ROWS).sized(1)
        return next(rows.map(partial(_notes, names, fit.binary or frozenset())), [])

    return fit.remembered("related", find)


def _notes(names: list[str], binary: frozenset[str], block: Block) -> list[str]:
    frame = block.offers().frame
    columns = np.array([frame[name] for name in names], float)[:, :: len(frame) // (2 * ROWS) + 1]
    if not np.isfinite(columns.sum()):
        columns = columns[:, np.isfinite(columns).all(axis=0)]
    flags = [i for i, name in enumerate(names) if name in binary]
    return [*_products(names, columns, bool(flags)), *_exclusive([names[i] for i in flags], columns[flags])]


def _products(names: list[str], columns: Array, sparse: bool) -> Iterator[str]:
    """A product, or a multiple of one such as age² / 100, points the same way as its column.

    A few rows find the candidates: more if some columns are `sparse`, and could be zero in all of those.
    """
    few = columns[:, :: columns.shape[1] // (FEW_ROWS if len(names) > 20 or not sparse else 10 * FEW_ROWS) + 1]
    pairs = np.nonzero(np.tri(len(names), dtype=bool).T)
    seen = set()
    for pair, c in zip(
        *np.nonzero(np.abs(_unit(few[pairs[0]] * few[pairs[1]]) @ _unit(few).T) > 1 - 1e-12), strict=True
    ):
        a, b = pairs[0][pair], pairs[1][pair]
        if c not in (a, b) and c not in seen and abs(_unit(columns[a] * columns[b]) @ _unit(columns[c])) > 1 - 1e-12:
            seen.add(c)
            first, second = quote_name(names[a]), quote_name(names[b])
            made, term = (
                (f"square of {names[a]}", f"I({first} ** 2)")
                if a == b
                else (f"product of {names[a]} and {names[b]}", f"{first}:{second}")
            )
            yield (
                f"{names[c]} is the {made}, but these effects move each column alone. "
                f"Write {term} in its place in the formula, so that they move together."
            )


def _unit(rows: Array) -> Array:
    return rows / np.sqrt(np.einsum("...n,...n->...", rows, rows))[..., None]


def _exclusive(names: list[str], columns: Array) -> Iterator[str]:
    if len(names) < 2:
        return
    together = columns @ columns.T
    counts = together.diagonal()
    apart = (together == 0) & (counts > 0) & (counts[:, None] > 0)
    left = [i for i in range(len(names)) if apart[i].any()]
    while left:
        group: list[int] = []
        for i in left:
            if apart[i, group].all():
                group.append(i)
        left = [i for i in left if i not in group]
        if (counts[group].sum() ** 2 - (counts[group] ** 2).sum()) / 2 >= LEAST_EXPECTED * columns.shape[1]:
            yield (
                f"{listing(names[i] for i in group)} exclude each other, but these effects switch each on alone. "
                "Put them in one column and write that category in the formula, so that they move together."
            )
