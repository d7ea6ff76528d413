"""One self-contained file that says what a model found, on what data, and how far to trust it."""

from typing import TYPE_CHECKING, Any

from ogive.files import PathLike, check_writable, format_of, write_atomically
from ogive.report import web
from ogive.report.blocks import Report
from ogive.report.contents import compose

if TYPE_CHECKING:
    from ogive.model import Model

__all__ = ["FORMATS", "write_report"]


def _docx(report: Report) -> bytes:
    from ogive.report import word

    return word.docx(report)


_WRITERS = {"html": web.html, "docx": _docx, "md": web.markdown}
FORMATS = tuple(_WRITERS)


def write_report(model: "Model", path: PathLike, data: Any = None) -> None:
    """Write the report in the format that the path's extension names.

    Effects and checks use `data`, or else the rows of the fit. With neither, the report holds what a model file can.
    """
    write = _WRITERS[format_of(path, FORMATS)]
    check_writable(path)
    content = write(compose(model, data))
    write_atomically(path, lambda draft: draft.write_bytes(content))
