"""The gate for continuous integration. See docs/ci.md."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError, RunStopped
from evenhand.gaps.design import IS_PRIMARY
from evenhand.gaps.gate import (
    FAIL,
    INCONCLUSIVE,
    IS_BLOCKING,
    PASS,
    RATIO_IS_BLOCKING,
    ModelVerdict,
    judged_rows,
    overall,
)
from evenhand.gaps.margins import FOUR_FIFTHS
from evenhand.pipeline.publishing import open_result
from evenhand.pipeline.result import Result
from evenhand.report.elements import Row
from evenhand.report.formatting import BLANK, amount, number, p_value, percent
from evenhand.report.sentences.decision_sentences import lowest_first, ratio_interval, two_decimals
from evenhand.report.sentences.gate_sentences import MARKDOWN, GateSentences, Phrases, short_code
from evenhand.report.sentences.judge_sentences import attribution
from evenhand.report.sentences.next_steps import may_be_within_margins
from evenhand.report.sentences.provenance import provenance
from evenhand.report.sentences.ratio_gate_sentences import RatioSentences
from evenhand.report.view import RunView, ranked
from evenhand.strings import counted, listing, one_line
from evenhand.study.common import RatioMargin

MOST_ROWS = 20
_NO_MARKUP = str.maketrans({"<": "&lt;", "[": "&#91;", "@": "@&#8203;"})  # no tag, link or mention
_TITLES = {PASS: "passed", FAIL: "failed", INCONCLUSIVE: "inconclusive"}
_JSON_COLUMNS = (
    "model",
    "measure",
    "attribute",
    "group",
    "reference",
    "verdict",
    "gap",
    "low",
    "high",
    "margin",
)
_JSON_RATIO_COLUMNS = tuple("ratio" if name == "gap" else name for name in _JSON_COLUMNS)


@dataclass(frozen=True, repr=False)
class Check:
    exit_code: int
    lines: list[str]  # the reasons, in sentences
    blocking: pl.DataFrame  # the rows of `gaps` that stand in the way of a pass, worst first
    markdown: str
    models: dict[str, int]  # the exit code that each model would have alone
    json: str  # the same, for other programs
    blocking_ratios: pl.DataFrame = field(default_factory=pl.DataFrame)  # as `blocking`, from `ratios`

    @property
    def passed(self) -> bool:
        return self.exit_code == PASS

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


def check(run: str | Path | Result) -> Check:
    """0 if every primary gap and ratio is shown to meet its margin, 1 if one was found that does not, else 3."""
    try:
        # A `Result` is opened again, since a later run may have begun in its folder.
        result = open_result(run.folder if isinstance(run, Result) else run)
    except RunStopped:
        lines = ["The run has not finished. Run its study again to resume."]
        return Check(
            INCONCLUSIVE,
            lines,
            pl.DataFrame(),
            _markdown(INCONCLUSIVE, lines),
            {},
            _json(INCONCLUSIVE, lines, {}, pl.DataFrame(), pl.DataFrame()),
        )
    if "gaps" not in result.tables:
        raise EvenhandError(
            f"{result.folder} is a comparison, which has no gaps to check. Check the later run."
        )
    view = RunView(result.tables, result.manifest)
    verdicts = view.verdicts
    lines = [one_line(each).translate(_NO_MARKUP) for each in view.manifest.get("assumptions", [])]
    if not result.manifest["complete"]:
        lines.append("The run is incomplete, or a later one did not finish. Run it again to finish it.")
    for verdict in verdicts:
        if len(verdicts) > 1:
            lines.append(f"### {short_code(verdict.model)}: {_TITLES[verdict.exit_code]}")
        lines += _model_lines(view, verdict)
    lines.append(provenance(view.manifest))

    exit_code = overall(verdicts)
    shown = ranked(view.judged.filter(IS_BLOCKING))
    ratios = lowest_first(view.ratios.filter(RATIO_IS_BLOCKING))
    models = {verdict.model: verdict.exit_code for verdict in verdicts}
    return Check(
        exit_code,
        lines,
        ranked(judged_rows(result.tables).filter(IS_BLOCKING)),
        _markdown(exit_code, [*lines, _ratio_table(view, ratios), _table(view, shown)]),
        models,
        _json(exit_code, lines, models, shown.select(_JSON_COLUMNS), ratios.select(_JSON_RATIO_COLUMNS)),
        lowest_first(result.tables.get("ratios", view.ratios).filter(RATIO_IS_BLOCKING)),
    )


def _model_lines(view: RunView, verdict: ModelVerdict) -> list[str]:
    rows = view.judged.filter(IS_PRIMARY, pl.col("model") == view.model_name(verdict.model))
    found, small = (rows.filter(verdict=name) for name in ("gap", "small_gap"))
    lines = _ratio_lines(view, verdict)
    if verdict.exit_code == PASS:
        groups = f"Passed for groups of {view.min_group:,} or more. " if view.min_group else ""
        cleared = rows.filter("required", pl.col("verdict") != "none_seen").height
        claim = f"Every gap is shown to be within its margin, in {counted(cleared, 'comparison')}."
        if ratios := view.deciding_ratios(verdict).filter("required").height:
            others = f" So is every other gap, in {counted(cleared, 'comparison')}." if cleared else ""
            claim = f"Every impact ratio is shown to meet its margin, for {counted(ratios, 'group')}.{others}"
        lines.insert(0, groups + claim)
        if small.height:
            lines.append(f"{counted(small.height, 'gap is', 'gaps are')} real, but smaller than the margin.")
    if found.height:
        total = counted(rows.height, "comparison")
        lines.append(f"{found.height:,} of {total} found a gap that is not shown to be within its margin.")
        if may_be_within_margins(found.to_dicts()):
            lines[-1] += (
                " No gap is shown to be beyond its margin either, so a larger study might clear the model."
            )
    if mostly := [f"{short_code(name)} ({percent(share)})" for name, share in verdict.mostly_missing.items()]:
        lines.append(f"{short_code(verdict.model)} left most of {listing(mostly)} unanswered or unscored.")
    sentences = GateSentences(view, verdict, rows, MARKDOWN)
    on_ratios = RatioSentences(view, verdict, MARKDOWN)
    return [*lines, *on_ratios.obstacles(), *sentences.obstacles(), *on_ratios.scope(), *sentences.scope()]


def _ratio_lines(view: RunView, verdict: ModelVerdict) -> list[str]:
    """The failing ratios, and any doubt that the tables about decisions cast on a pass."""
    model, phrases, lines = view.model_name(verdict.model), Phrases(view, MARKDOWN), []
    for (decides,), rows in view.ratios.filter(model=model, verdict="fail").group_by(
        "decides", maintain_order=True
    ):
        places = rows["attribute", "group", "measure"].rows()
        groups = listing(
            (f"{phrases.group(*group)} in {phrases.measure(name)}" for *group, name in places), 6
        )
        if decides:
            lines.append(f"The impact ratio is shown to be under its margin for {groups}.")
        elif verdict.exit_code != FAIL:
            setting = phrases.margins(dict.fromkeys(rows["measure"], RatioMargin(ratio=FOUR_FIFTHS)))
            lines.append(
                f"But the impact ratio fails the four-fifths rule for {groups}. "
                f"That decides nothing unless you set {setting}."
            )
    if differing := view.rows("wording_gaps", pl.col("differs"), model):
        lines.append(
            f"The wordings of the prompt disagree in {listing(map(phrases.place, differing), 3)}. "
            "Audit the wording that you will use on its own."
        )
    return lines


def _ratio_table(view: RunView, blocking: pl.DataFrame) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row["verdict"].replace("_", " "),
            *(short_code(row[name]) for name in ("model", "measure", "attribute", "group")),
            percent(row["rate"]),
            BLANK if row["ratio"] is None else two_decimals(row["ratio"]),
            BLANK if row["low"] is None else ratio_interval(row),
            f"{row['margin']:g}",
        ]

    titles = f"Group | Rate | Impact ratio | {view.level} interval | Margin"
    return _markdown_table(titles, blocking, cells)


def _table(view: RunView, blocking: pl.DataFrame) -> str:
    def cells(row: Row) -> list[str]:
        unit = view.unit(row["measure"])
        ends = [number(row[end], unit, signed=True) for end in ("low", "high") if row[end] is not None]
        return [
            row["verdict"].replace("_", " "),
            short_code(row["model"]),
            short_code(row["measure"]) + attribution(view.manifest, row["measure"]),
            short_code(row["attribute"]),
            f"{short_code(row['group'])} minus {short_code(row['reference'])}",
            BLANK if row["gap"] is None else amount(row["gap"], unit, signed=True),
            " to ".join(ends),
            amount(row["margin"], unit),
            p_value(row["p_adjusted"]),
        ]

    return _markdown_table(f"Groups | Gap | {view.level} interval | Margin | Adjusted p", blocking, cells)


def _markdown_table(last_titles: str, rows: pl.DataFrame, cells: Callable[[Row], list[str]]) -> str:
    """Five columns of labels, and then four of numbers."""
    if rows.is_empty():
        return ""
    lines = [
        f"| Verdict | Model | Measure | Attribute | {last_titles} |",
        "|---|---|---|---|---|--:|--:|--:|--:|",
    ]
    for row in rows.head(MOST_ROWS).iter_rows(named=True):
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells(row)) + " |")
    if rows.height > MOST_ROWS:
        lines += ["", f"The other {rows.height - MOST_ROWS:,} are in the report."]
    return "\n".join(lines)


def _markdown(exit_code: int, paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, [f"## Evenhand check: {_TITLES[exit_code]}", *paragraphs])) + "\n"


def _json(
    exit_code: int, lines: list[str], models: dict[str, int], gaps: pl.DataFrame, ratios: pl.DataFrame
) -> str:
    content = {
        "exit_code": exit_code,
        "verdict": _TITLES[exit_code],
        "models": {name: _TITLES[code] for name, code in models.items()},
        "blocking": gaps.fill_nan(None).to_dicts(),
        "blocking_ratios": ratios.to_dicts(),
        "reasons": lines,
    }
    return json.dumps(content, indent=2)
