import json
from typing import NamedTuple

import pytest

import ogive as og
from ogive.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def ogive(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a folder that holds loans.csv."""
    monkeypatch.chdir(tmp_path)
    og.example("loans").write_csv("loans.csv")

    def run(*arguments):
        status = 0
        try:
            main(arguments)
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run
