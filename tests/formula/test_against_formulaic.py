import random

import formulaic
import numpy as np
import pandas as pd
import pytest

from ogive.columns import Labels
from ogive.errors import FormulaError
from ogive.formula import code_terms, column_names, evaluate, learn, parse_formula


def design(text, frame, scan):
    terms = parse_formula(text, list(frame.columns)).parts[0]
    factors = {factor for term in terms.terms for factor in term}
    state = learn(factors, scan)
    values = {factor: evaluate(factor, frame, state) for factor in factors}
    columns = [("Intercept", np.ones(len(frame)))] * terms.intercept
    for block in code_terms(terms, [factor for factor in factors if isinstance(values[factor], Labels)]):
        products = [((), 1.0)]
        for factor, reduced in block:
            value = values[factor]
            if isinstance(value, Labels):
                names = [f"{factor.name}[{'T.' * reduced}{level}]" for level in value.levels]
                own = [(name, value.codes == code) for code, name in enumerate(names)][reduced:]
            else:
                own = zip(column_names(factor), np.atleast_2d(value), strict=True)
            products = [((*names, name), left * right) for name, right in own for names, left in products]
        columns += [(":".join(names), column) for names, column in products]
    return columns


def assert_same(text, frame, scanner):
    ours = design(text, frame, scanner(frame, 700))
    data = {name: np.array(c.levels)[c.codes] if isinstance(c, Labels) else c for name, c in frame.columns.items()}
    theirs = formulaic.model_matrix(text, pd.DataFrame(data))
    assert [name for name, _ in ours] == list(theirs.columns), text
    for name, column in ours:
        np.testing.assert_allclose(column, theirs[name], rtol=1e-10, atol=1e-12, err_msg=text)


@pytest.mark.parametrize(
    "text",
    [
        "`a b` + log(`a b`) + {x+1} + C(g):exp(z)",
        "I(x*1.50+1e3+(z)) + I(-x**2+(-x)**2+x**-1) + I(x-(z-1)/(x*x)) + I(k%7 + k//3)",
        "center(x) + scale(z) + scale(log(x)) + scale(center(z)**2)",
        "poly(x, 4) + poly(z, degree=2):g + poly(k, 3, raw=True)",
        "bs(x) + bs(z, df=7) + bs(k, df=5, degree=2) + bs(x, knots=[1.5, 2], degree=1) + bs(z, df=30)",
        "bs(x, df=5, lower_bound=0, upper_bound=4)",
        "cr(x, df=3) + cr(k, df=6) + cr(z, knots=[-1, 0.5]) + cr(z, df=4, constraints='center')",
        "cr(z, df=5, lower_bound=-1, upper_bound=1)",
    ],
)
def test_functions(text, frame, scanner):
    assert_same(text, frame, scanner)


def test_random_formulas_have_the_same_names_order_coding_and_values(frame, scanner):
    rng = random.Random(0)

    def grow(depth):
        if depth == 0 or rng.random() < 0.15:
            return rng.choice(["x", "z", "g", "h", "j", "log(x)"])
        text = f"{grow(depth - 1)} {rng.choice('+++**::/-')} {grow(depth - 1)}"
        return rng.choice([text, f"({text})", f"({text})", f"({text})**{rng.choice('23')}"])

    compared = 0
    for _ in range(250):
        text = rng.choice(["", "0 + "]) + grow(3)
        try:
            parse_formula(text)
            formulaic.Formula(text)
        except (FormulaError, TypeError):  # we refuse `x * x`, and formulaic fails on `(x - x) / z`
            continue
        assert_same(text, frame.take(slice(60)), scanner)
        compared += 1
    assert compared > 100
