"""Frames and files, turned into the numbers and labels that a model uses."""

from ogive.data.levels import label_key
from ogive.data.opening import open_data, read
from ogive.data.source import Pieces, Source

__all__ = ["Pieces", "Source", "label_key", "open_data", "read"]
