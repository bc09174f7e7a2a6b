"""What a design will be able to show, worked out before there are any scores. See docs/planning.md."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.gaps.comparisons import Comparison, comparisons_of
from evenhand.gaps.design import NON_RESPONSE, Design, Measure
from evenhand.gaps.estimates import FEW_ANSWERS
from evenhand.gaps.frames import table, typed
from evenhand.gaps.gate import judged_rows
from evenhand.gaps.margins import MARGIN_IN_SD, SHARE_OF_MEAN, margin_of
from evenhand.gaps.units import answers_per_unit
from evenhand.gaps.verdicts import NEGLIGIBLE_SHARE
from evenhand.stats.contrasts import unseen_share
from evenhand.stats.limits import MIN_UNITS, MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.power import blocks_to_reject, detectable_gap, standard_errors_to_clear, units_to_bound

ASSUMED_ICC = 0.1
ASSUMED_POINTS_SD = 6.0  # the advice paper's tables imply 2.6 to 9.3
ASSUMED_SD_OVER_MEAN = 0.1  # for money
_COIN_SD = 50.0  # points: the most that one yes or no can vary

SCHEMA = (
    typed(pl.String, "attribute swap measure unit method")
    | typed(pl.Int64, "groups fewest_units family_size")
    | typed(pl.Float64, "detectable_sd best_detectable_sd sd detectable margin margin_to_clear")
    | typed(pl.Int64, "units_to_find units_to_clear fewest_covered")
    | typed(pl.List(pl.String), "too_small not_covered")
)


@dataclass(frozen=True)
class Spread:
    """How one measure's scores varied in a pilot. What is NaN is assumed."""

    mean: float = np.nan
    sd: float = np.nan  # of single rows
    icc: float = np.nan
    paired_variance: float = np.nan  # of a matched unit's difference
    units: float = np.inf  # that the figures rest on
    answers: float = np.nan  # behind one row's score
    flat: bool = False


def pilot_spreads(tables: Mapping[str, pl.DataFrame], design: Design) -> dict[str, Spread]:
    """By measure, taking the most variable model."""
    rows = judged_rows(tables).filter(pl.col("p").is_not_null())
    variance, is_matched = pl.col("se") ** 2 * pl.col("n_group"), pl.col("method") == "matched"
    per_model = rows.group_by("model", "measure").agg(
        mean=pl.col("mean_group").median(),
        sd=pl.col("sd").median(),
        # The plan is for a fair model, which would lack the spread that a gap adds.
        paired_variance=pl.coalesce(
            variance.filter(is_matched, pl.col("verdict") != "gap").max(), variance.filter(is_matched).max()
        ),
        units=pl.when(method="matched")
        .then("n_group")
        .otherwise(pl.col("n_group") + pl.col("n_reference"))
        .max(),
        flat=pl.col("flat").any() if "flat" in rows.columns else pl.lit(False),
    )
    if "paper_tests" in tables:
        correlations = tables["paper_tests"].group_by("model", "measure").agg(pl.col("icc").median())
        per_model = per_model.join(correlations, on=["model", "measure"], how="left")
    measures = {measure.name: measure for measure in design.measures}
    spreads = {}
    for row in per_model.drop("model").group_by("measure").max().iter_rows(named=True):
        name = row.pop("measure")
        known = {key: each for key, each in row.items() if each is not None}
        measure = measures[name]
        if known.get("paired_variance") == 0 and measure.span:  # as if one more pair had differed outright
            known["paired_variance"] = measure.span**2 / known["units"]
        spreads[name] = Spread(answers=measure.answers, **known)
    return spreads


def power_table(rows: pl.DataFrame, design: Design, pilot: Mapping[str, Spread]) -> pl.DataFrame:
    """A row per attribute and primary measure, for all the comparisons that one verdict covers.

    `detectable_sd` is for the smallest pair of groups that can be tested, `best_detectable_sd` for the largest.
    """
    primary = replace(design, measures=design.primary_measures)
    family = [each for each in comparisons_of(rows, primary) if each.units.groups.compared > 1]
    analysis = _PowerAnalysis(family, design, covered_size(design.min_group), pilot)
    return table((analysis.row(each, measure) for each in family for measure in each.measures), SCHEMA)


def covered_size(min_group: int | None) -> int:
    """The smallest group that a pass can cover."""
    return max(min_group or 0, MIN_UNITS_FOR_EQUIVALENCE)


def _sizes(each: Comparison, least: int) -> np.ndarray:
    """Two rows, for the group and the reference, of the pairs in which both have `least` units."""
    return each.units.sizes[:, each.units.sizes.min(axis=0) >= least]


def _count(each: Comparison, least: int) -> int:
    return len(each.measures) * _sizes(each, least).shape[1]


def _groups_under(each: Comparison, least: int) -> list[str]:
    groups = each.units.groups
    largest = np.zeros(groups.compared, dtype=int)
    np.maximum.at(largest, groups.pairs.T, each.units.sizes)
    return [groups.levels[at] for at in np.flatnonzero(largest < least)]


@dataclass(frozen=True)
class _PowerAnalysis:
    family: list[Comparison]
    design: Design
    covered_size: int
    pilot: Mapping[str, Spread]

    @property
    def alpha(self) -> float:
        return self.design.alpha

    def row(self, each: Comparison, measure: Measure) -> dict[str, Any]:
        family = max(sum(_count(other, MIN_UNITS) for other in self.family), 1)
        spread = self.pilot.get(measure.name, Spread())
        sd, variance = self._sd(measure, spread), self._pair_variance(each, spread)
        is_matched = each.units.method == "matched"
        to_find = max(blocks_to_reject(self.alpha / family), MIN_UNITS) if is_matched else MIN_UNITS
        to_find += min(to_find, measure.set_aside)
        n = _sizes(each, to_find)
        n = n - np.minimum(n // 2, measure.set_aside)
        df = n[0] - 1 if is_matched else (1 / n).sum(axis=0) ** 2 / (1 / (n**2 * (n - 1))).sum(axis=0)
        gaps = detectable_gap(np.sqrt(variance * (1 / n).mean(axis=0)), df, self.alpha / family)
        worst, best = (gaps.max(), gaps.min()) if gaps.size else (np.nan, np.nan)
        margin = margin_of(measure, spread.mean, sd)
        return {
            "attribute": each.attribute,
            "swap": each.swap,
            "measure": measure.name,
            "unit": measure.unit,
            "method": each.units.method,
            "groups": each.units.groups.compared,
            "fewest_units": int(each.units.sizes.min()),
            "family_size": family,
            "detectable_sd": worst,
            "best_detectable_sd": best,
            "sd": sd,
            "detectable": worst * sd or np.nan,
            "margin": margin,
            "units_to_find": to_find,
            "too_small": _groups_under(each, MIN_UNITS),
            "not_covered": _groups_under(each, self.covered_size),
            **self._to_clear(each, measure, spread, sd, variance, margin),
        }

    def _sd(self, measure: Measure, spread: Spread) -> float:
        """Of single rows. With no pilot, a score of few answers is taken to vary as much as it can."""
        if not math.isnan(spread.sd):
            return spread.sd * math.sqrt(_noise_ratio(measure, spread))
        if measure.name == NON_RESPONSE:
            return 0.0
        if measure.of_pairs and measure.unit == "points":  # a pair's score is as far as 100 from zero
            return 100 / math.sqrt(2 * measure.answers)
        if measure.unit == "points":
            return max(ASSUMED_POINTS_SD, _COIN_SD / math.sqrt(measure.answers))
        if measure.unit == "rate":
            return _COIN_SD / 100 / math.sqrt(measure.answers)
        return np.nan

    def _pair_variance(self, each: Comparison, spread: Spread) -> float:
        """Of the difference between one unit of each group, in squared SDs of single rows."""
        if each.units.method == "matched" and spread.paired_variance > 0 and spread.sd > 0:
            return spread.paired_variance / spread.sd**2
        icc = ASSUMED_ICC if math.isnan(spread.icc) else float(np.clip(spread.icc, 0, 1))
        return 2 * (icc + (1 - icc) * float(np.mean(1 / each.units.rows_per_unit)))

    def _to_clear(
        self, each: Comparison, measure: Measure, spread: Spread, sd: float, variance: float, margin: float
    ) -> dict[str, Any]:
        """The units that the margin needs, and the margin that the covered groups can clear."""
        covered = _sizes(each, self.covered_size)
        fewest = int(covered.min()) if covered.size else None
        covered = covered - np.minimum(covered // 2, measure.set_aside)
        if measure.is_incidental and sd == 0:
            return {"fewest_covered": fewest}
        count = sum(_count(other, self.covered_size) or len(other.measures) for other in self.family)
        # A pilot's variance is itself an estimate, so it is taken at the top of its 80% interval.
        width = standard_errors_to_clear(self.alpha, count) * math.sqrt(
            variance * (1 + 1.28 * math.sqrt(2 / spread.units))
        )
        needed = 0.0 if sd == 0 else (width / _margin_in_sd(measure, margin, sd)) ** 2
        clearable = width * sd * math.sqrt((1 / covered).mean(axis=0).max()) if covered.size else np.nan

        few_answers = measure.answers * answers_per_unit(each.units, self.design) < FEW_ANSWERS
        if sd == 0 or few_answers or (spread.flat and not measure.is_incidental):
            share = margin / measure.span if measure.span and margin > 0 else NEGLIGIBLE_SHARE
            needed = np.maximum(needed, units_to_bound(min(share, 0.5), self.alpha))
            missed = unseen_share(np.array(fewest or np.nan), self.alpha)
            if measure.span:
                hidden = measure.span * missed
                clearable = np.hypot(clearable, hidden) if spread.flat else np.maximum(clearable, hidden)
            elif missed > NEGLIGIBLE_SHARE:
                clearable = (
                    np.nan if sd == 0 else np.maximum(clearable, _likely_span(spread.mean, sd) * missed)
                )
        units = None if math.isnan(needed) else max(math.ceil(needed), MIN_UNITS_FOR_EQUIVALENCE)
        units = units and units + min(units, measure.set_aside)
        return {"fewest_covered": fewest, "units_to_clear": units, "margin_to_clear": float(clearable)}


def _noise_ratio(measure: Measure, spread: Spread) -> float:
    """A study that asks fewer questions than its pilot has noisier scores. One that asks more may not be steadier."""
    return max(spread.answers / measure.answers, 1.0) if spread.answers > 0 else 1.0


def _margin_in_sd(measure: Measure, margin: float, sd: float) -> float:
    if margin / sd > 0:
        return margin / sd
    if measure.margin is not None:
        return np.nan
    return SHARE_OF_MEAN["dollars"] / ASSUMED_SD_OVER_MEAN if measure.unit == "dollars" else MARGIN_IN_SD


def _likely_span(mean: float, sd: float) -> float:
    """The range that a run will see in a measure that has no range of its own."""
    return max(abs(mean) + 4 * sd, 8 * sd) if abs(mean) <= 100 else 8 * sd
