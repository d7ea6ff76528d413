"""The fixed list of functions that a formula may call, and the checks on their arguments."""

from collections.abc import Callable
from typing import Any

from ogive import limits
from ogive.columns import label_of
from ogive.errors import FormulaError, listing, unknown
from ogive.formula.duals import FUNCTIONS
from ogive.formula.expr import Expr, literal, node
from ogive.formula.tokens import brief

BASES = ("poly", "bs", "cr")
"""The functions that give several columns."""

_ALIASES = {
    "ln": "log",
    "absolute": "abs",
    "ceiling": "ceil",
    "pmin": "minimum",
    "pmax": "maximum",
    "ifelse": "where",
    "factor": "C",
    "as.factor": "C",
}

# A function takes one expression unless it is listed here. Its settings follow, and are constants.
_OPERANDS = {"minimum": 2, "maximum": 2, "clip": 3, "where": 3}
_SETTINGS = {
    **dict.fromkeys(("I", *FUNCTIONS, "center", "scale"), ()),
    "C": ("base",),
    "round": ("decimals",),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "lower_bound", "upper_bound"),
    "cr": ("df", "knots", "lower_bound", "upper_bound", "constraints"),
}


def _whole(low: int, high: int) -> tuple[Callable[[Any], bool], str]:
    return lambda value: type(value) is int and low <= value <= high, f"a whole number from {low} to {high}"


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "base": (lambda value: not isinstance(value, list), "one level, such as 'Pro' or 2"),
    "decimals": _whole(-15, 15),
    "degree": _whole(1, limits.DEGREE),
    "df": _whole(1, limits.SPLINE_COLUMNS),
    "raw": (lambda value: isinstance(value, bool), "True or False"),
    "knots": (
        lambda value: isinstance(value, list) and len(value) <= limits.SPLINE_COLUMNS and all(map(_is_number, value)),
        f"a list of up to {limits.SPLINE_COLUMNS} numbers, such as [30, 50]",
    ),
    "lower_bound": (_is_number, "a number"),
    "upper_bound": (_is_number, "a number"),
    "constraints": (lambda value: value == "center", "'center'"),
}


def function_named(written: str) -> str:
    name = written.removeprefix("np.").removeprefix("numpy.")
    name = _ALIASES.get(name, name)
    if name not in _SETTINGS:
        message = unknown("function", brief(written), _SETTINGS)
        if not message.endswith("?"):
            message = f"There is no function '{brief(written)}': choose from {', '.join(_SETTINGS)}."
        raise FormulaError(message)
    return name


def operand_count(function: str) -> int:
    return _OPERANDS.get(function, 1)


def setting_name(function: str, keyword: str | None, position: int) -> str:
    """Which setting an argument gives, from its keyword or else its position among the settings."""
    names = _SETTINGS[function]
    if keyword in names or (keyword is None and position < len(names)):
        return keyword or names[position]
    if keyword and names:
        raise FormulaError(f"{function}() has no argument '{brief(keyword)}': it has {listing(names)}.")
    raise wrong_count(function)


def wrong_count(function: str) -> FormulaError:
    count, names = operand_count(function), _SETTINGS[function]
    values = "one column or expression" if count == 1 else f"{count} values, without keywords"
    return FormulaError(f"{function}() takes {values}" + (f", then {listing(names)}." if names else "."))


def call(function: str, args: list[Expr], given: list[tuple[str | None, str, Any]]) -> Expr:
    """A checked call. `given` holds each setting's keyword if one was written, its name and its value."""
    settings: dict[str, Any] = {}
    for _, name, value in given:
        allowed, wanted = _RULES[name]
        if name in settings:
            raise FormulaError(f"{function}() is given '{name}' twice: keep one.")
        if not allowed(value):
            raise FormulaError(f"In {function}(), '{name}' must be {wanted}, not {brief(literal(value))}.")
        settings[name] = value
    words = [arg.code for arg in args]
    if function == "C":
        name = f"C({words[0]})"
        if not settings:
            return node("C", args, {}, name)
        base = settings["base"]
        label = label_of(int(base) if isinstance(base, bool) else base)
        return node("C", args, {"base": label}, f"C({words[0]}, base={literal(label)})", name=name)
    words += [f"{keyword}={literal(value)}" if keyword else literal(value) for keyword, _, value in given]
    code = f"{function}({', '.join(words)})"
    if function in ("bs", "cr"):
        _check_spline(function, settings, brief(code))
    return node(function, args, settings, code)


def _check_spline(function: str, settings: dict[str, Any], code: str) -> None:
    if "df" in settings and "knots" in settings:
        raise FormulaError(f"{code} has both df and knots: give one of them.")
    if function == "cr" and "df" not in settings and "knots" not in settings:
        raise FormulaError(f"{code} needs df or knots, such as df=4.")
    least = settings.get("degree", 3) if function == "bs" else 2 - ("constraints" in settings)
    if settings.get("df", least) < least:
        raise FormulaError(f"{code} needs a df of at least {least}.")
    if settings.get("lower_bound", float("-inf")) >= settings.get("upper_bound", float("inf")):
        raise FormulaError(f"{code} needs a lower_bound below its upper_bound.")


def width(expr: Expr) -> int:
    """How many columns an expression gives, categories aside."""
    settings = expr.value
    if expr.op == "poly":
        return int(settings.get("degree", 1))
    if expr.op == "bs":
        return int(settings.get("df", len(settings.get("knots", ())) + settings.get("degree", 3)))
    if expr.op == "cr":
        return int(settings.get("df", len(set(settings.get("knots", ()))) + 2 - ("constraints" in settings)))
    return 1
