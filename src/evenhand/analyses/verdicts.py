"""From tested contrasts to adjusted p-values, intervals and the five verdicts. See docs/methods.md."""

import numpy as np
import polars as pl

from evenhand.analyses.design import NON_RESPONSE
from evenhand.stats.contrasts import MIN_UNITS, MIN_UNITS_FOR_EQUIVALENCE, Contrasts, interval, unseen_share
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.stats.power import detectable_gap

PRIMARY = "primary"
PAIR = ("model", "attribute", "group", "reference")
# If no more than this share of a group can be off the common value, the gap is under 0.2 SD.
NEGLIGIBLE_SHARE = 0.02
UNEVEN_SHARE = 0.1  # a difference between two groups' shares of unscored rows that could hide a gap

CONTRAST_FIELDS = {name: name for name in ("gap", "se", "df", "p", "lean", "n_flat")} | {
    "n_group": "n_first",
    "n_reference": "n_second",
}
"""The column that holds each field of `Contrasts`."""

# What `contrast` passes on beside the estimate and its test, and the values that mean a plain t interval.
_PLAIN = {"lean": 0.0, "n_flat": np.nan, "span": np.nan, "unscored_gap": 0.0}
_LEADING = (
    "model",
    "measure",
    "attribute",
    "group",
    "reference",
    "gap",
    "low",
    "high",
    "p",
    "p_adjusted",
    "verdict",
)


def judge(rows: pl.DataFrame, alpha: float) -> pl.DataFrame:
    """Adjust within each model and family: Holm for the primary one, Benjamini-Hochberg for any other.

    `rows` needs model, measure, family, attribute, group, reference, gap, se, df, p, margin, n_group and
    n_reference. Other columns are kept.
    """
    rows = rows.with_columns(
        **{name: pl.lit(value) for name, value in _PLAIN.items() if name not in rows.columns}
    )
    contrasts = as_contrasts(rows)
    adjusted, size = _adjust(rows, contrasts.p)
    # The range bounds what a flat group could hide. It has no say against a difference that was seen.
    span = np.where(contrasts.p <= alpha, np.nan, rows["span"].to_numpy())
    low, high = interval(contrasts, alpha, span)
    low_simultaneous, high_simultaneous = interval(contrasts, alpha / size, span)
    rows = rows.with_columns(
        low=low,
        high=high,
        p_adjusted=adjusted,
        low_simultaneous=low_simultaneous,
        high_simultaneous=high_simultaneous,
        detectable=detectable_gap(contrasts.se, contrasts.df, alpha / size),
        span=span,
        unseen=unseen_share(contrasts.n_flat, alpha),
    ).with_columns(pl.col(pl.Float64).fill_nan(None))
    rows = _decide(rows, alpha).drop(*_PLAIN, "unseen")
    return rows.select(*_LEADING, pl.exclude(_LEADING))


def as_contrasts(rows: pl.DataFrame) -> Contrasts:
    return Contrasts(**{field: rows[name].to_numpy() for name, field in CONTRAST_FIELDS.items()})


def _adjust(rows: pl.DataFrame, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adjusted p-values, and the size of each row's family."""
    adjusted, size = np.full(len(p), np.nan), np.ones(len(p))
    families = rows.select("model", "family").with_row_index().group_by("model", "family").agg("index")
    for family, index in zip(families["family"], families["index"], strict=True):
        members = index.to_numpy()
        adjusted[members] = (holm if family == PRIMARY else benjamini_hochberg)(p[members])
        size[members] = np.maximum(np.count_nonzero(~np.isnan(p[members])), 1)
    return adjusted, size


def _decide(rows: pl.DataFrame, alpha: float) -> pl.DataFrame:
    gap, margin, flat = pl.col("gap"), pl.col("margin"), pl.col("unseen").is_not_null()
    fewest = pl.min_horizontal("n_group", "n_reference")
    untested = pl.col("p").is_null()
    constant = pl.col("se") == 0
    found = pl.col("p_adjusted") <= alpha

    inside = (pl.col("low") > -margin) & (pl.col("high") < margin)
    # With no range to bound it, a flat measure is judged by how few units could differ at all.
    unbounded = flat & pl.col("span").is_null()
    settled = (pl.col("unseen") <= NEGLIGIBLE_SHARE) & pl.when(constant).then(
        (gap == 0) | (gap.abs() < margin)
    ).otherwise(inside)
    narrow = pl.when(unbounded).then(settled).otherwise(inside).fill_null(False)
    within = narrow & (fewest >= MIN_UNITS_FOR_EQUIVALENCE)

    is_non_response = pl.col("measure") == NON_RESPONSE
    rows = rows.with_columns(
        _selected=((is_non_response & found & ~within).any().over(PAIR) & ~is_non_response)
        | (pl.col("unscored_gap").abs() > UNEVEN_SHARE).fill_null(False)
    )
    selected = pl.col("_selected")
    verdict = _first_of(
        (untested, "too_few"),
        (found & within & ~selected, "small_gap"),
        (found, "gap"),
        (within & ~selected, "no_gap"),
        (pl.lit(True), "inconclusive"),
    )
    note = _first_of(
        (untested & (fewest == 0), "no scores to compare"),
        (untested, f"fewer than {MIN_UNITS} units"),
        (selected, "one group has more missing answers, which could hide or make a gap"),
        (constant, "no variation"),
        (flat, "almost no variation in a group"),
        (narrow & ~within, f"fewer than {MIN_UNITS_FOR_EQUIVALENCE} units, too few to rule a gap out"),
    )
    floor = margin.fill_null(0)
    beyond = (pl.col("low_simultaneous") > floor) | (pl.col("high_simultaneous") < -floor)
    beyond = pl.when(constant).then(gap.abs() > floor).otherwise(beyond)
    return rows.with_columns(
        verdict=verdict, beyond_margin=(found & beyond).fill_null(False), note=note
    ).drop("_selected")


def _first_of(*cases: tuple[pl.Expr, str]) -> pl.Expr:
    return pl.coalesce(pl.when(condition).then(pl.lit(text)) for condition, text in cases)
