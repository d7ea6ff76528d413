"""A report as a list of blocks, which each file format draws in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ogive.charts import Chart
from ogive.tables import Table


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    text: str


Block: TypeAlias = Paragraph | Bullets | Facts | Code | Table | Chart


@dataclass(frozen=True)
class Report:
    """`sections` holds the blocks under each heading."""

    title: str
    formula: str
    sections: dict[str, list[Block]]
