"""Arithmetic on dual numbers: each value travels with its exact slope along one variable."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Dual(NamedTuple):
    """A value and its slope, each a scalar or an array. The slope is None where the variable plays no part."""

    value: Any
    slope: Any = None


def chain(outer: Callable[[], Any], inner: Any) -> Any:
    """The chain rule. A flat inner function stays flat where the outer is infinitely steep: `sqrt(maximum(x, 0))`."""
    if inner is None:
        return None
    if np.ndim(inner):
        return np.where(inner == 0, 0.0, outer() * inner)
    return outer() if inner == 1 else outer() * inner if inner else None


def _total(left: Any, right: Any) -> Any:
    return right if left is None else left if right is None else left + right


def _times(slope: Any, factor: Any) -> Any:
    return None if slope is None else slope * factor


def _add(a: Dual, b: Dual) -> Dual:
    return Dual(a.value + b.value, _total(a.slope, b.slope))


def _subtract(a: Dual, b: Dual) -> Dual:
    return Dual(a.value - b.value, _total(a.slope, _times(b.slope, -1)))


def _multiply(a: Dual, b: Dual) -> Dual:
    return Dual(a.value * b.value, _total(_times(a.slope, b.value), _times(b.slope, a.value)))


def _divide(a: Dual, b: Dual) -> Dual:
    ratio = a.value / b.value
    slope = _total(a.slope, chain(lambda: -ratio, b.slope))
    return Dual(ratio, None if slope is None else slope / b.value)


def _remainder(a: Dual, b: Dual) -> Dual:
    return Dual(a.value % b.value, _total(a.slope, chain(lambda: -(a.value // b.value), b.slope)))


def _power(a: Dual, b: Dual) -> Dual:
    x, p = a.value, b.value
    y = x**p
    if np.ndim(p) or p == 0:
        y = np.where(np.isnan(x) | np.isnan(p), np.nan, y)  # IEEE has NaN ** 0 and 1 ** NaN both equal to 1
    along_base = chain(lambda: p * x ** (p - (p != 0)), a.slope)
    along_exponent = chain(lambda: np.where(y == 0, 0.0, y * np.log(x)), b.slope)
    return Dual(y, _total(along_base, along_exponent))


def _negative(a: Dual) -> Dual:
    return Dual(-a.value, _times(a.slope, -1))


def _extreme(pick: np.ufunc) -> Callable[[Dual, Dual], Dual]:
    def apply(a: Dual, b: Dual) -> Dual:
        y = pick(a.value, b.value)
        if a.slope is None and b.slope is None:
            return Dual(y)
        left, right = _total(a.slope, 0.0), _total(b.slope, 0.0)
        # At a corner, the mean of the slopes on either side.
        return Dual(y, np.where(a.value == b.value, (left + right) / 2, np.where(y == a.value, left, right)))

    return apply


_minimum, _maximum = _extreme(np.minimum), _extreme(np.maximum)


def _where(condition: Dual, a: Dual, b: Dual) -> Dual:
    def choose(yes: Any, no: Any) -> Any:
        return np.where(np.isnan(condition.value), np.nan, np.where(condition.value != 0, yes, no))

    if a.slope is None and b.slope is None:
        return Dual(choose(a.value, b.value))
    return Dual(choose(a.value, b.value), choose(_total(a.slope, 0.0), _total(b.slope, 0.0)))


def _smooth(function: np.ufunc, slope: Callable[[Any, Any], Any]) -> Callable[[Dual], Dual]:
    def apply(a: Dual) -> Dual:
        y = function(a.value)
        return Dual(y, chain(lambda: slope(a.value, y), a.slope))

    return apply


def _step(function: Callable[..., Any]) -> Callable[..., Dual]:
    return lambda *args, **settings: Dual(function(*(arg.value for arg in args), **settings))


OPERATORS: dict[str, Callable[..., Dual]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "//": _step(np.floor_divide),
    "%": _remainder,
    "power": _power,
    "negative": _negative,
}

FUNCTIONS: dict[str, Callable[..., Dual]] = {
    "log": _smooth(np.log, lambda x, y: 1 / x),
    "log2": _smooth(np.log2, lambda x, y: 1 / (x * np.log(2))),
    "log10": _smooth(np.log10, lambda x, y: 1 / (x * np.log(10))),
    "log1p": _smooth(np.log1p, lambda x, y: 1 / (1 + x)),
    "exp": _smooth(np.exp, lambda x, y: y),
    "expm1": _smooth(np.expm1, lambda x, y: np.exp(x)),
    "sqrt": _smooth(np.sqrt, lambda x, y: 0.5 / y),
    "abs": _smooth(np.abs, lambda x, y: np.sign(x)),
    "sin": _smooth(np.sin, lambda x, y: np.cos(x)),
    "cos": _smooth(np.cos, lambda x, y: -np.sin(x)),
    "tan": _smooth(np.tan, lambda x, y: 1 + y * y),
    "tanh": _smooth(np.tanh, lambda x, y: np.cosh(x) ** -2),
    **dict.fromkeys(("arcsinh", "asinh"), _smooth(np.arcsinh, lambda x, y: 1 / np.hypot(1, x))),
    "floor": _step(np.floor),
    "ceil": _step(np.ceil),
    "round": _step(np.round),
    "sign": _step(np.sign),
    "minimum": _minimum,
    "maximum": _maximum,
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
    "where": _where,
}
