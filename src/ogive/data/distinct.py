"""The distinct values of a Polars column of strings, and each row's place among them."""

from typing import TYPE_CHECKING

import numpy as np

from ogive.columns import Array

if TYPE_CHECKING:
    import polars as pl

_LONG, _SAMPLE, _BLOCK = 50_000, 4000, 1 << 16
_SLOT_BITS = 16


def factorize_text(series: "pl.Series") -> "tuple[Array, pl.Series]":
    """The codes, with -1 for a null, and the sorted values."""
    import polars as pl

    common = series.gather_every(len(series) // _SAMPLE).unique() if len(series) > _LONG else None
    if common is None or len(common) > _SAMPLE / 2:
        distinct = series.unique().drop_nulls().sort()
        return codes_of(series.cast(pl.Enum(distinct))), distinct
    common = common.sort(nulls_last=True)
    codes, missed = _look_up(series, common.hash().to_numpy())
    rest = series.gather(missed)
    distinct = pl.concat([common, rest]).unique().drop_nulls().sort()
    if not distinct.equals(common):
        codes = codes_of(common.cast(pl.Enum(distinct))).take(codes)
    codes[missed] = codes_of(rest.cast(pl.Enum(distinct)))
    return codes, distinct


def codes_of(enum: "pl.Series") -> Array:
    import polars as pl

    return enum.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _look_up(series: "pl.Series", known: Array) -> tuple[Array, Array]:
    """Each row's place among the known 64-bit hashes, and the rows that one look did not find.

    For a column of few labels this takes a third of the time of `unique` and a cast.
    """
    shift = np.uint64(64 - _SLOT_BITS)
    slots = np.zeros(1 << _SLOT_BITS, np.int32)
    slots[known >> shift] = np.arange(len(known))
    places, missed = np.empty(len(series), np.int32), np.empty(len(series), bool)
    for start in range(0, len(series), _BLOCK):
        rows, hashes = slice(start, start + _BLOCK), series.slice(start, _BLOCK).hash().to_numpy()
        places[rows] = slots.take((hashes >> shift).view(np.int64))
        missed[rows] = known.take(places[rows]) != hashes
    return places, np.flatnonzero(missed)
