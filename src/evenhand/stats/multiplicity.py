"""Adjusted p-values for one family. A NaN is a test that was not run: it stays NaN and does not count."""

import numpy as np


def holm(p: np.ndarray) -> np.ndarray:
    """Holm (1979): bounds the chance of any false finding."""
    order = _ascending(p)
    return _put_back(p, order, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg (1995): bounds the expected share of findings that are false."""
    order = _ascending(p)[::-1]
    return _put_back(p, order, np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1)))


def _ascending(p: np.ndarray) -> np.ndarray:
    return np.argsort(p)[: np.count_nonzero(~np.isnan(p))]


def _put_back(p: np.ndarray, order: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
    result = np.full(len(p), np.nan)
    result[order] = np.minimum(adjusted, 1.0)
    return result
