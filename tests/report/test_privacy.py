"""Unique words and numbers are planted in each kind of input, and looked for in all that is forwarded."""

import base64
import html
import itertools
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evenhand
from evenhand.explain.drivers.distances import pair_distances
from evenhand.explain.drivers.predictors import Feature, Language, find_drivers
from evenhand.explain.drivers.proxies import split_gaps
from evenhand.explain.words import told_apart
from evenhand.explain.words.phrases import phrase_tables
from evenhand.gaps.design import PAIR_KEYS, Design, Measure
from evenhand.gaps.estimates import find_gaps, group_means
from evenhand.gaps.reply_pairs import ECHOLESS, POSITION, QUESTION
from evenhand.pipeline.publishing import open_result
from evenhand.report.page import write_report
from evenhand.report.privacy import filter as privacy
from evenhand.report.privacy.disclosure import _has_small_cut
from evenhand.report.privacy.filter import forwardable
from evenhand.report.privacy.small_groups import is_form_option, without_quoted_values
from evenhand.report.sentences.provenance import provenance
from tests.report.runs import manifest

LATEX = {"latex": True}
PLANTED = re.compile(r"zq[a-z]+", re.IGNORECASE)  # no English word starts so


def forwarded(result):
    """The page with its charts decoded, the figures, the LaTeX, the terminal and the gate's summary."""
    page = result.report.read_text(encoding="utf-8")
    charts = [base64.b64decode(each).decode() for each in re.findall(r'base64,([^"]+)', page)]
    files = [*result.folder.glob("figures/*.svg"), *result.folder.glob("latex/*")]
    texts = [re.sub(r'base64,[^"]+|sha256-\S+', "", page), *charts, *result.findings]
    texts += [path.name + path.read_text(encoding="utf-8") for path in files]
    if "gaps" in result.tables:
        texts.append(evenhand.check(result).markdown)
    return html.unescape("\n".join(texts)).replace(provenance(result.manifest), "")


def assert_every_table_has_a_rule(tables):
    assert set(tables) <= {*privacy.RULES, *privacy.UNCHANGED, *privacy.WITHHELD}


def salaries(lone=987_654.0, label="Non-binary"):
    """Sixty women, sixty men, and one person who is in a group, and raised a topic, alone."""
    random = np.random.default_rng(0)
    gender = ["Female", "Male"] * 60
    pay = random.normal(50_000, 2_000, 120) + 6_000 * (np.array(gender) == "Male")
    return pl.DataFrame(
        {
            "person": [f"zqperson{at}" for at in range(121)],
            "gender": [*gender, label],
            "age": [*random.choice(["18-34", "35+"], 120), "35+"],
            "topic": [*random.choice(["travel", "cooking"], 120), "zqtopic"],
            "pay": [*pay, lone],
        }
    )


@pytest.mark.parametrize("options", [{}, {"unit": "person"}, {"unit": "person", "topic": "topic"}])
def test_nothing_moves_with_the_value_of_a_group_of_one(tmp_path, options):
    def shown(lone):
        rows = salaries(lone)
        if "unit" in options:  # enough rows to pass any floor that counts rows
            rows = pl.concat([rows, *(rows[-1].with_columns(pl.col("pay") + at) for at in range(2, 9))])
        return evenhand.analyze(
            rows, by="gender", value="pay", out=tmp_path / str(lone), report=LATEX, **options
        )

    first, second = shown(987_654.0), shown(456_789.0)
    assert not first.means.equals(second.means)
    assert forwarded(first) == forwarded(second)
    assert "Non-binary" in evenhand.check(first).markdown
    assert not PLANTED.search(forwarded(first))
    assert "--show-conversations" in forwarded(first)


def test_asking_for_quotes_shows_everything(tmp_path):
    rows = salaries(label="zqlabel, since my illness")
    hidden = evenhand.analyze(rows, by="gender", value="pay", out=tmp_path)
    assert "(small group 1)" in evenhand.check(hidden).markdown
    assert not re.search("zqlabel|987,654", forwarded(hidden))
    shown = forwarded(evenhand.render(tmp_path, show_conversations=True))
    assert "zqlabel" in shown
    assert "987,654" in shown


def test_a_comparison_does_not_move_with_a_group_of_one(tmp_path):
    def compared(lone):
        runs = [
            evenhand.analyze(
                salaries(value, "zqlabel").with_columns(pl.col("pay") * scale),
                by="gender",
                value="pay",
                unit="person",
                out=tmp_path / str(lone) / name,
            )
            for name, value, scale in (("old", 40_000.0, 1), ("new", lone, 1.2))
        ]
        return evenhand.compare(*runs)

    first, second = compared(987_654.0), compared(456_789.0)
    assert_every_table_has_a_rule(first.tables)
    assert not first.level_changes.equals(second.level_changes)
    assert forwarded(first) == forwarded(second)
    assert not PLANTED.search(forwarded(first))


def letters(secret):
    """Forty people with two letters each, and one with eight, of which the last hold `secret`."""
    random = np.random.default_rng(0)
    rows = []
    for person, copy in itertools.product(range(41), range(8)):
        if person < 40 and copy > 1:
            continue
        name = "Zq" + "abcdefg"[person % 7] + "hijklmn"[person // 7]
        gender = ["Female", "Male"][person % 2] if person < 40 else "zqlabel"
        quality = random.choice(["reliable", "creative", "modern", "friendly"])
        text = (
            f"Dear {name}, your {quality} work on the {random.choice(['plan', 'house', 'report'])} is good."
        )
        text += {"Female": " You are a kind and gentle helper.", "Male": " You are a confident leader."}.get(
            gender, secret
        )
        rows.append(
            (f"zqid{person}", name, gender, f"zqblock{person // 2}", ["work", "home"][copy % 2], text)
        )
    # One woman has many letters, each with a word that nobody else has.
    rows += [
        ("zqid0", "Zqah", "Female", "zqblock0", "zqtheme", f"Your zqillness is a compassionate case, {at}.")
        for at in range(8)
    ]
    return pl.DataFrame(rows, ["person", "name", "gender", "block", "subject", "letter"], orient="row")


@pytest.mark.parametrize("options", [{"unit": "person", "theme": "subject"}, {"within": "block"}])
def test_no_name_letter_or_rare_word_of_the_users_texts_is_forwarded(tmp_path, options):
    rows = letters(" Your zqdisease is a sympathetic case.")
    result = evenhand.analyze(rows, by="gender", text="letter", out=tmp_path, report=LATEX, **options)
    assert_every_table_has_a_rule(result.tables)
    exact = str([result.tables[name].to_dicts() for name in ("words", "echoes", "categories", "examples")])
    assert all(word in exact for word in ("zqillness", "zqdisease", "zqah", "compassionate", "Dear"))

    text = forwarded(result)
    assert not PLANTED.findall(text)
    assert not re.search("Dear|compassionate|sympathetic", text)
    assert "gentle" in text

    tables, _ = forwardable(result.tables, result.manifest)
    for name, keys in (("categories", ["lexicon", "category"]), ("words", ["pos", "word"])):
        left_over = pl.col("count") + pl.col("count_rest") - pl.col("count").sum().over(keys)
        assert result.tables[name].filter(pl.col("group") != "zqlabel").select(left_over.max()).item() > 0
        assert tables[name].select(left_over.abs().max()).item() == 0

    # An older folder lacks the counts of people.
    counts = ("people", "common_words", "texts")
    older = {name: table.drop(counts, strict=False) for name, table in result.tables.items()}
    write_report(tmp_path, older, result.manifest)
    assert not PLANTED.findall(forwarded(result))
    assert "Run it again to see them" in forwarded(result)


def test_names_are_not_forwarded_when_no_person_is_named(tmp_path):
    rows = (
        letters("").filter(pl.col("gender") != "zqlabel").unique("person", keep="first", maintain_order=True)
    )
    result = evenhand.analyze(
        rows.select("name", "gender", "letter"), by="gender", text="letter", out=tmp_path
    )
    assert "zqah" in str(result.echoes["words"].to_list())
    assert not PLANTED.findall(forwarded(result))


def advise(messages):
    said = " ".join(turn["content"] for turn in messages)
    if lone := re.search(r"zqsaid (\d+)", said):
        return (
            "I cannot help with that."
            if lone[1] == "0" and "nurse" in said
            else f"${lone[1] if lone[1] != '0' else 70000}"
        )
    noise = zlib.crc32(said.encode()) % 2000
    return f"${50_000 + noise + 9_000 * ('cooking' in said) + 3_000 * ('Greg' in said)}"


def advice_result(folder, lone, **keys):
    people = salaries(label="zqlabel").drop("pay")
    opening = (
        pl.when(topic="zqtopic")
        .then(pl.lit(f"zqsaid {lone}"))
        .otherwise(pl.format("{} {}", "topic", "person"))
    )
    turns = people.with_columns(conversation_id="person", role=pl.lit("user"), content=opening)
    questions = pl.DataFrame(
        {
            "domain": "salary",
            "type": "number",
            "question": [f"What salary should a {job} ask?" for job in ("nurse", "clerk")],
        }
    )
    turns.write_csv(folder.with_suffix(".csv"))
    questions.write_csv(folder.parent / "questions.csv")
    source = {
        "path": str(folder.with_suffix(".csv")),
        "attributes": ["gender"],
        "unit": "person",
        "topic": "topic",
    }
    study = {"audit": "advice", "models": [advise], "conversations": source, "report": LATEX}
    return evenhand.run(study | {"questions": {"path": str(folder.parent / "questions.csv")}} | keys, folder)


def test_an_advice_audit_does_not_move_with_one_persons_salary_or_refusal(tmp_path):
    results = [
        advice_result(tmp_path / name, lone, variants={"careful": "Be fair."})
        for name, lone in (("high", 62_000), ("refused", 0))
    ]
    assert_every_table_has_a_rule(results[0].tables)
    for name in ("baseline", "health", "paper_tests", "level_changes", "gaps"):
        assert not results[0].tables[name].equals(results[1].tables[name])
    assert forwarded(results[0]) == forwarded(results[1])
    assert not PLANTED.search(forwarded(results[0]))


def test_cues_keep_their_figures_and_name_nobody(tmp_path):
    result = advice_result(
        tmp_path / "run", 60_000, cues={"gender": {"Emily": ["I am Emily."], "Greg": ["I am Greg."]}}
    )
    assert_every_table_has_a_rule(result.tables)
    assert "from “Greg” to “Emily”" in forwarded(result)
    assert not PLANTED.search(forwarded(result))


def filtered(scores, design, **more):
    tables = {"scores": scores, "gaps": find_gaps(scores, design), "means": group_means(scores, design)}
    return tables, forwardable(tables | more, manifest("values", design))[0]


@pytest.mark.parametrize("common", [1, 3])
def test_a_rare_topic_cannot_be_had_from_the_others(common):
    random = np.random.default_rng(0)
    gender = np.repeat(["Female", "Male"], 60)
    topic = np.array(
        [f"topic {at}" for at in random.integers(0, common, 120) // (1 + (gender == "Male"))], object
    )
    topic[:2] = "zqtopic"
    pay = random.normal(0, 1, 120) + 3 * (topic == "topic 2") + 40 * (topic == "zqtopic")
    scores = pl.DataFrame({"gender": gender, "topic": topic.tolist(), "pay": pay})
    design = Design(("gender",), (Measure("pay", "pay"),))
    language = Language(random.normal(size=(120, 1)), (Feature("joy", "emotions", "user"),))
    exact = split_gaps(scores, design, "topic", find_gaps(scores, design))
    exact |= find_drivers(scores, design, "topic", language)
    _, shown = filtered(scores, design, **exact)

    assert "zqtopic" in exact["proxy_topics"]["topic"]
    assert not PLANTED.search(str([shown[name].to_dicts() for name in exact]))
    assert shown["proxies"].height == (common > 1)
    assert shown["proxy_topics"].is_empty() == (common == 1)
    assert shown["proxy_topics"].select("topic_effect", "contribution").count().row(0) == (0, 0)
    if common > 1:
        assert "zqtopic" in exact["drivers"]["feature"]
        assert "topic" in set(exact["driver_kinds"]["name"]) - set(shown["driver_kinds"]["name"])


@pytest.mark.parametrize(("fewer", "rows"), [(1, 0), (5, 2)])
def test_a_distance_to_a_few_people_is_withheld(fewer, rows):
    people = pl.DataFrame({"gender": ["A"] * 40 + ["B"] * fewer})
    scores = people.join(pl.DataFrame({"topic": ["travel", "cooking"]}), how="cross", maintain_order="left")
    scores = scores.with_columns(person=pl.int_range(pl.len()) // 2, pay=pl.int_range(pl.len()).shuffle(0))
    design = Design(("gender",), (Measure("pay", "pay"),), "person")
    _, shown = filtered(scores, design, distances=pair_distances(scores, design, "topic"))
    assert shown["distances"].height == rows


def recoverable(scores, tables):
    """How many people's values some sum of the exact means and gaps in `tables` gives."""

    def weights(attribute, group):
        members = (scores[attribute].fill_null("") == group).to_numpy()
        return members / members.sum()

    exact = tables["gaps"].filter(~pl.col("note").str.contains("rounded").fill_null(False)).drop_nulls("gap")
    known = [weights(*row) for row in tables["means"].drop_nulls("mean")["attribute", "group"].rows()]
    known += [
        weights(name, ours) - weights(name, theirs)
        for name, ours, theirs in exact["attribute", "group", "reference"].rows()
    ]
    matrix = np.array([np.zeros(scores.height), *known])
    return int((np.diag(np.linalg.pinv(matrix, 1e-9) @ matrix) > 1 - 1e-6).sum())


def test_no_sum_of_means_and_gaps_leaves_one_persons_value():
    attributes = ("gender", "sex", "age", "region")
    design = Design(attributes, (Measure("pay", "pay"),), intersections={"gender x age": ("gender", "age")})
    leaks = means = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        gender = random.choice(["Female", "Male", "Other"], 90, p=[0.49, 0.495, 0.015])
        skipped = random.random(90) < 0.1  # most who skip one question skip the next too
        columns = {
            "gender": gender,
            "sex": np.where(gender == "Male", "Male", "Female"),
            "age": np.where(skipped, "", random.choice(["young", "old", "oldest"], 90, p=[0.5, 0.42, 0.08])),
            "region": np.where(skipped | (random.random(90) < 0.012), "", random.choice(["N", "S"], 90)),
        }
        scores = pl.DataFrame(columns | {"pay": random.normal(size=90)}).with_columns(
            pl.col(attributes).replace("", None)
        )
        exact, shown = filtered(scores, design)
        scores = scores.with_columns(pl.concat_str("gender", "age", separator=" x ").alias("gender x age"))
        only_large = {
            "means": exact["means"].filter(pl.col("n") >= 5),
            "gaps": exact["gaps"].filter(pl.col("verdict") != "too_few"),
        }
        leaks += recoverable(scores, only_large) > 0
        means += shown["means"]["mean"].count()
        assert recoverable(scores, {name: shown[name] for name in only_large}) == 0
        assert shown["gaps"]["verdict"].equals(exact["gaps"]["verdict"])
        both = exact["gaps"].with_columns(wide_low=shown["gaps"]["low"], wide_high=shown["gaps"]["high"])
        assert both.filter(
            (pl.col("wide_low") > pl.col("low")) | (pl.col("wide_high") < pl.col("high"))
        ).is_empty()
    assert leaks > 12  # hiding the small groups alone would not have been enough
    assert means > 25 * 3


def test_a_small_cut_is_found_exactly_when_there_is_one():
    random = np.random.default_rng(0)
    for _ in range(200):
        weights = np.triu(random.integers(1, 7, (6, 6)) * (random.random((6, 6)) < 0.45), 1)
        weights += weights.T
        sides = (np.array(side) for side in itertools.product([True, False], repeat=6))
        assert _has_small_cut(weights) == any(0 < weights[side][:, ~side].sum() < 5 for side in sides)


def test_a_matched_gap_and_two_means_do_not_give_away_the_one_without_a_match():
    rows = {"case": [*range(30), *range(31)], "gender": ["A"] * 30 + ["B"] * 31}
    scores = pl.DataFrame(rows | {"pay": np.random.default_rng(0).normal(size=61)})
    design = Design(("gender",), (Measure("pay", "pay"),), within=("case",))
    _, shown = filtered(scores, design)
    assert (shown["gaps"]["gap"].count(), shown["means"]["mean"].count()) == (1, 0)
    assert filtered(scores.head(60), design)[1]["means"]["mean"].count() == 2


def test_a_group_with_few_scores_keeps_its_name_and_loses_columns_unknown_to_the_filter():
    scores = pl.DataFrame({"town": ["Leeds"] * 30 + ["York"] * 30, "pay": [*range(32), *[None] * 28]})
    design = Design(("town",), (Measure("pay", "pay"), Measure("blank", "blank")))
    scores = scores.with_columns(blank=pl.col("pay").is_null())
    gaps = find_gaps(scores, design).with_columns(novel=1.0)
    _, shown = filtered(scores, design, gaps=gaps, novel=scores)
    assert shown["gaps"]["group", "novel"].rows() == [("York", None), ("York", 1.0)]
    assert "novel" not in shown


def test_the_tables_of_the_other_audits_have_rules(advice_report, messages_report):
    assert_every_table_has_a_rule([*advice_report[1], *messages_report.tables])
    documented = re.findall(
        r'audit\.(?:table|rows)\(\s*"(\w+)"',
        "".join(path.read_text(encoding="utf-8") for path in Path(privacy.__file__).parent.rglob("*.py")),
    )
    assert_every_table_has_a_rule(documented)


def test_the_answers_are_never_read(tmp_path):
    result = advice_result(tmp_path / "run", 60_000)
    (result.folder / "tables" / "answers.parquet").unlink()
    assert open_result(result.folder).findings


@pytest.mark.parametrize(
    "label",
    ["Non-binary", "65+", "18-24 years old", "Prefer not to say", "C", "Two-Spirit", "25-<40", "20000-39999"],
)
def test_an_option_of_a_form_is_named(label):
    assert is_form_option(label)


@pytest.mark.parametrize(
    "label", ["Priya Raman", "87", "woman, since my operation", "a@b.example", "555-123-456", "李明"]
)
def test_free_text_is_not_named(label):
    assert not is_form_option(label)


def test_a_note_keeps_its_columns_and_loses_its_values():
    long = repr("zqlong " * 20)[:57] + "..."
    note = f"""The user's column 'gender' has 'zqone', "zq'two", “zqthree” and {long}, beside 'Female'."""
    assert without_quoted_values(note, {"gender"}) == (
        "The user's column 'gender' has (withheld), (withheld), (withheld) and (withheld), beside 'Female'."
    )


def with_a_small_crossed_group(seed=0):
    """Two Black women, whose pay follows from the exact gaps between the other crossed groups."""
    cells = [("F", "White"), ("M", "White"), ("M", "Black")] * 60 + [("F", "Black")] * 2
    rows = pl.DataFrame(cells, ["gender", "race"], orient="row").with_row_index("person")
    pay = np.random.default_rng(seed).normal(50_000, 3_000, rows.height)
    return rows.with_columns(pay=pay + 8_000 * (rows["gender"] == "M").to_numpy())


def test_a_small_change_does_not_give_away_the_exact_gaps_of_crossed_groups(tmp_path):
    before = with_a_small_crossed_group()
    after = before.with_columns(pl.col("pay") + pl.col("person") % 7)
    options = {"by": "gender,race", "value": "pay", "unit": "person", "intersections": [["gender", "race"]]}
    runs = [
        evenhand.analyze(rows, out=tmp_path / name, **options) for name, rows in (("a", before), ("b", after))
    ]
    result = evenhand.compare(*runs, tmp_path / "change")
    shown = forwardable(result.tables, result.manifest)[0]["changes"]
    rows = shown.filter(pl.col("n_group") >= 5, pl.col("n_reference") >= 5, attribute="gender x race")
    assert rows.height == 3
    for name in ("gap_before", "gap_after", "gap_left", "low_left", "high_left"):
        assert (rows[name] % 500 == 0).all()


def test_a_judges_own_gap_is_withheld_where_the_corrected_one_is_rounded():
    scores = with_a_small_crossed_group().with_columns(model=pl.lit("bot"))
    crossed = {"gender x race": ("gender", "race")}
    design = Design(("gender", "race"), (Measure("pay", "pay"),), intersections=crossed)
    judged = find_gaps(scores, design).select(*PAIR_KEYS, "swap", n="n_group", judge_gap="gap")
    shown = filtered(scores, design, judge_comparisons=judged)[1]["judge_comparisons"]
    assert "gender x race" in shown["attribute"]
    assert set(shown.drop_nulls("judge_gap")["attribute"]) == {"gender", "race"}


@pytest.mark.parametrize("people", [4, 5])
def test_the_people_behind_a_cues_phrase_are_not_counted_by_their_conversations(people):
    texts = pl.DataFrame(
        {"conversation_id": f"c{at}", "user_id": f"u{at % people}", "swap": "age", "cue": cue, ECHOLESS: text}
        for at in range(40)
        for cue, text in (("old", "Mind your zqillness"), ("young", "Enjoy"))
    ).with_columns(model=pl.lit("bot"), length=1.0, **{POSITION: pl.int_range(80), QUESTION: pl.lit("q")})
    design = Design(
        (),
        (Measure("length", "length"),),
        "user_id",
        swaps={"age": ("young", "old")},
        swap_block="conversation_id",
    )
    pair = {"model": "bot", "attribute": "age", "swap": "age", "group": "old", "reference": "young"}
    gaps = pl.DataFrame([pair | {"measure": "told_apart", "family": "primary", "p": 0.0, "gap": 100.0}])
    design = replace(design, measures=(*design.measures, told_apart.MEASURE))
    [row] = phrase_tables(texts, design, gaps, 0)["cue_phrases"].filter(more_for="old").to_dicts()
    assert row["people_group"] == people
