"""Choose the reader for whatever was passed as data."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ogive.data.frames import DictGrid, Grid, PandasGrid, PolarsGrid, package_of
from ogive.data.memory import MemorySource
from ogive.data.options import Options
from ogive.data.source import Source

if TYPE_CHECKING:
    import polars as pl


def open_data(
    data: Any, *, sheet: Any = None, decimal: Any = None, na: Any = None, labels: Any = None, client: Any = None
) -> Source:
    if isinstance(data, Source):
        return data
    grid: Grid
    if package_of(data) == "pandas":
        grid = PandasGrid(data)
    elif isinstance(data, Mapping):
        grid = DictGrid(data)
    else:
        import polars as pl

        grid = PolarsGrid(read(data) if isinstance(data, str | os.PathLike) else pl.DataFrame(data))
    return MemorySource(grid, Options.checked(sheet, decimal, na, labels))


def read(path: Any, *, sheet: Any = None, decimal: Any = None, na: Any = None, labels: Any = None) -> "pl.DataFrame":
    import polars as pl

    if str(path).endswith(".parquet"):
        return pl.read_parquet(path)
    return pl.read_csv(path, infer_schema_length=None, null_values="NA")
