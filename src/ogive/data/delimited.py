"""CSV and its relatives: from bytes to cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import polars as pl

from ogive.data.cells import QUOTED_NA, SHOWS_POINT, CellGrid
from ogive.data.layout import SAMPLE_ROWS, Header, find_header, is_number
from ogive.data.options import Options
from ogive.errors import DataError

SAMPLE_BYTES = 1 << 20

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "mac_roman")
_PLAIN = re.compile(r"(?:-?[0-9.]+(?:[eE][-+]?[0-9]+)?|NA|)")
_QUOTED_NA = re.compile(rb'"NA"(?<!""NA")(?!")')


def encoding_of(data: bytes) -> str | None:
    """None for ASCII, which says nothing about the rest of a file."""
    if data.isascii():
        return None
    import chardet

    return chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"] or "binary"


def to_utf8(data: bytes, encoding: str | None, file: str) -> bytes:
    try:
        return data.decode(encoding).encode() if encoding else data
    except (UnicodeError, LookupError):
        raise DataError(f"'{file}' is not a table in any known format: save it as CSV UTF-8 or Excel.") from None


@dataclass(frozen=True, slots=True)
class Dialect:
    """How one file is laid out.

    Attributes:
        skip: The number of lines before the first row of data.
        padded: Whether spaces follow the separators.
        width: The number of cells in a row, which is one more than the names if each row ends in a separator.
        decimals: The columns that begin with nothing but plain numbers, some with an unmistakable decimal point.
    """

    file: str
    separator: str
    header: Header
    skip: int
    padded: bool
    width: int
    decimals: list[int]


def find_dialect(data: bytes, file: str, options: Options) -> Dialect:
    """The layout of a file, from its first bytes in UTF-8."""
    lines = io.StringIO(data[:SAMPLE_BYTES].decode(errors="ignore"), newline="").readlines()
    if len(data) > SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    stated = re.match(r'"?sep=(.)"?\W*$', lines[0]) if lines else None
    if stated:
        lines[0] = "\n"
    try:
        separator = stated[1] if stated else _separator(lines[:SAMPLE_ROWS], options)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        sample = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    except csv.Error:
        raise DataError(
            f"'{file}' has a quote that is never closed, or is not a table: check its first rows."
        ) from None
    header = find_header([row for row, _ in sample])
    if header is None:
        raise DataError(f"'{file}' is empty.")
    skip = sample[header.start - 1][1]
    body = [row for row, _ in sample[header.start :] if any(row)]
    width = len(header.names)
    if body and all(len(row) == width + 1 for row in body):
        named_rows = lines[skip - 1].startswith('"') and lines[skip].startswith('"')
        if not any(row[-1] for row in body):
            width += 1
        elif named_rows or (separator in "\t " and len({row[0] for row in body}) == len(body)):
            header, width = replace(header, names=["", *header.names]), width + 1  # as R writes its row names
    spaced = "".join(lines[skip : skip + 20])
    padded = separator == " " or 2 * spaced.count(f"{separator} ") > spaced.count(separator)
    columns = enumerate(zip_longest(*(row[:width] for row in body[:50]), fillvalue=""))
    decimals = [index for index, cells in columns if options.decimal != "," and _are_decimals(cells)]
    return Dialect(file, separator, header, skip, padded, width, decimals)


def _are_decimals(cells: tuple[str, ...]) -> bool:
    return all(map(_PLAIN.fullmatch, cells)) and any(re.match(SHOWS_POINT, cell) for cell in cells)


def _separator(lines: list[str], options: Options) -> str:
    """The separator under which most rows have the same number of cells. A comma loses a tie, being a decimal mark."""

    def agreement(separator: str) -> int:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if any(row)]
        width, times = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if separator == " ":
            regular = all(len(row) in (width, width - 1) for row in rows) and len(rows[0]) > 1 if rows else False
            return int(regular and width > 1 and all(any(map(is_number, row)) for row in rows[1:]) and len(rows) > 1)
        if separator == options.decimal and rows and len(rows[0]) == 1 and width == 2:
            return 0
        return 2 * times if width > 1 else 0

    scores = {separator: agreement(separator) for separator in "\t;|, "}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] or options.decimal == "," else ","


def parse(data: bytes, dialect: Dialect, options: Options, skip: int, first: int) -> CellGrid:
    """Read the rows that follow `skip` lines of UTF-8. The first of them is row `first` of its file."""
    quoted = b'"' in data
    if quoted:
        data = _QUOTED_NA.sub(f'"{QUOTED_NA}"'.encode(), data)

    def written() -> pl.DataFrame:
        cells = _quickly(data, dialect, skip, [])
        if cells is None:
            schema = {str(column): pl.String for column in range(dialect.width)}
            cells = pl.DataFrame(_carefully(data, dialect, skip, first), schema, orient="row")
        return cells

    parsed = _quickly(data, dialect, skip, dialect.decimals) if dialect.decimals else None
    cells, again = (written(), None) if parsed is None else (parsed, written)
    header, file = dialect.header, dialect.file
    return CellGrid(cells, header, file, first, options, dialect.separator, unquoted=not quoted, written=again)


def _quickly(data: bytes, dialect: Dialect, skip: int, decimals: list[int]) -> pl.DataFrame | None:
    """Polars reads only regular files, and does not say where an irregular one goes wrong."""
    if dialect.padded or re.search(rb"\r(?!\n)", data[:SAMPLE_BYTES].rstrip(b"\r")):
        return None
    schema = {str(column): pl.Float64 if column in decimals else pl.String for column in range(dialect.width)}
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            skip_lines=skip,
            schema=schema,
            null_values={str(column): "NA" for column in decimals} or None,
            missing_columns="insert",
            raise_if_empty=False,
        )
    except (pl.exceptions.PolarsError, ValueError):
        return None


def _carefully(data: bytes, dialect: Dialect, skip: int, first: int) -> list[list[str | None]]:
    lines = islice(io.StringIO(data.decode(), newline=""), skip, None)
    reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
    width = dialect.width
    rows: list[list[str | None]] = []
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise DataError(
                    f"Row {first + len(rows):,} of '{dialect.file}' has {len(row)} cells, but the header has {width}: "
                    f"'{dialect.separator.join(row)[:80]}'. Put quotes round values that hold a "
                    f"{dialect.separator!r}, or save the file with another separator."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    except csv.Error:
        raise DataError(
            f"Row {first + len(rows):,} of '{dialect.file}' has a quote that is out of place or never closed. "
            'Remove it, or write it twice ("") inside a quoted value.'
        ) from None
    return rows


def read_delimited(data: bytes, file: str, options: Options) -> CellGrid:
    data = to_utf8(data, encoding_of(data), file)
    dialect = find_dialect(data, file, options)
    grid = parse(data, dialect, options, dialect.skip, dialect.header.start + 1)
    grid.drop_unnamed_blanks()
    grid.drop_footer()
    return grid
