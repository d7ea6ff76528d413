"""The workbench: a whole analysis in the browser, from a file to a report."""

from pathlib import Path

from starlette.applications import Starlette

__all__ = ["create_workbench"]


def create_workbench(file: str | Path | None = None) -> Starlette:
    """The app to mount at `/workbench`, opened on `file` if one is given."""
    return Starlette()
