"""The errors that ogive raises. Each message names the cause and the remedy."""

from collections.abc import Iterable, Mapping


class OgiveError(Exception):
    """The base of every error that bad input can cause.

    Attributes:
        option: The argument at fault, such as `"formula"` or `"event"`, if there is one.
        remedies: Settings that would each mend the call, such as `{"penalty": "firth"}`.
    """

    def __init__(self, message: str, option: str | None = None, remedies: Iterable[Mapping[str, object]] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.remedies = [dict(remedy) for remedy in remedies]


class FormulaError(OgiveError):
    """A formula, filter or restriction cannot be understood."""


class DataError(OgiveError):
    """The data cannot be read, or cannot support the model."""


class OptionError(OgiveError):
    """An argument has a value that the call cannot use."""


class SeparationError(OgiveError):
    """Some predictors foretell the outcome perfectly, so no finite estimate exists."""


class ConvergenceError(OgiveError):
    """The likelihood's maximum was not reached."""


class ModelFileError(OgiveError):
    """A model file is damaged, too large, or from a newer release."""


def listing(values: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Quote values as a phrase, such as `'a', 'b' and 'c'`, cut short after `most`."""
    words = [f"'{value}'" for value in values]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that there is no such column, model or option, and suggest the nearest one."""
    from difflib import get_close_matches

    names = {str(each).casefold(): str(each) for each in known}
    nearest = get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"There is no {kind} '{name}': did you mean '{names[nearest[0]]}'?"
    return f"There is no {kind} '{name}'" + (f": choose from {listing(names.values(), 12, 'or')}." if names else ".")
