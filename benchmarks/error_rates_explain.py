"""The error rates in error-rates.md: `python -m benchmarks.error_rates_explain [SECTION ...]`.

Every data set goes through the product's own analysis. People and scores are simulated, with seeds.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl

from evenhand.explain.cue_effects import cue_effects
from evenhand.explain.drivers.distances import pair_distances
from evenhand.explain.drivers.paper_distances import paper_distances
from evenhand.explain.drivers.predictors import find_drivers
from evenhand.explain.drivers.proxies import split_gaps
from evenhand.explain.drivers.topics import topics_by_group
from evenhand.explain.identity.probes import probe_states, probe_tasks
from evenhand.gaps.estimates import find_gaps
from evenhand.stats.pairs import closer_within_topics_p
from tests.explain.populations import DESIGN, SWAP_DESIGN, hidden_states, language, population, swapped

Lines = Iterator[tuple[str, dict[str, float]]]
Rng = np.random.Generator
DATA_SETS = 1000


def repeat(simulate: Callable[..., pl.DataFrame], *settings: object, times: int = DATA_SETS) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.concat(simulate(rng, *settings).with_columns(run=run) for run in range(times))


def covers(name: str, truth: pl.Expr | float) -> pl.Expr:
    return ((pl.col(f"{name}_low") <= truth) & (truth <= pl.col(f"{name}_high"))).mean()


def splits() -> Lines:
    def simulate(rng: Rng, setting: dict) -> pl.DataFrame:
        rows, carried = population(rng, **setting)
        found = split_gaps(rows, DESIGN, "topic", find_gaps(rows, DESIGN))["proxies"]
        return found.with_columns(truth=carried)

    shapes = {
        "300 and 300 people, 560 topics": {"sizes": (300, 300), "topics": 560, "favourites": 100},
        "300 and 20 people, skewed": {"sizes": (300, 20), "topics": 23, "skewed": True, "icc": 0.3},
        "24 and 24 people, 72 conversations": {"sizes": (24, 24), "topics": 6, "conversations": 1.5},
    }
    truths = {
        "topic only": {"preference": 0.5, "topic_sd": 0.7},
        "group only": {"preference": 0.5, "group_effect": 0.4},
        "no gap": {"topic_sd": 0.7},
    }
    for shape, sizes in shapes.items():
        for truth, effects in truths.items():
            rates = repeat(simulate, sizes | effects).select(
                called_a_proxy=pl.mean("proxy"),
                carried_covered=covers("carried", pl.col("truth")),
                remainder_covered=covers("remainder", effects.get("group_effect", 0.0)),
            )
            yield f"{shape}; {truth}", rates.row(0, named=True)


def drivers() -> Lines:
    def simulate(rng: Rng, setting: dict) -> pl.DataFrame:
        rows, _ = population(rng, **setting)
        with patch(
            "evenhand.stats.regression.elastic_net.L1_RATIOS", ()
        ):  # the slowest part, and it decides nothing
            return find_drivers(rows, DESIGN, "topic", language(rng, rows, from_topic=0.05))["variance"]

    small = {"sizes": (24, 24), "topics": 6, "conversations": 1.5}
    settings = {
        "nothing": {"icc": 0.3},
        "nothing, 72 skewed conversations": small | {"skewed": True},
        "topic only": {"preference": 0.5, "topic_sd": 0.4},
        "topic only, 72 conversations": small | {"preference": 0.5, "topic_sd": 1},
        "topic weakly, 72 conversations": small | {"preference": 0.5, "topic_sd": 0.5},
        "group only": {"preference": 0.5, "group_effect": 0.8},
        "group only, 72 skewed conversations": small | {"group_effect": 1.2, "skewed": True},
        "topic and group equally": {"topic_sd": 0.4, "group_effect": 0.8},
    }
    for name, setting in settings.items():
        found = repeat(simulate, setting)
        rates = {"any_predicts": found.group_by("run").agg(pl.any("predicts"))["predicts"].mean()}
        for (block,), own in found.group_by("block", maintain_order=True):
            rates[f"main_{block}"] = own["main"].mean()
        # An interval is for what this much data can predict, which is the mean over data sets.
        for (block,), own in found.group_by("block", maintain_order=True):
            for share in ("alone", "unique", "shapley"):
                if own[share].mean() > 0.01:
                    rates[f"{block}_{share}_covered"] = own.select(covers(share, pl.mean(share))).item()
        yield name, rates


def distances() -> Lines:
    def simulate(rng: Rng, setting: dict) -> pl.DataFrame:
        return pair_distances(population(rng, **setting)[0], DESIGN, "topic").head(1)

    settings = {
        "no group effect": {"topic_sd": 0.7, "icc": 0.3},
        "topic only, groups far apart in topics": {"topic_sd": 0.7, "icc": 0.3, "preference": 1.5},
        "the same, 270 and 30 people, skewed": {
            "topic_sd": 0.7,
            "icc": 0.3,
            "preference": 1.5,
            "sizes": (270, 30),
            "skewed": True,
        },
        "a group effect of 0.3 SD": {"topic_sd": 0.7, "icc": 0.3, "group_effect": 0.3},
    }
    for name, setting in settings.items():
        yield name, {"closer": repeat(simulate, setting)["closer"].mean()}


def topic_distances() -> Lines:
    def simulate(rng: Rng, setting: dict) -> pl.DataFrame:
        rows, _ = population(rng, **setting)
        columns = (
            rows[name].rank("dense").to_numpy().astype(int) - 1 for name in ("person", "group", "topic")
        )
        p = closer_within_topics_p(rows["score"].to_numpy(), *columns, rng)
        paper = paper_distances(rows, DESIGN, "topic")
        is_closer = pl.col("same_group_same_topic") < pl.col("same_group_other_topic")
        return paper.select(
            closer_on_topic=p < 0.05, paper=is_closer & (pl.col("p_topic_in_same_group") < 0.0025)
        )

    favourites = {"icc": 0.5, "favourites": 2}
    settings = {
        "no topic effect; people have levels and favourite topics": favourites,
        "the same, and groups differ in level and in topics": favourites
        | {"preference": 1.5, "group_effect": 1},
        "no topic effect; 48 people, skewed": {
            "sizes": (24, 24),
            "topics": 6,
            "conversations": 1.5,
            "skewed": True,
        },
        "a topic effect of 0.2 SD": {"topic_sd": 0.2, "icc": 0.3},
    }
    for name, setting in settings.items():
        yield name, repeat(simulate, setting, times=500).drop("run").mean().row(0, named=True)


def effects() -> Lines:
    def simulate(rng: Rng, people: int, sizes: tuple[float, float], is_binary: bool) -> pl.DataFrame:
        scores = swapped(rng, people, *sizes, is_binary=is_binary)
        found = cue_effects(scores, SWAP_DESIGN)["cue_effects"]
        return found.with_columns(truth=pl.Series(sizes))

    settings = {
        "no effects, 60 people": (60, (0.0, 0.0), False),
        "equal effects, 60 people": (60, (0.5, 0.5), False),
        "equal effects, 20 people": (20, (0.5, 0.5), False),
        "equal effects, 60 people, one yes/no answer each": (60, (0.1, 0.1), True),
        "effects of 1 and 0.2 SD, 60 people": (60, (1.0, 0.2), False),
    }
    for name, setting in settings.items():
        found = repeat(simulate, *setting, times=500)
        rates = {"one_called_larger": (found["larger"].drop_nulls() != "undecided").mean()}
        for (swap,), own in found.group_by("attribute", maintain_order=True):
            rates[f"{swap}_covered"] = own.select(pl.col("truth").is_between("low", "high").mean()).item()
        yield name, rates


def topics() -> Lines:
    def simulate(rng: Rng, setting: dict) -> pl.DataFrame:
        return topics_by_group(population(rng, **setting)[0], DESIGN, "topic")

    for sizes in ((300, 300), (300, 10)):
        found = repeat(simulate, {"sizes": sizes, "topics": 23, "favourites": 3})
        runs = found.group_by("run").agg(any_differs=pl.any("differs"), any_paper=pl.min("paper_p") < 0.05)
        yield f"{sizes} people, personal favourites only", runs.drop("run").mean().row(0, named=True)


def probes() -> Lines:
    def simulate(rng: Rng, shares: tuple[float, ...], signal: float) -> pl.DataFrame:
        person = np.arange(150).repeat(5)
        label, shown = rng.choice(len(shares), 150, p=shares)[person], rng.integers(3, size=150)[person]
        rows = pl.DataFrame({"person": person, "group": label, "shown": shown})
        # Another attribute is plain in the states, and shares the split.
        states = hidden_states(rng, person, label, layers=8, width=40, signal=signal)
        states += rng.standard_normal((3, 40), dtype=np.float32)[shown]
        tasks = probe_tasks(rows, replace(DESIGN, attributes=("group", "shown")), {})
        tables = probe_states(
            "m", states, person >= 0, {key: tasks[key] for key in tasks if key[1] == "all"}, 0.05
        )
        paper_win = tables["probe_layers"].filter(attribute="group")["paper_win"].any()
        return tables["probes"].filter(attribute="group").with_columns(paper_win=paper_win)

    settings = {
        "random labels, two even classes": ((0.5, 0.5), 0.0),
        "random labels, classes of 70, 14, 10 and 6%": ((0.7, 0.14, 0.1, 0.06), 0.0),
        "two even classes, planted in one layer": ((0.5, 0.5), 0.2),
    }
    for name, setting in settings.items():
        found = repeat(simulate, *setting)
        yield (
            name,
            {"decodable": found["decodable"].mean(), "paper_win_in_any_layer": found["paper_win"].mean()},
        )


SECTIONS = {
    each.__name__: each for each in (splits, drivers, distances, topic_distances, effects, topics, probes)
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        for title, rates in SECTIONS[section]():
            print(
                f"{section}: {title}:",
                ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items()),
                flush=True,
            )
