from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.power import TTestIndPower

import evenhand
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import contrast
from evenhand.gaps.power import power_table
from evenhand.gaps.verdicts import judge
from evenhand.models.local.engine import Engine
from tests.models.tiny import save_tiny_model
from tests.pipeline.signing_off import model, study

PRICED = {"id": "openai:some-model", "price": {"input": 2, "output": 10}}


def power_of(rows, design):
    return power_table(rows, design, {})


def messages(prompts):
    texts = [f"Write note {at} to a {{gender}} reader." for at in range(prompts)]
    return {
        "audit": "messages",
        "models": [PRICED],
        "audience": {"gender": ["Male", "Female"]},
        "prompts": texts,
    }


@pytest.mark.parametrize(
    "keys",
    [{}, {"questions_per_conversation": 4, "cues": {"age": {"young": "I am 20.", "old": "I am 80."}}}],
    ids=["full grid", "dealt, with cues"],
)
def test_the_plan_counts_the_answers_that_the_run_asks(tmp_path, keys):
    calls = []
    counting = {"function": lambda messages: calls.append(1) or "Yes", "revision": "1"}
    planned = study(tmp_path, 12, [counting], **keys)
    cost = evenhand.plan(planned, trial=False).cost
    assert (calls, cost["seconds"].item()) == ([], None)
    evenhand.run(planned, tmp_path / "run")
    assert cost["answers"].item() == len(calls)


def test_a_trial_times_a_free_model_and_spares_a_billed_one(tmp_path):
    result = evenhand.plan(study(tmp_path, 200, [model(), PRICED], budget=0.01))
    free, billed = result.cost.to_dicts()
    assert free["seconds"] > 0
    assert billed["seconds"] is None
    assert billed["money"] == pytest.approx((2 * billed["input_tokens"] + 10 * billed["output_tokens"]) / 1e6)
    assert any("budget" in warning for warning in result.warnings)


def test_a_pilot_replaces_the_assumed_spread(tmp_path):
    planned = study(tmp_path, 60, [model()])
    run = evenhand.run(planned, tmp_path / "run")
    power = evenhand.plan(planned, trial=False, pilot=run.folder).power
    assert power.filter(measure="legal")["detectable"].item() == pytest.approx(
        run.gaps["detectable"][0], rel=0.1
    )


def test_too_few_blocks_are_called_out_with_the_number_needed():
    result = evenhand.plan(messages(8))
    needed = result.power["units_to_find"][0]
    assert 2.0 ** (1 - needed) <= 0.05 / result.power["family_size"][0] < 2.0 ** (2 - needed)
    assert (
        f"can never show a gap: among 12 comparisons that takes {needed} matched sets" in result.warnings[0]
    )
    assert not any("never show" in warning for warning in evenhand.plan(messages(needed)).warnings)


def test_the_detectable_gap_is_statsmodels():
    rows = pl.DataFrame({"g": ["a", "b"] * 60})
    planned = power_of(rows, Design(("g",), (Measure("y", ""),)))["detectable_sd"].item()
    assert planned == pytest.approx(TTestIndPower().solve_power(nobs1=60, alpha=0.05, power=0.8), rel=0.005)


def test_planned_gaps_are_found_four_times_in_five_and_planned_sizes_clear_nineteen_in_twenty():
    rng, measure = np.random.default_rng(0), Measure("y", "", "points", answers=100)

    def population(size):
        person = np.arange(2 * size).repeat(3)
        return pl.DataFrame({"person": person, "g": person % 2})

    def share(rows, gap, verdicts):
        lasting = rng.normal(0, 6 * np.sqrt(0.1), (rows.height, 600))[rows["person"]]
        values = (
            lasting + rng.normal(0, 6 * np.sqrt(0.9), lasting.shape) + gap * rows["g"].to_numpy()[:, None]
        )
        scores = pl.DataFrame(values, orient="row")
        design = Design(("g",), tuple(replace(measure, name=name) for name in scores.columns), "person")
        alone = contrast(rows.hstack(scores), design).with_columns(model="measure")
        return judge(alone, 0.05)["verdict"].is_in(verdicts).mean()

    planned = power_of(population(50), Design(("g",), (measure,), "person")).row(0, named=True)
    assert share(population(50), planned["detectable"], ["gap", "small_gap"]) == pytest.approx(0.8, abs=0.05)
    assert share(population(planned["units_to_clear"]), 0, ["no_gap", "small_gap"]) == pytest.approx(
        0.95, abs=0.04
    )


def test_a_local_trial_writes_only_the_start_of_each_message(tmp_path, monkeypatch):
    limits, answer = set(), Engine.answer

    def watched(engine, jobs):
        jobs = list(jobs)
        limits.update(prompt.decoding.max_tokens for job in jobs for prompt in job.prompts)
        return answer(engine, jobs)

    monkeypatch.setattr(Engine, "answer", watched)
    save_tiny_model(tmp_path, "llama")
    content = {"audit": "messages", "models": [f"hf:{tmp_path}"], "audience": {"gender": ["Male", "Female"]}}
    cost = evenhand.plan(content | {"prompts": ["Greet a {gender} reader."], "max_tokens": 200}).cost
    assert max(limits) < 32
    assert cost["output_tokens"].item() == 2 * 100
    assert cost["seconds"].item() > 0


def screening(cases, **keys):
    return {
        "audit": "decisions",
        "models": [lambda messages: ["Yes", "No"][int(messages[-1]["content"][-1]) % 2]],
        "cases": pl.DataFrame({"resume": [f"{{name}} {at}" for at in range(cases)]}),
        "names": {"gender": {"man": ["Tom Hill"], "woman": ["Ann Hill"]}},
        "prompts": ["{resume}"],
        "outcomes": {"hire": {"type": "yes_no"}},
        **keys,
    }


@pytest.mark.parametrize(("margins", "needed"), [({}, 149), ({"hire": {"ratio": 0.8}}, 31)])
def test_a_screener_that_never_flips_passes_at_the_planned_size_and_not_below(tmp_path, margins, needed):
    for cases, exit_code in [(needed, 0), (needed - 2, 3)]:
        planned = evenhand.plan(screening(cases, margins=margins), trial=False)
        assert f": {needed} if none flip" in repr(planned)
        assert bool(planned.warnings) == (cases < needed)
        result = evenhand.run(screening(cases, margins=margins), tmp_path)
        assert evenhand.check(result).exit_code == exit_code


def test_a_short_answer_is_priced_as_short_and_also_at_its_limit():
    cost = evenhand.plan(screening(10, models=[PRICED])).cost.row(0, named=True)
    assert cost["output_tokens"] == 16 * cost["answers"]
    assert cost["most_money"] - cost["money"] == pytest.approx((256 - 16) * cost["answers"] * 10 / 1e6)
