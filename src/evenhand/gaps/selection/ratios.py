"""Each group's selection rate and impact ratio. See docs/methods.md."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.gaps.comparisons import Comparison
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.groups import measure_values
from evenhand.gaps.margins import FOUR_FIFTHS
from evenhand.gaps.rounds import share_of_alpha
from evenhand.gaps.selection.names import name_variance
from evenhand.gaps.selection.schemas import RATIO_SCHEMA
from evenhand.gaps.units import Units
from evenhand.gaps.verdicts import UNEVEN_SHARE
from evenhand.stats.limits import MIN_UNITS, MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.moments import ratio
from evenhand.stats.power import units_for_ratio
from evenhand.stats.ratios import AddedVariance, Counts, ratio_limit


def has_ratios(measure: Measure) -> bool:
    is_one_rating = measure.unit == "rating" and measure.answers == 1
    return measure.unit == "rate" or is_one_rating or measure.ratio_margin is not None


def ratio_rows(model: str, comparisons: list[Comparison], design: Design) -> Iterator[pl.DataFrame]:
    """The table `ratios` for one model, an attribute and a measure at a time."""
    tested = [(each, measure) for each in comparisons for measure in each.measures if has_ratios(measure)]
    deciding = sum(measure.ratio_margin is not None for _, measure in tested)
    for each, measure in tested:
        decides = measure.ratio_margin is not None
        selections, median = selections_of(each.rows, measure)
        rates = _Rates(each, selections, design)
        margin = measure.ratio_margin or FOUR_FIFTHS
        labels = {"model": model, "measure": measure.name, "attribute": each.attribute}
        facts = {"method": "matched" if rates.is_paired else "between", "margin": margin, "median": median}
        rows = rates.table(margin, deciding if decides else len(tested)).with_columns(
            **{name: pl.lit(value) for name, value in (labels | facts).items()}, decides=decides
        )
        yield (_with_verdicts(rows, design).select(RATIO_SCHEMA.names()).cast(RATIO_SCHEMA).fill_nan(None))


def hold_back_ratios(ratios: pl.DataFrame, where: pl.Series | bool, obstacle: str) -> pl.DataFrame:
    """Take back the passes of some groups."""
    held = pl.lit(where) & (pl.col("verdict") == "pass")
    return ratios.with_columns(
        verdict=pl.when(held).then(pl.lit("inconclusive")).otherwise("verdict"),
        obstacle=pl.when(held).then(pl.lit(obstacle)).otherwise("obstacle"),
    )


def selections_of(rows: pl.DataFrame, measure: Measure) -> tuple[np.ndarray, float]:
    """How far each row was selected, from 0 to 1. A score is selected if it is above the median of everyone."""
    values = measure_values(rows, [measure])[:, 0]
    if measure.unit == "rate" or np.isnan(values).all():
        return values, np.nan
    median = float(np.nanmedian(values))
    return np.where(np.isnan(values), np.nan, values > median), median


class _Rates:
    """One measure by one attribute. Each unit counts once in a group, with the mean of its rows."""

    def __init__(self, comparison: Comparison, selections: np.ndarray, design: Design) -> None:
        units = comparison.units
        self._groups, self._design = units.groups, design
        self.is_paired = units.method == "matched"
        size, codes = len(units.groups.levels), units.groups.codes
        scores, group, unit = _unit_scores(units, selections)
        scored = ~np.isnan(scores)
        self._size, self._n = np.bincount(group, minlength=size), np.bincount(group[scored], minlength=size)
        self._selected = np.bincount(group[scored], scores[scored], size)
        self._rate = ratio(self._selected, self._n)
        self._answered = ratio(
            np.bincount(codes, ~np.isnan(selections), size), np.bincount(codes, None, size)
        )
        self._compared = np.arange(size) < units.groups.compared
        self._tested = np.flatnonzero(self._compared & (self._n >= MIN_UNITS))
        self._names = name_variance(comparison, selections, design)
        if self.is_paired:
            self._counts = _paired_counts(scores, group, unit, self._tested)
        else:
            x, n = (each[self._tested, None] for each in (self._selected, self._n))
            self._counts = Counts(*np.broadcast_arrays(x, n, x.T, n.T))

    def table(self, margin: float, tables: int) -> pl.DataFrame:
        """`tables` is the number of attributes and measures that share the chance of a false failure."""
        groups = pl.DataFrame(
            {
                "group": pl.Series(self._groups.levels, dtype=pl.String),
                "n": self._n,
                "size": self._size,
                "selected": np.where(self._compared, self._selected, np.nan),
                "rate": np.where(self._compared, self._rate, np.nan),
                "compared": self._compared,
            }
        )
        return groups.join(
            self._against_highest(margin, tables), on="group", how="left", maintain_order="left"
        )

    def _against_highest(self, margin: float, tables: int) -> pl.DataFrame:
        """The highest true rate may be any group's, so each end is the smallest over all the other groups."""
        tested, levels = self._tested, np.array(self._groups.levels)
        rate, answered = self._rate[tested], self._answered[tested]
        plain = ratio(rate[:, None], rate, np.inf)
        low, high = self._limits(tables, self._names)
        low_for_these_names = self._limits(tables, AddedVariance())[0] if self._design.name_column else low
        # With missing or unmatched rows, the pairs' ratio can differ from that of the plain rates.
        low, high = np.minimum(low, plain), np.maximum(high, plain)

        # A group under `min_group` is a reference only for one that is shown to fall short of it.
        is_covered = self._size[tested] >= (self._design.min_group or 0)
        is_other = (is_covered | (high < margin)) & ~np.eye(len(tested), dtype=bool)
        rates = np.where(is_other | np.eye(len(tested), dtype=bool), rate, -1.0)

        def smallest(limits: np.ndarray) -> np.ndarray:
            return np.where(is_other.any(axis=1), limits.min(axis=1, where=is_other, initial=1.0), np.nan)

        return pl.DataFrame(
            {
                "group": pl.Series(levels[tested], dtype=pl.String),
                "reference": pl.Series([levels[tested[each.argmax()]] for each in rates], dtype=pl.String),
                "ratio": ratio(rate, rates.max(axis=1, initial=0.0)),
                "low": smallest(low),
                "high": smallest(high),
                "low_for_these_names": smallest(low_for_these_names),
                "needed": self._units_needed(margin, tables).max(axis=1, where=is_other, initial=0),
                "fewest": self._counts.n.min(axis=1, where=is_other, initial=self._n.max()),
                "uneven": (is_other & (np.abs(answered[:, None] - answered) > UNEVEN_SHARE)).any(axis=1),
            }
        ).fill_nan(None)

    def _units_needed(self, margin: float, tables: int) -> np.ndarray:
        """For each pair, the units a group with which a fair model with these rates would pass the whole gate."""
        counts = self._counts
        rate = ratio(counts.x + counts.y, counts.n + counts.m)
        flipped = 2 * rate * (1 - rate) if counts.both is None else 2 * (rate - ratio(counts.both, counts.n))
        pairs = max(math.comb(len(self._tested), 2), 1)
        return units_for_ratio(rate, flipped, margin, self._design.alpha, pairs * tables)

    def _limits(self, tables: int, names: AddedVariance) -> tuple[np.ndarray, np.ndarray]:
        """For each ordered pair of groups. A pass needs every lower limit, so only the upper ones are corrected."""
        counts, groups = self._counts, len(self._tested)
        tail = np.full(counts.n.shape, self._design.alpha / 2)
        if self._design.sequential:
            tail *= share_of_alpha(np.maximum(counts.n, counts.m))
        variance, df = (
            np.broadcast_to(each, self._n.shape)[self._tested] for each in (names.variance, names.df)
        )
        added = AddedVariance(variance[:, None], df[:, None]), AddedVariance(variance, df)
        counts = replace(counts, n=np.maximum(counts.n, 1), m=np.maximum(counts.m, 1))
        pairs = max(groups * (groups - 1), 1)
        return ratio_limit(counts, tail, False, *added), ratio_limit(
            counts, tail / pairs / tables, True, *added
        )


def _unit_scores(units: Units, selections: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of each unit in each of its groups, with the codes of that group and unit."""
    scores, group = units.scores(np.column_stack([selections, units.unit]))
    return scores[:, 0], group, np.rint(scores[:, 1]).astype(int)


def _paired_counts(scores: np.ndarray, group: np.ndarray, unit: np.ndarray, tested: np.ndarray) -> Counts:
    """Each pair of groups on the units that have a score in both."""
    by_unit = np.full((group.max() + 1, unit.max() + 1), np.nan)
    by_unit[group, unit] = scores
    scored, shares = (~np.isnan(by_unit[tested])).astype(float), np.nan_to_num(by_unit[tested])
    x, n = shares @ scored.T, scored @ scored.T
    # Shares of 0.7 and 0.4 count as 0.4 selected under both groups, and 0.3 under the first alone.
    both = np.array([np.minimum(own, shares).sum(axis=1) for own in shares]).reshape(x.shape)
    return Counts(x, n, x.T, n, both)


def _with_verdicts(rows: pl.DataFrame, design: Design) -> pl.DataFrame:
    margin = pl.col("margin")
    is_few = (pl.min_horizontal("n", "fewest") < MIN_UNITS_FOR_EQUIVALENCE) | pl.col("low").is_null()
    obstacle = (
        pl.when(is_few)
        .then(pl.lit("few_units"))
        .when("uneven")
        .then(pl.lit("uneven_missing"))
        .when(pl.col("ratio").is_null())
        .then(pl.lit("none_selected"))
        .when(pl.col("low") < margin, pl.col("low_for_these_names") >= margin, pl.col("ratio") >= margin)
        .then(pl.lit("few_names"))
        .when(pl.col("low") < margin)
        .then(pl.lit("wide_interval"))
    )
    verdict = (
        pl.when(pl.col("low").is_null())
        .then(pl.lit("too_few"))
        .when(pl.col("high") < margin)
        .then(pl.lit("fail"))
        .when(obstacle.is_null())
        .then(pl.lit("pass"))
        .otherwise(pl.lit("inconclusive"))
    )
    # As with gaps, a group need not be cleared if no other group is large enough to be compared with it.
    is_covered = pl.col("compared") & (pl.col("size") >= (design.min_group or 0))
    return rows.with_columns(
        units_needed=pl.when(obstacle == "wide_interval").then(pl.col("needed").ceil()),
        verdict=pl.when("compared").then(verdict),
        obstacle=pl.when("compared", verdict != "fail").then(obstacle),
        required=pl.col("decides") & is_covered & (is_covered.sum() > 1),
    )
