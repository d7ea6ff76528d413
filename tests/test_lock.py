import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_lock_pins_everything_that_is_declared():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    groups = [declared["project"]["dependencies"], *declared["project"]["optional-dependencies"].values()]
    lines = (ROOT / "requirements.lock").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for group in [*groups, declared["dependency-groups"]["dev"]]:
        for wanted in map(Requirement, group):
            versions = [
                spec.version for pin in pins if pin.name == canonicalize_name(wanted.name) for spec in pin.specifier
            ]
            assert versions, f"{wanted} is not locked: run python dev.py lock"
            assert all(version in wanted.specifier for version in versions), f"{wanted}: run python dev.py lock"
