"""What became of the gaps between two runs, in sentences."""

import polars as pl

from evenhand.gaps.progress import PROGRESS
from evenhand.report.elements import Row
from evenhand.report.formatting import amount, interval
from evenhand.report.sentences.statements import Statement, between
from evenhand.report.view import RunView
from evenhand.strings import counted, listing

PROGRESS_NAMES = {
    "new": "new",
    "wider": "wider",
    "reversed": "reversed",
    "unchanged": "unchanged",
    "narrowed": "narrowed but not closed",
    "undecided": "no longer found but not cleared",
    "closed": "closed",
}
_LEFT = {
    "gap": "which is still a gap",
    "small_gap": "which is within the margin",
    "no_gap": "which is within the margin",
    "none_seen": "and the measure hardly varied",
    "inconclusive": "which is inconclusive",
    "too_few": "on too little data to test",
}


def by_progress(rows: pl.DataFrame) -> pl.DataFrame:
    """The pairs that had a gap on either side, worst first."""
    place = pl.col("progress").replace_strict(PROGRESS, range(len(PROGRESS)))
    size = pl.max_horizontal(pl.col("gap_before").abs(), pl.col("gap_after").abs()) / pl.col("margin")
    return rows.drop_nulls("progress").sort(
        place, size, descending=[False, True], nulls_last=True, maintain_order=True
    )


def progress_answer(rows: pl.DataFrame) -> tuple[str, str]:
    """The verdict whose mark goes with the gaps that are left, and a sentence that counts them."""
    mark = "no_gap"
    if rows.filter("required")["verdict_left"].is_in(["inconclusive", "too_few"]).any():
        mark = "inconclusive"
    if "gap" in rows["verdict_left"]:
        mark = "gap"
    counts = by_progress(rows).group_by("progress", maintain_order=True).len().rows()
    if not counts:
        doubt = ", but the later one did not rule gaps out" if mark == "inconclusive" else ""
        return mark, f"Neither run found a gap{doubt}."
    told = (f"{counted(count, 'gap is', 'gaps are')} {PROGRESS_NAMES[name]}" for name, count in counts)
    return mark, f"{listing(told, len(counts))}."


def progress_statement(view: RunView, row: Row) -> Statement:
    unit, name = view.unit(row["measure"]), PROGRESS_NAMES[row["progress"]]
    text = f"The gap in {view.label(row['measure'])} between {between(row)} is {name}."
    if row["gap_before"] is not None and row["low_left"] is not None:
        ends = interval(row["low_left"], row["high_left"], unit, signed=True)
        text += (
            f" It was {amount(row['gap_before'], unit, signed=True)}, and is now "
            f"{amount(row['gap_left'], unit, signed=True)} ({view.level} interval {ends}), "
            f"{'which is a gap' if row['progress'] == 'new' else _LEFT[row['verdict_left']]}."
        )
    if row["shift"] is None:
        text += " The change itself was not shown to be more than chance."
    return Statement(text, name)
