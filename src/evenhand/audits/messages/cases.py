"""A messages study's cases and design."""

from dataclasses import replace

import polars as pl

from evenhand.audits.audit import Audit, AuditType
from evenhand.audits.messages.grid import field_names, level_fields
from evenhand.audits.messages.study import MessagesStudy
from evenhand.audits.nouns import Nouns
from evenhand.gaps.design import NO_ANSWER, Design
from evenhand.outcomes.measures import outcome_measures
from evenhand.outcomes.prompts import as_asked, prompt_for
from evenhand.outcomes.text import Text
from evenhand.runs.cases import Cases


def build(study: MessagesStudy) -> Audit:
    rows = _rows(study)
    outcomes = {
        name: {0: as_asked(each, study)} for name, each in (study.outcomes or {"messages": Text()}).items()
    }
    read_as = [own[0] for own in outcomes.values()]
    blank = prompt_for("", read_as, study, study.max_tokens, study.temperature, study.top_p)
    prompts = [
        replace(blank, text=text, repeat=repeat - 1, seed=study.seed)
        for text, repeat in rows["prompt", "repeat"].iter_rows()
    ]
    cases = Cases.grid([[]], prompts)
    design = Design(
        tuple(study.audience),
        (*outcome_measures(outcomes), NO_ANSWER),
        within=("block",),
        intersections=study.crossed,
        assigned=True,
        alpha=study.alpha,
        min_group=study.min_group,
    )
    theme = study.theme or ("theme" if "theme" in rows.columns and "theme" not in study.audience else None)
    notes = ["Each repeat counts as a block, so the verdicts hold for these prompts only."]
    return Audit(
        rows,
        replace(cases, pairs=cases.pairs.with_columns(row="prompt", question=pl.lit(0, pl.UInt32))),
        design,
        questions=pl.DataFrame(),
        outcomes=outcomes,
        answer_columns=tuple(rows.columns),
        settings=tuple(study.settings),
        is_open=False,
        theme=theme,
        echoes={
            factor: [value for level in levels if isinstance(level, dict) for value in level.values()]
            for factor, levels in study.audience.items()
        },
        notes=notes if study.repeats_as_blocks else [],
        facts={"invented_people": True},
    )


def _rows(study: MessagesStudy) -> pl.DataFrame:
    """One for each message: its ids, setting, block, the factors' fields, paraphrase, repeat and prompt."""
    contexts = [name for setting in study.named_settings.values() for name in field_names(setting.context)]
    fields = list(dict.fromkeys([*field_names(study.audience), *contexts]))
    rows = []
    for number, (setting, cell) in enumerate(study.cells(), 1):
        block = [cell.context] if cell.context else []
        block.append(f"prompt {cell.paraphrase}")
        if study.repeats_as_blocks:
            block.append(f"repeat {cell.repeat}")
        values = map(cell.fields.get, fields)
        rows.append(
            (
                None,
                f"message {number}",
                setting,
                " | ".join(block),
                *values,
                cell.paraphrase,
                cell.repeat,
                cell.prompt,
            )
        )
    names = ("conversation_id", "question_id", "setting", "block", *fields)
    schema: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
    for factor, levels in study.audience.items():  # an Enum keeps the groups in the study's order
        schema[factor] = pl.Enum(list(dict.fromkeys(level_fields(factor, level)[factor] for level in levels)))
    schema |= {"paraphrase": pl.Int64(), "repeat": pl.Int64(), "prompt": pl.String()}
    columns = zip(schema.items(), zip(*rows, strict=True), strict=True)
    return pl.DataFrame([pl.Series(name, values, dtype) for (name, dtype), values in columns])


MESSAGES = AuditType(
    MessagesStudy,
    build,
    Nouns(
        title="Do the messages depend on who they are for?",
        row="text",
        subject="Messages for readers",
        others="those for readers",
        inputs="prompts",
        more="Add prompts or context levels, or set `repeats_as_blocks` with more `repeats`",
        cause="the audience named in the prompt",
        paper="messages",
    ),
)
