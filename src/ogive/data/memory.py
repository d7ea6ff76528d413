"""Data whose rows are all in memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ogive.columns import Column, Frame, Labels, Role
from ogive.data.convert import convert, is_single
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
        notes = list(self.grid.notes)
        columns: dict[str, Column] = {
            name: convert(self.grid, name, role, self.options, notes) for name, role in roles.items()
        }
        levels = {name: column[:0] if isinstance(column, Labels) else None for name, column in columns.items()}
        single = frozenset(name for name, column in columns.items() if is_single(column))
        return Pieces(notes, self.grid.count, levels, single, Frame(columns, range(self.grid.count)), self)

    def originals(self, names: Sequence[str]) -> Iterator["pl.DataFrame"]:
        import polars as pl

        self.require(names)
        yield pl.DataFrame([self.grid.original(name) for name in dict.fromkeys(names)])
