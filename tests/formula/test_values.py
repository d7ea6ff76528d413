import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ogive.columns import Frame, Labels
from ogive.errors import DataError, FormulaError, ModelFileError
from ogive.formula import check_state, differentiate, evaluate, learn, parse_expression
from ogive.formula.duals import FUNCTIONS

nan = np.nan
STATEFUL = ["center(x)", "scale(x * z)", "poly(x, 3)", "bs(x, df=6)", "bs(k * x, df=4, degree=2)", "cr(x, df=5)"]
STATEFUL += ["cr(log(x), df=3, constraints='center')", "poly(scale(x) ** 2, 2)"]
UNARY = [f"{name}(x / 3)" for name in FUNCTIONS if name not in ("minimum", "maximum", "clip", "where")]
OTHERS = ["x ** x / (1 + x) - z / x", "2 ** -x % 0.3", "minimum(x, z) * clip(x, 1.5, 2)", "where(z > 0, x ** 2, -x)"]
OTHERS += ["sqrt(maximum(x - 2, 0))", "poly(x, 3, raw=True)", "cr(x, df=4, lower_bound=1.5, upper_bound=2.5)"]


def only(x):
    return Frame({"x": np.asarray(x)}, range(len(x)))


@pytest.mark.parametrize("text", STATEFUL + UNARY + OTHERS)
def test_slopes_match_numerical_ones(text, frame, scanner):
    expr = parse_expression(text)
    state = learn([expr], scanner(frame))
    rows = frame.take(np.flatnonzero(frame["k"] > 0)[:50])
    up, down = (evaluate(expr, rows.assign({"x": rows["x"] + step}), state) for step in (1e-6, -1e-6))
    assert_allclose(differentiate(expr, rows, state, "x"), (up - down) / 2e-6, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("text", STATEFUL)
def test_blocks_change_nothing_and_frequencies_repeat_rows(text, frame, scanner):
    expr, counts = parse_expression(text), np.random.default_rng(0).integers(0, 4, len(frame))
    repeated = learn([expr], scanner(frame.take(np.arange(len(frame)).repeat(counts))))
    weighted = json.loads(json.dumps(learn([expr], scanner(frame, 137, counts))))
    check_state([expr], weighted)
    assert_allclose(evaluate(expr, frame, weighted), evaluate(expr, frame, repeated), atol=1e-11)


def test_knots_are_exact_quantiles_of_awkward_values(scanner):
    rng = np.random.default_rng(2)
    for x in (
        rng.standard_cauchy(60_000) ** 3,
        1.7e12 + rng.integers(0, 9000, 60_000),
        rng.normal(size=60_000).round(),
    ):
        state = learn([parse_expression("bs(x, df=9)")], scanner(only(np.sort(x)), 7000))
        assert_allclose(state["bs(x, df=9)"]["knots"], np.quantile(x, np.linspace(0, 1, 8)), rtol=1e-13)


def test_b_splines_at_and_beyond_their_ends(scanner):
    expr = parse_expression("bs(x, knots=[1])")
    state = learn([expr], scanner(only([0.0, 3.0])))
    assert_allclose(differentiate(expr, only([0, 3]), state, "x").T, [[3, 0, 0, 0], [0, 0, -1.5, 1.5]])
    assert np.isnan(evaluate(expr, only([-0.1, 3.1, nan]), state)).all()


@pytest.mark.parametrize("origin", [2000, 1.7e12])
def test_polynomials_stay_orthonormal_far_from_zero(origin, scanner):
    rows, expr = only(origin + np.arange(500) % 25), parse_expression("poly(x, 6)")
    basis = evaluate(expr, rows, learn([expr], scanner(rows, 33)))
    assert_allclose(basis @ basis.T, np.eye(6), atol=1e-12)
    assert_allclose(basis.sum(axis=1), 0, atol=1e-11)


@pytest.mark.parametrize("text", ["poly(x, 2)", "scale(0 * x)", "bs(x, knots=[5])", "center(log(-x))"])
def test_transforms_that_the_data_cannot_support(text, scanner):
    with pytest.raises(DataError):
        learn([parse_expression(text)], scanner(only([1.0, 2.0] * 9)))


@pytest.mark.parametrize("learnt", [None, {}, {"knots": [0]}, {"knots": [1, 0]}, {"knots": [0, nan]}, {"knots": "ab"}])
def test_damaged_state(learnt):
    with pytest.raises(ModelFileError):
        check_state([parse_expression("bs(x)")], {"bs(x)": learnt})


SMALL = Frame(
    {
        "x": np.array([0.1, 2, nan], "f4"),
        "n": np.array([100, 0, 1], "i1"),
        "g": Labels(np.array([0, -1, 1]), ["N", "South"]),
    },
    range(3),
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n * n", [10000, 0, 1]),
        ("x == 0.1", [1, 0, nan]),
        ("0 < n <= 1", [0, 0, 1]),
        ("x > 1 | n > 0", [1, 1, 1]),
        ("x > 1 and n > 1", [0, 0, 0]),
        ("not g == 'N'", [0, nan, 1]),
        ("g not in ['N']", [0, nan, 1]),
        ("n %in% c(0, 1)", [0, 1, 1]),
        ("n + 9**9**9", [np.inf] * 3),
    ],
)
def test_filters_and_arithmetic(text, expected):
    assert_array_equal(evaluate(parse_expression(text, option="where"), SMALL, {}), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g == 'Suoth'", "mean 'South'"),
        ("g + 1", "holds text"),
        ("g > 'N'", "no declared order"),
        ("n == 'a'", "compared"),
    ],
)
def test_misused_text(text, message):
    with pytest.raises(FormulaError, match=message) as caught:
        evaluate(parse_expression(text, option="where"), SMALL, {})
    assert caught.value.option == "where"


def test_new_data_may_lack_a_label_that_a_formula_names():
    assert_array_equal(evaluate(parse_expression("I(g == 'West')"), SMALL, {}), [0, nan, 0])


def test_a_natural_spline_with_two_knots_is_a_straight_line(scanner):
    expr = parse_expression("cr(x, df=2)")
    state = learn([expr], scanner(only([0.0, 2.0])))
    assert_allclose(evaluate(expr, only([1, 4]), state), [[0.5, -1], [0.5, 2]])
