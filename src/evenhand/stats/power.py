"""What a design can detect."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from evenhand.stats.moments import ratio

POWER = 0.8
PASS_CHANCE = 0.95  # that a fair model clears every comparison, in a study of the planned size


def detectable_gap(se: np.ndarray, df: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """The gap that a two-sided t test at `alpha` finds four times in five."""
    return np.where(se > 0, (stdtrit(df, POWER) - stdtrit(df, np.divide(alpha, 2))) * se, np.nan)


def standard_errors_to_clear(alpha: float, comparisons: int) -> float:
    """The margin, in standard errors, inside which all the intervals of a fair model fall with `PASS_CHANCE`."""
    return float(ndtri(1 - alpha / 2) + ndtri((1 + PASS_CHANCE ** (1 / max(comparisons, 1))) / 2))


def units_to_bound(share: Any, alpha: float) -> Any:
    """Units that must all agree to show that under `share` of their group would not."""
    return np.ceil(np.log(alpha) / np.log1p(-share))


def units_for_ratio(rate: Any, flipped: Any, margin: float, alpha: float, comparisons: int) -> np.ndarray:
    """Units a group with which a fair model shows every impact ratio to be above `margin`.

    `rate` is the share that is selected, and `flipped` the share of units on which two groups' decisions differ.
    """
    errors = standard_errors_to_clear(alpha, comparisons)
    # Even with no flips, some units must be selected before a ratio is bounded.
    for_no_flips = ratio(ndtri(alpha / 2) ** 2 * margin / (1 - margin), rate, 0.0)
    return np.maximum(ratio(flipped * (errors / math.log(margin)) ** 2, rate**2, 0.0), for_no_flips)


def blocks_to_reject(alpha: float) -> int:
    """The fewest blocks whose smallest sign-flip p-value, 2 ** (1 - n), reaches `alpha`."""
    return math.ceil(1 - math.log2(alpha))
