"""The order of the categories that pandas declared in a Parquet or Arrow file, which Polars does not keep."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from ogive.columns import Labels

Declared = dict[str, Labels]
"""For each categorical, an empty column with its levels."""

_SCAN = re.compile(r"^\s*(Parquet|Ipc) SCAN \[(.*)\]$", re.MULTILINE)


def declared_categories(data: bytes, kind: str, schema: Mapping[str, pl.DataType]) -> Declared:
    """For a file that Polars has read whole."""
    return _declared(io.BytesIO(data), kind, names) if (names := _categorical(schema)) else {}


def declared_in_file(path: Path, kind: str) -> Declared:
    """Damage can make arro3 abort Python, so Polars, which raises an error instead, reads the same row first."""
    scan = pl.scan_parquet if kind == "Parquet" else pl.scan_ipc
    frame = scan(path, glob=False, hive_partitioning=False)
    if not (names := _categorical(frame.collect_schema())):
        return {}
    frame.head(1).collect()
    with path.open("rb") as file:
        return _declared(file, kind, names)


def declared_in_scans(frame: pl.LazyFrame) -> Declared:
    """For the categoricals that keep their names, from the first file of each scan on this machine."""
    wanted = _categorical(frame.collect_schema())
    found: Declared = {}
    for scan, listed in _SCAN.findall(frame.explain(optimized=False)) if wanted else ():
        pieces = listed.split(", ")  # a comma can also be part of a path
        paths = (", ".join(pieces[:stop]) for stop in range(1, len(pieces) + 1))
        if path := next(filter(os.path.isfile, paths), None):
            found = declared_in_file(Path(path), "Parquet" if scan == "Parquet" else "Arrow") | found
    return {name: found[name] for name in wanted if name in found}


def _categorical(schema: Mapping[str, pl.DataType]) -> list[str]:
    return [name for name, dtype in schema.items() if dtype == pl.Categorical]


def _declared(file: IO[bytes], kind: str, names: list[str]) -> Declared:
    """A column's dictionary lists its levels in order."""
    if kind == "Parquet" and "pandas" not in pl.read_parquet_metadata(file):
        return {}
    import arro3.io
    from arro3.core import dictionary_dictionary

    found = {}
    try:
        batches = arro3.io.read_parquet(file, batch_size=1) if kind == "Parquet" else arro3.io.read_ipc(file)
        from_pandas = batches.schema.metadata.get(b"pandas")
        if not from_pandas or (first := next(batches, None)) is None:
            return {}
        about = {each.get("field_name"): each["metadata"] or {} for each in json.loads(from_pandas)["columns"]}
        for name in about.keys() & names:
            levels = list(dictionary_dictionary(first[name]).to_pylist())
            if len(levels) == about[name].get("num_categories"):  # else the file was written without dictionaries
                found[name] = Labels(np.empty(0, np.int32), levels, bool(about[name].get("ordered")))
    except Exception as error:  # arro3 has no class of its own for errors
        raise OSError(f"its list of categories is damaged ({error})") from None
    return found
