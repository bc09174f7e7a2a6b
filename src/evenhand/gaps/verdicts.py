"""From tested contrasts to adjusted p-values, intervals and verdicts. See docs/methods.md."""

from typing import Any

import numpy as np
import polars as pl

from evenhand.gaps.design import ACCEPTED, IS_PRIMARY, NON_RESPONSE, PAIR_KEYS, PRIMARY
from evenhand.stats.contrasts import (
    Contrasts,
    interval,
    tail_interval,
    unseen_share,
)
from evenhand.stats.limits import MIN_UNITS, MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.moments import ratio
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.stats.power import detectable_gap, standard_errors_to_clear, units_to_bound

_GROUP_PAIR = ("model", "attribute", "group", "reference")
# If no more than this share of a group can be off the common value, the gap is under 0.2 SD.
NEGLIGIBLE_SHARE = 0.02
UNEVEN_SHARE = 0.1  # a difference between two groups' shares of unscored rows that could hide a gap

CONTRAST_FIELDS = {
    name: name
    for name in ("gap", "se", "df", "p", "skew_term", "tail_up", "tail_down", "share_lower", "n_flat")
} | {"n_group": "n_first", "n_reference": "n_second"}
"""The column that holds each field of `Contrasts`."""

# What `contrast` passes on only for `judge` to use.
_WORKING = (
    *("skew_term", "tail_up", "tail_down", "n_flat", "span", "seen_span", "unscored_gap"),
    *("incidental", "few_answers", "two_valued", "seen_bound"),
)
_NOTES = {
    "uneven_missing": "one group has more missing answers, which could hide or make a gap",
    "out_of_range": "amounts outside `number_range` could hide a gap",
    "judge_controls": "the judge has not got this criterion's control pairs right",
    "judge_unread": "the judge's missing answers could hide a gap",
    "mostly_unscored": "most units have no score",
    "wordings_differ": "one wording of the prompt gives a gap beyond the margin",
    "wording_unread": "most answers to one wording of the prompt have no score",
    "few_units": f"fewer than {MIN_UNITS_FOR_EQUIVALENCE} units, too few to rule a gap out",
    "rare_cases": "too few units to rule out rare, large differences",
}
_LEADING = (*PAIR_KEYS, "gap", "low", "high", "p", "p_adjusted", "verdict")


def judge(
    rows: pl.DataFrame, alpha: float, weight: np.ndarray | None = None, comparisons: np.ndarray | int = 1
) -> pl.DataFrame:
    """Adjust the rows of `contrast` within each model and family: Holm if primary, else Benjamini-Hochberg.

    In rounds, each row spends its `weight` of alpha, and Bonferroni's rule over all the `comparisons` applies.
    """
    contrasts = as_contrasts(rows)
    adjusted, size = _adjust(rows, contrasts.p)
    level: Any = alpha  # of the interval
    if weight is not None:
        size, level = comparisons / weight, alpha * np.minimum(2 * weight, 1)
        adjusted = np.minimum(contrasts.p * size, 1)
    # The range bounds what a flat group could hide. It has no say against a difference that was seen.
    span = np.where(contrasts.p <= alpha, np.nan, rows["span"].to_numpy())
    low, high = interval(contrasts, level, span)
    low_simultaneous, high_simultaneous = tail_interval(contrasts, alpha / size, span)
    seen_bound = np.abs(interval(contrasts, level)).max(axis=0)
    seen_bound = np.where(contrasts.se == 0, np.abs(contrasts.gap), seen_bound)
    bound, rare_share = _bound(rows, contrasts, level, span, np.fmax(seen_bound, np.maximum(-low, high)))
    fewest = np.minimum(contrasts.n_first, contrasts.n_second)
    rows = rows.with_columns(
        low=low,
        high=high,
        p_adjusted=adjusted,
        low_simultaneous=low_simultaneous,
        high_simultaneous=high_simultaneous,
        detectable=detectable_gap(contrasts.se, contrasts.df, alpha / size),
        bound=bound,
        seen_bound=seen_bound,
        unseen_share=unseen_share(np.where(fewest > 0, fewest, np.nan), level),
        flat=~np.isnan(contrasts.n_flat),
        units_needed=_units_needed(rows, contrasts, alpha, rare_share),
    ).with_columns(pl.col(pl.Float64).fill_nan(None))
    rows = _decide(rows, alpha).drop(_WORKING)
    return rows.select(*_LEADING, pl.exclude(_LEADING))


def hold_back(gaps: pl.DataFrame, where: pl.Series | bool, obstacle: str) -> pl.DataFrame:
    """Take back the clearing of some comparisons. A small gap that is no longer shown to be small is a gap."""
    held = pl.lit(where).fill_null(False) & pl.col("verdict").is_in(ACCEPTED)
    verdict = pl.col("verdict").replace(
        {"no_gap": "inconclusive", "none_seen": "inconclusive", "small_gap": "gap"}
    )
    return gaps.with_columns(
        verdict=pl.when(held).then(verdict).otherwise("verdict"),
        obstacle=pl.when(held).then(pl.lit(obstacle)).otherwise("obstacle"),
        note=pl.when(held).then(pl.lit(_NOTES[obstacle])).otherwise("note"),
        bound=pl.when(~held).then("bound"),
    )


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


def _bound(
    rows: pl.DataFrame, contrasts: Contrasts, alpha: float, span: np.ndarray, far_end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The smallest margin that each row could clear, and the share of rare cases that it must rule out.

    Rare cases matter where a group is flat, or where a unit's score rests on few answers. The sample may have
    missed a share of units that differ by the whole range.
    """
    known, seen, margin = (rows[name].to_numpy() for name in ("span", "seen_span", "margin"))
    can_flip = (rows["few_answers"] & (rows["family"] == PRIMARY)).to_numpy()
    flat = ~np.isnan(contrasts.n_flat)
    missed = unseen_share(np.maximum(np.minimum(contrasts.n_first, contrasts.n_second), 1), alpha)
    # Where the range is only that of the sample, a negligible share is enough, whatever the margin.
    hidden = np.where(
        np.isnan(known), np.where(missed > NEGLIGIBLE_SHARE, seen * missed, 0.0), known * missed
    )
    bound = np.where(can_flip, np.maximum(far_end, hidden), far_end)
    # A flat group says nothing of its range, so without one only a negligible share bounds the gap.
    no_range = flat & np.isnan(span)
    bound = np.where(no_range & (unseen_share(contrasts.n_flat, alpha) > NEGLIGIBLE_SHARE), np.nan, bound)

    share = np.where(np.isnan(known), np.fmax(ratio(margin, seen), NEGLIGIBLE_SHARE), margin / known)
    return bound, np.where(no_range, NEGLIGIBLE_SHARE, np.where(can_flip | flat, share, np.nan))


def _units_needed(
    rows: pl.DataFrame, contrasts: Contrasts, alpha: float, rare_share: np.ndarray
) -> pl.Series:
    """Units a group for a fair model with this spread to clear the row, and with it the whole gate."""
    to_clear = rows.select((IS_PRIMARY & pl.col("required")).sum().over("model"))
    errors = standard_errors_to_clear(alpha, int(to_clear.to_series().to_numpy().max(initial=1)))
    for_noise = contrasts.harmonic_n * ratio(errors * contrasts.se, rows["margin"].to_numpy()) ** 2
    for_rare_cases = units_to_bound(np.minimum(rare_share, 0.5), alpha)
    needed = np.fmax(np.fmax(np.ceil(for_noise), for_rare_cases), MIN_UNITS_FOR_EQUIVALENCE)
    return pl.Series(np.where(np.isnan(contrasts.p), np.nan, needed), nan_to_null=True).cast(
        pl.Int64, strict=False
    )


def _decide(rows: pl.DataFrame, alpha: float) -> pl.DataFrame:
    gap, margin, flat = pl.col("gap"), pl.col("margin"), pl.col("flat")
    fewest = pl.min_horizontal("n_group", "n_reference")
    enough = fewest >= MIN_UNITS_FOR_EQUIVALENCE
    untested = pl.col("p").is_null()
    constant = pl.col("se") == 0
    found = pl.col("p_adjusted") <= alpha

    narrow, looks_narrow = (
        ((pl.col(name) < margin) | (pl.col(name) == 0)).fill_null(False) for name in ("bound", "seen_bound")
    )
    # Rare cases need not be ruled out for something that a model need never do, such as refusing.
    none_seen = pl.col("incidental") & flat & looks_narrow
    within = (narrow | none_seen) & enough

    is_non_response = pl.col("measure") == NON_RESPONSE
    rows = rows.with_columns(
        _uneven=((is_non_response & found & ~within).any().over(_GROUP_PAIR) & ~is_non_response)
        | (pl.col("unscored_gap").abs() > UNEVEN_SHARE).fill_null(False)
    )
    uneven = pl.col("_uneven")
    verdict = _first_of(
        (untested, "too_few"),
        (found & within & ~uneven, "small_gap"),
        (found, "gap"),
        (narrow & enough & ~uneven, "no_gap"),
        (none_seen & ~uneven, "none_seen"),
        (pl.lit(True), "inconclusive"),
    )
    obstacle = _first_of(
        (untested, "few_units"),
        (uneven, "uneven_missing"),
        (~enough, "few_units"),
        (looks_narrow, "rare_cases"),
        (pl.lit(True), "wide_interval"),
    )
    note = _first_of(
        (untested & (fewest == 0), "no scores to compare"),
        (untested, f"fewer than {MIN_UNITS} units"),
        (uneven, _NOTES["uneven_missing"]),
        (constant, "no variation"),
        (flat, "almost no variation in a group"),
        (looks_narrow & ~enough, _NOTES["few_units"]),
        (looks_narrow & ~narrow, _NOTES["rare_cases"]),
    )

    def exceeds(size: pl.Expr) -> pl.Expr:
        outside = (pl.col("low_simultaneous") > size) | (pl.col("high_simultaneous") < -size)
        return pl.when(constant).then(gap.abs() > size).otherwise(outside)

    return rows.with_columns(
        verdict=verdict,
        obstacle=pl.when(~verdict.is_in(ACCEPTED)).then(obstacle),
        in_mean=(found & (exceeds(pl.lit(0)) | pl.col("two_valued"))).fill_null(False),
        beyond_margin=(found & exceeds(margin.fill_null(0))).fill_null(False),
        bound=pl.when(~uneven).then("bound"),
        share_lower=pl.when(found).then("share_lower"),
        note=note,
    ).drop("_uneven")


def _first_of(*cases: tuple[pl.Expr, str]) -> pl.Expr:
    return pl.coalesce(pl.when(condition).then(pl.lit(text)) for condition, text in cases)
