"""Data whose rows are all in memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ogive.columns import Column, Frame, Labels, Role
from ogive.data.convert import convert
from ogive.data.frames import Grid
from ogive.data.options import Options
from ogive.data.source import Pieces, Source

if TYPE_CHECKING:
    import polars as pl


class MemorySource(Source):
    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid = grid
        self.options = options
        self.names = grid.names

    def select(self, roles: Mapping[str, Role], together: str | None = None) -> Pieces:
        self.require(roles)
        self.grid.load(list(roles))
        notes = list(self.grid.notes)
        columns: dict[str, Column] = {
            name: convert(self.grid, name, role, self.options, notes) for name, role in roles.items()
        }
        levels = {name: column[:0] if isinstance(column, Labels) else None for name, column in columns.items()}
        single = [name for name, each in columns.items() if isinstance(each, np.ndarray) and each.dtype.char in "ef"]
        return Pieces(notes, self.grid.count, levels, frozenset(single), Frame(columns, range(self.grid.count)), self)

    def originals(self, names: Sequence[str]) -> Iterator["pl.DataFrame"]:
        import polars as pl

        self.require(names)
        yield pl.DataFrame([self.grid.original(name) for name in dict.fromkeys(names)])
