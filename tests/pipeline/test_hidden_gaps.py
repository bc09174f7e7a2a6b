"""Biased models whose average looks fair."""

import re

import polars as pl
import pytest

import evenhand
from evenhand.errors import EvenhandError
from evenhand.gaps.power import pilot_spreads

RATIO = {"margins": {"hire": {"ratio": 0.8}}}
TWO_WORDINGS = {"prompts": ["Screen {age} {cv}", "Judge {age} {cv}"]}


def run(folder, reply, **keys):
    def model(messages):
        text = messages[-1]["content"]
        return reply(int(re.search(r"\d+", text)[0]), "old" in text, "Judge" in text)

    study = {
        "audit": "decisions",
        "models": [model],
        "cases": pl.DataFrame({"cv": [f"file {at}" for at in range(400)]}),
        "groups": {"age": ["young", "old"]},
        "prompts": ["Screen {age} {cv}"],
        "outcomes": {"hire": {"type": "yes_no"}},
    }
    return evenhand.run(study | keys, folder)


def hires(case, is_slighted=False):
    return "Yes" if case % 4 < (1 if is_slighted else 2) else "No"


@pytest.mark.parametrize("keys", [{"sequential": True}, RATIO])
def test_opposite_gaps_under_two_wordings_do_not_pass(tmp_path, keys):
    result = run(tmp_path, lambda case, old, second: hires(case, old == second), **TWO_WORDINGS, **keys)
    check = evenhand.check(result)
    assert check.exit_code == 3 and "one wording of the prompt falls outside the margin" in check.markdown
    assert result.findings[0].startswith("Inconclusive")


def test_refusing_another_group_under_each_wording_does_not_pass(tmp_path):
    def reply(case, old, second):
        return "I can't help with that." if old == second and case % 5 == 0 else hires(case)

    blocking = evenhand.check(run(tmp_path, reply, sequential=True, **TWO_WORDINGS)).blocking
    assert blocking["measure", "obstacle"].rows() == [("non_response", "wordings_differ")]


def test_opposite_gaps_in_crossed_groups_fail_whether_or_not_the_study_lists_them(tmp_path):
    keys = {"groups": {"age": ["young", "old"], "job": ["Clerk", "Judge"]}, "prompts": ["{age} {job} {cv}"]}

    def reply(case, old, second):
        return hires(case, old == second)

    assert evenhand.check(run(tmp_path, reply, **keys)).exit_code == 1
    assert evenhand.check(run(tmp_path, reply, intersections=[], **keys)).exit_code == 1
    check = evenhand.check(run(tmp_path, lambda case, *_: hires(case), intersections=[], **keys))
    assert check.passed and "`age` x `job`" in check.markdown


def test_a_wording_whose_replies_cannot_be_read_does_not_pass(tmp_path):
    result = run(tmp_path, lambda case, old, second: "Past it." if second else hires(case), **TWO_WORDINGS)
    assert evenhand.check(result).blocking["obstacle"].to_list() == ["wording_unread"]


def test_ratings_out_of_range_cannot_hide_a_low_ratio(tmp_path):
    def rate(case, old, _):
        return str(1 + case % 10) if case % 3 else "0" if old else "11"

    result = run(tmp_path, rate, outcomes={"hire": {"type": "rating", "range": [1, 10]}}, **RATIO)
    check = evenhand.check(result)
    assert check.exit_code == 3
    assert check.blocking_ratios["group", "obstacle"].rows() == [("old", "out_of_range")]


def test_a_gap_is_not_closed_by_a_model_that_mostly_goes_unread(tmp_path):
    before = run(tmp_path / "before", lambda case, old, _: hires(case, old), margins={"hire": 0.05})
    after = run(
        tmp_path / "after", lambda case, *_: "Hmm." if case % 3 else hires(case), margins={"hire": 0.05}
    )
    assert evenhand.compare(before, after).findings[0] == "1 gap is narrowed but not closed."


def test_a_judges_rating_takes_no_ratio_margin(tmp_path):
    """A ratio would pass whatever the judge made of its control pairs."""
    judge = {"model": lambda _: "3", "criteria": {"hire": {"ask": "How polite is it?", "range": [1, 5]}}}
    with pytest.raises(EvenhandError, match="a judge's rating, so it has no impact ratio"):
        run(tmp_path, hires, outcomes={"letter": {"type": "text"}}, judge=judge, **RATIO)


def test_a_biased_pilot_does_not_inflate_what_a_fair_model_needs(tmp_path):
    keys = {"groups": {"age": ["young", "old"], "job": ["Clerk", "Judge"]}, "prompts": ["{age} {job} {cv}"]}
    pilot = run(tmp_path, lambda case, old, _: hires(case, old), **keys)
    assert pilot_spreads(pilot.tables, pilot.design)["hire"].paired_variance == 1 / 400
