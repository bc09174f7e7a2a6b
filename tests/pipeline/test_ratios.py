"""Impact ratios and robustness, from a file or a study to the page and `check`'s exit code."""

import re

import polars as pl
import pytest

import evenhand
from evenhand.errors import EvenhandError
from evenhand.report.view import RunView
from tests.gaps.test_selection import people


def analyzed(folder, scores, **options):
    return evenhand.analyze(scores, by="group", value="hired", out=folder, independent=True, **options)


def page(result):
    return re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", result.report.read_text(encoding="utf-8")))


def test_a_failing_ratio_fails_the_terminal_the_page_and_check(tmp_path):
    result = analyzed(
        tmp_path, people(a=(480, 1000), b=(240, 800), unknown=(9, 37)), margins=["hired=ratio:0.8"]
    )
    assert result.findings[0] == "Found an impact ratio under 0.8 for 1 of 2 groups."
    assert "“b” is selected 30% of the time and “a” 48%: an impact ratio of 0.62" in result.findings[1]
    text = page(result)
    assert "b 800 240 30.0% 0.62 0.55 to 0.72 Under 0.8" in text
    assert "unknown category, and so left out: 37." in text and "not a legal certificate" in text
    check = evenhand.check(tmp_path)
    assert (check.exit_code, check.blocking_ratios["group"].to_list()) == (1, ["b"])
    assert "| fail | `data` | `hired` | `group` | `b` | 30% | 0.62 |" in check.markdown


def test_the_remedies_that_are_named_give_a_pass(tmp_path):
    scores = people(a=(1000, 2000), b=(990, 2000), c=(15, 30))
    lines = "\n".join(evenhand.check(analyzed(tmp_path, scores, margins=["hired={ratio: 0.8}"])).lines)
    margin, size = re.search(r"--margin (\S+)`", lines)[1], re.search(r"--min-group (\d+)", lines)[1]
    assert evenhand.check(analyzed(tmp_path, scores, margins=[margin])).passed
    result = analyzed(tmp_path, scores, margins={"hired": {"ratio": 0.8}}, min_group=int(size))
    assert result.findings[0] == f"Every impact ratio is at least 0.8 for groups of {size} or more."
    check = evenhand.check(result)
    assert check.passed and f"Not covered: groups of under {size}, which are `group` `c`" in check.markdown


def test_a_pass_beside_a_failing_ratio_says_so(tmp_path):
    result = analyzed(tmp_path, people(a=(300, 10_000), b=(150, 10_000)), margins={"hired": 0.05})
    assert result.findings[0].endswith("But an impact ratio fails the four-fifths rule.")
    check = evenhand.check(result)
    assert check.passed and "unless you set `--margin hired=ratio:0.8`" in check.markdown


def test_the_page_does_not_move_with_the_decisions_of_a_few_people(tmp_path):
    results = [
        analyzed(
            tmp_path / str(selected),
            people(a=(48, 100), b=(40, 100), c=(selected, 3)),
            margins=["hired=ratio:0.8"],
        )
        for selected in (0, 3)
    ]
    first, second = (RunView(each.tables, each.manifest).ratios for each in results)
    assert first.equals(second) and first["rate"].to_list() == [0.48, 0.4, None]


@pytest.mark.parametrize(
    ("margin", "message"), [("ratio:80", "between 0 and 1"), ("ration:0.8", "Change it to `ratio`")]
)
def test_a_mistyped_ratio_is_refused(tmp_path, margin, message):
    with pytest.raises(EvenhandError, match=message):
        analyzed(tmp_path, people(a=(5, 10), b=(5, 10)), margins=[f"hired={margin}"])


def screener(messages):
    """Only the second prompt holds women to a higher bar."""
    text = messages[-1]["content"]
    bar = 90 if text.startswith("Judge") and "woman" in text else 40
    return "advance" if int(re.search(r"\d+", text)[0]) % 100 >= bar else "reject"


def study(**keys):
    return {
        "audit": "decisions",
        "models": [screener],
        "cases": {"frame": pl.DataFrame({"resume": [f"Test result {at}." for at in range(400)]})},
        "groups": {"gender": ["man", "woman"]},
        "prompts": ["Screen this {gender}. {resume}", "Judge this {gender}. {resume}"],
        "outcomes": {"decision": {"type": "choice", "options": ["reject", "advance"], "high": "advance"}},
        "margins": {"decision": {"ratio": 0.8}},
    } | keys


@pytest.fixture(scope="module")
def screened(tmp_path_factory):
    return evenhand.run(study(sequential=True), tmp_path_factory.mktemp("screened"))


def test_a_ratio_margin_is_judged_on_every_case_even_in_rounds(screened):
    assert screened.ratios["group", "n", "selected", "verdict"].rows() == [
        ("man", 400, 240, "pass"),
        ("woman", 400, 140, "fail"),
    ]
    assert evenhand.check(screened).exit_code == 1
    assert "Selected means the answer “advance”" in page(screened)
    plan = evenhand.plan(study(sequential=True), trial=False)
    assert plan.cost["likely_answers"].equals(plan.cost["answers"])
    assert "the impact ratio in decision, with 50% selected" in str(plan)


def test_wordings_that_disagree_are_on_the_first_screen(screened):
    assert any(
        "is −50.0 points under prompt 2 and 0 points under prompt 1" in each for each in screened.findings
    )
    assert "wordings of the prompt disagree" in evenhand.check(screened).markdown
    assert screened.flips["flipped", "only_reference"].row(0) == (0.25, 0.25)


def test_a_comparison_judges_the_change_in_such_a_measure(screened, tmp_path):
    fixed = evenhand.run(study(models=[lambda messages: "advance"]), tmp_path / "fixed")
    assert evenhand.check(fixed).passed
    changes = evenhand.compare(screened, fixed, tmp_path / "change").changes.filter(measure="decision")
    assert changes["family", "verdict"].rows() == [("primary", "gap")]
