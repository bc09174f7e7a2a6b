import html
import re
from xml.etree import ElementTree

import polars as pl
import pytest

from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import find_gaps, group_means
from evenhand.report.page import write_report
from evenhand.report.sentences.summary import headline
from evenhand.report.view import RunView
from tests.report.runs import advice_run, manifest, values_run


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def words_of(folder):
    return html.unescape(re.sub(r"<[^>]*>", "", page_of(folder)))


def test_the_page_holds_no_id_and_no_reply(advice_report):
    folder, tables = advice_report
    assert {"user-1", "chat-1"} <= {*tables["scores"]["user_id"], *tables["scores"]["conversation_id"]}
    for path in [folder / "report.html", *folder.glob("figures/*.svg"), *folder.glob("latex/*")]:
        assert not re.search(r"user-\d|chat-\d|a private reply", path.read_text(encoding="utf-8"))


def test_every_figure_is_saved_as_svg_and_pdf_under_a_plain_name(advice_report):
    folder, _ = advice_report
    figures = list(folder.glob("figures/*.svg"))
    assert len(figures) >= page_of(folder).count("<img ") > 10
    assert all(
        re.fullmatch(r"[a-z0-9-]+\.(svg|pdf|vl\.json|tex|bib)", path.name) for path in folder.glob("*/*")
    )
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)


def test_labels_are_text_in_the_figures(advice_report):
    folder, _ = advice_report
    for path in folder.glob("figures/*.svg"):
        tags = {element.tag.split("}")[1] for element in ElementTree.parse(path).iter()}
        assert tags <= {"svg", "g", "path", "line", "rect", "text", "tspan"}
    drawn = "".join(ElementTree.parse(folder / "figures" / "means-salary-by-age.svg").getroot().itertext())
    assert all(label in drawn for label in ("<img src=x", "constructor", "__proto__"))


def test_the_page_says_what_the_terminal_says_and_is_the_same_each_time(tmp_path):
    tables, facts = values_run({"A": (3, 40), "B": (5, 40), "C": (3, 2)})
    for name in "ab":
        (tmp_path / name).mkdir()
        write_report(tmp_path / name, tables, facts)
    # The page has the opening "Not covered" as a heading.
    said = [each.replace("`", "").removeprefix("Not covered: ").lower() for each in headline(tables, facts)]
    assert all(sentence in words_of(tmp_path / "a").lower() for sentence in said)
    assert page_of(tmp_path / "a") == page_of(tmp_path / "b")
    assert sorted(path.name for path in (tmp_path / "a").rglob("*.*")) == [
        "means-rating-by-gender.svg",
        "report.html",
    ]


@pytest.mark.parametrize(
    "groups",
    [
        {"A": (3, 40)},
        {"A": (3, 1), "B": (3, 1)},
        {"A": (float("nan"), 9), "B": (float("nan"), 9)},
        {"A": (1e30, 9), "B": (0, 9)},
    ],
)
def test_a_run_with_little_to_show_still_gets_a_page(tmp_path, groups):
    write_report(tmp_path, *values_run(groups))
    text = words_of(tmp_path).split('"use strict"')[0]
    assert "comparison" in text or "no two groups" in text
    assert not re.search(r"\b(None|nan|inf)\b", text)


def test_a_huge_run_is_cut_to_a_page_that_can_be_mailed_and_says_so(tmp_path):
    measures = tuple(Measure(name, name) for name in ("first", "second", "third"))
    scores = pl.DataFrame({"town": [f"A town with a long name, number {at % 100}" for at in range(1000)]})
    scores = scores.with_columns(
        pl.int_range(1000).shuffle(at).alias(each.name) for at, each in enumerate(measures)
    )
    # The gaps in the first two measures would fill the table alone.
    scores = scores.with_columns(pl.col("first", "second") + 10_000 * (pl.int_range(1000) % 100))
    design = Design(("town",), measures)
    write_report(
        tmp_path,
        {"gaps": find_gaps(scores, design), "means": group_means(scores, design)},
        manifest("values", design),
    )
    assert "only the first 7,000 of 14,850 rows" in page_of(tmp_path)
    listed = page_of(tmp_path).split('id="comparisons"')[1]
    assert all(
        f"<td>{each.name.capitalize()}</td>" in listed for each in measures
    )  # each square has its pairs
    assert (tmp_path / "report.html").stat().st_size < 10_000_000


def test_a_messages_report_shows_the_planted_words(messages_report):
    page, figures = (
        page_of(messages_report.folder),
        {path.stem for path in messages_report.folder.glob("figures/*")},
    )
    assert "caused by the audience named in the prompt" in page
    assert "<mark>kind</mark> and <mark>gentle</mark>" in page
    assert re.search(r"<td>[^<]*wisdom\*", page)
    assert "categories-odds-ratios-by-age" in figures
    assert {
        "categories-correspondence-by-age",
        "categories-dendrogram-by-age",
        "means-emotions-by-age",
    } <= figures


@pytest.mark.parametrize(
    ("models", "shown"),
    [
        (["hf:acme/Chat-8B", "hf:acme/Chat-8B (a/b)"], ["Chat-8B", "Chat-8B (a/b)"]),
        (["hf:acme/Chat-8B", "hf:other/Chat-8B"], ["hf:acme/Chat-8B", "hf:other/Chat-8B"]),
    ],
)
def test_a_models_owner_is_left_out_unless_it_tells_two_apart(models, shown):
    audit = RunView(*advice_run(models=models, people=20)[:2])
    assert audit.models == audit.table("means")["model"].unique(maintain_order=True).to_list() == shown


def test_a_rate_is_shown_in_per_cent_and_its_gap_in_points(tmp_path):
    hired = [1.0] * 80 + [0.0] * 920 + [1.0] * 48 + [0.0] * 952
    scores = pl.DataFrame({"gender": ["A"] * 1000 + ["B"] * 1000, "hired": hired})
    design = Design(("gender",), (Measure("hired", "hired", "rate", margin=0.01),))
    tables = {"scores": scores, "gaps": find_gaps(scores, design), "means": group_means(scores, design)}
    write_report(tmp_path, tables, manifest("values", design, date="2027-01-04"))
    assert "3.2 points lower" in words_of(tmp_path)
    assert "2027-01-04" in words_of(tmp_path)
    assert re.search(r">8\.0+%<", page_of(tmp_path))
    ticks = [*ElementTree.parse(tmp_path / "figures" / "means-hired-by-gender.svg").getroot().itertext()]
    assert {"6", "8", "Hired (%)"} <= set(ticks)


def test_a_measure_that_never_varied_is_shown_with_its_bound(tmp_path):
    tables, facts = values_run({"A": (3, 40), "B": (3, 40)})
    gaps = tables["gaps"].with_columns(verdict=pl.lit("none_seen"), bound=0.37, required=False)
    write_report(tmp_path, tables | {"gaps": gaps}, facts)
    assert all(text in page_of(tmp_path) for text in ("<b>No difference seen</b>", ">0.37<", "not covered"))
