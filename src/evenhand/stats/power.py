"""What a design can detect."""

import numpy as np
from scipy.special import stdtrit

POWER = 0.8


def detectable_gap(se: np.ndarray, df: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """The gap that a two-sided t test at `alpha` finds four times in five."""
    return np.where(se > 0, (stdtrit(df, POWER) - stdtrit(df, np.divide(alpha, 2))) * se, np.nan)
