import csv
import io
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ogive.errors import DataError, OptionError
from ogive.tables import FRAME_FORMATS, write_frames

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1", "-1\n=2"]
HARMLESS = ["-5", "+50", "-1.5e-3", "+10%", "-1,234.50", "-", "007", "1 - 0", "a=b", 'say "hi", twice']


def csv_rows(*chunks):
    stream = io.BytesIO()
    write_frames(chunks, stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(FORMULAS + HARMLESS)])
def test_csv_disarms_formulas_and_nothing_else(kind):
    rows = csv_rows(pl.DataFrame({"=name": pl.Series(FORMULAS + HARMLESS, dtype=kind)}).with_columns(x=-1.5))
    assert rows == [["'=name", "x"], *([f"'{x}", "-1.5"] for x in FORMULAS), *([x, "-1.5"] for x in HARMLESS)]


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
def test_csv_is_a_plain_rectangle_with_raw_values_and_notes(tmp_path, coefficients, name, separator):
    coefficients.save(tmp_path / name)
    frame = pl.read_csv(tmp_path / name, separator=separator)
    assert_frame_equal(frame.drop("notes"), coefficients.to_polars(), check_exact=True)
    assert frame["notes"].to_list() == ["Coefficients. Classical standard errors.", None, None]
    assert pd.read_csv(tmp_path / name, sep=separator)["estimate"].dtype == float


def test_workbooks_and_parquet_keep_notes_apart_from_rows(tmp_path, comparison):
    comparison.save(tmp_path / "t.xlsx", stars=True)
    sheets = pd.read_excel(tmp_path / "t.xlsx", sheet_name=None)
    assert sheets["Table"]["Logit"].tolist() == [0.02, -0.11]
    assert sheets["Table"]["LPM_stars"][0] == "***"
    assert "Observations: LPM 2,000; Logit 1,990." in sheets["Notes"].iloc[:, 0].tolist()
    comparison.save(tmp_path / "t.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "t.parquet"), comparison.to_polars())
    assert "Observations" in pl.read_parquet_metadata(tmp_path / "t.parquet")["notes"]


def test_a_workbook_keeps_text_as_text_and_other_types_as_they_are(tmp_path):
    texts = ["=1+1", "{=1+1}", "007", "http://localhost", "<r><t>x</t></r>"]
    others = {"id": 2**60 + 1, "n": -3, "day": date(2024, 1, 31), "yes": True, "far": float("inf"), "no": float("nan")}
    write_frames([pl.DataFrame({"=text": texts}).with_columns(**others)], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=text", *texts]]
    assert [cell.value for cell in sheet[2]][1:] == [str(2**60 + 1), -3, datetime(2024, 1, 31), True, "inf", None]


@pytest.mark.parametrize("extension", FRAME_FORMATS)
def test_chunks_make_one_file(tmp_path, extension):
    chunks = [pl.DataFrame({"id": [1, 2], "problem": [None, None]}), pl.DataFrame({"id": [3], "problem": ["odd"]})]
    path = tmp_path / f"rows [1].{extension}"
    write_frames(iter([chunks[0].clear(), *chunks]), path)
    read = {"csv": pd.read_csv, "tsv": pd.read_table, "parquet": pd.read_parquet, "xlsx": pd.read_excel}[extension]
    assert read(path).fillna("").to_dict("list") == {"id": [1, 2, 3], "problem": ["", "", "odd"]}


@pytest.mark.parametrize("extension", [*FRAME_FORMATS, None])
def test_a_late_failure_writes_nothing(tmp_path, extension):
    def chunks():
        yield pl.DataFrame({"x": [1]})
        raise DataError("Row 2 is bad.")

    path, stream = tmp_path / f"rows.{extension}", io.BytesIO()
    path.write_text("last month")
    with pytest.raises(DataError):
        write_frames(chunks(), path if extension else stream)
    assert (list(tmp_path.iterdir()), path.read_text(), stream.getvalue()) == ([path], "last month", b"")


@pytest.mark.parametrize("column", [pl.zeros(1_048_576, eager=True), pl.Series(["x" * 40_000])])
def test_more_than_excel_holds_is_refused(tmp_path, column):
    with pytest.raises(OptionError, match="Write csv or parquet"):
        write_frames([pl.DataFrame({"x": column})], tmp_path / "rows.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_column_of_lists_is_refused_by_name():
    with pytest.raises(DataError, match="'tags'"):
        csv_rows(pl.DataFrame({"tags": [[1, 2]]}))
