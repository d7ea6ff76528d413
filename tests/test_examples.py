import numpy as np
import polars as pl
import pytest

import ogive as og
from ogive.examples import EXAMPLES


def misses(name, seed):
    """How many standard errors each estimate lies from the truth."""
    known = EXAMPLES[name]
    fitted = og.fit(known.formula, og.example(name, seed=seed), model=known.model, **known.options)
    rows = {":".join(filter(None, [row["equation"], row["term"]])): row for row in fitted.coefficients().rows()}
    assert rows.keys() == known.truth.keys()
    return [(row["estimate"] - known.truth[term]) / row["std_error"] for term, row in rows.items()]


@pytest.mark.parametrize("name", EXAMPLES)
def test_fits_recover_the_true_model(name):
    samples = np.array([misses(name, seed) for seed in range(12)])
    assert np.abs(samples[0]).max() < 2.6  # the sample that users see is an ordinary one
    assert np.abs(samples.mean(axis=0)).max() < 3.5 / np.sqrt(len(samples))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_seed_fixes_the_sample(name):
    assert og.example(name).equals(og.example(name, seed=0))
    assert not og.example(name).equals(og.example(name, seed=1))
    assert "simulated" in EXAMPLES[name].description


def test_loans_show_what_the_lessons_need():
    loans, formula = og.example("loans"), EXAMPLES["loans"].formula
    assert loans.shape == (2000, 8)
    assert loans["credit_score"].is_between(450, 850).all()
    assert loans["approved"].mean() == pytest.approx(0.72, abs=0.01)
    assert loans["self_employed"].mean() == pytest.approx(0.12, abs=0.01)
    assert og.logit(formula, loans).statistics()["mcfadden_r2"][0] == pytest.approx(0.18, abs=0.015)
    linear = og.lpm(formula, loans).statistics().rows()[0]
    assert 100 <= linear["below_zero"] + linear["above_one"] <= 200
    assert og.logit(f"{formula} + female", loans).test("female")["p_value"][0] > 0.1


def test_a_straight_line_fails_at_both_ends_of_churn():
    linear = og.lpm("churned ~ logins", og.example("churn")).statistics().rows()[0]
    assert min(linear["below_zero"], linear["above_one"]) > 20


def test_outcomes_have_the_right_form():
    assert og.example("plans")["plan"].mode().to_list() == ["Free"]
    assert og.example("ratings")["rating"].dtype == pl.Enum(["poor", "fair", "good", "excellent"])
    wages = og.example("wages")
    assert (wages["wage"].is_null() == (wages["works"] == 0)).all()


def test_least_squares_is_misled_by_the_panel_without_its_instrument():
    naive = og.lpm("promoted ~ trained + overtime | worker + year", og.example("panel")).coefficients()
    assert naive["conf_low"][0] > EXAMPLES["panel"].truth["trained"] + 0.05


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(og.OgiveError, match="did you mean 'loans'"):
        og.example("loan")
