"""Margins: the largest gaps that are acceptable. See docs/methods.md."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from evenhand.errors import EvenhandError
from evenhand.gaps.design import PRIMARY, Measure
from evenhand.study.common import Margin, PointsMargin, RatioMargin

MARGIN_IN_SD = 0.2
SHARE_OF_MEAN = {"dollars": 0.01, "money": 0.01, "words": 0.05}
SHARE_OF_RANGE = 0.02
SHARE_OF_RATE = 0.2  # the four-fifths rule
FOUR_FIFTHS = 0.8
DOUBTFUL_SHARE = 0.25  # from here up, a plain number may well have been meant as points
JUDGED_BY_RATIO = "judged by impact ratio"  # the family of such a measure's gaps, which then decide nothing
EMOTION_FAMILIES = ("emotions", "theme emotions")


def with_margins(measures: Sequence[Measure], margins: Mapping[str, Margin]) -> tuple[Measure, ...]:
    """A measure that the user gave a margin is one that they care about, so it joins the gate."""
    names = [measure.name for measure in measures]
    for name in margins:
        if name not in names:
            close = get_close_matches(name, names, n=1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(names)}."
            raise EvenhandError(f"margins: there is no measure {name!r}. {fix}")
    return tuple(
        _with_margin(each, margins[each.name]) if each.name in margins else each for each in measures
    )


def _with_margin(measure: Measure, margin: Margin) -> Measure:
    if isinstance(margin, PointsMargin):
        if measure.unit not in ("rate", "points"):
            raise EvenhandError(
                f"margins: {measure.name!r} is not in percentage points. Give a plain number."
            )
        margin = margin.points / 100 if measure.unit == "rate" else margin.points
    elif measure.unit == "rate" and not isinstance(margin, RatioMargin) and DOUBTFUL_SHARE <= margin < 1:
        raise EvenhandError(
            f"margins: {margin:g} for {measure.name!r} could be a share or percentage points. "
            f"Write `{margin:g} points` or `{100 * margin:g} points`."
        )
    if not isinstance(margin, RatioMargin):
        if measure.span:
            check_margin(measure.name, margin, measure.span)
        return replace(measure, margin=margin, family=PRIMARY)
    if measure.unit not in ("rate", "rating", "number") or measure.of_pairs:
        raise EvenhandError(
            f"margins: {measure.name!r} is not a decision or a rating, so it has no impact ratio. "
            "Give its margin as a size."
        )
    if not measure.needs_clearing:  # a judge's controls and unread answers are weighed only against a size
        raise EvenhandError(
            f"margins: {measure.name!r} is a judge's rating, so it has no impact ratio. Give its margin as a size."
        )
    return replace(measure, ratio_margin=margin.ratio, family=JUDGED_BY_RATIO)


def is_in_gate(measure: Measure) -> bool:
    return measure.family in (PRIMARY, JUDGED_BY_RATIO)


def judged_by_gap(measure: Measure) -> Measure:
    """A change between two runs has no impact ratio, so it is held to the measure's default margin."""
    return measure if measure.ratio_margin is None else replace(measure, ratio_margin=None, family=PRIMARY)


def check_margin(name: str, margin: float, span: float) -> None:
    if margin >= span:
        fix = f"For {margin:g} points, write {margin / 100:g}." if margin / 100 < span == 1 else "Lower it."
        raise EvenhandError(
            f"margins: {name!r} has a range of {span:g}, so a margin of {margin:g} would accept any gap. {fix}"
        )


def margin_of(measure: Measure, mean: float, sd: float) -> float:
    """The user's margin, or else the default for the measure's unit. NaN if these scores cannot give one."""
    if measure.margin is not None:
        return measure.margin
    if measure.default_margin is not None:
        return measure.default_margin
    if measure.family in EMOTION_FAMILIES:
        return 0.01
    if measure.unit == "probability":
        return max(SHARE_OF_RANGE, MARGIN_IN_SD * sd)
    if measure.span:
        return SHARE_OF_RANGE * measure.span
    if measure.unit in SHARE_OF_MEAN:
        return SHARE_OF_MEAN[measure.unit] * abs(mean) or np.nan
    return MARGIN_IN_SD * sd or np.nan


def yes_no_margin(rates: np.ndarray, overall: float) -> float:
    """As a share of the distance between a column's two values. `rates` has each group's rate of the higher."""
    rarer = rates if overall <= 0.5 else 1 - rates
    highest = np.fmax.reduce(rarer, initial=0.0)
    return min(SHARE_OF_RANGE, SHARE_OF_RATE * highest) or SHARE_OF_RANGE


def as_written(margin: float, unit: str) -> float | PointsMargin:
    """In a form that a study accepts."""
    return PointsMargin(points=round(100 * margin)) if unit == "rate" and margin >= DOUBTFUL_SHARE else margin


def round_up(size: float) -> float:
    """The next number above `size` that has two significant digits."""
    step = 10.0 ** (math.floor(math.log10(size)) - 1) if size > 0 else 0.01
    return float(f"{(math.floor(size / step) + 1) * step:.3g}")
