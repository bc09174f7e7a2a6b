"""Textbook tests that take every row as independent. The papers use them; no verdict does."""

from functools import cache

import numpy as np
from scipy.special import chdtri, fdtrc, ndtr, stdtr

from evenhand.stats.moments import Moments, ratio, sum_by

Test = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The statistic, its (denominator) degrees of freedom and the p-value."""


def welch(each: Moments, pairs: np.ndarray) -> Test:
    first, second = pairs.T
    noise = np.where(each.n > 1, ratio(each.variance, each.n), np.nan)
    spread = ratio(noise**2, each.n - 1)
    variance = noise[first] + noise[second]
    t = ratio(each.mean[first] - each.mean[second], np.sqrt(variance))
    df = ratio(variance**2, spread[first] + spread[second])
    return t, df, 2 * stdtr(df, -np.abs(t))


def anova(each: Moments) -> Test:
    present = each.n > 0
    groups, rows = present.sum(axis=0), each.n.sum(axis=0)
    grand = ratio(np.nansum(each.n * each.mean, axis=0), rows)
    between = ratio(np.nansum(each.n * (each.mean - grand) ** 2, axis=0), groups - 1)
    f = ratio(between, each.pooled_variance(present))
    return f, rows - groups, fdtrc(groups - 1, rows - groups, f)


def tukey(each: Moments, pairs: np.ndarray) -> Test:
    """Tukey-Kramer. The statistic is the studentised range, with the sign of the difference."""
    first, second = pairs.T
    present = each.n > 0
    groups = present.sum(axis=0)
    df = each.n.sum(axis=0) - groups
    noise = ratio(each.pooled_variance(present), each.n)
    q = ratio(each.mean[first] - each.mean[second], np.sqrt((noise[first] + noise[second]) / 2))
    p = np.full(q.shape, np.nan)
    for outcome in np.flatnonzero((df > 0) & (groups > 1)):
        p[:, outcome] = studentised_range_p(np.abs(q[:, outcome]), int(groups[outcome]), int(df[outcome]))
    return q, np.broadcast_to(df, q.shape), p


def studentised_range_p(q: np.ndarray, groups: int, df: int) -> np.ndarray:
    """The upper tail, by quadrature over the log of the SD. SciPy integrates afresh for each value."""
    lowest, highest = np.log(chdtri(df, [1 - 1e-15, 1e-15]) / df) / 2
    log_sd = np.linspace(lowest, highest, 400)
    density = np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2))
    tail = np.exp(np.interp(np.outer(q, np.exp(log_sd)), *_log_range_tail(groups)))
    return np.minimum(tail @ density / density.sum(), 1.0)


@cache
def _log_range_tail(groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The log of the chance that standard normal values span more than each width."""
    widths = 40 * np.linspace(1e-6, 1, 3000) ** 2
    largest, step = np.linspace(-8, 28, 241, retstep=True)
    below = ndtr(largest)
    far_below = np.minimum(ndtr(largest - widths[:, None]) / below, 1 - 1e-16)
    density = groups * np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi) * below ** (groups - 1)
    return widths, np.log(-np.expm1((groups - 1) * np.log1p(-far_below)) @ density * step)


def intra_person_correlation(values: np.ndarray, person: np.ndarray) -> np.ndarray:
    """The one-way ANOVA estimate for each outcome. NaN where nobody has two rows."""
    seen = ~np.isnan(values)
    values = np.where(seen, values, 0.0)
    size = person.max(initial=0) + 1
    counts, sums = sum_by(seen, person, size), sum_by(values, person, size)
    people, rows = (counts > 0).sum(axis=0), counts.sum(axis=0)
    means = ratio(sums, counts, 0.0)
    within = ratio((seen * (values - means[person]) ** 2).sum(axis=0), rows - people)
    between = ratio((counts * (means - ratio(sums.sum(axis=0), rows)) ** 2).sum(axis=0), people - 1)
    typical_count = ratio(rows - ratio((counts**2).sum(axis=0), rows), people - 1)
    return ratio(between - within, between + (typical_count - 1) * within)
