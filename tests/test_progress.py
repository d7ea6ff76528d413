import io
import sys

import pytest

from ogive import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def nested_work():
    return [(i, j) for i in progress.track(range(2), "Folds [bus]") for j in progress.track(iter("ab"), "Rows")]


@pytest.mark.parametrize(
    ("screen", "patience", "drawn"), [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)]
)
def test_a_bar_needs_a_terminal_and_long_work(monkeypatch, screen, patience, drawn):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen())
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
    assert nested_work() == [(0, "a"), (0, "b"), (1, "a"), (1, "b")]
    assert ("Folds [bus]" in sys.stderr.getvalue()) == bool(sys.stderr.getvalue()) == drawn


def test_a_listener_hears_each_step_while_it_listens():
    heard = []
    with progress.listening(lambda *step: heard.append(step)):
        list(progress.track([7, 8], "Fits"))
    nested_work()
    assert heard == [("Fits", 0, 2), ("Fits", 1, 2), ("Fits", 2, 2)]
