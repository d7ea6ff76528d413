import io
from pathlib import Path

import polars as pl
import pytest

import ogive as og

FORMULA = "approved ~ credit_score + log(income)"


@pytest.fixture
def fitted(ogive):
    assert ogive("fit", "loans.csv", FORMULA, "--save", "model.json", "--cutoff", "0.9").status == 0
    return og.logit(FORMULA, "loans.csv")


def scores(run):
    assert run.status == 0, run.err
    return pl.read_csv(io.StringIO(run.out), schema_overrides={"id": pl.String})


def test_every_row_is_scored_or_explained_with_its_id(ogive, fitted):
    Path("new.csv").write_text("id;credit_score;income\n007;700;50,5\n=1+1;;40\n010;820;90\n")
    run = ogive("predict", "model.json", "new.csv", "--keep", "id")
    scored = scores(run)
    expected = fitted.predict({"credit_score": [700, 820], "income": [50.5, 90]})["estimate"]
    assert scored["id"].to_list() == ["007", "'=1+1", "010"]
    assert scored["estimate"].to_list() == pytest.approx([expected[0], None, expected[1]])
    assert scored["predicted"].to_list() == [0, None, 1]  # 0.5 would approve both
    assert "credit_score" in scored["problem"][1]
    assert "1 of 3" in run.err
    assert scores(ogive("predict", "model.json", "new.csv", "--cutoff", "0.5"))["predicted"][0] == 1


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet", "scores.xlsx"])
def test_scores_go_to_a_file(ogive, fitted, name):
    assert ogive("predict", "model.json", "loans.csv", "--output", name, "--no-interval")[:2] == (0, "")
    assert og.read(name)["estimate"].to_numpy() == pytest.approx(fitted.predict()["estimate"])


def test_several_outcomes_still_take_one_row_each(ogive):
    ogive("example", "plans", "-o", "plans.parquet")
    ogive("fit", "plans.parquet", "plan ~ logins", "--model", "mlogit", "--save", "model.json")
    scored = scores(ogive("predict", "model.json", "plans.parquet"))
    assert scored["row"].to_list() == list(range(1500))
    assert set(scored["predicted"]) <= {"Free", "Basic", "Pro"}


def test_a_failed_scoring_keeps_the_last_one(ogive, fitted):
    Path("scores.csv").write_text("last month")
    Path("new.csv").write_text("credit_score,pay\n700,50\n")
    status, _, err = ogive("predict", "model.json", "new.csv", "--output", "scores.csv")
    assert (status, Path("scores.csv").read_text()) == (2, "last month")
    assert "income" in err


def test_evaluate_uses_the_saved_cutoff_or_the_costs(ogive, fitted):
    [row] = ogive("evaluate", "model.json", "loans.csv", "--json").json["evaluation"]
    assert (row["cutoff"], row["auc"]) == pytest.approx((0.9, fitted.evaluate()["auc"][0]))
    costly = ogive("evaluate", "model.json", "loans.csv", "--costs", "false_positive=1,false_negative=9", "--json")
    assert costly.json["evaluation"][0]["cutoff"] == pytest.approx(0.1)
    assert "Sensitivity" in ogive("evaluate", "model.json", "loans.csv", "--by", "female").out
