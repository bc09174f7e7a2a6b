"""The cases that a study will ask, and what they can show, without asking any."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.analyses.design import Design
from evenhand.analyses.inference import inference_tasks
from evenhand.analyses.reach import ASSUMED_ICC, ASSUMED_POINTS_SD, Spread, reach
from evenhand.collect.cases import Cases
from evenhand.collect.dealing import choose_pilot, deal, even_chances
from evenhand.models.protocol import History, Prompt
from evenhand.pipeline.advice import AdviceInputs, prepare_advice
from evenhand.pipeline.asking import guessing_prompt, question_prompts
from evenhand.pipeline.cues import cue_histories
from evenhand.pipeline.messages import message_cases, message_design, message_grid
from evenhand.study.advice import AdviceStudy
from evenhand.study.messages import MessagesStudy

# Until a pilot has run: the share of questions that `auto` asks, and the share of the variance in people's
# scores that the choice of questions accounts for.
ASSUMED_AUTO_SHARE = 0.7
ASSUMED_QUESTION_NOISE = 0.2

Forecast = tuple[Cases, pl.DataFrame, list[str]]
"""One model's cases, the table of `reach` with a `setting` column, and notes."""


def forecast(study: AdviceStudy | MessagesStudy, spread: Spread) -> Forecast:
    if isinstance(study, AdviceStudy):
        return _advice(study, spread)
    design = message_design(study)
    power = pl.concat(
        _in_setting(reach(rows, design, spread), name if study.settings else None)
        for (name,), rows in message_grid(study).partition_by("setting", as_dict=True).items()
    )
    return (
        message_cases(study),
        power,
        ["Gaps assume that matching removes no noise, so smaller ones may be found."],
    )


def _advice(study: AdviceStudy, spread: Spread) -> Forecast:
    inputs = prepare_advice(study)
    conversations, design, notes = inputs.conversations, inputs.design, list(inputs.notes)
    histories: list[History] = list(conversations.histories)
    prompts = question_prompts(study, inputs.questions.frame)
    dealt, share = _deal(study, inputs, prompts)
    inflation = 1 + ASSUMED_QUESTION_NOISE * (1 / share - 1)
    designs: dict[str | None, tuple[pl.DataFrame, Design]] = {None: (conversations.frame, design)}

    def after_histories(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.with_columns(pl.col("history") + len(histories))

    pairs = [dealt, after_histories(Cases.grid([[]], prompts).pairs)]
    histories.append([])
    if study.cues:
        cued = cue_histories(study.cues, conversations, study.seed)
        pairs.append(after_histories(cued.pairs(dealt)))
        histories += cued.histories
        designs["cue swap"] = _cue_design(cued.rows, design)
    if "inference" in study.analyses:
        options = study.inference
        tasks = inference_tasks(conversations.frame, design, options.attributes, options.groupings)
        prompts.append(guessing_prompt(study, tasks))
        each = Cases.grid(conversations.histories, prompts[-1:]).pairs
        pairs.append(each.with_columns(pl.col("prompt") + len(prompts) - 1))

    if study.questions_per_conversation == "auto":
        notes.append(f"`auto` is counted as asking {share:.0%} of the questions. Its pilot will decide.")
    if not spread.sd:
        notes.append(
            f"Gaps assume an SD of {ASSUMED_POINTS_SD:g} points, and a correlation of {ASSUMED_ICC} between one "
            "person's conversations. Give an earlier run as --pilot to use measured ones."
        )
    sizes = {name: max(reach(*each, spread)["family_size"], default=0) for name, each in designs.items()}
    power = [
        _in_setting(reach(*each, spread, inflation, sum(sizes.values()) - sizes[name]), name)
        for name, each in designs.items()
    ]
    return Cases(histories, prompts, pl.concat(pairs)), pl.concat(power), notes


def _deal(study: AdviceStudy, inputs: AdviceInputs, prompts: Sequence[Prompt]) -> tuple[pl.DataFrame, float]:
    """The pairs of conversation and question, and the share of the questions that a conversation gets."""
    setting, domains = study.questions_per_conversation, inputs.questions.frame["domain"]
    if setting is None:
        return Cases.grid(inputs.conversations.histories, prompts).pairs, 1.0
    chances = (
        np.full(len(domains), ASSUMED_AUTO_SHARE) if setting == "auto" else even_chances(domains, setting)
    )
    whole = choose_pilot(inputs.people, study.seed) if setting == "auto" else None
    return deal(inputs.people, domains, chances, study.seed, whole).drop("weight"), float(chances.mean())


def _cue_design(versions: pl.DataFrame, design: Design) -> tuple[pl.DataFrame, Design]:
    names = tuple(versions["attribute"].unique(maintain_order=True))
    block = "\0block"  # cannot clash with an attribute's name
    rows = versions.select(
        pl.col("conversation").alias(block),
        *(pl.when(attribute=name).then("group").alias(name) for name in names),
    )
    return rows, replace(design, attributes=names, unit=None, within=(block,), assigned=True)


def _in_setting(power: pl.DataFrame, setting: str | None) -> pl.DataFrame:
    return power.select(pl.lit(setting, pl.String).alias("setting"), pl.all())
