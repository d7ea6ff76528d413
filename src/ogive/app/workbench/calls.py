"""Calls of the library that can also be written out, so that the code shown is the code that ran."""

from dataclasses import dataclass
from typing import Any

import ogive


@dataclass(frozen=True, repr=False)
class Named:
    """An argument, such as an open file, and the Python that gives it."""

    value: Any
    code: str

    def __repr__(self) -> str:
        return self.code


class Call:
    """A method of the fitted model, such as `Call("effects", by="region")`, or a function: `Call("og.compare", ...)`.

    Options that are None, blank or empty are left to their defaults.
    """

    def __init__(self, name: str, /, *arguments: Any, **options: Any) -> None:
        self.name, self.arguments = name, arguments
        self.options = {key: value for key, value in options.items() if value not in (None, "", [], {})}

    def run(self, model: Any) -> Any:
        function = getattr(ogive, self.name[3:]) if self.name.startswith("og.") else getattr(model, self.name)
        return function(*map(_value, self.arguments), **{key: _value(value) for key, value in self.options.items()})

    def __str__(self) -> str:
        words = [*map(repr, self.arguments), *(f"{key}={value!r}" for key, value in self.options.items())]
        return f"{'' if self.name.startswith('og.') else 'm.'}{self.name}({', '.join(words)})"


def _value(argument: Any) -> Any:
    return argument.value if isinstance(argument, Named) else argument
