"""A script that prints the categories that pandas declared in Parquet and Arrow files, a line of JSON for each file.

Standard input has a line of JSON that lists each file's path, format and columns. A file without a path follows it.
The script imports nothing from ogive, so that it starts quickly.
"""

import io
import json
import sys
from typing import IO, Any

import arro3.io
from arro3.core import dictionary_dictionary


def categories(file: IO[bytes], kind: str, names: list[str]) -> dict[str, Any]:
    """Each column's levels, which its dictionary lists in order, and whether that order has a meaning."""
    batches = arro3.io.read_parquet(file, batch_size=1) if kind == "Parquet" else arro3.io.read_ipc(file)
    from_pandas = batches.schema.metadata.get(b"pandas")
    if not from_pandas or (first := next(batches, None)) is None:
        return {}
    about = {each.get("field_name"): each["metadata"] or {} for each in json.loads(from_pandas)["columns"]}
    found = {}
    for name in about.keys() & names:
        levels = dictionary_dictionary(first[name]).to_pylist()
        if len(levels) == about[name].get("num_categories"):  # else the file was written without dictionaries
            found[name] = (levels, bool(about[name].get("ordered")))
    return found


if __name__ == "__main__":
    for path, kind, names in json.loads(sys.stdin.buffer.readline()):
        with open(path, "rb") if path else io.BytesIO(sys.stdin.buffer.read()) as file:
            print(json.dumps(categories(file, kind, names)), flush=True)
