import io
import json
import pickle
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ogive.errors import OptionError
from ogive.tables import SideBySide, Summary, Table, numbers
from ogive.tables.grid import width_of


def words(table):
    return [line.split() for line in str(table).splitlines() if not line.startswith("─")]


def test_estimates_print_with_readable_headers_and_their_problems(coefficients):
    assert words(coefficients) == [
        ["Coefficients"],
        ["Term", "Estimate", "Std.", "error", "z", "p", "95%", "low", "95%", "high", "Problem"],
        ["Intercept", "-9.240", "0.910", "-10.15", "<0.001", "-11.061", "-7.419"],
        ["credit_score", "0.0138", "0.0011", "12.90", "0.031", "0.0117", "0.0159"],
        ["plan[T.Pro]", "[1]"],
        ["Classical", "standard", "errors."],
        ["[1]", "omitted", "as", "collinear."],
    ]


def test_decimal_points_line_up(coefficients):
    first, second = str(coefficients).splitlines()[4:6]
    assert [i for i, x in enumerate(first) if x == "."] == [i for i, x in enumerate(second) if x == "."]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(1, 9.99), st.integers(-300, 300), st.floats(0.001, 1), st.sampled_from([-1, 1]))
def test_any_scale_keeps_two_figures_of_the_estimate_and_its_error(figures, power, ratio, sign):
    estimate = sign * figures * 10.0**power
    error = abs(estimate) * ratio
    shown = [float(cell.replace(",", "")) for cell in words(Table({"estimate": [estimate], "std_error": [error]}))[1]]
    assert shown == pytest.approx([estimate, error], rel=0.051, abs=0)


@pytest.mark.parametrize(
    ("share", "shown"), [(0.8123, "81.2%"), (0.99999, ">99.9%"), (1.0, "100.0%"), (0.000042, "0.0042%"), (0.0, "0.0%")]
)
def test_per_cent_never_claims_certainty_falsely(share, shown):
    assert numbers.per_cent(share, 3) == shown


def test_points_are_shown_but_raw_values_kept():
    table = Table({"variable": ["age"], "estimate": [0.0221], "std_error": [0.0031]}, "Effects", points=True)
    assert words(table)[0] == ["Effects", "(percentage", "points)"]
    assert words(table)[2] == ["age", "2.21", "0.31"]
    assert table["estimate"][0] == table.to_polars()["estimate"][0] == table.rows()[0]["estimate"] == 0.0221


def test_years_and_typed_values_print_as_typed():
    table = Table({"year": [2020.0, 2021.0], "debt": [0.3, 0.45], "nobs": [12000, 5]})
    assert words(table)[1:] == [["2020", "0.30", "12,000"], ["2021", "0.45", "5"]]


def test_predictions_share_their_decimals_and_show_no_test():
    columns = {"row": [0, 1], "estimate": [0.715, 0.9259], "std_error": [0.032, 0.0099], "p_value": [0.0, 0.0]}
    shown = words(Table(columns | {"conf_low": np.full(2, np.nan)}))
    assert shown == [["Row", "Estimate", "Std.", "error"], ["0", "0.7150", "0.0320"], ["1", "0.9259", "0.0099"]]


def test_many_measures_print_down_the_page():
    measures = dict.fromkeys(["aic", "bic", "loglik", "loglik_null", "lr_statistic"], (1956.25,))
    shown = words(Table({"nobs": [2000], "dropped": [0], "r2": [np.nan]} | measures))
    assert shown[0] == ["Observations", "2,000"]
    assert len(shown) == 7


def test_a_long_table_shows_its_ends_and_counts_hidden_problems():
    frame = pl.DataFrame({"row": np.arange(1_000_000)}).with_columns(problem=pl.when(row=500).then(pl.lit("no income")))
    for shown in str(Table(frame)), Table(frame)._repr_html_():
        assert len(shown) < 4000
        assert "999999" in shown
        assert "1,000,000 rows, 1 with a problem" in shown


def test_a_narrow_terminal_gets_panels_that_repeat_the_labels(coefficients, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    shown = str(coefficients)
    assert max(map(len, shown.splitlines())) <= 50
    assert shown.count("credit_score") == 2
    assert "0.0159" in shown


def test_a_table_that_nearly_fits_gives_up_its_test_statistic(coefficients, monkeypatch):
    monkeypatch.setenv("COLUMNS", "75")
    assert words(coefficients)[2] == ["Intercept", "-9.240", "0.910", "<0.001", "-11.061", "-7.419"]


def test_control_characters_are_spelt_out():
    nasty = "a\x1b[2J\nb\u202e"
    table = Table({nasty: [nasty]}, nasty, [nasty])
    assert str(table).count(r"a\x1b[2J\nb\u202e") == 4
    assert "\x1b" not in str(Summary(nasty, [(nasty, nasty)], [table], [nasty]))


def test_wide_characters_keep_columns_straight():
    lines = str(Table({"city": ["東京", "Zürich"], "n": [1, 2]})).splitlines()
    assert len({width_of(line) for line in lines}) == 1


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_printing_works_on_a_console_without_unicode(encoding, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    print(Summary("λ", [("λ", "東京")], [Table({"term": ["東京"], "mcfadden_r2": [0.18]})], ["≤"]), flush=True)
    assert r"\u6771" in console.buffer.getvalue().decode(encoding)


def test_conversions_agree(coefficients):
    frame = coefficients.to_polars()
    assert frame.schema["equation"] == pl.String
    assert frame["estimate"].to_list() == [-9.2401, 0.013808, None]
    assert frame.to_dicts() == coefficients.rows() == Table(frame).rows()
    np.testing.assert_array_equal(coefficients.to_pandas()["p_value"], coefficients["p_value"])
    assert coefficients["term"] == Table(frame)["term"] == ["Intercept", "credit_score", "plan[T.Pro]"]
    assert pickle.loads(pickle.dumps(coefficients)).rows() == coefficients.rows()


def test_rows_are_fit_for_json():
    table = Table({"x": np.array([np.inf]), "day": [date(2024, 1, 31)], "n": [np.int64(3)]})
    assert json.dumps(table.rows(), allow_nan=False) == '[{"x": null, "day": "2024-01-31", "n": 3}]'


def test_a_misspelt_column_gets_a_suggestion(coefficients):
    with pytest.raises(OptionError, match="did you mean 'std_error'"):
        coefficients["stderror"]


def test_printing_does_not_import_polars():
    program = "import sys; from ogive.tables import Table; str(Table({'x': [1.5]})); assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_side_by_side_matches_rows_and_puts_errors_beneath(comparison):
    assert words(comparison)[1:8] == [
        ["Variable", "LPM", "Logit"],
        ["age", "2.21", "2.00"],
        ["(0.31)", "(0.40)"],
        ["kids", "-11.00"],
        ["(6.00)"],
        ["Observations", "2,000", "1,990"],
        ["Log-likelihood", "-972.123"],
    ]
    assert comparison.to_polars().row(1) == ("kids", None, None, None, None, -0.11, 0.06, 0.07)


def test_side_by_side_says_why_an_estimate_is_missing(coefficients):
    shown = words(SideBySide({"A": coefficients, "B": coefficients}, ["term"], {}))
    assert ["plan[T.Pro]", "[1]", "[1]"] in shown
    assert ["[1]", "omitted", "as", "collinear."] in shown
    with pytest.raises(OptionError, match="'term'"):
        SideBySide({"term": coefficients}, ["term"], {})


def test_a_summary_says_each_note_once(coefficients):
    summary = Summary("Logit", [("Rows", "2,000 <used>")], [coefficients, coefficients], ["Few events."] * 2)
    for shown in str(summary), summary._repr_html_():
        assert shown.count("Classical standard errors.") == shown.count("Few events.") == 1
    assert "2,000 &lt;used&gt;" in summary._repr_html_()


def test_a_terminal_shows_contrasts_as_they_are_typed():
    assert "1 - 0" in str(Summary("Logit", tables=[Table({"contrast": ["1 - 0"]})]))
