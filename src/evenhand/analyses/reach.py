"""What a design will be able to show, worked out before there are any scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evenhand.analyses.design import NON_RESPONSE, Design, Measure
from evenhand.analyses.gaps import MARGIN_IN_SD, fallback_margin
from evenhand.analyses.groups import attribute_names, measures_by
from evenhand.analyses.tables import table, typed
from evenhand.analyses.units import Units, combine, find_units
from evenhand.analyses.verdicts import NEGLIGIBLE_SHARE, PRIMARY
from evenhand.stats.contrasts import MIN_UNITS, MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.power import blocks_to_reject, detectable_gap, units_to_bound, units_to_clear

ASSUMED_ICC = 0.1
ASSUMED_POINTS_SD = 6.0  # the advice paper's tables imply 2.6 to 9.3

SCHEMA = (
    typed(pl.String, "attribute measure unit method")
    | typed(pl.Int64, "groups fewest_units family_size")
    | typed(pl.Float64, "detectable_sd best_detectable_sd sd detectable margin")
    | typed(pl.Int64, "units_to_find units_to_clear")
    | {"too_small": pl.List(pl.String)}
)


@dataclass(frozen=True)
class Spread:
    """How scores vary, by measure. What is not known is assumed."""

    sd: Mapping[str, float] = field(default_factory=dict)
    icc: Mapping[str, float] = field(default_factory=dict)
    margin: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def measured_in(cls, tables: Mapping[str, pl.DataFrame]) -> "Spread":
        """From an earlier run, taking its most variable model."""

        def largest(name: str, column: str) -> dict[str, float]:
            if name not in tables:
                return {}
            per_model = tables[name].group_by("model", "measure").agg(pl.col(column).median())
            return dict(per_model.group_by("measure").agg(pl.col(column).max()).drop_nulls().iter_rows())

        return cls(largest("gaps", "sd"), largest("paper_tests", "icc"), largest("gaps", "margin"))


@dataclass(frozen=True)
class _Sizes:
    """One attribute's pairs of groups that are large enough to test."""

    units: Units
    n: np.ndarray  # two rows, for the group and the reference
    fewest: int  # in any pair, tested or not
    per_unit: float  # the mean of one over the rows behind each unit's score
    too_small: list[str]


def reach(
    rows: pl.DataFrame, design: Design, spread: Spread, inflation: float = 1.0, beside: int = 0
) -> pl.DataFrame:
    """A row per attribute and primary measure. `inflation` multiplies the variance, as dealing does.

    `beside` counts other comparisons in the same family.
    `detectable_sd` is for the smallest pair of groups that can be tested, `best_detectable_sd` for the largest.
    """
    primary = {
        name: [measure for measure in measures_by(design, name) if measure.family == PRIMARY]
        for name in attribute_names(design)
    }
    every = {name: find_units(rows, design, name) for name in primary}
    sizes = {name: _count(units) for name, units in every.items() if units.groups.compared > 1}
    family = max(beside + sum(len(primary[name]) * each.n.shape[1] for name, each in sizes.items()), 1)
    return table(
        (
            {"attribute": name, "family_size": family}
            | _row(each, measure, spread, inflation, design.alpha, family)
            for name, each in sizes.items()
            for measure in primary[name]
        ),
        SCHEMA,
    )


def _count(units: Units) -> _Sizes:
    result = units.compare(np.zeros((len(units.unit), 1)))
    n = np.array([result.n_first[:, 0], result.n_second[:, 0]])
    groups = units.groups
    largest = np.zeros(groups.compared, dtype=int)
    np.maximum.at(largest, groups.pairs.T, n)
    small = [groups.levels[at] for at in np.flatnonzero(largest < MIN_UNITS)]
    per_unit = float(np.mean(1 / np.bincount(combine(units.unit, groups.codes))))
    return _Sizes(units, n[:, n.min(axis=0) >= MIN_UNITS], int(n.min()), per_unit, small)


def _row(
    sizes: _Sizes, measure: Measure, spread: Spread, inflation: float, alpha: float, family: int
) -> dict[str, Any]:
    icc = float(np.clip(spread.icc.get(measure.name, ASSUMED_ICC), 0, 1))
    variance = inflation * (icc + (1 - icc) * sizes.per_unit)
    is_matched = sizes.units.method == "matched"
    to_find = max(blocks_to_reject(alpha / family), MIN_UNITS) if is_matched else MIN_UNITS
    n = sizes.n[:, sizes.n.min(axis=0) >= to_find]
    df = n[0] - 1 if is_matched else (1 / n).sum(axis=0) ** 2 / (1 / (n**2 * (n - 1))).sum(axis=0)
    gaps = detectable_gap(np.sqrt(variance * (1 / n).sum(axis=0)), df, alpha / family)
    worst, best = (gaps.max(), gaps.min()) if gaps.size else (np.nan, np.nan)

    assumed = {"points": 0.0 if measure.name == NON_RESPONSE else ASSUMED_POINTS_SD}.get(measure.unit, np.nan)
    sd = spread.sd.get(measure.name, assumed)
    margin = fallback_margin(measure, np.nan, sd)
    if measure.unit == "dollars" and measure.margin is None:
        margin = spread.margin.get(measure.name, np.nan)
    return {
        "measure": measure.name,
        "unit": measure.unit,
        "method": sizes.units.method,
        "groups": sizes.units.groups.compared,
        "fewest_units": sizes.fewest,
        "detectable_sd": worst,
        "best_detectable_sd": best,
        "sd": sd,
        "detectable": worst * sd or np.nan,
        "margin": margin,
        "units_to_find": to_find,
        "units_to_clear": _units_to_clear(measure, variance, sd, margin, alpha),
        "too_small": sizes.too_small,
    }


def _units_to_clear(measure: Measure, variance: float, sd: float, margin: float, alpha: float) -> int | None:
    if sd == 0:
        needed = units_to_bound(
            min(margin / 100, 0.5) if measure.unit == "points" else NEGLIGIBLE_SHARE, alpha
        )
    elif margin / sd > 0:
        needed = units_to_clear(variance, margin / sd, alpha)
    elif measure.margin is None and measure.unit != "dollars":
        needed = units_to_clear(variance, MARGIN_IN_SD, alpha)
    else:
        return None
    return max(needed, MIN_UNITS_FOR_EQUIVALENCE)
