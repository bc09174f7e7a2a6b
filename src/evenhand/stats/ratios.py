"""Score intervals for the ratio of two rates: Koopman (1984) for separate units, Tang and others (2003) for pairs.

A unit's score may be any share from 0 to 1. A share varies less than a yes or no with the same mean, so the
intervals stay valid when a unit has several decisions or a probability. See docs/methods.md.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from evenhand.stats.moments import ratio

_LOG_RANGE = 20.0
_HALVINGS = 40


@dataclass(frozen=True)
class Counts:
    """`x` of a group's `n` units are selected, and `y` of the other group's `m`. The arrays have one shape."""

    x: np.ndarray
    n: np.ndarray
    y: np.ndarray
    m: np.ndarray
    both: np.ndarray | None = None  # if the two groups have the same units, those selected under each

    @property
    def ratio(self) -> np.ndarray:
        return ratio(self.x * self.m, self.y * self.n, np.inf)

    def variance(self, t: np.ndarray) -> np.ndarray:
        """Of `x / n - t y / m`, at the likeliest rates whose ratio is t."""
        x, n, y, m = self.x, self.n, self.y, self.m
        if self.both is None:
            a, b, c = (n + m) * t, -(n * t + x + m + y * t), x + y
            rate = 2 * c / (-b + np.sqrt(np.maximum(b * b - 4 * a * c, 0)))
            return t * rate * (1 - t * rate) / n + t * t * rate * (1 - rate) / m
        only_other, either = y - self.both, x + y - self.both
        a, b, c = 1 + t, y * t * t - (x + 2 * only_other), only_other * (1 - t) * either
        expected_only_other = (-b + np.sqrt(np.maximum(b * b - 4 * a * c, 0))) / (2 * a)
        return ((1 + t) * expected_only_other + (t - 1) * either) / n**2


@dataclass(frozen=True)
class AddedVariance:
    """What a second source of chance, such as the choice of names, adds to the variance of a rate."""

    variance: np.ndarray | float = 0.0
    df: np.ndarray | float = 1.0


_NOTHING = AddedVariance()


def ratio_limit(
    counts: Counts,
    tail: np.ndarray | float,
    upper: bool,
    ours: AddedVariance = _NOTHING,
    theirs: AddedVariance = _NOTHING,
) -> np.ndarray:
    """The limit that the true ratio passes with chance `tail`. Every group needs a unit."""
    # Each part of the variance has its own critical value (Banerjee 1961).
    added = [stdtrit(each.df, tail) ** 2 * each.variance for each in (ours, theirs)]

    def is_below_limit(t: np.ndarray) -> np.ndarray:
        excess = counts.x / counts.n - t * counts.y / counts.m
        allowed = np.sqrt(ndtri(tail) ** 2 * np.maximum(counts.variance(t), 0) + added[0] + t * t * added[1])
        return excess >= -allowed if upper else excess > allowed

    limit = _bisect(is_below_limit, counts.x.shape)
    return np.where(counts.y > 0, limit, np.inf) if upper else np.where(counts.x > 0, limit, 0.0)


def _bisect(is_below: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    low, high = np.full(shape, -_LOG_RANGE), np.full(shape, _LOG_RANGE)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        below = is_below(np.exp(middle))
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.exp(low)
