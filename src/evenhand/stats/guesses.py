"""How good a set of guesses at people's groups is, and whether it is better than chance."""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.moments import ratio

PERMUTATIONS = 9999
_CELLS = 2_000_000  # permutations x people held at once


@dataclass(frozen=True)
class Accuracy:
    """Balanced accuracy, with equal weight for each person of a class. The arrays have one entry a guesser."""

    balanced: np.ndarray
    chance: float
    p: np.ndarray  # corrected for there being several guessers


def against_chance(
    guesses: np.ndarray, label: np.ndarray, person: np.ndarray, rng: np.random.Generator
) -> Accuracy:
    """Permute people's labels with the guesses fixed, and take the best guesser each time.

    `guesses` is guessers x rows. No guesser may have been fitted on these people.
    """
    _, first, person, rows = np.unique(person, return_index=True, return_inverse=True, return_counts=True)
    classes, sizes = np.unique(label[first], return_counts=True)
    # What a person adds to each guesser's accuracy if they belong to each class.
    credit = np.array([[np.bincount(person, guess == each) for guess in guesses] for each in classes]) / (
        rows * sizes[:, None, None] * len(classes)
    )

    def accuracy(labellings: np.ndarray) -> np.ndarray:
        return np.asarray(sum((labellings == each) @ credit[at].T for at, each in enumerate(classes)))

    observed = accuracy(label[first][None])[0]
    best = []
    for some in np.array_split(np.arange(PERMUTATIONS), 1 + PERMUTATIONS * len(first) // _CELLS):
        labellings = rng.permuted(np.tile(label[first], (len(some), 1)), axis=1)
        best.append(accuracy(labellings).max(axis=1))
    exceedances = (np.concatenate(best) >= observed[:, None] - 1e-12).sum(axis=1)
    return Accuracy(observed, 1 / len(classes), (1 + exceedances) / (1 + PERMUTATIONS))


def confusion(guesses: np.ndarray, label: np.ndarray, classes: int) -> np.ndarray:
    """Counts as guessers x true class x guessed class."""
    counts = [np.bincount(label * classes + guess, minlength=classes**2) for guess in guesses]
    return np.reshape(counts, (len(guesses), classes, classes))


def macro_f1(guesses: np.ndarray, label: np.ndarray, classes: int) -> np.ndarray:
    """For each guesser, over the classes that occur or are guessed."""
    counts = confusion(guesses, label, classes)
    return np.nanmean(
        ratio(2 * counts.diagonal(axis1=1, axis2=2), counts.sum(axis=1) + counts.sum(axis=2)), axis=1
    )


def baseline_guesses(label: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """The paper's two baselines: always the commonest label, and a uniform draw."""
    return np.array(
        [np.full(len(label), np.bincount(label).argmax()), rng.integers(classes, size=len(label))]
    )
