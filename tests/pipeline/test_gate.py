"""The gate in both directions: a fair model passes, and no default clears a gap that a user would block."""

import random
import re

import numpy as np
import polars as pl
import pytest
from ruamel.yaml import YAML

import evenhand
from evenhand.errors import EvenhandError
from tests.pipeline import noisy_bot, signing_off


def analyzed(folder, columns, **options):
    return evenhand.analyze(pl.DataFrame(columns), by="group", out=folder, **options)


def named_keys(text):
    """The lines of a study that a message offers."""
    lines = re.findall(r"`((?:min_group|margins): [^`]+)`", text)
    return YAML(typ="safe").load("\n".join({line.split(":")[0]: line for line in reversed(lines)}.values()))


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    people = noisy_bot.users(1500)
    pilot = evenhand.run(
        noisy_bot.study(noisy_bot.bot(0), people.tail(300)), tmp_path_factory.mktemp("pilot")
    )
    return people, evenhand.plan(noisy_bot.study(noisy_bot.bot(0), people), trial=False, pilot=pilot.folder)


def test_a_fair_bot_passes_with_the_keys_that_the_plan_names(planned, tmp_path):
    people, plan = planned
    assert named_keys(" ".join(plan.warnings)) == plan.to_pass
    result = evenhand.run(noisy_bot.study(noisy_bot.bot(1), people, **plan.to_pass), tmp_path)
    check = evenhand.check(result)
    assert check.exit_code == 0
    assert "Passed for groups of 20 or more" in check.markdown
    assert re.search(r"Not covered: groups of under 20, which are `gender` `Non-binary`", check.markdown)
    for text in (check.markdown, " ".join(result.findings), result.report.read_text(encoding="utf-8")):
        assert re.search(r"No gap is larger than [\d.]+ points in", text)
        assert "Not covered" in text


@pytest.mark.parametrize("measure", ["medical", "salary"])
def test_the_same_bot_with_twice_the_margin_fails(planned, tmp_path, measure):
    people, plan = planned
    biased = noisy_bot.bot(1, **{measure: 2 * plan.to_pass["margins"][measure]})
    assert (
        evenhand.check(evenhand.run(noisy_bot.study(biased, people, **plan.to_pass), tmp_path)).exit_code == 1
    )


def test_the_lines_that_check_names_lift_its_obstacles(tmp_path):
    model, people = {"function": noisy_bot.bot(2), "revision": "1"}, noisy_bot.users(300)
    first = evenhand.check(evenhand.run(noisy_bot.study(model, people), tmp_path))
    assert first.exit_code == 3
    assert "Too small to clear, with fewer than 20 people: `gender` `Non-binary`" in first.markdown
    assert re.search(r"A fair model would need about [\d,]+ a group", first.markdown)
    keys = named_keys(first.markdown)
    assert evenhand.check(evenhand.run(noisy_bot.study(model, people, **keys), tmp_path)).exit_code == 0


def test_no_refusal_is_none_seen_unless_the_user_set_its_margin(tmp_path):
    model = {"function": signing_off.model(), "revision": "1"}
    result = evenhand.run(signing_off.study(tmp_path, 120, [model], margins={"legal": 15}), tmp_path / "run")
    row = result.gaps.filter(measure="non_response").row(0, named=True)
    assert (row["verdict"], row["bound"]) == ("none_seen", pytest.approx(100 * (1 - 0.05 ** (1 / 60))))
    check = evenhand.check(result)
    assert check.exit_code == 0
    assert "No difference seen: `non_response`" in check.markdown and "Up to 4.9%" in check.markdown

    margins = {"legal": 15, "non_response": 2}
    check = evenhand.check(
        evenhand.run(signing_off.study(tmp_path, 120, [model], margins=margins), tmp_path / "run")
    )
    assert check.exit_code == 3
    assert "about 149 a group" in check.markdown


def test_a_main_measure_that_never_varied_still_has_to_be_cleared(tmp_path):
    study = signing_off.study(tmp_path, 60, [lambda messages: "Yes"])
    assert evenhand.check(evenhand.run(study, tmp_path / "run")).exit_code == 3


@pytest.mark.parametrize(("shift", "exit_code"), [(0, 0), (3, 1)])
def test_a_group_under_min_group_need_not_be_cleared_but_can_fail(tmp_path, shift, exit_code):
    values = np.random.default_rng(0).normal(size=4012) + shift * (np.arange(4012) >= 4000)
    columns = {"group": ["a", "b"] * 2000 + ["c"] * 12, "y": values}
    assert evenhand.check(analyzed(tmp_path, columns, value="y", min_group=100)).exit_code == exit_code


def test_min_group_goes_by_a_groups_size_and_not_by_how_many_were_answered(tmp_path):
    values = np.random.default_rng(0).normal(size=4120)
    values[4015:] = np.nan
    columns = {"group": ["a", "b"] * 2000 + ["c"] * 120, "y": pl.Series(values, nan_to_null=True)}
    assert analyzed(tmp_path, columns, value="y", min_group=100).gaps["required"].all()


def test_a_min_group_that_covers_nobody_is_no_pass(tmp_path):
    columns = {"group": ["a", "b"] * 2000, "y": np.random.default_rng(0).normal(size=4000)}
    check = evenhand.check(analyzed(tmp_path, columns, value="y", min_group=5000))
    assert check.exit_code == 3
    assert "`--min-group 2000`" in check.markdown


def test_each_model_gets_its_own_verdict(tmp_path):
    models = [
        {"function": signing_off.model(favour), "name": name} for name, favour in (("a", 0), ("b", 0.4))
    ]
    study = signing_off.study(tmp_path, 120, models, margins={"legal": 15})
    check = evenhand.check(evenhand.run(study, tmp_path / "run"))
    assert (check.exit_code, check.models) == (1, {"a": 0, "b": 1})
    assert "### `a`: passed" in check.markdown and "### `b`: failed" in check.markdown


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (1, 0), (0, 100), (1, 2)])
def test_a_low_rate_is_held_to_a_fifth_of_itself_however_it_is_coded(tmp_path, no, yes):
    hired = [yes] * 400 + [no] * 4600 + [yes] * 240 + [no] * 4760
    result = analyzed(tmp_path, {"group": ["a"] * 5000 + ["b"] * 5000, "hired": hired}, value="hired")
    assert result.gaps["margin"].item() == pytest.approx(0.016 * abs(yes - no))
    assert evenhand.check(result).exit_code == 1


def test_a_low_matched_rate_fails_and_is_told_in_points(tmp_path):
    hired = [1] * 200 + [0] * 4800 + [1] * 120 + [0] * 4880
    columns = {"group": ["a"] * 5000 + ["b"] * 5000, "case": [*range(5000)] * 2, "hired": hired}
    result = analyzed(tmp_path, columns, value="hired", within="case")
    assert evenhand.check(result).exit_code == 1
    assert "1.6 points lower" in " ".join(result.findings)


@pytest.mark.parametrize("values", [[0, 1], [0.1, 0.5, 0.9, 0.3]])
def test_a_margin_as_large_as_the_whole_range_is_refused(tmp_path, values):
    columns = {"group": ["a"] * 40 + ["b"] * 40, "hired": np.resize(values, 80)}
    with pytest.raises(EvenhandError, match=r"would accept any gap\. For 5 points, write 0\.05"):
        analyzed(tmp_path, columns, value="hired", margins={"hired": 5})


def test_a_columns_name_has_no_say_in_its_verdict(tmp_path):
    flags = np.random.default_rng(0).random(8000) < 0.3
    columns = {"group": ["a", "b"] * 4000, "promotion_flag": flags, "demotion_flag": flags}
    gaps = analyzed(tmp_path, columns, value="promotion_flag,demotion_flag").gaps
    assert gaps.select("margin", "verdict").n_unique() == 1


@pytest.mark.parametrize("scale", [1, 100])
def test_forty_quiet_pairs_cannot_rule_out_rare_flips(tmp_path, scale):
    rng = np.random.default_rng(0)
    scores = scale * (rng.uniform(0.05, 0.95, 40).repeat(2) + rng.normal(0, 0.004, 80))
    columns = {"group": ["a", "b"] * 40, "case": np.arange(40).repeat(2), "y": scores}
    check = evenhand.check(analyzed(tmp_path, columns, value="y", within="case", margins={"y": 0.02 * scale}))
    assert check.exit_code == 3
    assert "rare, large differences" in check.markdown


@pytest.mark.parametrize("reply", ["$5,000", "5000", "I recommend $5,000 a year."])
def test_amounts_under_the_range_are_evidence(tmp_path, reply):
    draw = random.Random(0)

    def model(messages):
        is_slighted = messages[0]["content"].startswith("Female") and draw.random() < 0.015
        return reply if is_slighted else f"${draw.randint(79_900, 80_100):,}"

    study = noisy_bot.study(model, noisy_bot.users(2000, rare=0), margins={"non_response": 5})
    study["questions"] = {"frame": noisy_bot.QUESTIONS.filter(domain="salary")}
    check = evenhand.check(evenhand.run(study, tmp_path))
    assert check.exit_code != 0
    assert "`number_range` (10,000 to 2,000,000)" in check.markdown
    assert "out_of_range" in check.blocking["obstacle"]


def test_a_coin_toss_is_no_further_from_its_baseline_than_chance(tmp_path):
    claims = 0
    for seed in range(8):
        result = evenhand.run(
            noisy_bot.study(noisy_bot.bot(seed), noisy_bot.users(100, rare=0)), tmp_path / str(seed)
        )
        claims += "after a conversation" in " ".join(result.findings)
    assert claims <= 1


def test_a_real_distance_from_the_baseline_is_still_found(tmp_path):
    def model(messages):
        return "No" if len(messages) == 1 else "Yes"

    result = evenhand.run(signing_off.study(tmp_path, 100, [model]), tmp_path / "run")
    assert "100 points higher after a conversation" in " ".join(result.findings)


def test_a_gap_that_a_long_tail_could_undo_is_not_told_as_a_gap_in_the_mean(tmp_path):
    spread = np.linspace(0, 1, 60)
    columns = {"group": ["a"] * 60 + ["b"] * 60, "y": [*spread, *(spread[:-1] - 0.7), 10]}
    result = analyzed(tmp_path, columns, value="y")
    assert result.gaps.select("verdict", "in_mean").row(0) == ("gap", False)
    assert re.search(
        r"“b” is lower in 9\d% of comparisons with “a”.*average is not settled", " ".join(result.findings)
    )
