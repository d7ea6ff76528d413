"""Stata and SPSS files, with their value labels and missing codes."""

import io

import polars as pl
import pyreadstat

from ogive.columns import Role
from ogive.data.frames import PolarsGrid
from ogive.data.raw import Labelled, Raw
from ogive.errors import DataError


class LabelledGrid(PolarsGrid):
    def __init__(self, data: bytes, file: str, program: str) -> None:
        read = pyreadstat.read_dta if program == "Stata" else pyreadstat.read_sav
        try:
            frame, about = read(io.BytesIO(data), output_format="polars")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise DataError(f"'{file}' cannot be read as a {program} file: {error}. Save it again.") from None
        assert isinstance(frame, pl.DataFrame)
        floats = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
        super().__init__(frame.cast({name: pl.Float32 for name in floats if frame[name].dtype.is_float()}), file)
        self._labels = about.variable_value_labels

    def raw(self, name: str, role: Role) -> Raw:
        column = self.original(name)
        named = self._labels.get(self.header(name) or name)
        if named is None or not column.dtype.is_numeric():
            return super().raw(name, role)
        # Stata's labels for .a to .z have letters for keys, and their rows are missing already.
        labels = {float(code): label for code, label in named.items() if not isinstance(code, str)}
        values = column.cast(pl.Float64).to_numpy()
        return Labelled(values, {code: label.strip() for code, label in labels.items() if label.strip()})
