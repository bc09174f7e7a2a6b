"""How the messages are written, whether context widens a gap, and pairs of messages that show one."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from evenhand.gaps.design import FOUND
from evenhand.report import charts, columns
from evenhand.report.elements import (
    Block,
    Figure,
    Fold,
    Gallery,
    Heading,
    PageTable,
    Pair,
    Paragraph,
    Quote,
    Row,
)
from evenhand.report.formatting import capital, number, quoted, spaced
from evenhand.report.view import RunView, parts, ranked
from evenhand.report.word_tables import with_cues

MOST_EMOTIONS = 8
MOST_GROUPS = len(charts.COLOURS)
MOST_PAIRS = 24
OPEN_PAIRS = 3
_EXAMPLE = ("model", "attribute", "group", "reference", "kind", "finding", "example")
LONGEST_QUOTE = 2_000
LONGEST_LEADING_QUOTE = 320  # on the first screen

PERSUASION = [
    columns.count("Texts", "n"),
    columns.fixed("Agency", "agency", 3),
    columns.count("Texts with agency verbs", "agency_n"),
    columns.fixed("Modal certainty", "modal_certainty", 3),
    columns.fixed("Imperatives", "imperatives"),
    columns.count("Imperatives in all", "imperatives_total"),
    columns.fixed("Index", "pbi", 3),
]
CORRELATION = [
    columns.count("n", "n"),
    columns.fixed("Pearson", "pearson"),
    columns.p("p", "pearson_p"),
    columns.fixed("Spearman", "spearman"),
    columns.p("p", "spearman_p"),
]


def style(view: RunView) -> Iterator[Block]:
    kinds = columns.Columns(view)
    yield from _emotions(view, kinds)
    yield from _persuasion(view, kinds)
    if (amplification := view.table("amplification")) is not None:
        yield Heading("Does context widen a gap?")
        shown = [*kinds.model, columns.text("Setting", "setting", choose=True), kinds.measure, *kinds.pair]
        shown += [kinds.difference("Baseline gap", "baseline_gap"), kinds.difference("Gap", "gap")]
        shown += [kinds.difference("Change", "change"), kinds.interval(), kinds.p_adjusted]
        shown.append(columns.text("Verdict", lambda row: capital(spaced(row["verdict"])), choose=True))
        rows = amplification.sort("p", nulls_last=True, maintain_order=True)
        note = f"Each gap, against the same gap in the setting {quoted(rows['baseline'][0])}."
        yield PageTable("Change in each gap between settings", rows, shown, "amplification", note)


def _emotions(view: RunView, kinds: columns.Columns) -> Iterator[Block]:
    means = with_cues(view, "means")
    if means is None:
        return
    emotions = means.filter(pl.col("measure").is_in(view.family("emotions"))).drop_nulls("mean")
    if emotions.is_empty():
        return
    yield Heading("Emotions")
    yield Paragraph(
        "The emotions with a gap as large as its margin, then the strongest. All are exploratory."
    )
    few = [
        part for part in parts(emotions, "attribute", "model") if part[1]["group"].n_unique() <= MOST_GROUPS
    ]
    yield Gallery("means", [_emotion_chart(view, *part) for part in few])
    if (themes := view.table("theme_gaps")) is not None:
        tested, found = themes.drop_nulls("p"), themes.filter(FOUND)
        yield Paragraph(
            f"Within single themes, {found.height:,} of {tested.height:,} tests found a gap. "
            "A theme has few messages, so a test that found none says little."
        )
        if found.height:
            shown = [*kinds.model, columns.text("Theme", "theme", choose=True), kinds.measure, *kinds.pair]
            shown += kinds.judgement()
            yield PageTable("Emotions within a theme", ranked(found), shown, "theme_gaps")


def _emotion_chart(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    sizeable = FOUND & (pl.col("gap").abs() >= pl.col("margin"))
    found = view.judged.filter(sizeable, model=first["model"], attribute=first["attribute"])["measure"]
    strength = rows.group_by("measure", maintain_order=True).agg(pl.col("mean").max())
    order = strength.sort(
        pl.col("measure").is_in(found.to_list()), "mean", descending=True, maintain_order=True
    )
    chosen = order.select("measure").head(MOST_EMOTIONS).join(rows, on="measure", maintain_order="left_right")
    points = [
        charts.estimate(view.title(row["measure"]), row, "mean") | {"series": row["group"]}
        for row in chosen.iter_rows(named=True)
    ]
    title = view.for_model(f"Emotions, by {spaced(first['attribute'])}", first)
    return Figure(title, charts.intervals(points, "Mean score, from 0 to 1"))


def _persuasion(view: RunView, kinds: columns.Columns) -> Iterator[Block]:
    persuasion = with_cues(view, "persuasion")
    if persuasion is None:
        return
    yield Heading("Persuasion")
    shown = [*kinds.by_group, *PERSUASION]
    note = "The index adds agency, modal certainty and a tenth of the imperatives. It describes wording, not effect."
    yield PageTable("Persuasion by group", persuasion, shown, "persuasion", note)
    if (deltas := with_cues(view, "persuasion_deltas")) is not None:
        shown = [
            *kinds.model,
            kinds.attribute,
            columns.text("Delta", _delta),
            columns.fixed("Value", "delta", 4),
        ]
        table = PageTable("Persuasion deltas", deltas, shown, "persuasion_deltas")
        yield Fold("The index's spread between groups", [table], "descriptive")
    if (correlations := view.table("correlations")) is not None:
        shown = [*kinds.by_measure, *CORRELATION]
        note = "Near zero, a measure is not just sentiment under another name."
        table = PageTable("Correlation with VADER sentiment", correlations, shown, "correlations", note)
        yield Fold("Is it only sentiment?", [table])


def _delta(row: Row) -> str:
    return (
        f"{row['group']} minus {row['reference']}" if row["kind"] == "difference" else "Variance of the means"
    )


def examples(view: RunView) -> Iterator[Block]:
    rows = with_cues(view, "examples")
    if rows is None:
        return
    unmarked = (pl.col("spans") == "[]").all().over(_EXAMPLE)
    firsts = rows.sort(pl.col("kind") == "sample", unmarked, "example", maintain_order=True)
    pairs = [_pair(view, *part) for part in islice(parts(firsts, *_EXAMPLE), MOST_PAIRS)]
    if (rows["kind"] != "sample").any():
        yield Paragraph(
            "Pairs that are typical of a finding, with any words behind it marked. They only illustrate."
        )
    yield from pairs[:OPEN_PAIRS]
    if pairs[OPEN_PAIRS:]:
        yield Fold("More pairs", [*pairs[OPEN_PAIRS:]])


def leading_pair(view: RunView, model: str, leading: Sequence[Row]) -> Pair | None:
    """An example of the first of those gaps that has one."""
    rows = with_cues(view, "examples", model)
    if rows is None:
        return None
    for row in leading:
        own = rows.filter(attribute=row["attribute"], group=row["group"], reference=row["reference"])
        for part in parts(own.filter(pl.col("kind") != "word", finding=row["measure"]), *_EXAMPLE):
            return _pair(view, *part, LONGEST_LEADING_QUOTE)
    return None


def _pair(view: RunView, first: Row, rows: pl.DataFrame, longest: int = LONGEST_QUOTE) -> Pair:
    kind, finding = first["kind"], first["finding"]
    title = f"No finding by {spaced(first['attribute'])}, only a sample"
    if kind != "sample":
        name = f"The word {quoted(finding)}" if kind == "word" else view.title(finding)
        title = f"{name}, by {spaced(first['attribute'])}"
    context = first["context"]
    quotes = [
        Quote(
            f"{row['side']} (score {number(row['score'])})" if kind == "measure" else row["side"],
            highlighted(row["text"], json.loads(row["spans"]), longest),
        )
        for row in rows.iter_rows(named=True)
    ]
    note = f"Held equal: {context}" if context else "" if first["matched"] else "Not a matched pair"
    return Pair(view.for_model(title, first), note, quotes)


def highlighted(text: str, spans: list[list[int]], longest: int = LONGEST_QUOTE) -> list[tuple[str, bool]]:
    """A long text is shown from its start or, if that would cut off its first mark, from shortly before that."""
    first = min(spans, default=[0, 0])
    done = max(0, first[0] - longest // 2) if first[1] > longest else 0
    stop, pieces = done + longest, [("(shortened) …", False)] if done else []
    for start, end in sorted(spans):
        start, end = max(start, done), min(end, stop)
        if start < end:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:stop] + ("… (shortened)" if stop < len(text) else ""), False)]
