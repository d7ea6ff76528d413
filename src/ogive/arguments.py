"""Checks that many calls make of their arguments."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ogive.errors import OptionError, unknown


def listed(value: Any) -> list[Any]:
    """None as no values, one value as itself, and several as they are."""
    if value is None:
        return []
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def column_names(value: Any, option: str) -> list[str]:
    names = listed(value)
    if not all(isinstance(name, str) for name in names):
        raise OptionError(f"{option} must be a name, or a list of names.", option)
    return list(dict.fromkeys(names))


def one_of(value: Any, choices: Collection[str], option: str, kind: str | None = None) -> str:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(unknown(kind or f"{option} called", value, choices), option)
    return value


def whole_number(value: Any, option: str, low: int, high: int | None = None) -> int:
    if not isinstance(value, int | np.integer) or value < low or (high is not None and value > high):
        allowed = f"{low} or more" if high is None else f"from {low} to {high:,}"
        raise OptionError(f"{option} must be a whole number, {allowed}, not {value!r}.", option)
    return int(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
