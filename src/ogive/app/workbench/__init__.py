"""The workbench: a whole analysis in the browser, from a file to a report.

The browser sends all its choices with each request (`controls`). A `Study` turns them into data, a `Recipe` and a
fitted model, each remembered by a `Memo`. Every tab lists the `Call`s of the library whose results it shows, and the
same calls give its downloads and its lines of the Python script.
"""

from ogive.app.workbench.routes import create_workbench

__all__ = ["create_workbench"]
