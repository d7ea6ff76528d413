"""Set up and run ogive from a clone, with nothing but Python 3.11 or later.

  python dev.py demo           fit a model to example data and print it
  python dev.py test [ARGS]    run the tests; ARGS go to pytest
  python dev.py check          check style, types and the layers of imports
  python dev.py docs [serve]   build the manual in site/, or serve it
  python dev.py lock           bring requirements.lock into line with pyproject.toml (needs uv)

The first run makes .venv and installs the locked packages there.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements.lock"
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
FORMULA = "approved ~ credit_score + log(income) + debt_ratio + self_employed + log(loan)"


def run(program, *arguments, folder=ROOT):
    """Run one of the environment's programs, and stop if it fails."""
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=folder):
        sys.exit(status)


def set_up(tools):
    """Install ogive with what it needs and, if asked, the development tools, unless this lock has been installed."""
    stamp = VENV / "installed.txt"
    fingerprint = hashlib.sha256(LOCK.read_bytes() + os.fsencode(ROOT)).hexdigest()
    installed = stamp.read_text().split() if stamp.exists() else []
    if fingerprint in installed and ("tools" in installed or not tools):
        return
    print(f"Installing into {VENV}. This takes a minute or two, once.", file=sys.stderr, flush=True)
    if not stamp.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    packages = ["--requirement" if tools else "--constraint", LOCK.name, "--editable", "."]
    run("python", "-m", "pip", "install", "-qq", "--disable-pip-version-check", *packages)
    stamp.write_text(f"{fingerprint} {'tools' if tools else 'ogive'}\n")


def demo():
    set_up(tools=False)
    with tempfile.TemporaryDirectory() as folder:
        for command in (["example", "loans", "--output", "loans.csv"], ["fit", "loans.csv", FORMULA]):
            print("$ ogive", subprocess.list2cmdline(command), flush=True)
            run("ogive", *command, folder=folder)
    print(f"\nNext, try it in your browser: {os.path.relpath(PROGRAMS / 'ogive')} app")


def test(*arguments):
    set_up(tools=True)
    run("python", "-m", "pytest", f"--numprocesses={min(max(os.cpu_count() or 2, 2), 8)}", *arguments)


def check():
    set_up(tools=True)
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("lint-imports")


def docs(action="build"):
    set_up(tools=True)
    run("mkdocs", action, "--strict")


def lock():
    if not (uv := shutil.which("uv")):
        sys.exit("Making the lock needs uv: python -m pip install uv")
    wanted = ["pyproject.toml", "--all-extras", "--group", "dev", "--universal", "--python-version", "3.11"]
    written = ["--quiet", "--no-annotate", "--custom-compile-command", "python dev.py lock", "--output-file", LOCK.name]
    sys.exit(subprocess.call([uv, "pip", "compile", *wanted, *written], cwd=ROOT))


def main(name="", *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ogive needs Python 3.11 or later.")
    command = {"demo": demo, "test": test, "check": check, "docs": docs, "lock": lock}.get(name)
    if command is None or len(arguments) > {"test": len(arguments), "docs": 1}.get(name, 0):
        print(__doc__)
        sys.exit(0 if name in ("", "-h", "--help") else 2)
    command(*arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
