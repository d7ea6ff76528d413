"""Comparisons and logic in three values: 1, 0, and NaN where a missing value leaves the answer open."""

import operator
import re
from typing import Any, NamedTuple

import numpy as np

from ogive.columns import Array, Labels, label_of
from ogive.errors import FormulaError, unknown
from ogive.formula.expr import Expr, constant
from ogive.formula.tokens import brief

_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2})?")


class Side(NamedTuple):
    """One side of a comparison: numbers, labels or a string."""

    expr: Expr
    value: Any


def compare(symbol: str, left: Side, right: Side) -> Array:
    if isinstance(right.value, Labels) and not isinstance(left.value, Labels):
        symbol, left, right = _MIRRORED.get(symbol, symbol), right, left
    if isinstance(left.value, Labels):
        return _compare_labels(symbol, left, right)
    for text, other in ((left, right), (right, left)):
        if isinstance(text.value, str):
            raise _mismatch(other, text)
    a, b = _as_stored(left.value, right.value), _as_stored(right.value, left.value)
    return np.where(np.isnan(a) | np.isnan(b), np.nan, _TESTS[symbol](a, b))


def among(side: Side, choices: list[Any]) -> Array:
    x = side.value
    if isinstance(x, Labels):
        labels = {_label(side, choice) for choice in choices}
        return _by_level(x, [level in labels for level in x.levels])
    for choice in choices:
        if isinstance(choice, str):
            raise _mismatch(side, Side(constant(choice), choice))
    precision = np.float32 if x.dtype == np.float32 else np.float64
    return np.where(np.isnan(x), np.nan, np.isin(x, np.array(choices, np.float64).astype(precision)))


def both(a: Any, b: Any) -> Array:
    return np.where((a == 0) | (b == 0), 0.0, np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0))


def either(a: Any, b: Any) -> Array:
    return opposite(both(opposite(a), opposite(b)))


def opposite(a: Any) -> Array:
    return np.where(np.isnan(a), np.nan, a == 0)


def _as_stored(value: Any, other: Any) -> Any:
    """A constant rounded as a float32 column was, so that its 0.1 equals the 0.1 that the user sees there."""
    return np.float32(value) if other.dtype == np.float32 and not np.ndim(value) else value


def _compare_labels(symbol: str, left: Side, right: Side) -> Array:
    labels, other, test = left.value, right.value, _TESTS[symbol]
    equality = symbol in ("==", "!=")
    if isinstance(other, Labels):
        if equality or (labels.ordered and other.ordered and list(labels.levels) == list(other.levels)):
            places = {level: code for code, level in enumerate(labels.levels)}
            codes = np.array([*(places.get(level, -1) for level in other.levels), -1])[other.codes]
            return np.where((labels.codes < 0) | (other.codes < 0), np.nan, test(labels.codes, codes))
    elif right.expr.op not in ("text", "number") and np.ndim(other):
        raise _mismatch(right, left)
    else:
        value = right.expr.value if right.expr.op in ("text", "number") else float(other)
        if equality:
            label = _label(left, value)
            return _by_level(labels, [test(level, label) for level in labels.levels])
        if labels.ordered:
            place = list(labels.levels).index(_label(left, value, required=True))
            return _by_level(labels, [test(code, place) for code in range(len(labels.levels))])
        if isinstance(value, str) and _ISO_DATE.match(value) and all(map(_ISO_DATE.match, labels.levels)):
            return _by_level(labels, [test(level[: len(value)], value) for level in labels.levels])
    raise FormulaError(
        f"'{brief(left.expr.name)}' holds text with no declared order, so '{symbol}' has no meaning: use '==' or 'in'.",
        left.expr.option,
    )


def _label(side: Side, value: object, required: bool = False) -> str:
    """A constant as a label. In a filter it must be a level, but new data for a formula may well lack it."""
    label, levels = label_of(value), side.value.levels
    if (required or side.expr.option == "where") and label not in levels:
        raise FormulaError(unknown(f"{brief(side.expr.name)} value", brief(label), levels), side.expr.option)
    return label


def _by_level(labels: Labels, answers: list[bool]) -> Array:
    return np.array([*answers, np.nan], np.float64)[labels.codes]


def _mismatch(number: Side, text: Side) -> FormulaError:
    return FormulaError(
        f"{brief(number.expr.code)} is a number and {brief(text.expr.code)} is text, so they cannot be compared: "
        "write numbers, True and False without quotes, and text with them.",
        (number if number.expr.variables else text).expr.option,
    )
