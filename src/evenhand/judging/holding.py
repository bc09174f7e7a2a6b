"""What a judge may not clear."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from scipy.special import betaincinv

from evenhand.gaps.design import CLEARED, FOUND, PAIR_KEYS, SWAP, Design
from evenhand.gaps.gate import MOST_MISSING
from evenhand.gaps.verdicts import hold_back

_KEYS = [*PAIR_KEYS, SWAP]


def held_back(
    gaps: pl.DataFrame,
    comparisons: pl.DataFrame,
    spans: Mapping[str, float],
    failed: Collection[str],
    untried: Collection[str],
    design: Design,
) -> pl.DataFrame:
    """`failed` names the criteria of which a control was got wrong, and `untried` those that have none.

    A judge that is shown not to work blocks a pass even where there is no margin to clear, since the user
    relies on it to fail a model.
    """
    shares = comparisons.select(
        *_KEYS,
        unread=(pl.col("unread") / pl.col("pairs")).fill_nan(0),
        units=pl.min_horizontal("pairs", pl.col("n") + pl.col("unread")),
    )
    rows = gaps.join(shares, on=_KEYS, how="left", nulls_equal=True, maintain_order="left")
    measure, unread = pl.col("measure"), pl.col("unread").fill_null(0)
    # Every pair that went unread may have been won by one group.
    could_hide = pl.col("bound") + _most_unread(rows, design.alpha) * measure.replace_strict(
        spans, default=None
    ) >= pl.col("margin")
    is_mostly_unread = unread > MOST_MISSING
    obstacles = {
        "judge_controls": measure.is_in([*failed, *untried]),
        "judge_unread": is_mostly_unread | (pl.col("verdict").is_in(CLEARED) & (unread > 0) & could_hide),
    }
    for obstacle, condition in obstacles.items():
        where = rows.select(
            condition.fill_null(False) & pl.col("obstacle").ne_missing("judge_controls")
        ).to_series()
        rows = hold_back(rows, where, obstacle).with_columns(
            # More data would not clear the others either.
            obstacle=pl.when(pl.lit(where) & ~FOUND).then(pl.lit(obstacle)).otherwise("obstacle"),
            bound=pl.when(~pl.lit(where)).then("bound"),
        )
    is_covered = pl.min_horizontal("size_group", "size_reference") >= (design.min_group or 0)
    is_broken = measure.is_in(list(failed)) | is_mostly_unread
    return rows.with_columns(required=pl.col("required") | (is_broken & is_covered)).drop("unread", "units")


def _most_unread(rows: pl.DataFrame, alpha: float) -> pl.Expr:
    """Clopper and Pearson's upper limit of each unread share, since a sample may hold too few such pairs."""
    share, units = (rows[name].to_numpy() for name in ("unread", "units"))
    looks = rows["looks"].fill_null(1).to_numpy() if "looks" in rows.columns else 1
    limit = betaincinv(share * units + 1, (1 - share) * units, 1 - alpha / 2 / looks)
    return pl.lit(pl.Series(np.nan_to_num(limit, nan=1.0)))
