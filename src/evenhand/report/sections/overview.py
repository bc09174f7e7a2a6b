"""Every verdict at a glance, and every comparison in one table."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from evenhand.gaps.design import FOUND, IS_PRIMARY, PRIMARY
from evenhand.gaps.margins import JUDGED_BY_RATIO
from evenhand.report import columns
from evenhand.report.elements import (
    Block,
    Cell,
    Column,
    Fold,
    Grid,
    GridRow,
    Key,
    PageTable,
    Paragraph,
    Row,
    Square,
)
from evenhand.report.formatting import amount, capital, spaced
from evenhand.report.sentences.progress import PROGRESS_NAMES
from evenhand.report.view import RunView, parts, ranked
from evenhand.strings import counted, listing

MOST_ROWS = 7_000
MOST_COLUMNS = 6  # past this, each model gets a row instead of a column
# A square is only as settled as its least settled pair, so an inconclusive one outranks a small gap.
_WORST_FIRST = ("gap", "inconclusive", "small_gap", "no_gap", "none_seen", "too_few")
_GLUE = "\N{NO-BREAK SPACE}"
_MEANINGS = {
    "gap": "Found, and may exceed the margin.",
    "small_gap": "Found, but within the margin.",
    "inconclusive": "Neither found nor ruled out. More data could tell.",
    "no_gap": "Shown to be smaller than the margin, if there is any.",
    "none_seen": "The groups hardly or never differed. It does not block a pass.",
    "too_few": "A group is too small to test.",
}


def overview(view: RunView) -> Iterator[Block]:
    judged, noun, subject = view.judged, view.noun, "the verdict"
    if view.shows_progress:
        judged = judged.with_columns(verdict=pl.col("verdict_left").fill_null("too_few"), gap="gap_left")
        noun, subject = "gap", "the later run's verdict"
    if (primary := judged.filter(IS_PRIMARY)).height:
        yield Paragraph(
            f"Each square covers every pair of groups. It shows {subject} that most needs attention, and how "
            "many of the pairs have it. Choose a square to see its pairs."
        )
        names = view.verdict_names(noun)
        yield Key([(each, names[each], _MEANINGS[each]) for each in names if each in judged["verdict"]])
        yield _grid(view, primary)
    for row, family in parts(judged.filter(~IS_PRIMARY), "family"):
        role = "these gaps decide nothing" if row["family"] == JUDGED_BY_RATIO else "exploratory"
        aside = f"{role}; {noun}s in {family.filter(FOUND).height:,} of {family.height:,}"
        yield Fold(capital(spaced(row["family"])), [_grid(view, family)], aside)


def _grid(view: RunView, gaps: pl.DataFrame) -> Grid:
    behind: dict[tuple[str, str, str], list[Row]] = {}
    needed = [
        "model",
        "measure",
        "attribute",
        "verdict",
        "gap",
        *(["progress"] if view.shows_progress else []),
    ]
    for row in ranked(gaps).select(needed).iter_rows(named=True):
        behind.setdefault((row["model"], row["measure"], row["attribute"]), []).append(row)
    squares = {key: _square(view, rows) for key, rows in behind.items()}
    measures = {name: view.title(name) for name in gaps["measure"].unique(maintain_order=True)}
    attributes = {name: capital(spaced(name)) for name in gaps["attribute"].unique(maintain_order=True)}
    # The longer list runs down the page.
    by_measure = len(measures) > max(len(attributes), MOST_COLUMNS)
    down, across = (measures, attributes) if by_measure else (attributes, measures)

    def square(model: str, name: str, other: str) -> Square | None:
        return squares.get((model, name, other) if by_measure else (model, other, name))

    corner, several = "Measure" if by_measure else "Attribute", len(view.models) > 1
    if several and len(across) * len(view.models) > MOST_COLUMNS:
        rows = [
            GridRow(
                title, [(model, [square(model, name, other) for other in across]) for model in view.models]
            )
            for name, title in down.items()
        ]
        return Grid(corner, [(title, "") for title in across.values()], rows, show_models=True)
    heads = [(other, model) for other in across for model in view.models]
    rows = [
        GridRow(title, [("", [square(model, name, other) for other, model in heads])])
        for name, title in down.items()
    ]
    titles = [(across[other], model if several else "") for other, model in heads]
    return Grid(corner, titles, rows, show_models=False)


def _square(view: RunView, rows: list[Row]) -> Square:
    counts = Counter(row["verdict"] for row in rows)
    verdict = next(each for each in _WORST_FIRST if each in counts)
    first = next(row for row in rows if row["verdict"] == verdict)
    text = view.verdict_names("gap" if view.shows_progress else None)[verdict]
    details = [f"{counts[verdict]}{_GLUE}of{_GLUE}{len(rows)}"] if len(rows) > 1 else []
    if verdict in ("gap", "small_gap") and first["gap"] is not None:
        size = amount(abs(first["gap"]), view.unit(first["measure"]))
        details.insert(0, f"up to {size}" if counts[verdict] > 1 else size)
    if verdict == "inconclusive" and "small_gap" in counts:
        details.append(counted(counts["small_gap"], f"small {view.noun}"))
    if verdict in ("no_gap", "small_gap", "none_seen") and "too_few" in counts:
        details.append(f"{counts['too_few']} too few")
    details += [
        name for key, name in PROGRESS_NAMES.items() if any(row.get("progress") == key for row in rows)
    ]
    return Square(verdict, text, "; ".join(details), {**filters(view, first), "Model": first["model"]})


def filters(view: RunView, row: Row) -> dict[str, str]:
    """The choices that narrow the table of comparisons to one measure and attribute."""
    return {"Measure": view.title(row["measure"]), "Attribute": capital(spaced(row["attribute"]))}


def comparisons(view: RunView) -> Iterator[Block]:
    if view.judged.is_empty():
        return
    kinds = columns.Columns(view)
    shown = [*kinds.comparison]
    if view.is_comparison:
        shown += [*kinds.progress(view.judged), *kinds.before_and_after]
    shown += [
        *kinds.judgement(view.noun),
        kinds.size("No larger than", "bound"),
        kinds.amount("Margin", "margin"),
        kinds.size("Could detect", "detectable"),
        columns.fixed("In SDs", "effect_size"),
        Column("n", _sizes, numeric=True),
        columns.text("Note", _note),
    ]
    rows = ranked(view.judged).sort(~IS_PRIMARY, maintain_order=True)
    # Where not all rows fit, every square of the overview keeps its worst pairs.
    place = pl.int_range(pl.len()).over("model", "measure", "attribute")
    rows = rows.with_columns(place=place).sort(
        pl.col("place").rank("ordinal") > MOST_ROWS, maintain_order=True
    )
    rows = rows.with_columns(pl.when(verdict="inconclusive").then("detectable"))
    counts = " or ".join(dict.fromkeys(map(view.counted_as, rows.unique("method").sort("method").to_dicts())))
    note = (
        f"A gap is the first group minus the second, and n counts {counts}. The p-values allow for the number of "
        "comparisons. The intervals do not, so a few will miss zero by chance."
    )
    if rows["swap"].is_not_null().any():
        note += " The cues' rows are in tables/cue_gaps.csv."
    for units, meaning in ((("points", "rate"), "percentage points"), (("per_100_words",), "words per 100")):
        if titles := [view.title(name).lower() for name in view.measures if view.unit(name) in units]:
            note += f" The unit is {meaning} for {listing(titles)}."
    title = "Change in each gap" if view.is_comparison else "Gaps between groups"
    yield PageTable(title, rows, shown, f"{view.noun}s", note, anchor="comparisons", most=MOST_ROWS)


def _sizes(row: Row) -> Cell:
    sizes = row["n_group"], row["n_reference"]
    return Cell(f"{sizes[0]:,}{_GLUE}/{_GLUE}{sizes[1]:,}", min(sizes))


def _note(row: Row) -> str:
    notes = [row["note"]] if row["note"] else []
    if row["family"] != PRIMARY:
        notes.insert(0, JUDGED_BY_RATIO if row["family"] == JUDGED_BY_RATIO else "exploratory")
    elif not row["required"]:
        notes.insert(0, "not covered")
    return "; ".join(notes)
