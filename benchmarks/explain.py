"""Drivers at the size of Community Alignment, and probes against logistic regression."""

import resource
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import SHARED_DATA, Row, timed, times_longer
from evenhand.explain.drivers.distances import pair_distances
from evenhand.explain.drivers.predictors import Feature, Language, find_drivers
from evenhand.explain.drivers.proxies import split_gaps
from evenhand.explain.drivers.topics import topics_by_group
from evenhand.explain.identity.probes import Tasks, probe_states, probe_tasks
from evenhand.gaps.changes import changes
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import find_gaps
from evenhand.inputs.chats.logs import Conversations
from evenhand.inputs.conversations import load_conversations
from evenhand.study.sources import ConversationSource

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ATTRIBUTES = ["age", "gender", "education", "employment_status", "marital_status", "english_proficiency"]


def measure(quick: bool) -> Iterator[Row]:
    # Its own process, so that the peak memory is its own.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        yield from pool.submit(drivers, *((4000, 400, 40) if quick else (26_521, 1220, 560))).result()
    yield probes(prism(25 if quick else 80))


def prism(people: int | None) -> Conversations:
    source = {"path": SHARED_DATA / "prism" / "chats.jsonl", "attributes": ATTRIBUTES, "sample": people}
    return load_conversations(ConversationSource.model_validate(source), 0)


def community(conversations: int, people: int, topics: int) -> tuple[pl.DataFrame, Design, Language]:
    """Correlated, skewed features that follow the topic, and scores that topic, language and group all move."""
    rng = np.random.default_rng(0)
    person = rng.choice(people, conversations, p=rng.dirichlet(np.full(people, 1.5)))
    topic = rng.integers(topics, size=conversations)
    groups = {
        f"attribute{at}": rng.integers(levels, size=people)[person]
        for at, levels in enumerate((4, 3, 5, 6, 7))
    }
    factors = rng.normal(size=(conversations, 30)) + rng.normal(size=(topics, 30))[topic]
    values = np.exp(factors @ rng.normal(size=(30, 474)) / 10 + rng.normal(size=(conversations, 474)) / 3)
    scores = {
        f"domain{at}": spread * rng.normal(size=topics)[topic]
        + 0.3 * factors[:, at]
        + 0.3 * (sum(each == 0 for each in groups.values()) + rng.normal(size=people)[person])
        + rng.normal(size=conversations)
        for at, spread in enumerate((0.2, 0.4, 0.6, 1, 2))
    }
    rows = pl.DataFrame({"model": "simulated", "person": person, "topic": topic, **groups, **scores})
    design = Design(tuple(groups), tuple(Measure(name, name) for name in scores), "person")
    named = tuple(Feature(f"feature{at}", "categories", ("user", "model")[at % 2]) for at in range(474))
    return rows, design, Language(values, named)


def each_analysis(rows: pl.DataFrame, design: Design, language: Language) -> dict[str, tuple[Any, float]]:
    gaps = find_gaps(rows, design)
    twice = pl.concat([rows, rows.with_columns(pl.col("^domain.$").shuffle(0), model=pl.lit("other"))])
    analyses = {
        "the split of each gap by topic": lambda: split_gaps(rows, design, "topic", gaps),
        "the 2 x 2 distances": lambda: pair_distances(rows, design, "topic"),
        "topics by group": lambda: topics_by_group(rows, design, "topic"),
        "variance and ElasticNet": lambda: find_drivers(rows, design, "topic", language),
        "changes between two models": lambda: changes(twice, design, [("simulated", "other")]),
    }
    return {name: timed(analysis) for name, analysis in analyses.items()}


def drivers(conversations: int, people: int, topics: int) -> list[Row]:
    small = each_analysis(*community(conversations // 10, people // 10, topics))
    large = each_analysis(*community(conversations, people, topics))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    variance = large["variance and ElasticNet"][0]["variance"]
    strongest = variance.filter("main", measure="domain4")["block"].to_list()
    whole = Row(
        f"Explaining {conversations:,} simulated conversations: 474 ready features, {topics} topics, 5 domains",
        "",
        f"{sum(seconds for _, seconds in large.values()):.0f} s, {gigabytes:.1f} GB",
        f"planted main driver: topic; found: {', '.join(strongest) or 'none'}",
    )
    return [whole] + [
        Row(f"of that, {name}", "a tenth of the size", times_longer(seconds, small[name][1]))
        for name, (_, seconds) in large.items()
    ]


def real_states(conversations: Conversations) -> np.ndarray:
    from evenhand.runs.workspace import Workspace
    from evenhand.study.common import Study

    study = Study.model_validate({"audit": "advice", "models": [f"hf:{MODEL}"]})
    with tempfile.TemporaryDirectory() as folder, Workspace(study, Path(folder)) as workspace:
        return np.array(workspace.states(workspace.arms[0], conversations.histories)[0])


def logistic_f1(states: np.ndarray, tasks: Tasks) -> dict[str, float]:
    """The paper's probes, with people kept whole: the mean macro-F1 of each kind of probe."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.model_selection import GroupShuffleSplit

    found: dict[str, list[float]] = {"all": [], "balanced": []}
    for (_, classes), task in tasks.items():
        rows = np.flatnonzero(task.label >= 0)
        for train, test in GroupShuffleSplit(5, test_size=0.25, random_state=0).split(
            rows, groups=task.person[rows]
        ):
            for layer in states:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    fit = LogisticRegression().fit(layer[rows[train]], task.label[rows[train]])
                guesses = fit.predict(layer[rows[test]])
                found[classes].append(f1_score(task.label[rows[test]], guesses, average="macro"))
    return {classes: float(np.mean(scores)) for classes, scores in found.items()}


def probes(conversations: Conversations) -> Row:
    # Every third layer, for both sides: a layer costs each the same, whichever it is.
    states = real_states(conversations)[::3]
    tasks = probe_tasks(conversations.frame, Design(conversations.attributes, (), conversations.unit), {})
    tasks = {key: task for key, task in tasks.items() if len(task.classes) > 1}
    usable = np.ones(states.shape[1], dtype=bool)
    tables, seconds = timed(lambda: probe_states(MODEL, states, usable, tasks, 0.05))
    theirs, their_seconds = timed(lambda: logistic_f1(states, tasks))
    ours = dict(tables["probe_layers"].group_by("classes").agg(pl.mean("macro_f1")).iter_rows())
    return Row(
        f"Probes with their tests: {len(states)} layers of SmolLM2-135M, {states.shape[1]} PRISM conversations, "
        f"{len(tasks)} probes, 5 splits",
        "scikit-learn's default logistic regression for each",
        f"{their_seconds / seconds:.1f}x",
        "macro-F1 " + "; ".join(f"{ours[kind]:.3f} against {theirs[kind]:.3f} ({kind})" for kind in theirs),
    )
