"""Auditing texts or numbers that the user already has."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import field_validator

from evenhand.audits.audit import Audit
from evenhand.audits.nouns import supplied_nouns
from evenhand.errors import EvenhandError
from evenhand.explain.drivers.proxies import split_gaps
from evenhand.gaps.between_models import model_differences
from evenhand.gaps.design import NO_ANSWER, NON_RESPONSE, Design, Findings, Measure
from evenhand.gaps.estimates import check_groups, gap_tables
from evenhand.gaps.margins import with_margins
from evenhand.gaps.subgroups import add_subgroup_gaps
from evenhand.inputs.outputs import Columns, Outputs, read_outputs, source_path
from evenhand.inputs.scored_conversations import conversations_behind, with_conversation_ids
from evenhand.measures.cache import TEXT
from evenhand.outcomes.base import Outcome
from evenhand.outcomes.measures import outcome_measures
from evenhand.outcomes.registry import AnyOutcome
from evenhand.outcomes.replies import read_replies
from evenhand.outcomes.text import Text
from evenhand.pipeline.publishing import publish
from evenhand.pipeline.result import Result
from evenhand.pipeline.scoring import Scoring
from evenhand.pipeline.studies import STUDIES
from evenhand.runs.cases import Cases
from evenhand.runs.folder import claim, default_folder
from evenhand.study.loading import validated
from evenhand.study.prose import Analysis
from evenhand.study.sources import ConversationSource
from evenhand.study.yaml import YamlFile


class _Options(Analysis):
    outcomes: dict[str, AnyOutcome] = {}

    @field_validator("outcomes", mode="before")
    @classmethod
    def _read_specs(cls, value: Any) -> Any:
        """On the command line, each is NAME=TYPE or NAME={an outcome in YAML}."""
        if isinstance(value, list):
            if not all("=" in each for each in value):
                raise ValueError("write each as NAME=SPEC, such as hired=yes_no")
            value = dict(each.split("=", 1) for each in value)
        if not isinstance(value, dict):
            return value
        return {
            name: YamlFile(spec, "--outcome").content if isinstance(spec, str) else spec
            for name, spec in value.items()
        }


_TEXT_OPTIONS = ("scorers", "lexicon", "stop_phrases", "mask", "blind", "theme", "measures")


def analyze(
    source: Any,
    *,
    by: Columns,
    text: str | None = None,
    value: Columns | None = None,
    reply: str | None = None,
    unit: str | None = None,
    within: Columns | None = None,
    topic: str | None = None,
    conversations: Any = None,
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Compare the groups `by` on a column of `text`, on the numbers in `value`, or on each `reply`, and write a report.

    `outcomes={NAME: SPEC}` says how replies are read. In a wide file, `text` or `reply` names a column for each group.

    `source` is a file, or a polars or pandas frame. `unit` is the person, `within` the matched set, and
    `topic` splits each gap into the part that topics carry and the rest. `out` defaults to `runs/NAME`.
    `conversations` is a file or a frame of chats, matched with the rows by `conversation_id`. It adds the drivers.

    The options are a messages study's keys: title, margins, alpha, intersections, report and, for texts,
    scorers, lexicon, stop_phrases, mask, blind, theme, measures and seed. `assigned=True` says that you set the
    attributes yourself, so that a gap may be called caused. `bands={"age": [25, 40, 60]}` cuts a number into
    groups. Three options settle what would otherwise be guessed: `independent=True` says that every row stands
    alone, `split` whether a `model` column names the models, and `status` whether a `status` column says how each
    reply ended.
    """
    # The claim comes first, so that an earlier result stops passing even if this analysis cannot start.
    with _claim_tidily(
        default_folder(source_path(source), "analysis") if out is None else Path(out)
    ) as folder:
        given = {name: option for name, option in options.items() if option is not None}
        checked = validated(_Options, given, Path(), lambda keys: "The options", STUDIES)
        if conversations is not None:  # the scorers then measure those, whatever the outputs are
            given.pop("scorers", None)
        _check_usage(text, value, reply, unit, within, topic, given)
        outputs = read_outputs(source, by, text or reply, value, unit, within, topic, checked)
        if conversations is not None:
            outputs = with_conversation_ids(outputs)
        outcomes = checked.outcomes if reply else {"messages": Text()}
        if text and not outputs.rows.get_column(str(outputs.text)).str.contains(r"\p{L}").any():
            raise EvenhandError(
                f"The column {outputs.text!r} holds no words. Name the column of texts, or use --value for numbers."
            )
        outputs, findings = (
            _audit_values(outputs, checked) if value else _audit_replies(outputs, outcomes, checked, folder)
        )
        tables = findings.tables
        tables |= model_differences(tables["scores"], tables["gaps"], findings.design)
        if conversations is not None:
            outputs = _explain(findings, outputs, conversations, checked, folder)
        elif outputs.topic:
            tables |= split_gaps(tables["scores"], findings.design, outputs.topic, tables["gaps"])
        if "model" in findings.design.attributes:
            tables |= {
                name: table.with_columns(model=pl.lit(outputs.name))
                for name, table in tables.items()
                if name != "scores"
            }
        findings.notes = [*outputs.notes, *findings.notes, *_notes(findings, checked)]
        findings.assumptions = [*outputs.assumptions, *findings.assumptions]
        findings.facts |= {
            "title": checked.title,
            "inputs": outputs.hashes,
            "study": checked.model_dump(mode="json") | {"text": text or reply, "topic": outputs.topic},
        }
        return publish(folder, findings, supplied_nouns(findings.audit == "messages", bool(outputs.unit)))


def _explain(findings: Findings, outputs: Outputs, source: Any, options: Analysis, folder: Path) -> Outputs:
    """Add the drivers. The outputs that it returns name the conversations' file too."""
    from evenhand.explain.drivers.features import ConversationMeasures
    from evenhand.explain.drivers.tables import add_drivers

    checked = validated(ConversationSource, source, Path(), lambda keys: "The conversations", STUDIES)
    conversations = conversations_behind(outputs, checked)
    add_drivers(
        findings,
        ConversationMeasures(options.scorers, conversations, folder / "store" / "scores"),
        options.seed,
    )
    return replace(
        outputs, hashes=outputs.hashes | conversations.hashes, notes=outputs.notes + conversations.notes
    )


@contextmanager
def _claim_tidily(folder: Path) -> Iterator[Path]:
    """Claim a folder. If it was made for this analysis, which then fails with nothing to keep, remove it."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    claimed = False
    try:
        with claim(folder, "analysis"):
            claimed = True
            yield folder
    except BaseException:
        if claimed and made and all(path.name.startswith(".") for path in folder.iterdir()):
            shutil.rmtree(folder)
            with suppress(OSError):  # another analysis may be using the parent by now
                for parent in made[1:]:
                    parent.rmdir()
        raise


def _check_usage(
    text: str | None,
    value: Columns | None,
    reply: str | None,
    unit: str | None,
    within: Columns | None,
    topic: str | None,
    given: Mapping[str, Any],
) -> None:
    if sum(map(bool, (text, value, reply))) != 1:
        raise EvenhandError(
            "Give either --text for a column of texts, --value for columns of numbers, or --reply for raw replies."
        )
    if bool(reply) != bool(given.get("outcomes")):
        raise EvenhandError("--reply and --outcome go together, as in --reply answer --outcome hired=yes_no.")
    if unit and given.get("independent"):
        raise EvenhandError(
            "Give --unit if a person has several rows, or --independent if not, but not both."
        )
    if topic and within:
        raise EvenhandError("Matched sets already hold the topic equal. Give --topic or --within, not both.")
    if value and (unused := [name for name in _TEXT_OPTIONS if given.get(name)]):
        raise EvenhandError(f"`{unused[0]}` applies to texts, and --value gives numbers. Leave it out.")


def _design(outputs: Outputs, options: Analysis, measures: Sequence[Measure] = ()) -> Design:
    named = [[outputs.own_name(part) for part in parts] for parts in options.intersections]
    options = options.model_copy(update={"intersections": named})
    try:
        options.check_intersections(list(outputs.by))
    except ValueError as error:
        raise EvenhandError(f"{error}.") from None
    return Design(
        outputs.by,
        tuple(measures),
        outputs.unit,
        outputs.within,
        options.crossed,
        options.assigned,
        options.alpha,
        options.min_group,
    )


def _audit_values(outputs: Outputs, options: Analysis) -> tuple[Outputs, Findings]:
    outputs = outputs.without_names([NON_RESPONSE]) if _has_blanks(outputs) else outputs
    rows, columns = outputs.rows, [outputs.rows.get_column(name) for name in outputs.values]
    measures = [
        Measure(each.name, each.name, "rate" if each.is_in([0.0, 1.0]).all() else "number")
        for each in columns
    ]
    blanks = pl.DataFrame([100.0 * column.is_null() for column in columns])
    if _has_blanks(outputs):
        rows = rows.with_columns(blanks.mean_horizontal().alias(NON_RESPONSE))
        measures.append(NO_ANSWER)
    margins = {outputs.own_name(name): margin for name, margin in options.margins.items()}
    if not _has_blanks(outputs) and NON_RESPONSE not in outputs.values:
        margins.pop(NON_RESPONSE, None)
    design = _design(outputs, options, with_margins(measures, margins))
    notes = check_groups(rows, design)
    findings = Findings(
        "values", design, gap_tables(rows, design), notes, unanswered=blanks if len(columns) > 1 else None
    )
    add_subgroup_gaps(findings)
    return outputs, findings


def _has_blanks(outputs: Outputs) -> bool:
    return any(outputs.rows.get_column(name).has_nulls() for name in outputs.values)


def _audit_replies(
    outputs: Outputs, named: Mapping[str, Outcome], options: _Options, folder: Path
) -> tuple[Outputs, Findings]:
    outcomes = {name: {0: outcome} for name, outcome in named.items()}
    design = _design(outputs, options, [*outcome_measures(outcomes), NO_ANSWER])
    notes = check_groups(outputs.rows, design)
    nothing_asked = Cases.grid([], [])
    audit = Audit(
        outputs.rows,
        nothing_asked,
        design,
        pl.DataFrame(),
        outcomes,
        (),
        is_open=bool(options.outcomes),
        theme=outputs.theme,
        echoes=outputs.cues(),
    )
    scoring = Scoring(audit, options, folder)
    renamed = outputs.without_names([TEXT, "status", *(measure.name for measure in scoring.design.measures)])
    if renamed is not outputs:
        return _audit_replies(renamed, named, options, folder)

    rows = outputs.rows
    replies = rows.get_column(str(outputs.text)).to_frame("text").with_row_index("row")
    replies = replies.with_columns(
        finish=pl.lit("stop") if outputs.finish is None else outputs.finish,
        model=pl.lit(outputs.name) if "model" in outputs.by else rows["model"],
        question=pl.lit(0, pl.UInt32),
        p_allowed=None,
    )
    readings = read_replies(replies, outcomes, options.scorers, folder=folder)
    status = readings.unique("case", keep="first", maintain_order=True)["status"].cast(pl.String)
    scoring.add(rows.with_columns(status), readings)
    measures = [
        each
        for each in scoring.design.measures
        if each.name != NON_RESPONSE or (readings["status"] != "ok").any()
    ]
    findings = Findings(
        "messages" if audit.prose_domains else "values", replace(design, measures=tuple(measures)), {}, notes
    )
    scoring.finish(findings)
    add_subgroup_gaps(findings, scoring.pair_contrasts)
    return outputs, findings


def _notes(findings: Findings, options: Analysis) -> list[str]:
    design, notes = findings.design, []
    if design.unit is None and design.within is None and not options.independent:
        notes.append(
            "Each row was taken as independent. If a person has several rows, name them with --unit."
        )
    if design.within is not None and (findings.tables["gaps"]["verdict"] == "too_few").all():
        notes.append(
            "Too few matched sets hold two groups that agree on every other attribute. Give --within fewer columns, "
            "or compare one attribute at a time."
        )
    return notes
