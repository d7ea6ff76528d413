"""Turn a stored column into the numbers or labels that its role asks for."""

import numpy as np

from ogive.columns import Column, Labels, Role, label_of
from ogive.data.frames import Grid
from ogive.data.options import Options
from ogive.data.raw import Dates, Gapped, Text, recode
from ogive.errors import DataError


def convert(grid: Grid, name: str, role: Role, options: Options, notes: list[str]) -> Column:
    raw = grid.raw(name, role)
    if isinstance(raw, Gapped):
        raw = np.where(raw.missing, np.nan, raw.values)
    if isinstance(raw, np.ndarray):
        if role not in ("label", "id"):
            return raw
        values, codes = np.unique(raw, return_inverse=True)
        return Labels(np.where(raw != raw, -1, codes), [label_of(value) for value in values[values == values]])
    if isinstance(raw, Dates) and role in ("label", "id"):
        raw = raw.text
    if isinstance(raw, Text) and role != "number":
        words = [value.strip().lower() for value in raw.values]
        spelt = words if role == "outcome" and set(words) <= {"yes", "no", ""} else raw.values
        levels = sorted(set(spelt) - {""})
        place = {level: code for code, level in enumerate(levels)}
        return Labels(recode(raw.codes, [place.get(value, -1) for value in spelt]), levels)
    if isinstance(raw, Labels) and role != "number":
        return raw
    raise DataError(f"Column '{name}' does not hold numbers.")
