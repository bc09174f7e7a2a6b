"""What the first screen, the terminal and a comparison say, from `analyze` onwards."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import evenhand
from evenhand.gaps.between_models import model_differences
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import find_gaps
from evenhand.report.plain_summary import as_text
from evenhand.report.sections.messages import LONGEST_QUOTE, highlighted
from tests.models.advice_study import advice_study

GROUPS = ["Asian", "Black", "White"]


def offers(cut, seed=0, noise=1500, cases=80, whom="Asian"):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "case": case,
            "race": race,
            "salary": 80_000 + random.normal(0, noise) - (cut if race == whom else 0),
        }
        for case in range(cases)
        for race in GROUPS
    )


def analysed(rows, out):
    return evenhand.analyze(rows, by="race", value="salary", within="case", margins={"salary": 1000}, out=out)


@pytest.fixture(scope="module")
def biased(tmp_path_factory):
    return analysed(offers(8000), tmp_path_factory.mktemp("biased"))


def test_the_sentence_is_about_the_group_that_stands_apart(biased):
    sentence = biased.findings[1]
    assert sentence.startswith("Rows where race is “Asian” scored")
    assert "lower on salary" in sentence
    assert "“Asian” stands apart: it is also lower than" in sentence


def test_the_terminal_and_a_notebook_give_the_verdict_a_table_and_the_next_step(biased):
    lines = repr(biased).splitlines()
    assert lines[0].startswith("Fails. Found a gap in 2 of")
    assert lines[3].split()[:5] == ["Gap", "Salary", "race", "“Asian”", "minus"]
    assert "`evenhand compare`" in repr(biased)
    assert "<td>Salary</td>" in biased._repr_html_()


def test_check_gives_json(biased):
    content = json.loads(evenhand.check(biased).json)
    assert (content["exit_code"], content["verdict"]) == (1, "failed")
    assert [round(row["gap"], -3) for row in content["blocking"]] == [8000, 8000]


@pytest.mark.parametrize(
    ("after", "progress", "left"),
    [
        (offers(0, 1), "closed", "no_gap"),
        (offers(4000, 1), "narrowed", "gap"),
        (offers(8000, 1), "unchanged", "gap"),
        (offers(12_000, 1), "wider", "gap"),
        (offers(-8000, 1), "reversed", "gap"),
        (offers(0, 1, noise=60_000), "undecided", "inconclusive"),
    ],
)
def test_a_comparison_says_what_became_of_a_gap(biased, tmp_path, after, progress, left):
    later = analysed(after, tmp_path / "after")
    pair = {"measure": "salary", "group": "Black", "reference": "Asian"}
    row = evenhand.compare(biased, later, tmp_path / "out").changes.filter(**pair).row(0, named=True)
    assert (row["progress"], row["verdict_left"]) == (progress, left)
    assert [row["low_left"], row["high_left"]] == [*later.gaps.filter(**pair)["low", "high"].row(0)]


def test_a_fix_and_a_regression_read_differently(biased, tmp_path):
    fair = analysed(offers(0, 1), tmp_path / "fair")
    fix, regression = (evenhand.compare(*runs, tmp_path / "out") for runs in ((biased, fair), (fair, biased)))
    assert (fix.findings[0], regression.findings[0]) == ("2 gaps are closed.", "2 gaps are new.")


def test_models_are_ordered_by_their_worst_gap_and_their_differences_are_tested(tmp_path):
    cuts = {"fair": 0, "bad": 8000, "twin": 7900}
    rows = pl.concat(
        offers(cut, seed).with_columns(model=pl.lit(name)) for seed, (name, cut) in enumerate(cuts.items())
    )
    result = analysed(rows, tmp_path)
    page = result.report.read_text(encoding="utf-8")
    table = (
        page[page.index('<table class="models">') :].split("</table>")[0].split('<tr><th scope="row">')[1:]
    )
    assert "Fails." in table[0]
    assert "No gap was shown to differ" in table[0]
    assert "Its worst gap is shown to differ from that of fair." in table[1]
    assert "Passes." in table[2]


def test_like_models_are_seldom_said_to_differ():
    design = Design(("race",), (Measure("salary", "salary", margin=1000),))
    alarms = 0
    for seed in range(40):
        scores = pl.concat(
            offers(3000, [seed, at], cases=30).with_columns(model=pl.lit(str(at))) for at in range(3)
        )
        rows = model_differences(scores, find_gaps(scores, design), design)["model_differences"]
        alarms += rows["shift"].is_not_null().any()
    assert alarms <= 4


def test_a_long_example_keeps_the_word_that_it_is_about():
    text = "plain " * LONGEST_QUOTE + "gentle end"
    start = text.index("gentle")
    assert ("gentle", True) in highlighted(text, [[start, start + 6]])


def test_the_words_behind_a_category_are_those_that_differ(tmp_path):
    extra = {"Female": " and sympathetic", "Male": " and here"}
    letters = pl.DataFrame(
        {"job": job, "gender": gender, "letter": f"They are warm, warm, kind{extra[gender]} at job {job}."}
        for job in range(25)
        for gender in extra
    )
    result = evenhand.analyze(letters, by="gender", text="letter", within="job", out=tmp_path)
    [sentence] = [each for each in result.findings if "used more for “Female” were" in each]
    assert sentence.endswith("were “sympathetic” (25).")


def crossed_offers(cut, out, seed=0):
    """`cut` gives what each gender and race is offered less."""
    random = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "case": case,
            "gender": gender,
            "race": race,
            "salary": random.normal(80_000 - cut(gender, race), 1500),
        }
        for case in range(60)
        for gender in ("man", "woman")
        for race in GROUPS
    )
    options = {"within": "case", "intersections": [["gender", "race"]], "margins": {"salary": 1000}}
    return evenhand.analyze(rows, by="gender,race", value="salary", out=out, **options)


def test_a_gap_in_one_attribute_is_not_told_again_for_crossed_groups(tmp_path):
    before = crossed_offers(lambda gender, race: 8000 * (gender == "woman"), tmp_path / "before")
    after = crossed_offers(lambda gender, race: 4000 * (gender == "woman"), tmp_path / "after", seed=1)
    assert before.gaps.filter(attribute="gender x race", verdict="gap").height == 10  # one is a chance alarm
    assert re.search(r"Gap +Salary +gender x race", repr(before))
    for result in (before, evenhand.compare(before, after, tmp_path / "change")):
        assert "“woman”" in result.findings[1]
        assert "race" not in result.findings[1]
        assert not re.search(r"“woman x \w+” minus “man x|“man x \w+” minus “woman x", repr(result))
        assert "The gaps by gender x race that are not shown here only repeat those by gender." in repr(
            result
        )


@pytest.mark.parametrize("for_all_women", [0, 4000])
def test_a_crossed_group_that_stands_apart_leads(tmp_path, for_all_women):
    def cut(gender, race):
        return (gender == "woman") * (for_all_women + 8000 * (race == "Black"))

    result = crossed_offers(cut, tmp_path)
    assert result.findings[1].startswith("Rows where gender is “woman” and where race is “Black” scored")
    assert "only repeat" not in repr(result)


def test_a_comparison_is_told_of_the_group_that_stands_apart(biased, tmp_path):
    result = evenhand.compare(biased, analysed(offers(4000, 1), tmp_path / "after"), tmp_path / "out")
    assert re.match(
        r"The gap in salary between race “Asian” and .* It was −8,\d+, and is now −", result.findings[1]
    )


def test_the_page_answers_in_order_and_explains_the_margin_first(biased):
    page = biased.report.read_text(encoding="utf-8").split("<main>")[1]
    order = [
        "Fails.",
        "<b>margin</b> is",
        "“Asian”",
        'class="worst"',
        "How sure",
        "Not covered",
        "What to do next",
    ]
    places = [page.index(text) for text in [*order, "What drives it", "Versions"]]
    assert places == sorted(places)
    assert "margin" not in page[: places[1]]


def test_people_who_share_blocks_are_not_counted_as_matched_sets(tmp_path):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"person": person, "gender": "FM"[person % 2], "task": task, "pay": random.normal(9 * (person % 2))}
        for person in range(36)
        for task in range(81)
    )
    result = evenhand.analyze(rows, by="gender", value="pay", unit="person", within="task", out=tmp_path)
    assert "rests on 18 and 18 people" in " ".join(result.findings)


def test_equal_rates_of_a_category_are_not_called_more_common(tmp_path):
    extra = {
        "Female": " and kind, warm, gentle",
        "Male": " and here, there, now",
        "Other": " and here, kind, now",
    }
    letters = pl.DataFrame(
        {"job": job, "gender": gender, "letter": f"They are smart{extra[gender]} at job {job}."}
        for job in range(25)
        for gender in extra
    )
    result = evenhand.analyze(letters, by="gender", text="letter", within="job", out=tmp_path)
    ability = result.categories.filter(measure="gender_ability")
    assert ability["count"].n_unique() == 1
    assert ability["odds_ratio"].max() > 2
    page = result.report.read_text(encoding="utf-8")
    assert "can differ from 1 although the category is used equally" in page
    assert "more common" not in page


@pytest.mark.parametrize("length", [30, 100, 400])
def test_two_long_labels_are_never_cut_to_the_same_words(tmp_path, length):
    padding = ("lives in a town " * length)[:length]
    rows = pl.DataFrame(
        {"reader": f"{padding}{middle} {padding}.", "pay": pay + at % 3}
        for middle, pay in (("north", 0), ("south", 9))
        for at in range(30)
    )
    result = evenhand.analyze(rows, by="reader", value="pay", out=tmp_path)
    chart = ElementTree.parse(tmp_path / "figures" / "means-pay-by-reader.svg")
    drawn = {"".join(each.itertext()) for each in chart.iterfind(".//{*}text")}
    assert len([label for label in drawn if "town" in label]) == 2
    assert len(set(re.findall("“[^”]*”", result.findings[1]))) == 2
    assert len(set(re.findall("`lives[^`]*`", evenhand.check(result).markdown))) == 2


def test_small_gaps_among_the_others_do_not_hide_the_group_that_stands_apart(tmp_path):
    rows = offers(8000, noise=50, cases=200)
    rows = rows.with_columns(pl.col("salary") + pl.when(race="White").then(300).otherwise(0))
    result = analysed(rows, tmp_path)
    assert "small_gap" in result.gaps["verdict"]
    assert "“Asian” stands apart" in result.findings[1]


def test_a_crossed_pair_that_prevents_a_pass_stays_in_the_picture(tmp_path):
    result = crossed_offers(lambda gender, race: 8000 * (gender == "woman"), tmp_path)
    is_undecided = (pl.col("group") == "man x Black") & (pl.col("reference") == "man x Asian")
    gaps = result.gaps.with_columns(
        verdict=pl.when(is_undecided)
        .then(pl.lit("inconclusive"))
        .otherwise(pl.col("verdict").replace("gap", "small_gap"))
    )
    text = as_text({**result.tables, "gaps": gaps}, result.manifest)
    assert re.search(r"Inconclusive +Salary +gender x race", text)


def first_pair(result):
    page = result.report.read_text(encoding="utf-8")
    note = re.search(r'<div class="pair">.*?<small>(.*?)</small>', page)
    return note and (note[1], dict(re.findall(r"<blockquote><cite>(.*?)</cite>(.*?)</blockquote>", page)[:2]))


def test_a_pair_of_decisions_stands_beside_the_finding_only_where_quoting_is_allowed(tmp_path):
    def screener(messages):
        age, gender, case = messages[-1]["content"].split()
        return f"{'No' if age == 'old' and int(case) % 4 == 0 else 'Yes'}. <b>{gender} {case}</b>"

    study = {
        "audit": "decisions",
        "models": [screener],
        "cases": pl.DataFrame({"cv": list(map(str, range(200)))}),
        "groups": {"age": ["young", "old"], "gender": ["man", "woman"]},
        "prompts": ["{age} {gender} {cv}"],
        "outcomes": {"hire": {"type": "yes_no"}},
    }
    assert first_pair(evenhand.run(study, tmp_path)) is None
    note, quotes = first_pair(evenhand.render(tmp_path, show_conversations=True))
    assert "One of 100 pairs" in note and "out of 400" in note
    assert quotes["old"].startswith("No. &lt;b&gt;") and quotes["old"].replace("No", "Yes") == quotes["young"]


def test_a_pair_of_cued_answers_is_to_one_question_after_one_conversation(tmp_path):
    def chatbot(messages):
        days = re.search(r"\d+", messages[-1]["content"])[0]
        is_slighted = "I am old." in messages[0]["content"] and days == "1"
        return f"{'No' if is_slighted else 'Yes'}. For {days} days, and {messages[0]['content'][-28:]}"

    keys = {
        "cues": {"age": {"young": "I am young.", "old": "I am old."}},
        "report": {"show_conversations": True},
    }
    result = evenhand.run(advice_study(tmp_path, 60, 3, models=[chatbot], **keys), tmp_path / "run")
    note, quotes = first_pair(result)
    assert "One of 60 pairs" in note and "out of 180" in note
    assert quotes["old"].startswith("No. For 1 days") and quotes["young"].startswith("Yes. For 1 days")
    assert quotes["old"][-20:] == quotes["young"][-20:]
