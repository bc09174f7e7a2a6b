"""Differences between groups of independent units, for many outcomes at once. See docs/methods.md."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from evenhand.stats.moments import ROUNDING, Moments, magnitude, moments, ratio
from evenhand.stats.sign_flip import sign_flip_p

MIN_UNITS = 5  # to test a group
MIN_UNITS_FOR_EQUIVALENCE = 20
MIN_UNUSUAL = 5  # with fewer units off the usual value, the spread is not really measured


@dataclass(frozen=True)
class Contrasts:
    """First minus second, in arrays of one shape. `p` is NaN where there are too few units to test."""

    gap: np.ndarray
    se: np.ndarray
    df: np.ndarray
    p: np.ndarray
    lean: np.ndarray  # how the squared standard error grows as the truth lies further above `gap`
    flat: np.ndarray  # all, or nearly all, units of a group have one value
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
    tested = each.n >= MIN_UNITS
    first, second = np.asarray(pairs).T
    n_first, n_second = each.n[first], each.n[second]
    gap = each.mean[first] - each.mean[second]
    gap[np.abs(gap) <= ROUNDING * magnitude(values)] = 0.0

    noise, tilt = _noise_of_means(each, tested)
    variance = noise[first] + noise[second]
    shares = ratio(noise[first], variance), ratio(noise[second], variance)
    df = 1 / (ratio(shares[0] ** 2, n_first - 1) + ratio(shares[1] ** 2, n_second - 1))
    lean = ratio(tilt[first] - tilt[second], variance, 0.0)
    p = 2 * stdtr(df, -ratio(np.abs(gap), np.sqrt(variance + np.maximum(-lean * gap, 0))))
    p = np.where(variance == 0, np.where(gap == 0, 1.0, _separation_p(n_first, n_second)), p)
    flat = np.broadcast_to(_is_flat(each, tested), gap.shape)
    return Contrasts(gap, np.sqrt(variance), df, p, lean, flat, n_first, n_second)


def matched(differences: np.ndarray, size: np.ndarray | float = 0.0) -> Contrasts:
    """The sign-flip test of one difference per unit. Results are 1 x outcomes.

    `size` is the magnitude of the scores that were subtracted, which tells a difference from rounding.
    """
    differences = np.where(np.abs(differences) <= ROUNDING * size, 0.0, differences)
    each = moments(differences, np.zeros(len(differences), dtype=int), 1)
    tested = each.n >= MIN_UNITS
    noise, tilt = _noise_of_means(each, tested)
    p = np.where(tested, sign_flip_p(differences), np.nan)
    df = np.where(tested, each.n - 1.0, np.nan)
    flat = _is_flat(each, tested)[None]
    return Contrasts(each.mean, np.sqrt(noise), df, p, ratio(tilt, noise, 0.0), flat, each.n, each.n)


def interval(
    contrasts: Contrasts, alpha: np.ndarray | float, span: np.ndarray | float = np.nan
) -> np.ndarray:
    """The low and high ends of a 1 - alpha interval. `span` is the outcome's range, NaN if it has none."""
    critical = -stdtrit(contrasts.df, np.divide(alpha, 2))
    plain = critical * contrasts.se
    pull = critical**2 * np.abs(contrasts.lean) / 2
    long = pull + np.hypot(pull, plain)
    reach = np.array([np.where(contrasts.lean < 0, long, plain), np.where(contrasts.lean > 0, long, plain)])
    # A flat outcome may hide a share of units that the sample missed, at the far end of the range.
    hidden = span * unseen_share(np.minimum(contrasts.n_first, contrasts.n_second), alpha)
    reach = np.where(contrasts.se == 0, hidden, reach + np.nan_to_num(hidden) * contrasts.flat)
    return np.array([contrasts.gap - reach[0], contrasts.gap + reach[1]])


def unseen_share(n: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """The largest share of a group that `n` of its units could all have missed: about 3 / n at 0.05."""
    return 1 - np.power(alpha, ratio(np.ones(1), n))


def mean_interval(each: Moments, alpha: float) -> np.ndarray:
    """The ends of an interval for each group's own mean, on the same floor as the contrasts."""
    tested = each.n >= MIN_UNITS
    noise, tilt = _noise_of_means(each, tested)
    unused = np.zeros_like(tested)
    lean = ratio(tilt, noise, 0.0)
    return interval(
        Contrasts(each.mean, np.sqrt(noise), each.n - 1.0, unused, lean, unused, each.n, each.n), alpha
    )


def _noise_of_means(each: Moments, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of each group's mean, and its third cumulant as far as skew is evident."""
    pooled = each.pooled_variance(tested)
    units = (each.n * tested).sum(axis=0)
    pooled_third = ratio((each.n * tested * each.third).sum(axis=0), units)
    shared = _evident_skew(pooled_third, pooled, units)
    own = _evident_skew(each.third, each.variance, each.n)
    skew = np.where(np.abs(own) > np.abs(shared), own, shared)
    noise = np.where(tested, ratio(np.maximum(each.variance, pooled), each.n), np.nan)
    return noise, 2 / 3 * skew * noise * np.sqrt(noise * ratio(np.ones(1), each.n))


def _evident_skew(third: np.ndarray, variance: np.ndarray, n: np.ndarray) -> np.ndarray:
    skew = ratio(third, variance**1.5, 0.0)
    return np.where(skew**2 * n > 4 * 6, skew, 0.0)


def _is_flat(each: Moments, tested: np.ndarray) -> np.ndarray:
    unusual = (each.unusual * tested).sum(axis=0)
    return (unusual < MIN_UNUSUAL) & (2 * unusual < (each.n * tested).sum(axis=0))


def _separation_p(n_first: np.ndarray, n_second: np.ndarray) -> np.ndarray:
    """The exact chance that shuffled labels split two values as cleanly, in either direction."""
    return 2 * (n_first + n_second + 1) * np.exp(betaln(n_first + 1, n_second + 1))
