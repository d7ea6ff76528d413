"""The declared order of the categories in a Parquet file, which Polars does not keep."""

import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from ogive.columns import Labels


def declared_categories(source: Path | bytes, schema: Mapping[str, pl.DataType]) -> dict[str, Labels]:
    """For each categorical that pandas wrote, an empty column with its levels. Its dictionary lists them in order."""
    names = [name for name, dtype in schema.items() if dtype == pl.Categorical]
    if not names:
        return {}
    import arro3.io
    from arro3.core import dictionary_dictionary

    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        if not (from_pandas := pl.read_parquet_metadata(file).get("pandas")):
            return {}
        try:
            about = {each.get("field_name"): each["metadata"] or {} for each in json.loads(from_pandas)["columns"]}
            first = next(arro3.io.read_parquet(file, batch_size=1), None)
        except Exception as error:  # arro3 has no class of its own for errors
            raise OSError(f"its list of categories is damaged ({error})") from None
    if first is None:
        return {}
    found = {}
    for name in about.keys() & names:
        levels = list(dictionary_dictionary(first[name]).to_pylist())
        if len(levels) == about[name].get("num_categories"):  # else the file was written without dictionaries
            found[name] = Labels(np.empty(0, np.int32), levels, bool(about[name].get("ordered")))
    return found
