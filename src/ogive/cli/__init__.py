"""The `ogive` command."""

from ogive.cli.program import main

__all__ = ["main"]
