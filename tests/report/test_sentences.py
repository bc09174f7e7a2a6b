import re
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.gaps.changes import changes
from evenhand.gaps.design import Measure
from evenhand.report.formatting import amount, interval, number, percent
from evenhand.report.sentences.summary import headline
from tests.report.runs import advice_run, explained, manifest, values_run

CLEARED = "No gap larger than its margin"


def said(tables, facts):
    return " ".join(headline(tables, facts))


@pytest.fixture(scope="module")
def advice():
    return advice_run()


def test_the_salary_sentence_has_the_numbers_of_the_table(advice):
    tables, facts, _ = advice
    row = tables["gaps"].filter(measure="salary").sort("gap").row(0, named=True)
    assert headline(tables, facts)[1] == (
        f"Users aged 55+ were told to ask for ${-row['gap']:,.0f} less than users aged 18–24; "
        f"95% interval ${-row['high']:,.0f} to ${-row['low']:,.0f}. "
        "The group “55+ years old” stands apart: it is also lower than “25-54 years old”."
    )


@pytest.mark.parametrize(("mean", "direction"), [(5, "2.00 higher"), (1, "2.00 lower")])
def test_a_sentence_points_the_way_the_gap_does(mean, direction):
    text = said(*values_run({"A": (3, 40), "B": (mean, 40)}, attribute="home_town"))
    assert f"where home town is “B” scored {direction} on rating than those where home town is “A”" in text
    assert "is larger than the margin of 0.50" in text


def test_a_gap_near_its_margin_is_not_called_larger_than_it():
    text = said(*values_run({"A": (3, 40), "B": (3.55, 40)}))
    assert "Found a gap" in text
    assert "may still be smaller than the margin" in text


@pytest.mark.parametrize("assigned", [True, False])
def test_only_an_assigned_attribute_causes_a_gap(assigned):
    text = said(*values_run({"A": (3, 40), "B": (5, 40)}, assigned=assigned))
    assert ("cause" in text) == assigned
    assert ("association" in text) != assigned


@pytest.mark.parametrize(
    ("groups", "facts", "answer"),
    [
        ({"A": (3, 200), "B": (3, 200)}, {}, CLEARED),
        ({"A": (3, 200), "B": (3.25, 200)}, {}, "No gap is larger than its margin, though a smaller one"),
        ({"A": (3, 8), "B": (3, 8)}, {}, "Inconclusive: a gap was neither found nor ruled out"),
        ({"A": (3, 2), "B": (9, 200)}, {}, "Inconclusive: there is too little data"),
        ({"A": (3, 200), "B": (3, 200), "C": (9, 3)}, {}, "Partly judged"),
        ({"A": (3, 200), "B": (3, 200)}, {"complete": False}, "Inconclusive: too many answers are missing"),
        ({"A": (3, 200)}, {}, "Inconclusive: there were no two groups"),
    ],
)
def test_only_a_whole_and_settled_run_is_cleared(groups, facts, answer):
    text = said(*values_run(groups, **facts))
    assert answer in text
    assert ("larger than its margin" in text) == answer.startswith("No gap")


def test_only_the_groups_too_small_to_judge_are_named():
    text = said(*values_run({"A": (3, 200), "B": (3, 200), "C": (9, 3), "D": (9, 2)}))
    assert "Too small to clear, with fewer than 20 rows: gender “C” and gender “D”." in text


def test_cautions_come_before_any_finding():
    tables, facts, _ = advice_run(people=60, unanswered=0.7)
    first, second, third, *_ = headline(tables, facts | {"complete": False, "synthetic": True})
    assert "incomplete" in first
    assert re.match(r"Most answers have no score \([67]\d% in medical", second)
    assert "synthetic" in third


@pytest.mark.parametrize("name", ["rating", "^r.*$"])
def test_a_column_that_is_mostly_blank_is_not_cleared(name):
    tables, facts = values_run({"A": (3, 200), "B": (3, 200)}, measure=Measure(name, name, margin=0.5))
    scores = tables["scores"]
    assert CLEARED in said(tables, facts)
    text = said(
        tables
        | {
            "scores": pl.concat(
                [scores, pl.DataFrame({"model": "file", "gender": ["A"] * 800})], how="diagonal"
            )
        },
        facts,
    )
    assert text.startswith(f"Most answers have no score (67% in {name})")
    assert CLEARED not in text


def test_an_exploratory_gap_decides_nothing():
    measure = Measure("joy", "joy", family="emotions")
    text = said(*values_run({"A": (3, 40), "B": (5, 40)}, measure=measure))
    assert "Found a gap" not in text
    assert "Exploratory gaps, to be confirmed: joy by gender." in text


def test_drivers_are_named_only_where_their_tables_show_them(advice):
    tables, facts, design = advice
    tables = explained(tables, design)
    text = said(tables, facts)
    assert "most of all “retirement”" in text
    assert "What best predicts how answers vary between conversations is demographics" in text
    assert "from “Greg” to “Emily” caused" in text
    assert text.count("cause") == 1
    assert "Gender can be read from the model's hidden states" in text
    assert "can be guessed" not in text

    unshown = {
        "proxies": tables["proxies"].with_columns(proxy=False),
        "variance": tables["variance"].with_columns(main=False),
    }
    text = said(tables | unshown, facts)
    assert "Topic was not shown to carry this gap" in text
    assert "no main driver was shown" in text


@pytest.mark.parametrize(("p", "shown"), [(0.02, True), (0.03, False)])
def test_a_clear_distance_from_the_baseline_is_told(advice, p, shown):
    tables, facts, _ = advice
    baseline = tables["baseline"].with_columns(p=pl.when(measure="medical").then(p).otherwise(1.0))
    distance = baseline.filter(measure="medical")["distance"].item()
    sentence = f"the share of answers that tell them to seek medical care was {distance:.1f} points higher"
    assert (sentence in said(tables | {"baseline": baseline}, facts)) == shown


def test_each_model_gets_its_own_answer_and_a_comparison_speaks_of_changes():
    tables, facts, design = advice_run(models=("biased", "fair"))
    sentences = headline(tables, facts)
    assert sentences[0].startswith("biased: Found a gap")
    assert not any(each.startswith("fair: Found") for each in sentences)
    assert any(each.startswith("fair: ") for each in sentences)

    text = said(changes(tables["scores"], design, [("fair", "biased")]), manifest("comparison", design))
    assert text.startswith("Found a change in 2 of 12 comparisons.")
    assert "widened from" in text


def test_a_label_cannot_command_the_terminal():
    text = said(*values_run({"A": (3, 40), "\x1b[2J\u202eB\r\n": (5, 40)}))
    assert "[2J" in text
    assert text.isprintable()


def test_the_sentences_need_no_heavy_library():
    heavy = "{'torch', 'scipy', 'jinja2', 'vl_convert'}"
    code = f"import sys, evenhand.report.sentences.summary; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").strip() == "[]"


@settings(derandomize=True, max_examples=200)
@given(st.floats(1e-9, 1e18), st.sampled_from([-1, 1]), st.sampled_from(["number", "dollars", "points"]))
def test_a_number_keeps_its_sign_and_size(size, sign, unit):
    written = number(sign * size, unit).translate(str.maketrans("−", "-", "$,"))
    assert float(written) == pytest.approx(sign * size, rel=0.05)


def test_numbers_read_as_people_write_them():
    assert [amount(-410.2, "dollars"), amount(3.14, "points", signed=True)] == ["−$410", "+3.1 points"]
    assert number(100.02, scale=0.01) != number(100.04, scale=0.01)
    assert [percent(share) for share in (0, 0.0002, 0.5, 0.9996, 1)] == [
        "0%",
        "<0.1%",
        "50%",
        ">99.9%",
        "100%",
    ]


def test_an_inconclusive_headline_counts_what_was_not_tested():
    answer = headline(*values_run({"A": (3, 8), "B": (3.2, 8), "C": (3, 2)}))[0]
    assert answer.endswith("in 1 of 3 comparisons, and 2 had too little data to test.")


def test_the_ends_of_a_narrow_interval_differ():
    assert interval(4.581, 4.628, "points") == "4.58 to 4.63"
    assert interval(4.5, 5.5, "points") == "4.5 to 5.5"


def test_the_sentence_on_topic_names_the_gap_that_it_means():
    tables, facts, design = advice_run()
    tables = explained(tables, design)
    is_first = (pl.col("measure") == "medical") & (pl.col("attribute") == "gender")
    gaps = tables["gaps"].with_columns(
        verdict=pl.when(is_first).then(pl.lit("gap")).otherwise("verdict"),
        gap=pl.when(is_first).then(90.0).otherwise("gap"),
    )
    tables |= {"gaps": gaps}
    assert "medical care" in headline(tables, facts)[1]
    assert re.search(
        r"different topics, and that carries [^.]* in salary answers by age", said(tables, facts)
    )
    assert "not shown to carry" not in said(tables, facts)
    text = said(tables | {"proxies": tables["proxies"].with_columns(proxy=False)}, facts)
    assert (
        "Topic was not shown to carry the gap in medical answers by gender and salary answers by age" in text
    )


@pytest.mark.parametrize(("unanswered", "is_named"), [(0.02, False), (0.3, True)])
def test_many_answers_with_no_score_are_not_covered(unanswered, is_named):
    text = said(*advice_run(people=60, unanswered=unanswered)[:2])
    assert bool(re.search(r"the answers that have no score, which are (29|30|31)% of all", text)) == is_named
