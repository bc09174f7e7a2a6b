"""The two-sided sign-flip test of matched differences."""

from functools import cache

import numpy as np
from scipy.special import bdtr, binom, ndtr

from evenhand.stats.moments import ratio

MAX_EXACT = 30
_TIE = 1e-9  # sums this close, as a share of the largest difference, are tied


def sign_flip_p(differences: np.ndarray) -> np.ndarray:
    """A p-value for each column: exact up to 30 non-zero differences, then by the normal law."""
    differences = np.nan_to_num(differences)
    scaled = ratio(differences, np.abs(differences).max(axis=0, initial=0.0), 0.0)
    sizes = np.abs(scaled)
    count = np.count_nonzero(sizes, axis=0)
    total = np.abs(scaled.sum(axis=0))
    p = 2 * ndtr(-ratio(total, np.sqrt((sizes * sizes).sum(axis=0)), 0.0))

    exact = (count > 0) & (count <= MAX_EXACT)
    # Differences of one size, as a word's presence gives, make it the sign test.
    signs = exact & (sizes.sum(axis=0) >= count - _TIE)
    minority = np.rint((count[signs] - total[signs]) / 2)
    p[signs] = 2 * bdtr(minority, count[signs], 0.5)
    for column in np.flatnonzero(exact & ~signs):
        p[column] = _enumerate(sizes[:, column], total[column])
    return np.minimum(p, 1.0)


def _enumerate(sizes: np.ndarray, total: float) -> float:
    """List the signed sums of each half of the differences, and count the pairs that reach `total`."""
    distinct, counts = np.unique(sizes[sizes > 0], return_counts=True)
    left, left_chance = _signed_sums(distinct[::2], counts[::2])
    right, right_chance = _signed_sums(distinct[1::2], counts[1::2])
    order = np.argsort(right)
    at_least = np.append(np.cumsum(right_chance[order][::-1])[::-1], 0.0)
    return 2 * float(left_chance @ at_least[np.searchsorted(right[order], total - _TIE - left)])


def _signed_sums(sizes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, chance = np.zeros(1), np.ones(1)
    for size, count in zip(sizes, counts, strict=True):
        net, net_chance = _net_signs(int(count))
        sums = np.add.outer(size * net, sums).ravel()
        chance = np.multiply.outer(net_chance, chance).ravel()
    return sums, chance


@cache
def _net_signs(count: int) -> tuple[np.ndarray, np.ndarray]:
    heads = np.arange(count + 1)
    return 2.0 * heads - count, binom(count, heads) / 2**count
