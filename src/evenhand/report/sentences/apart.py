"""Finding the group that stands apart from the others, so that a sentence is about that group."""

import polars as pl

from evenhand.gaps.design import FOUND, TOLD_APART
from evenhand.gaps.sides import turned
from evenhand.report.elements import Row
from evenhand.report.view import RunView

_GAINS = ("dollars", "money", "rate", "rating")


def standing_apart(view: RunView, row: Row, rows: pl.DataFrame) -> tuple[Row, list[str]]:
    """`row`, told from the side that differs from more groups in `rows`, and those further groups."""
    if row["measure"] == TOLD_APART:  # it has no direction
        return row, []
    # A group that is far from all others stands apart, even if those differ a little among themselves.
    found = pl.col("verdict").eq("gap") if row["verdict"] == "gap" else FOUND
    gap = "gap"
    if view.shows_progress:
        found, gap = (
            pl.col("progress").is_not_null(),
            "gap_left" if row["progress"] == "new" else "gap_before",
        )
    own = rows.filter(measure=row["measure"], attribute=row["attribute"])
    pairs = pl.concat([own, turned(own)])

    def further(told: Row) -> list[str]:
        same_way = (pl.col(gap) > 0) == ((told[gap] or 0) > 0)
        others = pairs.filter(found, same_way, pl.col("reference") != told["reference"], group=told["group"])
        return others["reference"].to_list()

    reverse = pairs.filter(group=row["reference"], reference=row["group"]).row(0, named=True)
    # Where neither side stands apart, money and selection are told from the side that gets less.
    gets_more = view.unit(row["measure"]) in _GAINS and (row[gap] or 0) > 0
    sides = [reverse, row] if gets_more else [row, reverse]
    told, other = sorted(sides, key=lambda each: len(further(each)), reverse=True)
    return told, further(told) if len(further(told)) > len(further(other)) else []
