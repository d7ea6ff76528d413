"""Run the README and the manual, page by page in an empty folder, and check the output that they show.

A `text` block straight after code is part of what it prints. So are the numbers in a comment that holds nothing else.
"""

import re
import shlex
from pathlib import Path

import pytest

from ogive import limits
from ogive.cli.program import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
NUMBER = r"-?\d(?:[\d.,]*\d)?%?"
ANSWERS = re.compile(rf"  # ({NUMBER}(?:, {NUMBER})*)$", re.MULTILINE)


def commands(block):
    """The `ogive` lines, but for those that start a server or need a cluster."""
    for line in block.replace("\\\n", "").splitlines():
        words = shlex.split(line.removeprefix("$ "), comments=True) if re.match(r"(\$ )?ogive ", line) else []
        if words and words[1] != "app" and "--client" not in words:
            yield words[1:]


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code, shown in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for arguments in commands(code):
                run(arguments)
        printed = capsys.readouterr().out
        assert shown in printed
        for answers in ANSWERS.findall(code):
            assert set(answers.split(", ")) <= set(re.findall(NUMBER, printed)), printed


def test_the_readme_links_to_files_that_exist():
    targets = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[0].read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


@pytest.mark.parametrize(
    ("what", "limit"),
    [
        ("Parameters in a model", f"{limits.COEFFICIENTS:,}"),
        ("Levels of a category", f"{limits.LEVELS:,}"),
        ("Outcomes or alternatives", f"{limits.OUTCOMES:,}"),
        ("Alternatives in an `mprobit`", f"{limits.CORRELATED_ALTERNATIVES:,}"),
        ("`draws`", f"{limits.DRAWS:,}"),
        ("Cells in a Word table", f"{limits.WORD_CELLS:,}"),
        ("A model file", f"{limits.MODEL_FILE_BYTES / 1e9:g} GB"),
        ("A file uploaded", f"{limits.UPLOAD_BYTES / 1e6:g} MB"),
    ],
)
def test_stated_limits_are_the_real_ones(what, limit):
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    assert re.search(rf"^\| {what}[^|]*\| (.+) \|$", page, re.MULTILINE)[1] == limit
