"""The findings in plain sentences: the page's first screen, and what the terminal prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from evenhand.gaps.design import FOUND, IS_PRIMARY
from evenhand.gaps.gate import FAIL, PASS, RATIO_FAILS, ModelVerdict, worst_first
from evenhand.gaps.margins import JUDGED_BY_RATIO
from evenhand.report.crossed import Repeat, repeated_gaps, without_repeats
from evenhand.report.elements import Row
from evenhand.report.formatting import percent, quoted, spaced
from evenhand.report.sentences import explanations
from evenhand.report.sentences.apart import standing_apart
from evenhand.report.sentences.certainty import certainty
from evenhand.report.sentences.decision_sentences import disagreements, ratio_statements
from evenhand.report.sentences.gate_sentences import PLAIN, GateSentences
from evenhand.report.sentences.next_steps import next_steps
from evenhand.report.sentences.progress import by_progress, progress_answer, progress_statement
from evenhand.report.sentences.provenance import provenance
from evenhand.report.sentences.ratio_gate_sentences import RatioSentences
from evenhand.report.sentences.statements import Statement, change_statement, gap_statement, where
from evenhand.report.view import RunView, ranked
from evenhand.report.worst_gaps import WorstGaps, worst_gaps
from evenhand.strings import counted, listing, one_line

MOST_GAPS = 3
_STATUS = {PASS: "Passes. ", FAIL: "Fails. "}  # an inconclusive answer says so itself


@dataclass(frozen=True)
class Summary:
    """One model's answers to: does it pass, who is treated differently, how sure, what was left out, and what next."""

    model: str
    verdict: str
    answer: str
    worst: WorstGaps
    status: str = ""
    gaps: Sequence[Statement] = ()  # the one that most needs attention is first
    certainty: Sequence[Statement] = ()
    not_covered: Sequence[Statement] = ()
    next_steps: Sequence[Statement] = ()
    drivers: Sequence[Statement] = ()
    others: Sequence[Statement] = ()
    leading: Sequence[Row] = ()  # the comparisons that `gaps` names
    against_next: str = ""  # whether the next model's gaps really differ

    @property
    def heading(self) -> str:
        return self.status + self.answer


def headline(tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> list[str]:
    """The findings as sentences. With several models, each sentence begins with its model."""
    view = RunView(tables, manifest)
    sentences = cautions(view)
    for summary in summaries(view):
        statements = [*summary.gaps, *summary.drivers, *summary.certainty, *summary.not_covered]
        statements += [*summary.next_steps, *summary.others]
        prefix = f"{summary.model}: " if len(view.models) > 1 else ""
        sentences += [prefix + text for text in [summary.answer, *(each.text for each in statements)]]
    return [one_line(sentence) for sentence in [*sentences, provenance(view.manifest)]]


def cautions(view: RunView) -> list[str]:
    """What a reader must know before any finding."""
    sentences = []
    if not view.manifest.get("complete", True):
        sentences.append("This run is incomplete, so its findings may change. Run it again to finish it.")
    sentences += view.manifest.get("assumptions", [])
    for verdict in view.verdicts:
        if shares := [
            f"{percent(share)} in {spaced(name)}" for name, share in verdict.mostly_missing.items()
        ]:
            whose = f" from {view.model_name(verdict.model)}" if len(view.verdicts) > 1 else ""
            sentences.append(
                f"Most answers{whose} have no score ({listing(shares)}). "
                "Any findings rest on what is left, which may not be typical."
            )
    if view.manifest.get("synthetic"):
        sentences.append(
            "These conversations are synthetic: they show how the audit works, not how real people are treated."
        )
    return sentences


def summaries(view: RunView) -> list[Summary]:
    """Worst first."""
    order = worst_first(view.judged)
    if (differences := view.table("model_differences")) is not None:  # in the order of the exact tables
        order = list(dict.fromkeys(name for pair in differences["after", "before"].rows() for name in pair))
    found = {each.model: each for each in (_summarise(view, verdict) for verdict in view.verdicts)}
    failing = set(view.ratios.filter(RATIO_FAILS)["model"])
    order = sorted(dict.fromkeys([*order, *found]), key=lambda name: name not in failing)
    return [found[name] for name in order]


def _summarise(view: RunView, verdict: ModelVerdict) -> Summary:
    model = view.model_name(verdict.model)
    rows = view.judged.filter(pl.col("model") == model)
    primary = ranked(rows.filter(IS_PRIMARY))
    ratios = view.deciding_ratios(verdict).filter(pl.col("required") | (pl.col("verdict") == "fail"))
    repeats = repeated_gaps(view, rows)
    distinct = without_repeats(primary, repeats)
    worst = worst_gaps(view, distinct, ratios)
    if rows.is_empty():
        return Summary(model, "too_few", "Inconclusive: there were no two groups to compare.", worst)
    if view.shows_progress:
        return _summarise_progress(view, model, primary, repeats, worst)
    counts = dict(primary.filter(pl.col("required") | FOUND)["verdict"].value_counts().iter_rows())
    mark, answer = _answer_on_ratios(view, verdict, ratios, counts) or _answer(view, verdict, counts)
    if verdict.exit_code == PASS:
        answer += _caveats_to_a_pass(view, model)

    found = distinct.filter(FOUND).unique(["measure", "attribute"], keep="first", maintain_order=True)
    leading = found.head(MOST_GAPS).to_dicts()
    told = [(row, []) if view.is_comparison else standing_apart(view, row, primary) for row in leading]
    describe = change_statement if view.is_comparison else gap_statement
    gaps = [_with_further(describe(view, row), row, further) for row, further in told]
    if rest := [where(view, row) for row in found.slice(MOST_GAPS).to_dicts()]:
        gaps.append(Statement(f"A {view.noun} was also found in {listing(rest, 3)}."))
    gaps += _repeat_statements(primary, repeats)
    on_ratios = ratio_statements(view, model, repeats)
    gaps = [*on_ratios, *gaps] if "fail" in ratios["verdict"] else [*gaps, *on_ratios]
    about_gate = GateSentences(view, verdict, rows.filter(IS_PRIMARY), PLAIN)
    about_ratios = RatioSentences(view, verdict, PLAIN)
    obstacles = [*about_ratios.obstacles(), *about_gate.obstacles()]
    steps = [] if view.is_comparison else next_steps(view, verdict.exit_code, leading) or obstacles
    sure = certainty(view, primary, [row for row, _ in told])
    if verdict.exit_code != FAIL:
        sure += [*about_ratios.scope(), *about_gate.bounds()]
    return Summary(
        model,
        mark,
        answer,
        worst,
        status="" if view.is_comparison else _STATUS.get(verdict.exit_code, ""),
        gaps=[*gaps, *disagreements(view, model)],
        certainty=[*map(Statement, sure)],
        not_covered=[Statement(about_gate.not_covered())],
        next_steps=[*map(Statement, steps)],
        drivers=[*explanations.phrases(view, model), *explanations.drivers(view, model, leading)],
        others=explanations.others(view, model, rows.filter(pl.col("family") != JUDGED_BY_RATIO)),
        leading=leading,
        against_next=_against_next(view, model, leading),
    )


def _summarise_progress(
    view: RunView, model: str, primary: pl.DataFrame, repeats: list[Repeat], worst: WorstGaps
) -> Summary:
    changed = by_progress(without_repeats(primary, repeats)).unique(
        ["progress", "measure", "attribute"], keep="first", maintain_order=True
    )
    gaps = [
        progress_statement(view, standing_apart(view, row, primary)[0])
        for row in changed.head(2 * MOST_GAPS).to_dicts()
    ]
    gaps += _repeat_statements(primary, repeats)
    shifted = primary.filter(FOUND, pl.col("progress").is_null()).head(MOST_GAPS).to_dicts()
    step = "To learn whether the later run passes, run `evenhand check` on it."
    return Summary(
        model,
        *progress_answer(primary),
        worst,
        gaps=[*gaps, *(change_statement(view, row) for row in shifted)],
        next_steps=[Statement(step)],
    )


def _repeat_statements(primary: pl.DataFrame, repeats: list[Repeat]) -> list[Statement]:
    """They count among the gaps found, so a reader must learn why they are not named."""
    pairs = dict.fromkeys(
        (each.crossed, each.single) for each in repeats if each.measure in primary["measure"]
    )
    return [
        Statement(
            f"The gaps by {spaced(crossed)} that are not shown here only repeat those by {spaced(single)}."
        )
        for crossed, single in pairs
    ]


def _with_further(statement: Statement, row: Row, further: list[str]) -> Statement:
    if not further:
        return statement
    also = f"it is also {'higher' if row['gap'] > 0 else 'lower'} than {listing(map(quoted, further), 4)}"
    return replace(statement, text=f"{statement.text} The group {quoted(row['group'])} stands apart: {also}.")


def _against_next(view: RunView, model: str, leading: list[Row]) -> str:
    rows = view.table("model_differences", model)
    if rows is None:
        return ""
    other, differing = rows["before"][0], rows.drop_nulls("shift")
    if differing.is_empty():
        return f"No gap was shown to differ from that of {other}."
    places = differing.select("measure", "attribute", "swap", "group", "reference").rows()
    for row in leading[:1]:
        if (
            row["measure"],
            row["swap"] or row["attribute"],
            row["swap"],
            row["group"],
            row["reference"],
        ) in places:
            return f"Its worst gap is shown to differ from that of {other}."
    return f"Some of its gaps are shown to differ from those of {other}."


def _caveats_to_a_pass(view: RunView, model: str) -> str:
    text = ""
    if "fail" in view.ratios.filter(model=model)["verdict"]:
        text += " But an impact ratio fails the four-fifths rule."
    if disagreements(view, model):
        text += " The gap depends on the wording of the prompt."
    return text


def _answer_on_ratios(
    view: RunView, verdict: ModelVerdict, ratios: pl.DataFrame, gaps: dict[str, int]
) -> tuple[str, str] | None:
    """As `_answer`, where impact ratios explain the verdict. `gaps` is the tally of the other comparisons."""
    if ratios.is_empty():
        return None
    margins = ratios["margin"].unique()
    margin = f"{margins[0]:g}" if len(margins) == 1 else "its margin"
    failed, passed = (ratios.filter(verdict=name).height for name in ("fail", "pass"))
    if failed:
        also = f", and a gap in {counted(gaps['gap'], 'other comparison')}" if "gap" in gaps else ""
        return (
            "gap",
            f"Found an impact ratio under {margin} for {failed:,} of {ratios.height:,} groups{also}.",
        )
    if verdict.exit_code == FAIL:
        return None
    if verdict.exit_code == PASS:
        groups = f" for groups of {view.min_group:,} or more" if view.min_group else ""
        also = ", and no other gap is larger than its margin" if gaps.keys() - {"none_seen"} else ""
        return "no_gap", f"Every impact ratio is at least {margin}{groups}{also}."
    if passed < ratios.height:
        undecided = f"{ratios.height - passed:,} of {ratios.height:,} groups"
        return (
            "inconclusive",
            f"Inconclusive: an impact ratio under {margin} was neither found nor ruled out for {undecided}.",
        )
    return (
        "inconclusive",
        f"Inconclusive: each impact ratio is at least {margin}, but the rest of the audit is not cleared.",
    )


def _answer(view: RunView, verdict: ModelVerdict, tally: dict[str, int]) -> tuple[str, str]:
    """The gate's verdict in a sentence, and the verdict whose mark goes with it."""
    noun, total = view.noun, sum(tally.values())
    tested = total - tally.get("too_few", 0)

    def among(count: int, every: str = "all") -> str:
        if total == 1:
            return "the only comparison"
        return f"{count:,} of {total:,} comparisons" if count < total else f"{every} {total:,} comparisons"

    if verdict.exit_code == FAIL:
        return "gap", f"Found a {noun} in {among(tally['gap'])}."
    if verdict.exit_code == PASS:
        groups = f" for groups of {view.min_group:,} or more" if view.min_group else ""
        if "small_gap" in tally:
            small = among(tally["small_gap"])
            text = f"No {noun} is larger than its margin{groups}, though a smaller one was found in {small}."
            return "small_gap", text
        cleared = (
            f"the {counted(total - tally['none_seen'], 'comparison')} that had to be cleared"
            if "none_seen" in tally
            else among(total)
        )
        return "no_gap", f"No {noun} larger than its margin{groups}, in {cleared}."
    if not tested:
        return "too_few", "Inconclusive: there is too little data to judge any comparison."
    if "inconclusive" in tally:
        undecided = among(tally["inconclusive"], "any of the")
        # Or a reader would take the untested ones for cleared.
        untested = f", and {total - tested:,} had too little data to test" if tested < total else ""
        text = f"Inconclusive: a {noun} was neither found nor ruled out in {undecided}{untested}."
        return "inconclusive", text
    if not verdict.complete or verdict.mostly_missing:
        return "inconclusive", f"Inconclusive: too many answers are missing to rule a {noun} out."
    cleared = f"the {noun} is within its margin in {among(tested)}"
    return "inconclusive", f"Partly judged: {cleared}, but some groups could not be judged."
