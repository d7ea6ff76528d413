"""The order of the categories that pandas declared in a Parquet or Arrow file, which Polars does not keep."""

import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ogive.columns import Labels
from ogive.errors import DataError

Declared = dict[str, Labels]
"""For each categorical, an empty column with its levels."""

_SCAN = re.compile(r"^\s*(Parquet|Ipc) SCAN \[(.*)\]$", re.MULTILINE)


class Categoricals(NamedTuple):
    """The columns of a file whose order is to be looked up."""

    source: Path | bytes
    file: str
    kind: str
    names: list[str]

    @classmethod
    def of(cls, source: Path | bytes, file: str, kind: str, schema: Mapping[str, pl.DataType]) -> "Categoricals":
        names = _categorical(schema)
        if names and kind == "Parquet":
            with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as opened:
                names = names if "pandas" in pl.read_parquet_metadata(opened) else []
        return cls(source, file, kind, names)


def declared_categories(files: Sequence[Categoricals]) -> list[Declared]:
    """arro3 reads them in a process of its own, because a damaged file can make it abort. One file may be bytes."""
    asked = [each for each in files if each.names]
    if not asked:
        return [{} for _ in files]
    listed = [(str(each.source) if isinstance(each.source, Path) else None, each.kind, each.names) for each in asked]
    contents = [each.source for each in asked if isinstance(each.source, bytes)]
    done = subprocess.run(
        [sys.executable, "-S", "-P", Path(__file__).with_name("dictionaries.py")],
        input=b"\n".join([json.dumps(listed).encode(), *contents]),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    lines = done.stdout.splitlines()
    if len(lines) < len(asked):
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise DataError(
            f"The categories in '{asked[len(lines)].file}' cannot be read ({reason}): copy it or save it again.", "data"
        )
    found = map(_declared, lines)
    return [next(found) if each.names else {} for each in files]


def declared_in_scans(frame: pl.LazyFrame) -> Declared:
    """For the categoricals that keep their names, from the first file of each scan on this machine."""
    wanted = _categorical(frame.collect_schema())
    files = []
    for scan, listed in _SCAN.findall(frame.explain(optimized=False)) if wanted else ():
        pieces = listed.split(", ")  # a comma can also be part of a path
        paths = (", ".join(pieces[:stop]) for stop in range(1, len(pieces) + 1))
        if path := next(filter(os.path.isfile, paths), None):
            kind, scanner = ("Parquet", pl.scan_parquet) if scan == "Parquet" else ("Arrow", pl.scan_ipc)
            files.append(Categoricals.of(Path(path), path, kind, scanner(path, glob=False).collect_schema()))
    return {name: each[name] for each in reversed(declared_categories(files)) for name in wanted if name in each}


def _categorical(schema: Mapping[str, pl.DataType]) -> list[str]:
    return [name for name, dtype in schema.items() if dtype == pl.Categorical]


def _declared(line: bytes) -> Declared:
    return {name: Labels(np.empty(0, np.int32), *about) for name, about in json.loads(line).items()}
