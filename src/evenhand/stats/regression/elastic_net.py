"""The elastic net (Zou and Hastie 2005), cross-validated by person, with every feature standardised."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.stats.regression.folds import FOLDS, Folds, Training

L1_RATIOS = (0.1, 0.5, 0.7, 0.9, 0.95, 0.99, 1.0)
# Shares of the penalty at which every coefficient is zero. scikit-learn's default path has the same ends.
PATH = np.logspace(0, -3, 25)
_PATIENCE = 3  # steps of the path without a better error. The rest would overfit, and is the slowest part.


@dataclass(frozen=True)
class ElasticNet:
    per_sd: np.ndarray  # the outcome's unit for one SD of each feature
    per_unit: np.ndarray
    l1_ratio: float
    penalty: float  # on the standardised outcome
    r2: float  # cross-validated
    r2_in_sample: float


def fit_elastic_net(folds: Folds) -> ElasticNet:
    whole = folds.without(scale_indicators=True)
    trainings = [folds.without(fold, scale_indicators=True) for fold in range(FOLDS)]
    nothing = np.zeros((FOLDS, len(whole.gram)))
    error_of = partial(_held_out_error, folds, trainings)
    baseline = error_of(nothing)
    error, l1_ratio, penalty, fits = search_path(whole, trainings, error_of, PATH, _PATIENCE, baseline)
    fit = descend(whole, fits.mean(axis=0), l1_ratio, penalty) if fits.any() else nothing[0]
    fit[np.abs(fit) < 1e-10] = 0
    explained = 2 * fit @ whole.with_outcome - fit @ whole.gram @ fit
    per_sd = fit * folds.outcome_sd
    return ElasticNet(
        per_sd,
        per_sd * whole.weights,
        l1_ratio,
        penalty,
        1 - error / baseline,
        explained / len(whole.outcome),
    )


def search_path(
    whole: Training,
    trainings: list[Training],
    error_of: Callable[[np.ndarray], float],
    path: np.ndarray,
    patience: int,
    to_beat: float = np.inf,
) -> tuple[float, float, float, np.ndarray]:
    """The lowest held-out error, with its L1 ratio, its penalty and each fold's coefficients."""
    nothing = np.zeros((FOLDS, len(whole.gram)))
    largest = np.abs(whole.with_outcome).max(initial=0) / len(whole.outcome)
    best = (to_beat, 1.0, largest, nothing)
    for l1_ratio in L1_RATIOS if largest else ():
        fits, errors = nothing, []
        for penalty in largest / l1_ratio * path:
            fits = np.array([descend(*each, l1_ratio, penalty) for each in zip(trainings, fits, strict=True)])
            errors.append(error_of(fits))
            if errors[-1] < best[0]:
                best = (errors[-1], l1_ratio, penalty, fits)
            if len(errors) - 1 - np.argmin(errors) >= patience:
                break
    return best


def _held_out_error(folds: Folds, trainings: list[Training], fits: np.ndarray) -> float:
    return sum(folds.squared_errors(at, trainings[at], fits[at, :, None]).sum() for at in range(FOLDS))


def descend(training: Training, start: np.ndarray, l1_ratio: float, penalty: float) -> np.ndarray:
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    # Given the Gram matrix, the solver reads only the shape of the features.
    shape_only = np.broadcast_to(0.0, (len(training.outcome), len(start)))
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        # A fit that stops short is still judged by its held-out error.
        warnings.simplefilter("ignore", ConvergenceWarning)
        path = enet_path(
            shape_only,
            training.outcome,
            l1_ratio=l1_ratio,
            alphas=np.array([penalty]),
            precompute=training.gram,
            Xy=training.with_outcome,
            coef_init=start.copy(),
            check_input=False,
        )
    return path[1][:, 0]
