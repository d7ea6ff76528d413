"""Ways to look at what the readers give."""

import numpy as np

from ogive.columns import Labels
from ogive.data import open_data


def listed(column):
    """A column as a list, with None for what is missing."""
    if isinstance(column, Labels):
        return [None if code < 0 else column.levels[code] for code in column.codes]
    return [None if value != value else value for value in column.tolist()]


def select(data, name="x", role="predictor", **options):
    return open_data(data, **options).select({name: role})


def values(data, name="x", role="predictor", **options):
    return listed(select(data, name, role, **options).frame[name])


def collected(pieces):
    """Every column of every piece as a list, in the order of the input."""
    frames = list(pieces.map(lambda frame: frame))
    rows = np.concatenate([frame.positions() for frame in frames])
    assert sorted(rows) == list(range(pieces.count))
    columns = {name: [value for frame in frames for value in listed(frame[name])] for name in pieces.levels}
    return {name: [column[row] for row in np.argsort(rows)] for name, column in columns.items()}
