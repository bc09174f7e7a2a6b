"""Every measure, compared between every pair of groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.analyses.design import Design, Measure
from evenhand.analyses.groups import Groups, attribute_names, each_model, measure_values, measures_by
from evenhand.analyses.tables import long_table
from evenhand.analyses.units import Units, find_units
from evenhand.analyses.verdicts import CONTRAST_FIELDS, judge
from evenhand.errors import EvenhandError
from evenhand.stats.contrasts import MIN_UNITS, mean_interval
from evenhand.stats.moments import moments, ratio

MARGIN_IN_SD = 0.2
SPANS = {"points": 100.0, "probability": 1.0}
_MAX_CELLS = 4_000_000  # rows x measures held at once

_CONTRAST_SCHEMA = pl.Schema(
    dict.fromkeys(("model", "measure", "attribute", "group", "reference", "family", "method"), pl.String())
    | {"assigned": pl.Boolean(), "n_group": pl.Int64(), "n_reference": pl.Int64()}
    | dict.fromkeys(("gap", "se", "df", "p", "margin", "sd", "effect_size"), pl.Float64())
    | dict.fromkeys(("mean_group", "mean_reference", "lean", "n_flat", "span", "unscored_gap"), pl.Float64())
)
_MEANS_SCHEMA = pl.Schema(
    dict.fromkeys(("model", "measure", "attribute", "group"), pl.String())
    | {"n": pl.Int64(), "mean": pl.Float64(), "low": pl.Float64(), "high": pl.Float64()}
    | {"compared": pl.Boolean()}
)


def find_gaps(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    return judge(contrast(scores, design), design.alpha)


def contrast(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    """One unadjusted row per model, attribute, measure and pair of groups, for `judge`."""
    parts = [pl.DataFrame(schema=_CONTRAST_SCHEMA)]
    for model, attribute, units, measures, values in _each_comparison(scores, design):
        if units.groups.compared > 1:
            shared = {
                "model": model,
                "attribute": attribute,
                "method": units.method,
                "assigned": design.assigned,
            }
            parts.append(long_table(shared | _contrast_columns(units, measures, values), _CONTRAST_SCHEMA))
    return pl.concat(parts)


def group_means(scores: pl.DataFrame, design: Design) -> pl.DataFrame:
    """The mean of each group's units. An undisclosed group is only counted."""
    parts = [pl.DataFrame(schema=_MEANS_SCHEMA)]
    for model, attribute, units, measures, values in _each_comparison(scores, design):
        groups, each = units.groups, units.moments(values)
        compared = np.arange(len(groups.levels))[:, None] < groups.compared
        shown = replace(each, n=each.n * compared, mean=np.where(compared, each.mean, np.nan))
        low, high = mean_interval(shown, design.alpha)
        columns = {
            "model": model,
            "measure": np.array([measure.name for measure in measures]),
            "attribute": attribute,
            "group": np.array(groups.levels)[:, None],
            "n": each.n,
            "mean": shown.mean,
            "low": low,
            "high": high,
            "compared": compared,
        }
        parts.append(long_table(columns, _MEANS_SCHEMA))
    return pl.concat(parts)


def check_groups(rows: pl.DataFrame, design: Design) -> list[str]:
    """Refuse rows that cannot be compared at all, and say which attributes cannot. It needs no scores."""
    every = {name: find_units(rows, design, name) for name in attribute_names(design)}
    alone = [name for name, units in every.items() if units.groups.compared < 2]
    if len(alone) == len(attribute_names(design)):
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


def fallback_margin(measure: Measure, mean: float, sd: float) -> float:
    """The gap that matters: the user's, or else one that suits the measure's unit."""
    if measure.margin is not None:
        return measure.margin
    if measure.unit == "points":
        return 2.0
    if measure.unit == "probability":
        return 0.01 if "emotion_" in measure.name else max(0.01, MARGIN_IN_SD * sd)
    margin = 0.01 * abs(mean) if measure.unit == "dollars" else MARGIN_IN_SD * sd
    return margin or np.nan


def _each_comparison(
    scores: pl.DataFrame, design: Design
) -> Iterator[tuple[str, str, Units, Sequence[Measure], np.ndarray]]:
    for model, rows in each_model(scores, design):
        step = max(_MAX_CELLS // max(rows.height, 1), 1)
        for attribute in attribute_names(design):
            measures = measures_by(design, attribute)
            if not measures or rows.is_empty():
                continue
            units = find_units(rows, design, attribute)
            for start in range(0, len(measures), step):
                some = measures[start : start + step]
                yield model, attribute, units, some, measure_values(rows, some)


def _contrast_columns(units: Units, measures: Sequence[Measure], values: np.ndarray) -> dict[str, np.ndarray]:
    groups = units.groups
    result = units.compare(values)
    mean, sd, scored = _describe_rows(groups, values)
    means = units.moments(values).mean
    first, second = groups.pairs.T
    return {
        "measure": np.array([measure.name for measure in measures]),
        "family": np.array([measure.family for measure in measures]),
        "group": np.array(groups.levels)[first, None],
        "reference": np.array(groups.levels)[second, None],
        **{name: getattr(result, field) for name, field in CONTRAST_FIELDS.items()},
        "margin": np.array([fallback_margin(*each) for each in zip(measures, mean, sd, strict=True)]),
        "sd": sd,
        "effect_size": ratio(result.gap, sd),
        "mean_group": means[first],
        "mean_reference": means[second],
        "span": np.array([SPANS.get(measure.unit, np.nan) for measure in measures]),
        "unscored_gap": scored[second] - scored[first],
    }


def _describe_rows(groups: Groups, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean and the within-group SD of single rows, and the share of each group's rows with a score."""
    each = moments(values, groups.codes, groups.compared)
    mean = ratio(np.nansum(each.n * each.mean, axis=0), each.n.sum(axis=0))
    rows = np.bincount(groups.codes)[: groups.compared, None]
    return mean, np.sqrt(each.pooled_variance(each.n >= MIN_UNITS)), each.n / rows
