"""Shapes that are large enough for the solver's shortcuts, against statsmodels' plain Newton method."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import ogive as og
from ogive.fitting import watcher


def numbers(rng, rows, columns):
    frame = pd.DataFrame({f"x{j}": rng.normal(j % 3, 1 + j % 2, rows) for j in range(columns)})
    return frame, (frame - frame.mean()).to_numpy() @ rng.normal(0, 0.6 / np.sqrt(columns), columns)


def agree(model, peer, rtol=1e-7):
    table = model.coefficients()
    assert_allclose(table["estimate"], np.ravel(peer.params, "F"), rtol=rtol, atol=1e-9)
    assert_allclose(table["std_error"], np.ravel(peer.bse, "F"), rtol=rtol)
    assert model.loglik == pytest.approx(peer.llf, rel=1e-11)


def newton(kind, y, x):
    return kind(np.asarray(y), sm.add_constant(np.asarray(x, float))).fit(disp=0, tol=1e-11, maxiter=100)


@pytest.mark.parametrize(("rows", "columns"), [(2_500, 110), (14_000, 110), (520_000, 2)])
def test_wide_and_tall_logits(rows, columns):
    rng = np.random.default_rng(0)
    x, index = numbers(rng, rows, columns)
    y = (index + rng.logistic(size=rows) > 0) * 1
    agree(og.logit("y ~ .", x.assign(y=y)), newton(sm.Logit, y, x))


LAYOUTS = {
    "by column": lambda x: x,
    "by row": lambda x: pd.DataFrame(np.ascontiguousarray(x), columns=x.columns, copy=False),
    "every other row": lambda x: x.loc[x.index.repeat(2)].reset_index(drop=True).iloc[::2],
    "backwards": lambda x: x.iloc[::-1].copy().iloc[::-1],
    "columns reversed": lambda x: x.iloc[:, ::-1].copy(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_columns_are_read_in_place_however_they_lie(layout):
    rng = np.random.default_rng(1)
    x, index = numbers(rng, 12_000, 4)
    y = rng.poisson(np.exp(index))
    model = og.poisson("y ~ x0 + x1 + x2 + x3", LAYOUTS[layout](x).assign(y=y))
    agree(model, peer := newton(sm.Poisson, y, x))
    assert_allclose(model.predict()["estimate"], peer.predict(), rtol=1e-9)


@pytest.mark.parametrize("base", ["common", "rare"])
def test_levels_of_very_unequal_size_are_not_taken_for_separation(base, monkeypatch):
    rng = np.random.default_rng(2)
    x, index = numbers(rng, 16_000, 2)
    shares = 1 / np.arange(1, 101)[:: 1 if base == "common" else -1]
    codes = rng.choice(100, len(x), p=shares / shares.sum())
    y = rng.poisson(np.exp(index + rng.normal(0.5, 0.5, 100)[codes]))
    searches = []
    monkeypatch.setattr(watcher, "refuse_separation", lambda *arguments: searches.append(arguments))
    model = og.poisson("y ~ x0 + x1 + C(g)", x.assign(y=y, g=codes))
    agree(model, newton(sm.Poisson, y, np.hstack([x, np.eye(100)[codes][:, 1:]])))
    assert not searches


def test_separation_is_found_where_steps_go_without_a_hessian():
    rng = np.random.default_rng(3)
    x, index = numbers(rng, 3_000, 110)
    y = np.where(x.x5 > 5, 1, index + rng.logistic(size=len(x)) > 0)
    with pytest.raises(og.SeparationError, match="excess"):
        og.logit("y ~ .", x.assign(y=y, excess=np.maximum(x.x5 - 5, 0)))


def test_many_outcomes():
    rng = np.random.default_rng(4)
    x, _ = numbers(rng, 9_000, 3)
    y = (x.to_numpy() @ rng.normal(0, 0.2, (3, 9)) + rng.gumbel(size=(len(x), 9))).argmax(axis=1)
    agree(og.mlogit("y ~ .", x.assign(y=y), base=0), newton(sm.MNLogit, y, x))


@pytest.mark.parametrize("kind", ["some large", "all large", "not whole"])
def test_counts_beyond_the_table(kind):
    rng = np.random.default_rng(5)
    x, index = numbers(rng, 1_500, 2)
    y = rng.poisson(np.exp(index + (12 if kind == "all large" else 6.5)) * rng.gamma(2, 0.5, len(x))) * 1.0
    y[::3] += 0.5 * (kind == "not whole")
    model = og.negbin("y ~ x0 + x1", x.assign(y=y), vcov="classical")
    start = model.coefficients()["estimate"] * 1.01
    peer = sm.NegativeBinomial(y, sm.add_constant(x.to_numpy())).fit(start, method="newton", disp=0, tol=1e-11)
    table = model.coefficients()
    assert_allclose(table["estimate"], peer.params, rtol=1e-7)
    assert_allclose(table["std_error"], peer.bse, rtol=1e-7)


@pytest.mark.parametrize("values", [[-128, 0, 127], [5, 10**12, 7], [2**62 + 1, 2**62, 2**62 + 5]])
def test_groups_of_whole_numbers_near_and_far_apart(values):
    rng = np.random.default_rng(6)
    x, index = numbers(rng, 300, 1)
    groups = rng.choice(np.array(values, np.int8 if max(values) < 128 else np.int64), 300)
    model = og.logit("y ~ x0", x.assign(y=(index + rng.logistic(size=300) > 0) * 1, g=groups))
    expected = pd.Series(model.predict()["estimate"]).groupby(groups).mean()
    assert_allclose(model.average_predictions(by="g")["estimate"], expected, rtol=1e-12)
