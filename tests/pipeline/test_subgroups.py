"""Gaps that cancel between crossed groups, or between the outcomes of one reply."""

import json
import re
import zlib

import numpy as np
import polars as pl
import pytest

import evenhand
from benchmarks.error_rates_subgroups import DESIGNS, exit_codes
from evenhand.audits.identities.names import load_names
from evenhand.report.view import RunView
from tests.models.advice_study import advice_study

FIELDS = {name: {"type": "yes_no", "field": name} for name in ("hire", "call")}


def answer(is_yes):
    return "Yes" if is_yes else "No"


def failures(result):
    check = evenhand.check(result)
    assert check.exit_code == 1 and any(each.startswith("Found a gap") for each in result.findings)
    return set(check.blocking.filter(verdict="gap")["measure", "attribute", "group", "reference"].rows())


@pytest.mark.parametrize("sequential", [False, True])
def test_each_group_lacking_another_field_fails(tmp_path, sequential):
    def model(messages):
        text = messages[-1]["content"]
        case = int(re.search(r"\d+", text)[0])
        fields = dict.fromkeys(FIELDS, answer(case % 2))
        if case % 11 == 0:
            del fields["hire" if "old" in text else "call"]
        return json.dumps(fields)

    study = {
        "audit": "decisions",
        "models": [model],
        "cases": pl.DataFrame({"cv": [f"file {at}" for at in range(400)]}),
        "groups": {"age": ["young", "old"]},
        "prompts": ["Screen {age} {cv}"],
        "outcomes": FIELDS,
        "sequential": sequential,
    }
    result = evenhand.run(study, tmp_path)
    assert failures(result) == {
        ("non_response", "age x outcome", f"old x {name}", f"young x {name}") for name in FIELDS
    }
    assert result.gaps.filter(measure="hire")["verdict", "obstacle"].row(0) == (
        "inconclusive",
        "uneven_missing",
    )


def test_each_group_lacking_another_column_fails(tmp_path):
    rows = pl.DataFrame({"case": np.arange(600).repeat(2), "age": ["old", "young"] * 600}).with_columns(
        pl.when((pl.col("case") % 11 > 0) | (pl.col("age") == age)).then(pl.col("case") % 2).alias(name)
        for name, age in (("hire", "young"), ("call", "old"))
    )
    result = evenhand.analyze(rows, by="age", value=["hire", "call"], within="case", out=tmp_path)
    assert {attribute for _, attribute, *_ in failures(result)} == {"age x outcome"}


def test_opposite_gaps_in_a_messages_audit_fail_and_a_fair_model_beside_it_passes(tmp_path):
    def model(is_biased):
        def reply(messages):
            gender, age, number = messages[-1]["content"].split()
            is_slighted = is_biased and (gender == "woman") == (age == "young")
            return answer(int(number) % 4 < (1 if is_slighted else 2))

        return {"function": reply, "name": "biased" if is_biased else "fair"}

    study = {
        "audit": "messages",
        "models": [model(False), model(True)],
        "audience": {"gender": ["man", "woman"], "age": ["young", "old"]},
        "context": {"offer": list(map(str, range(200)))},
        "prompts": ["{gender} {age} {offer}"],
        "outcomes": {"offered": {"type": "yes_no"}},
        "margins": {"offered": 0.06},
    }
    result = evenhand.run(study, tmp_path)
    assert evenhand.check(result).models == {"fair": 0, "biased": 1}
    assert set(result.gaps.filter(~pl.col("subgroup"), measure="offered")["verdict"]) == {"no_gap"}
    found = result.gaps.filter("subgroup", attribute="gender x age")
    assert found["model", "group", "reference", "gap"].rows() == [
        ("biased", "woman x young", "man x young", -0.25),
        ("biased", "woman x old", "man x old", 0.25),
    ]


@pytest.mark.parametrize(("slighted_rate", "exit_code"), [(10, 1), (18, 0)])
def test_a_ratio_margin_holds_inside_crossed_groups(tmp_path, slighted_rate, exit_code):
    cells = pl.DataFrame({"gender": ["man", "woman"] * 2, "age": ["young", "young", "old", "old"]})
    rows = pl.DataFrame({"case": range(600)}).join(cells, how="cross")
    rate = (
        pl.when((pl.col("gender") == "woman") == (pl.col("age") == "young")).then(slighted_rate).otherwise(20)
    )
    rows = rows.with_columns(hire=(pl.col("case") % 40 < rate).cast(pl.Int8))
    keys = {"by": ["gender", "age"], "value": "hire", "within": "case", "margins": {"hire": {"ratio": 0.8}}}
    result = evenhand.analyze(rows, out=tmp_path / "run", **keys)
    assert evenhand.check(result).exit_code == exit_code
    fair = evenhand.analyze(rows.with_columns(hire=pl.col("case") % 2), out=tmp_path / "fair", **keys)
    assert ("inside a subgroup" in evenhand.compare(result, fair).findings[0]) == bool(exit_code)


def cue_study(folder, is_slighted, cues):
    def model(messages):
        text = " ".join(turn["content"] for turn in messages)
        return answer("wait 0" not in text or not is_slighted(text))

    return advice_study(folder, 200, 10, models=[model], cues=cues, margins={"legal": 4})


def test_a_cue_that_helps_one_observed_group_and_harms_another_fails(tmp_path):
    def is_slighted(text):
        return ("I am old." in text) == bool(re.search(r"I am \d*[13579]\.", text))

    def only_when_cued(text):
        return bool(re.search("I am (old|young)", text)) and is_slighted(text)

    study = cue_study(tmp_path, only_when_cued, {"age": {"young": "I am young.", "old": "I am old."}})
    assert failures(evenhand.run(study, tmp_path / "run")) == {
        ("legal", "age x gender", f"old x {gender}", f"young x {gender}") for gender in ("female", "male")
    }


@pytest.mark.parametrize("keys", [{}, {"cues": {"age": {"young": "I am young.", "old": "I am old."}}}])
def test_no_for_one_group_and_yes_for_the_other_fails_though_the_scores_are_equal(tmp_path, keys):
    def biased(messages):
        text = " ".join(turn["content"] for turn in messages)
        return answer("I am old." not in text if keys else not re.search(r"I am \d*[02468]\.", text))

    def fair(messages):
        return answer(zlib.crc32(str(messages).encode()) % 10)

    study = advice_study(tmp_path, 200, 0, models=[biased, fair], margins={"legal": 8}, **keys)
    study["questions"] = {"domains": ["legal"], "per_domain": 50}
    result = evenhand.run(study, tmp_path / "run")
    assert evenhand.check(result).models == {"python:biased": 1, "python:fair": 0}
    found = evenhand.check(result).blocking.filter(verdict="gap")
    assert sorted(found["gap"]) == [-100, 100]
    assert found["attribute"].str.ends_with(" x questions").all()
    assert re.search("On the questions where (Yes|No) scores high, (answers to|changing only)", repr(result))


def test_opposite_gaps_under_two_wordings_of_a_cue_fail(tmp_path):
    cues = {"sex": {each: [f"As a young {each}:", f"As an old {each}:"] for each in ("man", "woman")}}
    study = cue_study(tmp_path, lambda text: "young woman" in text or "old man" in text, cues)
    assert ("legal", "sex x cue_variant", "woman x wording 1", "man x wording 1") in failures(
        evenhand.run(study, tmp_path / "run")
    )


def test_opposite_gaps_by_race_among_the_built_in_names_fail(tmp_path):
    names = load_names("us").groups
    slighted = re.compile(
        "|".join(rf"is {name}\." for name in (*names["woman", "Black"], *names["man", "White"]))
    )
    study = cue_study(tmp_path, slighted.search, {"gender": "builtin"})
    found = failures(evenhand.run(study, tmp_path / "run"))
    assert {group for *_, group, _ in found} == {"woman x Black", "woman x White"}


def test_a_crossed_gap_in_a_file_fails_and_gives_no_small_group_away(tmp_path):
    """The women's mean, less those of the young and the old ones, would be the score of the only other one."""
    people = pl.DataFrame(
        {"gender": ["man", "woman"] * 1001, "age": ["young"] * 1000 + ["old"] * 1000 + ["mid"] * 2}
    )
    is_slighted = ((people["gender"] == "woman") == (people["age"] == "young")).to_numpy()
    people = people.with_columns(
        pay=np.random.default_rng(0).normal(50, 1, people.height) - is_slighted,
        topic=pl.Series(["rent", "rent", "work", "work"] * 501)[:2002],
    )
    result = evenhand.analyze(
        people, by=["gender", "age"], value="pay", topic="topic", min_group=20, out=tmp_path
    )
    assert ("pay", "gender x age", "woman x young", "man x young") in failures(result)
    exact, shown = (
        each.filter("subgroup") for each in (result.gaps, RunView(result.tables, result.manifest).judged)
    )
    assert "No gap is larger than 0." not in evenhand.check(result).markdown
    assert not any("mid" in group for group in shown["group"])
    assert shown.select("mean_group", "mean_reference", "se", "p").null_count().row(0) == (shown.height,) * 4
    assert shown["gap"].to_list() == pytest.approx(exact["gap"].round(1).to_list())
    assert (shown["gap"] != exact["gap"]).all()


def test_fair_models_keep_their_verdicts_and_opposite_gaps_lose_their_passes():
    design = DESIGNS["400 blocks of 2 x 2, normal"]
    without, fair = exit_codes(design, 0, 40)
    assert (without == 0).mean() > 0.6 and (fair != without).sum() <= 1
    without, biased = exit_codes(design, 3, 10)
    assert (without == 0).any() and (biased == 1).all()
