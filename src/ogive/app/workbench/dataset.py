"""The data of one analysis, read as the library reads it."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import fastexcel
import numpy as np

from ogive.app.workbench.profiles import Profile, profile_columns
from ogive.columns import Frame, Labels
from ogive.data import Source, open_data
from ogive.errors import OgiveError
from ogive.examples import example

PREVIEW_ROWS = 10


@dataclass(eq=False)
class Origin:
    """Where data comes from: an upload's `content`, an `example`, or else the file given on the command line."""

    name: str
    content: bytes | None = None
    example: bool = False

    def data(self) -> Any:
        if self.content is None:
            return example(self.name) if self.example else self.name
        stream = io.BytesIO(self.content)
        stream.name = self.name
        return stream

    @cached_property
    def sheets(self) -> list[str]:
        """The names of the sheets, if this is a workbook."""
        try:
            return (
                []
                if self.example
                else fastexcel.read_excel(self.name if self.content is None else self.content).sheet_names
            )
        except fastexcel.FastExcelError:
            return []


@dataclass(eq=False)
class Dataset:
    """Open data, with a profile of each column."""

    origin: Origin
    source: Source
    columns: dict[str, Profile]
    first_rows: dict[str, list[Any]]
    notes: list[str]
    _outcomes: dict[str, Profile] = field(default_factory=dict)
    _cases: dict[tuple[str, str], tuple[bool, bool]] = field(default_factory=dict)

    @classmethod
    def open(cls, origin: Origin, reading: dict[str, Any]) -> "Dataset":
        source, notes = open_data(origin.data(), **reading), list[str]()
        source.origin = None if origin.example else origin.name
        columns = profile_columns(source, source.names, notes)
        try:
            first = next(source.originals(source.names))
        except OgiveError:  # some column holds lists or the like
            first = next(source.originals([name for name, column in columns.items() if not column.problem]))
        return cls(origin, source, columns, first.head(PREVIEW_ROWS).to_dict(as_series=False), notes)

    @property
    def code(self) -> str:
        """The Python that stands for this data."""
        return f"og.example({self.origin.name!r})" if self.origin.example else repr(self.origin.name)

    @property
    def rows(self) -> int:
        return max((each.present + each.missing for each in self.columns.values()), default=0)

    def as_outcome(self, name: str) -> Profile:
        """A column's profile as an outcome, where more spellings of yes, no and missing are understood."""
        if not (self.columns[name].text or self.columns[name].problem):
            return self.columns[name]
        if name not in self._outcomes:
            self._outcomes |= profile_columns(self.source, [name], [], "outcome")
        return self._outcomes[name]

    def varies_within(self, name: str, case: str) -> bool:
        """Whether some case has two values in this column."""
        return self._by_case(name, case)[0]

    def varies_within_all(self, name: str, case: str) -> bool:
        """Whether every case has two values in this column."""
        return self._by_case(name, case)[1]

    def _by_case(self, name: str, case: str) -> tuple[bool, bool]:
        def varied(frame: Frame) -> tuple[bool, bool]:
            cases, column = frame[case], frame[name]
            assert isinstance(cases, Labels)
            values = np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Labels) else column
            known = (cases.codes >= 0) & (values == values)
            codes, values = cases.codes[known], values[known]
            last = np.zeros(len(cases.levels), values.dtype)
            last[codes] = values
            differing = np.unique(codes[values != last[codes]])
            return len(differing) > 0, len(differing) == len(np.unique(codes))

        if (name, case) not in self._cases:
            try:
                found = list(self.source.select({name: "predictor", case: "id"}, together=case).map(varied))
            except OgiveError:  # the fit will say what is wrong with the column
                found = [(True, False)]
            self._cases[name, case] = any(some for some, _ in found), all(every for _, every in found)
        return self._cases[name, case]
