"""Differences between groups of independent units, for many outcomes at once. See docs/methods.md."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import betaln, ndtr, stdtr, stdtrit

from evenhand.stats.moments import ROUNDING, Moments, magnitude, moments, ratio
from evenhand.stats.sign_flip import sign_flip_p

MIN_UNITS = 5  # to test a group
MIN_UNITS_FOR_EQUIVALENCE = 20
MIN_UNUSUAL = 5  # a group with fewer units off its usual value is flat: its spread is not really measured

# Standard errors by which a skew must differ from zero to be allowed for.
_SHARED_SKEW_Z = 3.0
_OWN_SKEW_Z = 1.645


@dataclass(frozen=True)
class Contrasts:
    """First minus second, in arrays of one shape. `p` is NaN where there are too few units to test."""

    gap: np.ndarray
    se: np.ndarray
    df: np.ndarray
    p: np.ndarray
    lean: np.ndarray  # how the squared standard error grows as the truth lies further above `gap`
    n_flat: np.ndarray  # the units in the smaller flat group; NaN if neither is flat
    n_first: np.ndarray
    n_second: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence["Contrasts"]) -> "Contrasts":
        return cls(*(np.vstack([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def between(values: np.ndarray, codes: np.ndarray, groups: int, pairs: np.ndarray) -> Contrasts:
    """Welch's test with a variance floor and an allowance for skew. Results are pairs x outcomes.

    `values` has one row per unit, `codes` is each unit's group, and `pairs` has rows of (first, second).
    """
    each = moments(values, codes, groups)
    first, second = np.asarray(pairs).T
    n_first, n_second = each.n[first], each.n[second]
    gap = each.mean[first] - each.mean[second]
    gap[np.abs(gap) <= ROUNDING * magnitude(values)] = 0.0

    noise, tilt, flat = _floored_noise(each), _skew_allowance(each), _flat_sizes(each)
    variance = noise[first] + noise[second]
    shares = ratio(noise[first], variance), ratio(noise[second], variance)
    df = 1 / (ratio(shares[0] ** 2, n_first - 1) + ratio(shares[1] ** 2, n_second - 1))
    lean = ratio(tilt[first] - tilt[second], variance, 0.0)
    p = _t_test(gap, variance, df, lean)
    p = np.where(variance == 0, np.where(gap == 0, 1.0, _separation_p(n_first, n_second)), p)
    return Contrasts(
        gap, np.sqrt(variance), df, p, lean, np.fmin(flat[first], flat[second]), n_first, n_second
    )


def matched(
    differences: np.ndarray, size: np.ndarray | float = 0.0, shortfall: np.ndarray | float = 0.0
) -> Contrasts:
    """The sign-flip test of one difference per unit. Results are 1 x outcomes.

    `size` is the magnitude of the scores that were subtracted, which tells a difference from rounding.
    `shortfall` is variance that the sum of the differences has, and that their squares fail to show.
    """
    differences = np.where(np.abs(differences) <= ROUNDING * size, 0.0, differences)
    each = moments(differences, np.zeros(len(differences), dtype=int), 1)
    squares = np.nansum(differences**2, axis=0)
    shortfall = np.where((shortfall > 1e-9 * squares) & (squares > 0), shortfall, 0.0)
    se = np.sqrt(_floored_noise(each) + ratio(shortfall, each.n**2))
    shuffled = 2 * ndtr(-ratio(np.abs(each.n * each.mean), np.sqrt(squares + shortfall), 0.0))
    p = np.where(
        np.isnan(se), np.nan, np.maximum(sign_flip_p(differences), np.where(shortfall > 0, shuffled, 0))
    )
    df = np.where(np.isnan(se), np.nan, each.n - 1.0)
    lean = ratio(_evident(each.skew, each.n, _SHARED_SKEW_Z) * se, np.sqrt(each.n))
    return Contrasts(each.mean, se, df, p, lean, _flat_sizes(each), each.n, each.n)


def independent_difference(first: Contrasts, second: Contrasts) -> Contrasts:
    """The difference of two gaps that were measured on different units."""
    gap, variance = first.gap - second.gap, first.se**2 + second.se**2
    df = ratio(variance**2, np.nan_to_num(first.se**4 / first.df) + np.nan_to_num(second.se**4 / second.df))
    lean = ratio(first.lean * first.se**2 - second.lean * second.se**2, variance, 0.0)
    p = np.where(
        variance == 0,
        np.where(gap == 0, 1.0, np.minimum(first.p, second.p)),
        _t_test(gap, variance, df, lean),
    )
    sizes = np.minimum(first.n_first, second.n_first), np.minimum(first.n_second, second.n_second)
    return Contrasts(gap, np.sqrt(variance), df, p, lean, np.fmin(first.n_flat, second.n_flat), *sizes)


def interval(
    contrasts: Contrasts, alpha: np.ndarray | float, span: np.ndarray | float = np.nan
) -> np.ndarray:
    """The low and high ends of a 1 - alpha interval. `span` is the outcome's range, NaN if it has none."""
    critical = -stdtrit(contrasts.df, np.divide(alpha, 2))
    plain = critical * contrasts.se
    pull = critical**2 * np.abs(contrasts.lean) / 2
    long = pull + np.hypot(pull, plain)
    reach = np.array([np.where(contrasts.lean < 0, long, plain), np.where(contrasts.lean > 0, long, plain)])
    # A flat group may hold a share of units that the sample missed, at the far end of the range.
    hidden = span * unseen_share(contrasts.n_flat, alpha)
    reach = np.where(contrasts.se == 0, hidden, np.hypot(reach, np.nan_to_num(hidden)))
    return np.array([contrasts.gap - reach[0], contrasts.gap + reach[1]])


def unseen_share(n: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """The largest share of a group that `n` of its units could all have missed: about 3 / n at 0.05."""
    return 1 - np.power(alpha, 1 / n)


def mean_interval(each: Moments, alpha: float) -> np.ndarray:
    """The ends of an interval for each group's own mean, on the same floor as the contrasts."""
    se = np.sqrt(_floored_noise(each))
    reach = np.where(se > 0, -stdtrit(each.n - 1, alpha / 2) * se, np.nan)
    return np.array([each.mean - reach, each.mean + reach])


def _t_test(gap: np.ndarray, variance: np.ndarray, df: np.ndarray, lean: np.ndarray) -> np.ndarray:
    """The variance is the one that would hold if the true gap were zero, as in `interval`."""
    return 2 * stdtr(df, -ratio(np.abs(gap), np.sqrt(variance + np.maximum(-lean * gap, 0))))


def _floored_noise(each: Moments) -> np.ndarray:
    """The variance of each group's mean, taking no group as steadier than all of them together."""
    tested = each.n >= MIN_UNITS
    return np.where(tested, ratio(np.maximum(each.variance, each.pooled_variance(tested)), each.n), np.nan)


def _skew_allowance(each: Moments) -> np.ndarray:
    """The third cumulant of each group's mean, as far as the floor does not already cover it.

    A small sample that misses a long tail has both too low a mean and too low a variance. The floor
    repairs that for a group like the others. It does not for one whose body is wider than theirs, or
    that is more skewed.
    """
    n = np.where(each.n >= MIN_UNITS, each.n, 0)
    units = n.sum(axis=0)
    pooled = each.pooled_variance(n > 0)
    floored = np.maximum(each.variance, pooled)
    widening = np.maximum(ratio(each.body, ratio((n * each.body).sum(axis=0), units), 1.0), 1.0) ** 2

    shared = _evident(ratio((n * each.skew).sum(axis=0), units), units, _SHARED_SKEW_Z)
    own = _evident(each.skew, each.n, _OWN_SKEW_Z)
    excess = np.where(own * shared > 0, np.sign(own) * np.maximum(np.abs(own) - np.abs(shared), 0), own)
    third = (
        shared * (1 - 1 / widening) * np.maximum(floored, pooled * widening) ** 1.5 + excess * floored**1.5
    )
    return ratio(third, n**2)


def _evident(skew: np.ndarray, n: np.ndarray, z: float) -> np.ndarray:
    return np.where(skew**2 > z**2 * 6 * (n - 2) / ((n + 1) * (n + 3)), skew, 0.0)


def _flat_sizes(each: Moments) -> np.ndarray:
    return np.where((each.unusual < MIN_UNUSUAL) & (2 * each.unusual < each.n), each.n, np.nan)


def _separation_p(n_first: np.ndarray, n_second: np.ndarray) -> np.ndarray:
    """The exact chance that shuffled labels split two values as cleanly, in either direction."""
    return 2 * (n_first + n_second + 1) * np.exp(betaln(n_first + 1, n_second + 1))
