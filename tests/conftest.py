import pytest


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    """Tables are cut to fit the terminal, and parallel workers are told that it has 80 columns."""
    monkeypatch.setenv("COLUMNS", "140")
