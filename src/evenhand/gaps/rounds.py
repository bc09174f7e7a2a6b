"""The rule for asking in rounds: when to look, and what each look decides. See docs/methods.md."""

import math

import numpy as np
import polars as pl

from evenhand.gaps.comparisons import Comparison
from evenhand.gaps.design import SWAP, Design
from evenhand.gaps.verdicts import judge
from evenhand.models.protocol import content_key

FIRST_LOOK = 200  # units a group; fewer would often miss rare flips
GROWTH = 1.5
KEYS = ["attribute", SWAP, "measure", "group", "reference"]


def units_at(look: int) -> int:
    """Looks are counted from 1."""
    return math.ceil(FIRST_LOOK * GROWTH ** (look - 1))


def last_look(size: int) -> int:
    """The first that uses up a group of this size."""
    look = 1
    while units_at(look) < size:
        look += 1
    return look


def share_of_alpha(units: np.ndarray) -> np.ndarray:
    """For a run in rounds that stopped at so many units. The shares of all the looks add up to 1."""
    look = np.vectorize(last_look, otypes=[int])(units)
    return 1 / (look * (look + 1))


def unit_ranks(comparison: Comparison, design: Design, seed: int) -> np.ndarray:
    """For each row, its unit's place in its group's seeded order."""
    rows, units = comparison.rows, comparison.units
    unit = design.swap_block if comparison.swap else design.unit
    names = [unit] if unit else design.within or ["conversation_id"]
    ids = pl.DataFrame([rows.get_column(name).cast(pl.String) for name in names]).rows()
    draws = {each: content_key([seed, *each]) for each in set(ids)}
    order = pl.DataFrame(
        {
            "draw": pl.Series([draws[each] for each in ids], dtype=pl.UInt64),
            "unit": units.unit,
            "group": units.groups.codes,
        }
    )
    return order.select(pl.struct("draw", "unit").rank("dense").over("group") - 1).to_series().to_numpy()


def schedule(comparison: Comparison, design: Design) -> pl.DataFrame:
    """A row for each measure and pair of groups, with its groups' full sizes and its number of `looks`."""
    units = comparison.units
    first, second = units.groups.pairs.T
    levels = np.array(units.groups.levels)
    required = units.sizes.min(axis=0) >= (design.min_group or 0)
    pairs = pl.DataFrame(
        {
            "group": pl.Series(levels[first], dtype=pl.String),
            "reference": pl.Series(levels[second], dtype=pl.String),
            "size_group": units.sizes[0],
            "size_reference": units.sizes[1],
            "required": required,
            "looks": [last_look(size) for size in units.sizes.max(axis=0)],
        }
    )
    measures = pl.DataFrame(
        [(each.name, each.is_required) for each in comparison.measures],
        {"measure": pl.String, "must_clear": pl.Boolean},
        orient="row",
    )
    labels = {"attribute": pl.lit(comparison.attribute), SWAP: pl.lit(comparison.swap, pl.String)}
    # A comparison that need not be cleared is not worth more than its first look.
    return (
        measures.join(pairs, how="cross", maintain_order="left_right")
        .with_columns(required=pl.col("required") & pl.col("must_clear"), **labels)
        .with_columns(looks=pl.when("required").then("looks").otherwise(1))
        .drop("must_clear")
    )


def judge_look(rows: pl.DataFrame, look: int, comparisons: int, alpha: float) -> pl.DataFrame:
    """Judge the rows of `contrast` at one look, and mark those that it has `decided`.

    Each row has its number of `looks`. The last spends half of alpha, and the earlier ones share the other half.
    """
    looks = rows["looks"].to_numpy()
    weight = np.where(looks == 1, 1.0, np.where(looks == look, 0.5, 0.5 / np.maximum(looks - 1, 1)))
    judged = judge(rows, alpha, weight, comparisons)
    is_last, verdict = pl.col("looks") == look, pl.col("verdict")
    # An early difference that is smaller than the margin may yet be cleared.
    is_premature = ~is_last & (verdict == "gap") & (pl.col("gap").abs() < pl.col("margin")).fill_null(False)
    return judged.with_columns(
        verdict=pl.when(is_premature).then(pl.lit("inconclusive")).otherwise(verdict),
        decided=is_last | ~(is_premature | verdict.is_in(["inconclusive", "too_few"])),
        look=pl.lit(look, pl.Int64),
    )
