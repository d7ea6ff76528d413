"""A large CSV file, cut into blocks of whole rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import IO, Any
from weakref import finalize

import numpy as np

from ogive.data import sizes
from ogive.data.cells import CellGrid
from ogive.data.delimited import SAMPLE_BYTES, encoding_of, find_dialect, parse, to_utf8
from ogive.data.files import open_bytes, reading
from ogive.data.layout import Sums
from ogive.data.options import Options
from ogive.data.parts import Parts, Stamp
from ogive.data.runners import Node, Runner
from ogive.errors import DataError


@dataclass(frozen=True, slots=True)
class Block:
    """A range of bytes, and the number of lines before it."""

    start: int
    length: int
    lines: int


class CsvBlocks(Parts):
    def __init__(self, stamp: Stamp, options: Options) -> None:
        self._stamp, self._options, self.quick = stamp, options, {}
        self._file: IO[bytes] | None = None
        self._blocks: list[Block] = []
        with reading(stamp.name), open_bytes(stamp.path) as file:
            head = file.read(SAMPLE_BYTES) + file.readline(SAMPLE_BYTES)
        self._encoding = encoding_of(head)
        if (self._encoding or "").lower().startswith("utf-16"):
            raise DataError(f"'{stamp.name}' is too large to read as UTF-16: save it as UTF-8 or Parquet.")
        self._newline = b"\n" if b"\n" in head else b"\r"
        head = to_utf8(head, self._encoding, stamp.name)
        self._dialect = find_dialect(head, stamp.name, options)
        top = b"".join(head.splitlines(keepends=True)[: self._dialect.skip + 1000])
        self.names = self._named(top)

    def _named(self, top: bytes) -> list[str]:
        try:
            grid = self._parse(top, 0)
        except DataError:  # the sample may end inside quotes, and a real fault comes up again when its block is read
            grid = self._parse(b"", 0)
        grid.drop_unnamed_blanks()
        return grid.names

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_file": None}

    def grids(self, runner: Runner, names: Sequence[str]) -> Iterable[Node]:
        if not self._blocks:
            (cut,) = runner.map(_cut, [runner.share((self, sizes.PIECE_BYTES // sizes.TEXT_GROWTH))])
            self._blocks, self._encoding = cut
        shared = runner.share(self)
        return [runner.defer(CsvBlocks.read, shared, index, runner.remote) for index in range(len(self._blocks))]

    def cut(self, size: int) -> tuple[list[Block], str | None]:
        """Find line ends that are outside quotes, and the encoding if the file began in ASCII."""
        blocks: list[Block] = []
        encoding, start, lines, rest = self._encoding, 0, 0, b""
        with reading(self._stamp.name), open_bytes(self._stamp.path) as file:
            while more := file.read(size):
                data = rest + more
                end = self._last_row_end(data)
                if start == 0 and _count(data, self._newline, end) <= self._dialect.skip:
                    end = 0
                if end:
                    encoding = encoding or (None if data.isascii() else encoding_of(data[:end]))
                    blocks.append(Block(start, end, lines))
                    start, lines = start + end, lines + _count(data, self._newline, end)
                rest = data[end:]
        # The last rows stay with the block before, since totals are recognised by the rows above them.
        last = blocks.pop() if blocks else Block(0, 0, 0)
        if blocks and last.length < size / 2:
            last = Block(blocks[-1].start, blocks[-1].length + last.length, blocks.pop().lines)
        return [*blocks, Block(last.start, last.length + len(rest), last.lines)], encoding or encoding_of(rest)

    def _last_row_end(self, data: bytes) -> int:
        last = end = data.rfind(self._newline) + 1
        odd = b'"' in data and _count(data, b'"', end) % 2
        for _ in range(1000):
            if not odd or not end:
                return end if end or len(data) < SAMPLE_BYTES else last
            before = data.rfind(self._newline, 0, end - 1) + 1
            odd, end = (odd + data.count(b'"', before, end)) % 2, before
        return last  # a lone quote inside a cell, as in 5" pipe; a cut inside real quotes would be refused on reading

    def read(self, index: int, alone: bool = True) -> CellGrid:
        """Read a block. Unless it is read `alone`, the file stays open, as gzip can only skip by reading."""
        self._stamp.check()
        block = self._blocks[index]
        with reading(self._stamp.name):
            file = self._file if self._file and not alone else open_bytes(self._stamp.path)
            file.seek(block.start)
            data = file.read(block.length)
        if alone or index == len(self._blocks) - 1:
            file.close()
        elif file is not self._file:
            finalize(self, file.close)
        if not alone:
            self._file = None if file.closed else file
        grid = self._parse(to_utf8(data, self._encoding, self._stamp.name), block.lines)
        if index == len(self._blocks) - 1:
            grid.drop_footer((lambda: self._sums(index)) if index else None)
        return grid

    def _sums(self, stop: int) -> Sums:
        return reduce(add, (self.read(index).sums() for index in range(stop)))

    def _parse(self, data: bytes, lines: int) -> CellGrid:
        dialect = self._dialect
        if lines:
            return parse(data, dialect, self._options, 0, lines + 1)
        return parse(data, dialect, self._options, dialect.skip, dialect.header.start + 1)


def _cut(job: tuple[CsvBlocks, int]) -> tuple[list[Block], str | None]:
    return job[0].cut(job[1])


def _count(data: bytes, byte: bytes, stop: int) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, stop) == ord(byte)))
