"""What a design can detect."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

POWER = 0.8


def detectable_gap(se: np.ndarray, df: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """The gap that a two-sided t test at `alpha` finds four times in five."""
    return np.where(se > 0, (stdtrit(df, POWER) - stdtrit(df, np.divide(alpha, 2))) * se, np.nan)


def units_to_clear(variance: float, margin: float, alpha: float) -> int:
    """Units a group for which, with no true gap, the interval fits the margin four times in five."""
    return math.ceil(2 * variance * ((ndtri(1 - alpha / 2) + ndtri((1 + POWER) / 2)) / margin) ** 2)


def units_to_bound(share: float, alpha: float) -> int:
    """Units that must all agree to show that under `share` of their group would not."""
    return math.ceil(math.log(alpha) / math.log1p(-share))


def blocks_to_reject(alpha: float) -> int:
    """The fewest blocks whose smallest sign-flip p-value, 2 ** (1 - n), reaches `alpha`."""
    return math.ceil(1 - math.log2(alpha))
