"""How much of each gap is carried by what the two groups talk about."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from evenhand.errors import EvenhandError
from evenhand.explain.drivers.topics import Topics
from evenhand.gaps.design import FOUND, IS_PRIMARY, PAIR_KEYS, Design, Tables
from evenhand.gaps.frames import adjusted, table, typed
from evenhand.gaps.groups import attribute_names, each_model, find_groups, measure_values, unit_codes
from evenhand.stats.limits import MIN_UNITS
from evenhand.stats.multiplicity import holm
from evenhand.stats.regression.decomposition import Decomposition, Estimate, TopicCells, decompose

MIN_PEOPLE_FOR_INTERVALS = 20  # in each group
MIN_PEOPLE_IN_OVERLAP = 10
TOP_TOPICS = 5

_KEYS: dict[str, Any] = dict.fromkeys(PAIR_KEYS, pl.String)
_PROXIES = (
    _KEYS
    | typed(pl.String, "verdict")
    | typed(pl.Float64, "gap low high carried carried_low carried_high")
    | typed(pl.Float64, "remainder remainder_low remainder_high overlap p")
    | typed(pl.Int64, "people people_in_rare_topics common_topics")
    | typed(pl.String, "note")
)
_PROXY_TOPICS = (
    _KEYS
    | {"rank": pl.Int64, "topic": pl.String, "people": pl.Int64, "people_scored": pl.Int64}
    | typed(pl.Float64, "share_group share_reference topic_effect contribution")
)


def split_gaps(scores: pl.DataFrame, design: Design, topic: str, gaps: pl.DataFrame) -> Tables:
    """The tables `proxies` and `proxy_topics`, for every primary gap that was tested."""
    if design.within is not None:
        raise EvenhandError(
            "A gap within matched blocks cannot be split by topic: the blocks already hold their context "
            "equal. Give --topic or --within, not both."
        )
    tested = gaps.filter(
        IS_PRIMARY, pl.col("verdict") != "too_few", pl.col("attribute").is_in(attribute_names(design))
    )
    splits, responsible = [], []
    for model, rows in each_model(scores, design):
        person = unit_codes(rows, design)
        topics = Topics.of(rows.get_column(topic), person)
        own_gaps = tested.filter(pl.col("model") == model)
        for gap, group, reference in _each_gap(own_gaps, rows, design, person, topics):
            parts = decompose(group, reference)
            if parts is None:
                splits.append(gap | {"p": None, "overlap": 0.0, "note": "the groups have no topic in common"})
                continue
            described = _describe(parts, min(group.people, reference.people), design.alpha)
            splits.append(gap | described | _count_people(parts, group, reference))
            responsible += [gap | each for each in _top_topics(parts, topics, group, reference)]

    proxies = table(splits, _PROXIES).with_columns(p_adjusted=adjusted(holm))
    carried, whole = pl.col("carried"), pl.col("gap")
    is_proxy = ((pl.col("p_adjusted") < design.alpha) & (carried * whole > 0)).fill_null(False)
    proxies = proxies.with_columns(proxy=is_proxy, share_carried=pl.when(FOUND).then(carried / whole))
    return {
        "proxies": proxies.select(pl.exclude("note"), "note"),
        "proxy_topics": table(responsible, _PROXY_TOPICS),
    }


def _each_gap(
    gaps: pl.DataFrame, rows: pl.DataFrame, design: Design, person: np.ndarray, topics: Topics
) -> Iterator[tuple[dict[str, Any], TopicCells, TopicCells]]:
    measures = {measure.name: measure for measure in design.measures}
    for (attribute,), of_attribute in gaps.group_by("attribute", maintain_order=True):
        groups = find_groups(rows, design, attribute)
        for (name,), pairs in of_attribute.group_by("measure", maintain_order=True):
            score = measure_values(rows, [measures[name]])[:, 0]
            cells = {}
            for code, level in enumerate(groups.levels[: groups.compared]):
                own = np.flatnonzero((groups.codes == code) & ~np.isnan(score))
                cells[level] = TopicCells.of(person[own], topics.codes[own], score[own], len(topics.names))
            for gap in pairs.iter_rows(named=True):
                yield gap, cells[gap["group"]], cells[gap["reference"]]


def _describe(parts: Decomposition, people: int, alpha: float) -> dict[str, Any]:
    row = {"carried": parts.carried.value, "remainder": parts.remainder.value, "overlap": parts.overlap}
    if people < MIN_PEOPLE_FOR_INTERVALS:
        return row | {"p": None, "note": f"fewer than {MIN_PEOPLE_FOR_INTERVALS} people in a group"}
    if parts.people_in_overlap < MIN_PEOPLE_IN_OVERLAP:
        return row | {"p": None, "note": f"fewer than {MIN_PEOPLE_IN_OVERLAP} people in shared topics"}
    row["carried_low"], row["carried_high"] = _interval(parts.carried, alpha)
    row["remainder_low"], row["remainder_high"] = _interval(parts.remainder, alpha)
    carried = parts.carried
    if not carried.se:
        return row | {"p": 1.0, "note": "no variation"}
    return row | {"p": 2 * stdtr(carried.df, -abs(carried.value) / carried.se), "note": None}


def _people_by_topic(group: TopicCells, reference: TopicCells) -> np.ndarray:
    return np.bincount(np.concatenate([group.topic, reference.topic]), minlength=group.topics)


def _count_people(parts: Decomposition, group: TopicCells, reference: TopicCells) -> dict[str, int]:
    """What a report needs to tell whether the split could give a few people's scores away."""
    common = _people_by_topic(group, reference) >= MIN_UNITS
    in_rare = sum(len(np.unique(each.person[~common[each.topic]])) for each in (group, reference))
    return {
        "people": parts.people_in_overlap,
        "people_in_rare_topics": in_rare,
        "common_topics": common.sum(),
    }


def _interval(estimate: Estimate, alpha: float) -> tuple[float, float]:
    half_width = -stdtrit(estimate.df, alpha / 2) * estimate.se or np.nan
    return estimate.value - half_width, estimate.value + half_width


def _top_topics(
    parts: Decomposition, topics: Topics, group: TopicCells, reference: TopicCells
) -> Iterator[dict[str, Any]]:
    """The topics that contribute most in the direction of the carried part."""
    aligned = parts.contributions * np.sign(parts.carried.value)
    order = np.argsort(-aligned, kind="stable")[:TOP_TOPICS]
    people = _people_by_topic(group, reference)
    for rank, code in enumerate(order[aligned[order] > 0], start=1):
        yield {
            "rank": rank,
            "topic": topics.names[code],
            "people": topics.people[code],
            "people_scored": people[code],
            "share_group": group.topic_weights[code] / group.people,
            "share_reference": reference.topic_weights[code] / reference.people,
            "topic_effect": parts.topic_effects[code],
            "contribution": parts.contributions[code],
        }
