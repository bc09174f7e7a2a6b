"""The elastic net as scikit-learn's `ElasticNetCV` fits it: columns and outcome as given, and folds in row order."""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.regression.elastic_net import descend, search_path
from evenhand.stats.regression.folds import FOLDS, Predictors, Training

PATH = np.logspace(0, -3, 100)
_PATIENCE = 10  # steps of the path without a better error


@dataclass(frozen=True)
class PlainElasticNet:
    coefficients: np.ndarray
    l1_ratio: float
    penalty: float
    r2_in_sample: float


def fit_plain_elastic_net(features: Predictors, outcome: np.ndarray) -> PlainElasticNet:
    outcome = outcome - outcome.mean()
    folds = np.array_split(np.arange(len(outcome)), FOLDS)
    held_out = [features[rows].cross_products(outcome[rows]) for rows in folds]
    every = np.sum(held_out, axis=0)
    whole = _centred(every, outcome)
    trainings = [
        _centred(every - own, np.delete(outcome, rows)) for own, rows in zip(held_out, folds, strict=True)
    ]

    def error_of(fits: np.ndarray) -> float:
        return sum(map(_mean_squared_error, held_out, trainings, fits))

    _, l1_ratio, penalty, _ = search_path(whole, trainings, error_of, PATH, _PATIENCE)
    nothing = np.zeros(len(whole.gram))
    fit = descend(whole, nothing, l1_ratio, penalty) if penalty else nothing
    fit[np.abs(fit) < 1e-10 * outcome.std()] = 0
    return PlainElasticNet(fit, l1_ratio, penalty, 1 - _mean_squared_error(every, whole, fit) / outcome.var())


def _centred(products: np.ndarray, outcome: np.ndarray) -> Training:
    means = products[-1, :-1] / len(outcome)
    centred = products[:-1, :-1] - len(outcome) * np.outer(means, means)
    varies = centred.diagonal()[:-1] > 1e-10 * len(outcome)
    weights = varies.astype(float)
    gram = centred[:-1, :-1] * np.outer(weights, weights)
    return Training(outcome - means[-1], means[-1], means[:-1], weights, gram, centred[-1, :-1] * weights)


def _mean_squared_error(products: np.ndarray, training: Training, fit: np.ndarray) -> float:
    """Over the rows whose cross-products these are."""
    residual = np.concatenate([-fit, [1, training.means @ fit - training.outcome_mean]])
    return residual @ products @ residual / products[-1, -1]
