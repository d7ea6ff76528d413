"""The declared order of the categories in a Parquet file, which Polars does not keep."""

import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from ogive.columns import Labels


def declared_categories(source: Path | bytes, schema: Mapping[str, pl.DataType]) -> dict[str, Labels]:
    """For each categorical that pandas wrote, an empty column with its levels."""
    if pl.Categorical not in list(schema.values()):
        return {}
    import arro3.io
    from arro3.core import dictionary_dictionary

    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            reader = arro3.io.read_parquet(file, batch_size=1)
            about = {each["field_name"]: each for each in json.loads(reader.schema.metadata[b"pandas"])["columns"]}
            first = reader.read_next_batch()
    except (KeyError, StopIteration):  # not from pandas, or without rows
        return {}
    found = {}
    for name, dtype in schema.items():
        if dtype == pl.Categorical and (stated := about.get(name, {}).get("metadata")):
            levels = dictionary_dictionary(first[name]).to_pylist()
            if len(levels) == stated.get("num_categories"):
                found[name] = Labels(np.empty(0, np.int32), levels, bool(stated.get("ordered")))
    return found
