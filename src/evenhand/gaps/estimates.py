"""Every measure, compared between every pair of groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.gaps.comparisons import Comparison, comparisons_of
from evenhand.gaps.design import PAIR_KEYS, SWAP, Design, Measure, Tables
from evenhand.gaps.frames import long_table, typed
from evenhand.gaps.groups import Groups, each_model, measure_values, uncued
from evenhand.gaps.margins import check_margin, margin_of, yes_no_margin
from evenhand.gaps.paper_tests import PaperTests, paper_tests
from evenhand.gaps.selection.tables import selection_tables
from evenhand.gaps.units import Units, answers_per_unit
from evenhand.gaps.verdicts import CONTRAST_FIELDS, judge
from evenhand.stats.contrasts import mean_interval
from evenhand.stats.limits import MIN_UNITS
from evenhand.stats.moments import moments, ratio

FEW_ANSWERS = 10  # a score of fewer answers than this can flip outright
_MAX_CELLS = 4_000_000  # rows x measures held at once

CONTRAST_SCHEMA = pl.Schema(
    dict.fromkeys((*PAIR_KEYS, "family", "method", SWAP), pl.String())
    | typed(pl.Boolean(), "assigned required default_margin incidental few_answers two_valued")
    | typed(pl.Int64(), "n_group n_reference size_group size_reference")
    | typed(pl.Float64(), "gap se df p margin sd effect_size mean_group mean_reference share_lower")
    | typed(pl.Float64(), "skew_term tail_up tail_down n_flat span seen_span unscored_gap")
)
_MEANS_SCHEMA = pl.Schema(
    dict.fromkeys(("model", "measure", "attribute", "group"), pl.String())
    | {"n": pl.Int64(), "mean": pl.Float64(), "low": pl.Float64(), "high": pl.Float64()}
    | {"compared": pl.Boolean(), SWAP: pl.String()}
)


def gap_tables(
    scores: pl.DataFrame,
    design: Design,
    paper: PaperTests | None = None,
    paired: Sequence[pl.DataFrame] = (),
    published: pl.DataFrame | None = None,
) -> Tables:
    """What all scores get, whether a study made them or the user brought them.

    `paired` has the contrasts of the measures `of_pairs`. `published` holds the same rows as `scores`, scored as
    the audit's paper would score them.
    """
    published = scores if published is None else published
    contrasts, means = [pl.DataFrame(schema=CONTRAST_SCHEMA)], [pl.DataFrame(schema=_MEANS_SCHEMA)]
    for each in _each_comparison(scores, design):
        contrasts.append(contrast_rows(*each, design))
        means.append(_mean_rows(*each, design))
    return {
        "scores": scores,
        "gaps": judge(pl.concat([*contrasts, *paired]), design.alpha),
        "means": pl.concat(means),
        "paper_tests": paper_tests(uncued(scores, design), design, paper, uncued(published, design)),
        **selection_tables(scores, design),
    }


def find_gaps(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    return judge(contrast(scores, design), design.alpha)


def contrast(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    """One unadjusted row per model, attribute, measure and pair of groups, for `judge`."""
    parts = (contrast_rows(*each, design) for each in _each_comparison(scores, design))
    return pl.concat([pl.DataFrame(schema=CONTRAST_SCHEMA), *parts])


def contrast_rows(model: str, comparison: Comparison, values: np.ndarray, design: Design) -> pl.DataFrame:
    """The rows of `contrast` for one comparison. `values` has a column for each of its measures."""
    if comparison.units.groups.compared < 2:
        return pl.DataFrame(schema=CONTRAST_SCHEMA)
    columns = _contrast_columns(comparison.units, comparison.measures, values, design)
    kind = {"method": comparison.units.method, "assigned": comparison.assigned}
    return long_table(_labels(model, comparison) | kind | columns, CONTRAST_SCHEMA)


def group_means(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    parts = (_mean_rows(*each, design) for each in _each_comparison(scores, design))
    return pl.concat([pl.DataFrame(schema=_MEANS_SCHEMA), *parts])


def _mean_rows(model: str, comparison: Comparison, values: np.ndarray, design: Design) -> pl.DataFrame:
    """The mean of each group's units. An undisclosed group is only counted."""
    groups, each = comparison.units.groups, comparison.units.moments(values)
    compared = np.arange(len(groups.levels))[:, None] < groups.compared
    shown = replace(each, n=each.n * compared, mean=np.where(compared, each.mean, np.nan))
    low, high = mean_interval(shown, design.alpha)
    columns = {
        **_labels(model, comparison),
        "group": np.array(groups.levels)[:, None],
        "n": each.n,
        "mean": shown.mean,
        "low": low,
        "high": high,
        "compared": compared,
    }
    return long_table(columns, _MEANS_SCHEMA)


def check_groups(rows: pl.DataFrame, design: Design) -> list[str]:
    """Refuse rows that cannot be compared at all, and say which attributes cannot. It needs no scores."""
    every = {each.attribute: each.units for each in comparisons_of(rows, design) if not each.swap}
    alone = [name for name, units in every.items() if units.groups.compared < 2]
    if len(alone) == len(every) and (every or not design.swaps):
        raise EvenhandError(
            f"There is nothing to compare: no attribute ({', '.join(alone) or 'none is named'}) has two "
            "groups. Name one that has two or more, not counting undisclosed ones."
        )
    unmatched = [name for name, units in every.items() if units.method == "between" and name not in alone]
    return [f"{name!r} has fewer than two groups, so it was not compared." for name in alone] + [
        f"{name!r} never varies inside a block, so its groups are compared between blocks, without matching."
        for name in unmatched
        if design.within is not None
    ]


def _labels(model: str, comparison: Comparison) -> dict[str, Any]:
    names = np.array([measure.name for measure in comparison.measures])
    return {"model": model, "measure": names, "attribute": comparison.attribute, SWAP: comparison.swap}


def _each_comparison(scores: pl.DataFrame, design: Design) -> Iterator[tuple[str, Comparison, np.ndarray]]:
    """Each model's comparisons with their scores, a few measures at a time."""
    for model, rows in each_model(scores, design):
        for each in comparisons_of(rows, design):
            step = max(_MAX_CELLS // each.rows.height, 1)
            in_scores = [measure for measure in each.measures if not measure.of_pairs]
            for start in range(0, len(in_scores), step):
                some = in_scores[start : start + step]
                yield model, replace(each, measures=some), measure_values(each.rows, some)


def _contrast_columns(
    units: Units, measures: Sequence[Measure], values: np.ndarray, design: Design
) -> dict[str, Any]:
    groups = units.groups
    result = units.compare(values, design.alpha)
    each = units.moments(values)
    rows = _RowSummary(groups, values, tested=each.n[: groups.compared] >= MIN_UNITS)
    first, second = groups.pairs.T
    answers = answers_per_unit(units, design) * np.array([measure.answers for measure in measures])
    return {
        "family": np.array([measure.family for measure in measures]),
        "group": np.array(groups.levels)[first, None],
        "reference": np.array(groups.levels)[second, None],
        **{name: getattr(result, field) for name, field in CONTRAST_FIELDS.items()},
        "size_group": units.sizes[0, :, None],
        "size_reference": units.sizes[1, :, None],
        "required": (units.sizes.min(axis=0)[:, None] >= (design.min_group or 0))
        & np.array([each.is_required for each in measures]),
        "margin": np.array([rows.margin(at, measure) for at, measure in enumerate(measures)]),
        "default_margin": np.array([measure.margin is None for measure in measures]),
        "incidental": np.array([measure.is_incidental for measure in measures]),
        "few_answers": answers < FEW_ANSWERS,
        "two_valued": rows.two_valued,
        "sd": rows.sd,
        "effect_size": ratio(result.gap, rows.sd),
        "mean_group": each.mean[first],
        "mean_reference": each.mean[second],
        "span": np.array([measure.span or np.nan for measure in measures]),
        "seen_span": rows.span,
        "unscored_gap": 0.0 if design.sequential else rows.scored[second] - rows.scored[first],
    }


class _RowSummary:
    """What the single rows look like, for each measure.

    Only groups that are `tested` count, so that one person's many rows cannot widen a margin.
    """

    def __init__(self, groups: Groups, values: np.ndarray, tested: np.ndarray) -> None:
        each = moments(values, groups.codes, groups.compared)
        self.mean = ratio(
            np.nansum(each.n * each.mean, axis=0, where=tested), each.n.sum(axis=0, where=tested)
        )
        self.group_means = np.where(tested, each.mean, np.nan)
        self.sd = np.sqrt(each.pooled_variance(tested))  # within groups
        sizes = np.bincount(groups.codes, minlength=groups.compared)[: groups.compared, None]
        self.scored = ratio(each.n, sizes)  # the share of each group

        is_compared = groups.codes < groups.compared
        values = np.where(tested[groups.codes[is_compared]], values[is_compared], np.nan)
        self.low, self.high = np.fmin.reduce(values), np.fmax.reduce(values)
        self.two_valued = ~((values > self.low) & (values < self.high)).any(axis=0)
        # Small numbers are scores or ratings, which could fall to zero though none here did.
        is_small = np.maximum(-self.low, self.high) <= 100
        from_zero = np.maximum(self.high, 0) - np.minimum(self.low, 0)
        self.span = np.where(is_small, from_zero, self.high - self.low)

    def margin(self, at: int, measure: Measure) -> float:
        low, high = self.low[at], self.high[at]
        if measure.unit in ("rate", "number") and low < high:
            if measure.margin is not None and low >= 0 and high <= 1:
                check_margin(measure.name, measure.margin, 1.0)
            if measure.margin is None and self.two_valued[at]:
                rates = (self.group_means[:, at] - low) / (high - low)
                return (high - low) * yes_no_margin(rates, (self.mean[at] - low) / (high - low))
        return margin_of(measure, self.mean[at], self.sd[at])
