"""The sentences on how sure the findings are."""

import polars as pl

from evenhand.gaps.design import NON_RESPONSE
from evenhand.report.elements import Row
from evenhand.report.formatting import amount
from evenhand.report.sentences.statements import bounds, where
from evenhand.report.view import RunView
from evenhand.strings import counted


def certainty(view: RunView, primary: pl.DataFrame, leading: list[Row]) -> list[str]:
    """`leading` holds the gaps that the page names."""
    largest = [_largest(view, leading[0], alone=len(leading) == 1)] if leading else []
    return [*largest, *filter(None, [_undecided(view, primary), _suggestive(view, primary)])]


def _suggestive(view: RunView, primary: pl.DataFrame) -> str:
    """Or a reader would wonder why an interval that misses zero is no finding."""
    misses_zero = (pl.col("low") > 0) | (pl.col("high") < 0)
    if "gap" in primary["verdict"] or primary.height == 1:
        return ""
    if primary.filter(misses_zero, pl.col("p_adjusted") > view.alpha, verdict="inconclusive").is_empty():
        return ""
    return (
        f"An interval that misses zero is a lead, but not yet a finding: among {primary.height:,} comparisons, "
        "that can happen by chance."
    )


def _largest(view: RunView, row: Row, alone: bool) -> str:
    """It was picked from many, so it is held to the interval that allows for the picking."""
    noun = view.counted_as(row)
    sizes = f"{row['n_group']:,}" + ("" if noun == "matched sets" else f" and {row['n_reference']:,}")
    text = f"{'That' if alone else 'The first'} {view.noun} rests on {sizes} {noun}."
    if row["verdict"] != "gap" or row["margin"] is None or row["low_simultaneous"] is None:
        return text
    widened = bounds(view, row, "low_simultaneous", "high_simultaneous")
    claim = "is larger than" if row["beyond_margin"] else "may still be smaller than"
    claim += f" the margin of {amount(row['margin'], view.unit(row['measure']))}"
    if widened == bounds(view, row):
        return f"{text} It {claim}."
    return f"{text} Allowing for all the comparisons made, its interval is {widened}, so it {claim}."


def _undecided(view: RunView, primary: pl.DataFrame) -> str:
    rows = primary.filter("required", verdict="inconclusive")
    if rows.is_empty():
        return ""
    text = f"An inconclusive comparison may still hide a {view.noun}."
    if "gap" in primary["verdict"]:  # otherwise the answer itself gives the count
        count = counted(rows.height, "comparison is", "comparisons are")
        text = f"{count} inconclusive, which does not mean that a {view.noun} is absent."
    elif cleared := primary.filter(verdict="no_gap").height:
        text = f"In {counted(cleared, 'comparison')}, any {view.noun} is within its margin. {text}"
    sized = rows.filter(pl.col("detectable") > 0, pl.col("margin") > 0, obstacle="wide_interval")
    if sized.is_empty():
        return text
    if (answers := sized.filter(pl.col("measure") != NON_RESPONSE)).height:
        sized = answers  # a better example than the share left unanswered
    sized = sized.sort(pl.col("detectable") / pl.col("margin"), maintain_order=True)
    typical = sized.row(sized.height // 2, named=True)
    size = amount(typical["detectable"], view.unit(typical["measure"]))
    example = "In a typical case," if sized.height > 1 else "In"
    return f"{text} {example} {where(view, typical)}, a {view.noun} under about {size} could be missed."
