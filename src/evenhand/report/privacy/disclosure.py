"""Which means could be subtracted from one another to leave a figure about fewer than five people.

A group's mean and size give its total. If the groups shown for age cover everyone, and those shown for gender
cover all but one person, then the two totals differ by that person's score.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from evenhand.gaps.design import Design
from evenhand.gaps.groups import find_groups, measure_values, uncued
from evenhand.gaps.headcounts import person_codes
from evenhand.measures.neural.clustering import MIN_PEOPLE

KEYS = ["model", "measure", "attribute"]
_SCHEMA = dict.fromkeys(KEYS, pl.String()) | dict.fromkeys(
    ("show_means", "show_pooled", "show_overall", "round_gaps"), pl.Boolean()
)

# What an attribute may show: its means and gaps, its gaps alone, or only rounded gaps.
_Detail = Literal["means", "gaps", "rounded"]


def is_few(people: pl.Expr) -> pl.Expr:
    """Nobody is not a few: there is then no one to give away."""
    return people.is_between(1, MIN_PEOPLE - 1)


def limits_from_counts(gaps: pl.DataFrame, means: pl.DataFrame | None, design: Design) -> pl.DataFrame:
    """What each model, measure and attribute may show, as far as the sizes of its own groups tell.

    `show_pooled` is for figures that pool its groups, and `show_overall` for those that pool everyone.
    """
    pairs = gaps.with_columns(
        small=is_few(pl.col("n_group")) | is_few(pl.col("n_reference")), unmatched=pl.lit(0)
    )
    if means is not None:
        for side in ("group", "reference"):
            sizes = means.select(*KEYS, pl.col("group").alias(side), size="n")
            pairs = (
                pairs.select(pl.exclude("size"))
                .join(sizes, on=[*KEYS, side], how="left")
                .with_columns(unmatched=pl.col("unmatched") + pl.col("size") - pl.col(f"n_{side}"))
            )
    # A matched gap leaves out those who have no match, and the two means do not.
    limits = pairs.group_by(KEYS, maintain_order=True).agg(
        small=pl.col("small").any(), unmatched=is_few(pl.col("unmatched")).any()
    )
    round_gaps = pl.col("small") & pl.col("attribute").is_in(list(design.intersections))
    show_means = ~pl.col("unmatched") & ~round_gaps
    return limits.select(
        *KEYS,
        show_means=show_means,
        show_pooled=show_means & ~pl.col("small"),
        show_overall=~pl.col("small").any().over("model", "measure"),
        round_gaps=round_gaps,
    )


def limits_from_scores(tables: Mapping[str, pl.DataFrame], design: Design) -> pl.DataFrame:
    """As `limits_from_counts`, and also allowing for how the attributes' groups overlap."""
    own = limits_from_counts(tables["gaps"], tables["means"], design)
    across = pl.DataFrame(list(_each_limit(tables, design)), _SCHEMA)
    both = across.join(own, on=KEYS, how="left", suffix="_own", maintain_order="left")
    return both.select(
        *KEYS,
        show_means=pl.col("show_means") & pl.col("show_means_own").fill_null(True),
        show_pooled=pl.col("show_pooled") & pl.col("show_pooled_own").fill_null(True),
        show_overall="show_overall",
        round_gaps=pl.col("round_gaps") | pl.col("round_gaps_own").fill_null(False),
    )


def _each_limit(tables: Mapping[str, pl.DataFrame], design: Design) -> Iterator[dict[str, Any]]:
    scores = uncued(tables["scores"], design)
    measures = {measure.name: measure for measure in design.measures}
    for (model,), means in tables["means"].partition_by("model", as_dict=True).items():
        is_split = "model" in scores.columns and "model" not in design.attributes
        rows = scores.filter(pl.col("model").cast(pl.String) == model) if is_split else scores
        person = person_codes(rows, design)
        # Where two attributes cannot both show their means, the one with a finding does.
        found = set(tables["gaps"].filter(model=model, family="primary", verdict="gap")["attribute"])
        groups = {
            name: find_groups(rows, design, name) for name in means["attribute"].unique(maintain_order=True)
        }
        decided: dict[tuple[bytes, str], tuple[dict[str, _Detail], bool]] = {}
        for (name,), sizes in means.partition_by("measure", as_dict=True).items():
            scored = ~np.isnan(measure_values(rows, [measures[name]])[:, 0])
            large = sizes.filter("compared", pl.col("n") >= MIN_PEOPLE)
            key = scored.tobytes(), repr(sizes.select("attribute", "n").rows())
            if key not in decided:  # most measures are scored for the same rows
                cells = {}
                for attribute in sizes["attribute"].unique(maintain_order=True):
                    shown = np.isin(
                        groups[attribute].levels, large.filter(attribute=attribute)["group"].to_list()
                    )
                    cells[attribute] = np.where(shown, np.cumsum(shown), 0)[groups[attribute].codes[scored]]
                order = sorted(
                    cells,
                    key=lambda each: (each in design.intersections, each not in found, not cells[each].all()),
                )
                decided[key] = _allowed_detail({each: cells[each] for each in order}, person[scored])
            details, show_overall = decided[key]
            with_small = set(sizes.filter("compared", is_few(pl.col("n")))["attribute"])
            for attribute, detail in details.items():
                yield {
                    "model": model,
                    "measure": name,
                    "attribute": attribute,
                    "show_means": detail == "means",
                    "show_pooled": detail == "means" and attribute not in with_small,
                    "show_overall": show_overall,
                    "round_gaps": detail == "rounded",
                }


def _allowed_detail(cells: Mapping[str, np.ndarray], person: np.ndarray) -> tuple[dict[str, _Detail], bool]:
    """Each attribute shows as much as those before it allow. Then, whether the mean of everyone can be shown.

    `cells` numbers each row's group from 1, and has 0 for a row that is in no group that is shown.
    """
    details: dict[str, _Detail] = {}
    for attribute, own in cells.items():
        detail: _Detail = "means"
        for earlier, shown in details.items():
            overlaps = _overlaps(cells[earlier], own, person)
            if shown == "rounded" or not _has_small_cut(overlaps):
                continue
            if min(_cuts(overlaps[1:, 1:]), default=MIN_PEOPLE) < MIN_PEOPLE and own.max() > 1:
                # Some groups nearly make up a group of the other attribute, so that even gaps would tell.
                detail = "rounded"
                break
            if shown == "means":
                detail = "gaps"
        details[attribute] = detail
    everyone = np.ones_like(person)
    show_overall = len(np.unique(person)) >= MIN_PEOPLE and not any(
        _has_small_cut(_overlaps(cells[name], everyone, person))
        for name in details
        if details[name] == "means"
    )
    return details, show_overall


def _overlaps(first: np.ndarray, second: np.ndarray, person: np.ndarray) -> np.ndarray:
    """A graph of both attributes' groups, weighted by the people that two share. Node 0 is "not shown"."""
    second = np.where(second > 0, second + first.max(initial=0), 0)
    size = 1 + max(first.max(initial=0), second.max(initial=0))
    edges = pl.Series((person * size + first) * size + second).unique().to_numpy() % size**2
    weights = np.bincount(edges, minlength=size**2).reshape(size, size)
    weights[0, 0] = 0
    return weights + weights.T


def _has_small_cut(weights: np.ndarray) -> bool:
    """Add up the totals on one side of a cut, those of one attribute as negatives: the cut's people are left."""
    return any(0 < people < MIN_PEOPLE for people in _cuts(weights))


def _cuts(weights: np.ndarray) -> Sequence[int]:
    """The cut of each phase of Stoer and Wagner (1997), which include each connected part's smallest."""
    cuts = []
    while len(weights) > 1:
        attached, last, before = np.zeros(len(weights)), 0, 0
        for _ in range(len(weights) - 1):
            attached += weights[last]
            attached[last] = -np.inf
            before, last = last, int(attached.argmax())
        cuts.append(int(attached[last]))
        merged = weights.copy()
        merged[before] += merged[last]
        merged[:, before] += merged[:, last]
        merged[before, before] = 0
        weights = np.delete(np.delete(merged, last, axis=0), last, axis=1)
    return cuts
