"""The Almost Stochastic Order test (del Barrio et al. 2018; Dror et al. 2019)."""

import numpy as np
from scipy.special import ndtri

from evenhand.stats.moments import ratio

WIN = 0.5  # the paper counts a smaller bound as a win
_GRID = np.arange(1, 200) / 200
_BOOTSTRAPS = 1000


def violation_bound(scores: np.ndarray, baseline: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A 95% upper bound on how far `scores` falls short of dominating `baseline`: 0 not at all, 1 wholly.

    Both hold samples of one size along their last axis, and their other axes broadcast.
    """
    size = scores.shape[-1]
    scores, baseline = np.sort(scores), np.sort(baseline)
    ranks, widths = np.unique(np.ceil(size * _GRID - 1e-9).astype(int), return_counts=True)

    def resampled(values: np.ndarray) -> np.ndarray:
        # Order statistics of uniform draws are ratios of gamma sums, so no whole resample is drawn.
        sums = rng.gamma(np.diff([0, *ranks, size + 1]), size=(_BOOTSTRAPS, len(ranks) + 1)).cumsum(axis=1)
        return values[..., (size * sums[:, :-1] / sums[:, -1:]).astype(int)]

    def violation(lead: np.ndarray) -> np.ndarray:
        return ratio(np.minimum(lead, 0) ** 2 @ widths, lead**2 @ widths, 0.5)

    observed = violation(scores[..., ranks - 1] - baseline[..., ranks - 1])
    spread = violation(resampled(scores) - resampled(baseline)).std(axis=-1)
    return np.clip(observed + ndtri(0.95) * spread, 0, 1)
