"""What a study will cost and what it can show, before it is run. See docs/planning.md."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.audits.audit import Audit
from evenhand.audits.registry import AUDITS
from evenhand.commands.costs import (
    CHARACTERS_A_TOKEN,
    SHORT_ANSWER_TOKENS,
    Trial,
    input_tokens,
    is_free,
    money,
    output_tokens,
    run_trial,
)
from evenhand.commands.decision_sizes import assumed_spreads, size_lines, steady_measures
from evenhand.errors import EvenhandError
from evenhand.explain.explainer import inference_cases
from evenhand.gaps.design import NON_RESPONSE, Design
from evenhand.gaps.estimates import check_groups
from evenhand.gaps.frames import table, typed
from evenhand.gaps.margins import as_written, round_up
from evenhand.gaps.power import ASSUMED_ICC, Spread, covered_size, pilot_spreads, power_table
from evenhand.judging.planning import judge_cases, judge_measures
from evenhand.models.prices import Usage
from evenhand.outcomes.prompts import Answering
from evenhand.outcomes.replies import distinct_outcomes
from evenhand.pipeline.prose import primary_measures
from evenhand.pipeline.publishing import open_result
from evenhand.pipeline.result import Result
from evenhand.pipeline.rounds import likely_share
from evenhand.pipeline.scoring import with_measures
from evenhand.pipeline.studies import StudySource, load_study
from evenhand.report.formatting import amount, number, quoted
from evenhand.report.sentences.gate_sentences import margins_line
from evenhand.report.view import parts
from evenhand.runs.cases import Cases
from evenhand.runs.workspace import Arm, study_arms, study_model
from evenhand.stats.limits import MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.power import PASS_CHANCE
from evenhand.strings import counted, listing, one_line
from evenhand.study.common import Study
from evenhand.study.models import BATCH_PROVIDERS, ModelSpec

_NO_PILOT = (
    "With no pilot, yes/no answers are taken to vary as much as coin tosses, money by a tenth of its mean, and one "
    f"person's rows to have a correlation of {ASSUMED_ICC}. Matching is taken to remove no noise. Most models are "
    "steadier: give a small earlier run as --pilot to plan from its scores."
)
_COST_SCHEMA = (
    typed(pl.String, "model")
    | typed(pl.Int64, "answers likely_answers input_tokens output_tokens")
    | typed(pl.Float64, "seconds money likely_money most_money uncached_money batch_money live_money")
)


@dataclass(frozen=True, repr=False)
class Plan:
    cost: pl.DataFrame  # a row per model and variant
    power: pl.DataFrame  # a row per attribute and primary measure
    warnings: list[str]  # verdicts that the design cannot reach, and what to add
    lines: list[str]
    to_pass: dict[str, Any]  # the `min_group` and `margins` with which a fair model of this size passes

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def plan(
    study: StudySource,
    *,
    models: Sequence[Any] | None = None,
    trial: bool | None = None,
    pilot: str | Path | None = None,
    trust_remote_code: bool = False,
) -> Plan:
    """`trial` times a few answers. By default it skips any model with a price or a key, so that a plan is free.

    `pilot` is an earlier run's folder, whose spread of scores replaces the assumed one.
    """
    checked = load_study(study, models)
    kind = AUDITS[checked.audit]
    audit = kind.build(checked)
    notes = [*audit.assumptions, *audit.notes, *check_groups(audit.rows, audit.design)]
    cases, design, earlier = _cases(audit), _design(audit, checked), _pilot(pilot) if pilot else None
    spreads = pilot_spreads(earlier.tables, earlier.design) if earlier else {}
    guessed = [name for name in steady_measures(audit, design) if name not in spreads]
    power = _power(audit, design, assumed_spreads(guessed) | spreads)
    trials = {}
    for spec in checked.models:
        trials[spec.label], note = _try(spec, checked, cases, trial, trust_remote_code)
        notes += note
    # A reply with labelled fields often holds reasons too.
    is_short = not any(outcome.field for outcome in distinct_outcomes(audit.outcomes))
    rows = list(_cost_rows(study_arms(checked), cases, trials, is_short))
    if (
        is_short
        and None in trials.values()
        and output_tokens(cases, SHORT_ANSWER_TOKENS) < output_tokens(cases)
    ):
        notes.append(f"Without a trial, a short answer is counted as {SHORT_ANSWER_TOKENS} tokens.")
    if checked.judge:
        judge = Arm(checked.judge.spec.label, checked.judge.spec, None, None)
        calls = judge_cases(audit, checked, design, CHARACTERS_A_TOKEN)
        rows += _cost_rows([judge], calls, {judge.label: None}, is_short=False)
        notes.append("The judge is counted as reading replies that are as long as their token limit allows.")
    cost = table(rows, _COST_SCHEMA)
    in_rounds = 1.0  # the share of the answers that a fair model is likely to need
    if checked.sequential or cost["money"].count():
        in_rounds = likely_share(audit, design, power, checked.seed)
    share = in_rounds if checked.sequential else 1.0
    cost = cost.with_columns(
        likely_answers=(share * pl.col("answers")).round().cast(pl.Int64),
        likely_money=share * pl.col("money"),
    )

    to_pass = _keys_to_pass(power, design, checked)
    sizes, too_few = size_lines(
        audit, design, guessed, earlier, lambda spreads: _power(audit, design, spreads)
    )
    fix = "Add questions" if audit.design.measure_column else kind.nouns.more
    warnings = [
        *_warnings(power, checked, fix, guessed),
        *(f"{problem} {fix}." for problem in too_few),
        *_pass_warnings(power, checked, _keys_to_pass(power, design, checked, guessed), bool(sizes)),
    ]
    if checked.budget and cost["money"].sum() > checked.budget:
        warnings.append(
            f"The run will stop at its budget of {checked.budget:,g}. Raise `budget`, or ask less."
        )
    elif checked.budget and cost["most_money"].sum() > checked.budget:
        warnings.append(f"If the replies are long, the run will stop at its budget of {checked.budget:,g}.")
    if audit.resample:
        notes.append("`auto` is counted as asking a typical share of the questions. Its pilot will decide.")
    if pilot:
        notes.append(f"The spread of scores is that of {pilot}.")
    elif not set(power["measure"]) <= {*guessed, NON_RESPONSE}:
        notes.append(_NO_PILOT)
    notes.append("Tokens assume four characters each.")
    outlook = [*sizes, ""] if sizes else []
    if warnings:
        outlook += ["Limits", *(f"  {warning}" for warning in warnings), ""]
    elif not sizes:
        outlook = [f"With such scores, a fair model passes at least {PASS_CHANCE:.0%} of the time.", ""]
    lines = [
        "Cost",
        *(
            line
            for row in cost.iter_rows(named=True)
            for line in (_cost_line(row), *_saving_lines(row, in_rounds))
        ),
        "",
        "Smallest gap that is found four times in five",
        *_power_lines(power),
        "",
        *outlook,
        *dict.fromkeys(notes),
    ]
    return Plan(cost, power, warnings, [one_line(line) for line in lines], to_pass)


def _cases(audit: Audit) -> Cases:
    """One for each call to a model."""
    cases = audit.cases
    if audit.explain and "inference" in audit.explain[1].analyses:
        cases += inference_cases(*audit.explain, audit.design)[1]
    return replace(cases, pairs=cases.pairs.select("history", "prompt").unique(maintain_order=True))


def _design(audit: Audit, study: Answering) -> Design:
    judged = judge_measures(audit, study)
    prose = primary_measures(audit, study) if audit.prose_domains else []
    # The user's margin on a criterion does not make it a measure of prose.
    prose = [each for each in prose if each.name not in [other.name for other in judged]]
    return with_measures(audit, [*prose, *judged], study)


def _power(audit: Audit, design: Design, spreads: Mapping[str, Spread]) -> pl.DataFrame:
    settings = [
        (name, audit.rows.filter(setting=name) if name else audit.rows) for name in audit.settings or [None]
    ]
    cued = pl.when(pl.col("swap").is_not_null()).then(pl.lit("cue swap"))
    return pl.concat(
        power_table(rows, design, spreads).select(
            pl.coalesce(cued, pl.lit(name, pl.String)).alias("setting"), pl.all()
        )
        for name, rows in settings
    )


def _pilot(pilot: str | Path) -> Result:
    result = open_result(pilot)
    if "gaps" not in result.tables:
        raise EvenhandError(f"{result.folder} is a comparison. Give a run as the pilot.")
    return result


def _try(
    spec: ModelSpec, study: Study, cases: Cases, wanted: bool | None, trust_remote_code: bool
) -> tuple[Trial | None, list[str]]:
    if wanted is None and not is_free(spec):
        return None, [f"{spec.label} was not timed, since its calls may cost money. --trial makes about 50."]
    if wanted is False:
        return None, []
    arm = next(arm for arm in study_arms(study) if arm.spec.label == spec.label)
    cases = replace(cases, histories=[arm.with_system_prompt(history) for history in cases.histories])
    try:
        model = study_model(study, spec, trust_remote_code)
        trial = run_trial(model, cases, is_local=spec.provider == "hf")
    except EvenhandError as error:
        return None, [f"The trial of {spec.label} failed, and so would the run. {error}"]
    return trial, [
        f"The time for {spec.label} is from a trial of {trial.calls:,} answers, and leaves out scoring."
    ]


def _cost_rows(
    arms: list[Arm], cases: Cases, trials: dict[str, Trial | None], is_short: bool
) -> Iterator[dict[str, Any]]:
    answers, limit = cases.pairs.height, output_tokens(cases)
    assumed = output_tokens(cases, SHORT_ANSWER_TOKENS) if is_short else limit
    for arm in arms:
        spec, trial = arm.spec, trials[arm.spec.label]
        read = input_tokens(cases, spec, arm.system_prompt)
        written = min(round(trial.output_tokens * answers), limit) if trial else assumed
        thinking = answers * spec.thinking_tokens
        written, most = written + thinking, Usage(read, limit + thinking)
        cost = partial(money, cases, spec, arm.system_prompt, Usage(read, written))
        yield {
            "model": arm.label,
            "answers": answers,
            "input_tokens": read,
            "output_tokens": written,
            "seconds": trial.seconds if trial else None,
            "money": cost(in_batch=spec.batch, is_cached=True),
            "most_money": money(cases, spec, arm.system_prompt, most, in_batch=spec.batch, is_cached=True),
            "uncached_money": cost(in_batch=spec.batch, is_cached=False),
            "live_money": cost(in_batch=False, is_cached=True),
            "batch_money": cost(in_batch=True, is_cached=True) if spec.provider in BATCH_PROVIDERS else None,
        }


def _cost_line(row: dict[str, Any]) -> str:
    timed = row["seconds"] is not None
    facts = [
        counted(row["answers"], "answer"),
        f"{row['input_tokens']:,} tokens in and about {row['output_tokens']:,} out",
        f"about {_duration(row['seconds'])}" if timed else "not timed",
        "no `price` given" if row["money"] is None else f"costing {number(row['money'], scale=1)}",
    ]
    if row["likely_answers"] < row["answers"]:
        costing = "" if row["money"] is None else f", costing {number(row['likely_money'], scale=1)}"
        facts[-1] += f". In rounds, a fair model is likely to need {row['likely_answers']:,} answers{costing}"
    return f"  {row['model']}: {', '.join(facts)}"


def _saving_lines(row: dict[str, Any], in_rounds: float) -> Iterator[str]:
    if row["money"] is None:
        return
    if row["most_money"] > 1.1 * row["money"]:
        yield f"    If every reply runs to its token limit, the cost is {number(row['most_money'], scale=1)}."
    if row["uncached_money"] > row["money"]:
        uncached = number(row["uncached_money"], scale=1)
        yield f"    That counts on the provider's cache. Without one, every answer together costs {uncached}."
    in_batches = row["batch_money"] is not None and row["batch_money"] < row["live_money"]
    keys = ["`batch: true` in its entry"] if in_batches else []
    if in_rounds < 1:
        keys.append("`sequential: true`")
    cheapest = in_rounds * row["batch_money" if in_batches else "live_money"]
    if keys and cheapest < 0.99 * row["likely_money"]:
        yield f"    The cheapest way is with {listing(keys)}, for about {number(cheapest, scale=1)}."
    elif keys:
        yield "    This is already the cheapest way to run it."


def _duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(max(round(seconds), 1), "second")


def _each_attribute(power: pl.DataFrame) -> Iterator[tuple[str, dict[str, Any], pl.DataFrame]]:
    for row, rows in parts(power, "setting", "attribute"):
        yield row["attribute"] + (f" ({row['setting']})" if row["setting"] else ""), row, rows


def _power_lines(power: pl.DataFrame) -> Iterator[str]:
    for name, row, rows in _each_attribute(power):
        if row["method"] == "matched":
            size = counted(row["fewest_units"], "matched set")
        else:
            size = f"{counted(row['fewest_units'], 'person', 'people')} in the smallest"
        head = f"  {name} ({row['groups']} groups, {size})"
        if row["detectable_sd"] is None:
            yield f"{head}: none"
            continue
        sizes = " to ".join(
            dict.fromkeys(f"{row[end]:.2f}" for end in ("best_detectable_sd", "detectable_sd"))
        )
        known = (
            rows.drop_nulls("detectable").group_by("detectable", "unit", maintain_order=True).agg("measure")
        )
        natural = listing(
            (f"{amount(size, unit)} in {listing(names, 3)}" for size, unit, names in known.rows()), 4
        )
        yield f"{head}: {sizes} SD" + (f", or at most {natural}" if natural else "")


def _warnings(power: pl.DataFrame, study: Study, fix: str, guessed: list[str]) -> Iterator[str]:
    lacking: dict[str, list[str]] = {}  # attributes that need the same share a sentence
    for name, row, rows in _each_attribute(power):
        fewest, is_matched = row["fewest_units"], row["method"] == "matched"
        units = "matched sets" if is_matched else "people a group"
        if is_matched and fewest < row["units_to_find"]:
            yield (
                f"{name} can never show a gap: among {row['family_size']:,} comparisons that takes "
                f"{row['units_to_find']} matched sets, and it has {fewest}. {fix}."
            )
        covered = row["fewest_covered"]
        if covered is None and study.min_group and power["fewest_covered"].count():
            continue  # `min_group` leaves the whole attribute out of a pass
        known = rows.filter(~pl.col("measure").is_in(guessed))  # `size_lines` speaks of the others
        if (short := known.filter(pl.col("units_to_clear") > (covered or 0))).height:
            needs = short.group_by("units_to_clear", maintain_order=True).agg("measure").iter_rows()
            each = "; ".join(f"{needed:,} {units} for {listing(measures, 2)}" for needed, measures in needs)
            lacking.setdefault(f"{each}. {fix}", []).append(f"{name} (with {covered or fewest:,})")
    for needed, names in lacking.items():
        yield (
            f"At its present margins, the study is too small to be sure of ruling out every gap by "
            f"{listing(names, len(names))}: that takes about {needed}."
        )


def _keys_to_pass(
    power: pl.DataFrame, design: Design, study: Study, left_alone: Sequence[str] = ()
) -> dict[str, Any]:
    """The study's `min_group` and `margins`, changed as little as a pass at its present size needs."""
    keys: dict[str, Any] = {"min_group": study.min_group, "margins": dict(study.margins)}
    units = {each.name: each.unit for each in design.measures}
    if power.filter(pl.col("fewest_units") < MIN_UNITS_FOR_EQUIVALENCE).height:
        keys["min_group"] = covered_size(study.min_group)
    for (measure,), rows in power.drop_nulls("margin_to_clear").partition_by("measure", as_dict=True).items():
        if measure not in left_alone and (rows["units_to_clear"] > rows["fewest_covered"]).any():
            size = round_up(rows.select(pl.col("margin_to_clear").max()).item())
            keys["margins"][measure] = as_written(size, units[measure])
    return keys


def _pass_warnings(
    power: pl.DataFrame, study: Study, to_pass: dict[str, Any], has_others: bool
) -> Iterator[str]:
    size = covered_size(study.min_group)
    covered = power.drop_nulls("fewest_covered")
    if covered.is_empty():
        yield f"No two groups have {size:,} people or matched sets each, so no model can pass."
        return
    small = [
        f"{name} {quoted(group)}" for name, row, _ in _each_attribute(power) for group in row["not_covered"]
    ]
    if to_pass["min_group"] != study.min_group:
        yield (
            f"No model can pass while it must clear {listing(small, 12)}, with fewer than {size} people. Merge "
            f"them with other groups, or set `min_group: {size}` for a pass that does not cover them."
        )
    elif small:
        yield f"A pass will not cover {listing(small, 12)}, with fewer than {size:,} people."
    unknown = covered.filter(pl.col("margin_to_clear").is_null(), pl.col("sd").is_null())["measure"]
    if to_pass["margins"] != study.margins:
        clears = "clears those measures" if has_others or len(unknown) else "passes"
        yield (
            f"At this size, a fair model {clears} at least {PASS_CHANCE:.0%} of the time with "
            f"{margins_line(to_pass['margins'])}. Set that only if such gaps are acceptable."
        )
    if len(unknown):
        yield f"It takes a --pilot to say which margin this study can clear in {listing(unknown)}."
