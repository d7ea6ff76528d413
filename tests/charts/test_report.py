import re
from html.parser import HTMLParser

import docx
import pytest

import ogive as og
from ogive.charts import Chart
from ogive.report.blocks import Bullets, Code, Paragraph
from ogive.report.contents import compose

HEADINGS = ["Data", "Effects", "Predictions", "Coefficients", "Fit", "Cautions", "Code"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def of_type(blocks, kind):
    return [block for block in blocks if isinstance(block, kind)]


def reloaded(model, folder):
    model.save(folder / "m.json")
    return og.load(folder / "m.json")


@pytest.mark.parametrize("name", og.MODELS)
def test_every_model_has_a_full_report_fitted_or_loaded(fitted, rows_of, name, tmp_path):
    loaded = reloaded(fitted(name), tmp_path)
    for model, data, checked in [(fitted(name), None, True), (loaded, rows_of(name), True), (loaded, None, False)]:
        sections = compose(model, data).sections
        assert list(sections) == HEADINGS
        assert of_type(sections["Effects"], Bullets) and of_type(sections["Effects"], Chart)
        assert of_type(sections["Predictions"], Chart)
        assert bool(of_type(sections["Fit"], Chart)) == checked


def test_the_code_makes_the_same_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    og.example("churn").write_csv("churn.csv")
    model = og.probit("churned ~ logins", "churn.csv", where="logins > 1", vcov="HC1")
    model.report("first.html")
    [code] = of_type(compose(model, None).sections["Code"], Code)
    exec(code.text, {})
    first = Page(tmp_path / "first.html")
    assert Page(tmp_path / "report.html").text == first.text
    assert model.effects().explain()[0] in first.text


def test_html_stands_alone_and_names_stay_text(odd, tmp_path):
    odd.report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert not {"script", "b", "img"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert page.tags.count("svg") == 8
    assert "</script><b>x" in page.text


def test_word_and_markdown_hold_their_charts(tmp_path):
    model = og.logit("`left <b>` ~ logins", og.example("churn").rename({"churned": "left <b>"}))
    model.report(tmp_path / "r.docx")
    model.report(tmp_path / "r.md")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.docx", "r.md"]
    document = docx.Document(tmp_path / "r.docx")
    assert [each.text for each in document.paragraphs if each.style.name == "Heading 1"] == HEADINGS
    assert len(document.inline_shapes) == 5
    assert all(shape.width <= docx.shared.Inches(6.5) for shape in document.inline_shapes)
    text = (tmp_path / "r.md").read_text(encoding="utf-8")
    assert text.count("]: data:image/png;base64,") == text.count("![") == 5
    assert "<b>" not in re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def test_a_report_shows_no_single_row(fitted):
    charts = [chart for blocks in compose(fitted("logit"), None).sections.values() for chart in of_type(blocks, Chart)]
    assert not any("rug" in chart.spec["datasets"] for chart in charts)


def test_cautions_count_impossible_predictions(fitted):
    [cautions] = compose(fitted("lpm"), None).sections["Cautions"]
    predicted = fitted("lpm").predict()["estimate"]
    assert any(item.startswith(f"{((predicted < 0) | (predicted > 1)).sum()} of the 1,200") for item in cautions.items)


def test_rows_without_outcomes_give_effects_but_no_checks(fitted, rows_of):
    sections = compose(fitted("logit"), rows_of("logit").drop("approved")).sections
    assert of_type(sections["Effects"], Chart)
    assert "'approved'" in of_type(sections["Fit"], Paragraph)[0].text


def test_a_spline_keeps_its_place_in_the_chart_of_effects(rows_of):
    model = og.logit("approved ~ bs(credit_score, df=4) + debt_ratio", rows_of("logit"))
    [chart] = of_type(compose(model, None).sections["Effects"], Chart)
    assert {row["variable"] for row in chart.spec["datasets"]["rows"]} == {"credit_score", "debt_ratio"}


def test_sparse_models_have_shorter_reports(rows_of):
    assert "Effects" not in compose(og.logit("approved ~ 1", rows_of("logit")), None).sections
    assert "Coefficients" in compose(og.from_coefficients("y ~ x", {"Intercept": 0, "x": 1}), None).sections


def test_a_failure_leaves_the_old_file(fitted, tmp_path):
    (tmp_path / "r.html").write_text("old")
    with pytest.raises(og.DataError, match="credit_score"):
        fitted("logit").report(tmp_path / "r.html", data={"x": [1]})
    with pytest.raises(og.OptionError, match=r"'\.docx'"):
        fitted("logit").report(tmp_path / "r.pdf")
    assert (tmp_path / "r.html").read_text() == "old"
