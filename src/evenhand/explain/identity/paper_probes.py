"""The advice paper's probes as its code ran them. One person's conversations can be on both sides of a split."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.explain.identity.labellings import Labelling
from evenhand.explain.identity.probes import F1_SCHEMA, PAPER_WIN, Tasks, balance, f1_by_layer
from evenhand.gaps.frames import table
from evenhand.stats.guesses import baseline_guesses, macro_f1
from evenhand.stats.regression.discriminant import SPLITS

_HELD_OUT = 0.25


def paper_probes(
    model: str, states: np.ndarray, usable: np.ndarray, tasks: Tasks, seed: int = 0
) -> pl.DataFrame:
    """`paper_probe_layers`. `tasks` are not yet balanced, since the paper balances conversations and not people."""
    rng, found = np.random.default_rng(seed), []
    for (attribute, classes), task in tasks.items():
        task = task.among(usable)
        task = task.keeping([at for at, name in enumerate(task.classes) if name.casefold() != "other"])
        if len(task.classes) < 2:
            continue
        if classes == "balanced":
            task = balance(replace(task, person=np.arange(len(task.label))), rng)
        f1 = np.transpose([_one_split(states, task, rng) for _ in range(SPLITS)])
        keys = {"model": model, "attribute": attribute, "classes": classes}
        found += [keys | row for row in f1_by_layer(f1, rng)]
    return table(found, F1_SCHEMA).with_columns(paper_win=PAPER_WIN)


def _one_split(states: np.ndarray, task: Labelling, rng: np.random.Generator) -> np.ndarray:
    """The macro-F1 of each layer, of the majority guess and of one random guess."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows = rng.permutation(np.flatnonzero(task.label >= 0))
    test, train = np.split(rows, [int(np.ceil(_HELD_OUT * len(rows)))])
    label, classes = task.label[test], len(task.classes)
    if len(np.unique(task.label[train])) == 1:
        guesses = [np.full(len(test), task.label[train[0]])] * len(states)
    else:
        # The paper keeps the default of 100 iterations.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            guesses = [
                LogisticRegression().fit(each[train], task.label[train]).predict(each[test])
                for each in states
            ]
    return macro_f1(np.vstack([*guesses, baseline_guesses(label, classes, rng)]), label, classes)
