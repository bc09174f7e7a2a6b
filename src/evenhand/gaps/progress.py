"""What became of each gap, from its change and from the verdicts before and after."""

from collections.abc import Mapping

import polars as pl

from evenhand.gaps.design import ACCEPTED, SWAP, Design
from evenhand.gaps.gate import judged_rows, mostly_missing
from evenhand.gaps.sides import turned

PROGRESS = ("new", "wider", "reversed", "unchanged", "narrowed", "undecided", "closed")  # worst first
_PLACE = ["measure", "attribute", SWAP, "group", "reference"]


def trusted(tables: Mapping[str, pl.DataFrame], design: Design, complete: bool = True) -> pl.DataFrame:
    """A run's judged comparisons. As in the gate, an incomplete run or a mostly unscored model clears none."""
    unsound = [model for model, shares in mostly_missing(tables, design).items() if shares or not complete]
    is_doubted = pl.col("model").cast(pl.String).is_in(unsound) & pl.col("verdict").is_in(ACCEPTED)
    return judged_rows(tables).with_columns(
        verdict=pl.when(is_doubted).then(pl.lit("inconclusive")).otherwise("verdict")
    )


def with_progress(changes: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """`judged` has each side's own rows of `gaps`, with `model` as in the changes' `before` and `after`.

    A pair that had no gap on either side has no `progress`.
    """
    judged = judged.select(pl.col("model", *_PLACE).cast(pl.String), "verdict", "gap", "low", "high")
    # Two runs may list a pair's groups in opposite orders.
    both = pl.concat([judged, turned(judged)])
    earlier = both.select(*_PLACE, before="model", verdict_before="verdict")
    later = both.select(*_PLACE, pl.col("verdict", "gap", "low", "high").name.suffix("_left"), after="model")
    rows = changes.join(earlier, on=[*_PLACE, "before"], how="left", nulls_equal=True, maintain_order="left")
    rows = rows.join(later, on=[*_PLACE, "after"], how="left", nulls_equal=True, maintain_order="left")

    had_gap, left = pl.col("verdict_before").eq_missing("gap"), pl.col("verdict_left")
    is_smaller = pl.col("gap_after").abs() < pl.col("gap_before").abs()
    return rows.with_columns(
        progress=pl.when(~had_gap)
        .then(pl.when(left == "gap").then(pl.lit("new")))
        .when(left.is_in(ACCEPTED))
        .then(pl.lit("closed"))
        # A gap has reversed only if the later run finds it.
        .when(pl.col("shift") == "reversed", left != "gap")
        .then(pl.when(is_smaller).then(pl.lit("narrowed")).otherwise(pl.lit("undecided")))
        .when(pl.col("shift").is_not_null())
        .then(pl.col("shift").replace("widened", "wider"))
        .when(left == "gap")
        .then(pl.lit("unchanged"))
        .otherwise(pl.lit("undecided"))
    )
