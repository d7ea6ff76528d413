"""Word of long work: a bar on a terminal, or calls to whoever is listening."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
Listener: TypeAlias = Callable[[str, int, int | None], object]

PATIENCE_SECONDS = 1.0

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_display: "Progress | None" = None  # a terminal has room for one live display, so all bars share it
_display_lock = Lock()


@contextmanager
def listening(callback: Listener) -> Iterator[None]:
    """Send (description, done, total) to `callback` in place of drawing bars. If it raises, the work stops."""
    token = _listener.set(callback)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, showing a bar on standard error if it is a terminal and the work outlasts a second."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if listener := _listener.get():
        return _reported(items, description, total, listener)
    if sys.stderr is not None and sys.stderr.isatty():
        return _drawn(items, description, total)
    return iter(items)


def _reported(items: Iterable[T], description: str, total: int | None, listener: Listener) -> Iterator[T]:
    listener(description, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        listener(description, done, total)


def _drawn(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    due = monotonic() + PATIENCE_SECONDS
    advance = None
    with ExitStack() as stack:
        for done, item in enumerate(items):
            if advance is None and monotonic() >= due:
                advance = stack.enter_context(_bar(description, done, total))
            yield item
            if advance:
                advance()


@contextmanager
def _bar(description: str, done: int, total: int | None) -> Iterator[Callable[[], None]]:
    global _display
    with _display_lock:
        display = _display = _display or _new_display()
        task = display.add_task(description, completed=done, total=total)
        display.start()
    try:
        yield lambda: display.advance(task)
    finally:
        with _display_lock:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None


def _new_display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
