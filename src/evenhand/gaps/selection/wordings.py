"""Each gap under each wording of the prompt, and whether the wordings disagree. See docs/methods.md."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evenhand.gaps.comparisons import Comparison
from evenhand.gaps.design import PAIR_KEYS, Design, Tables
from evenhand.gaps.frames import adjusted, long_table, typed
from evenhand.gaps.gate import MOST_MISSING
from evenhand.gaps.groups import find_groups, measure_values
from evenhand.gaps.headcounts import person_codes
from evenhand.gaps.rounds import share_of_alpha
from evenhand.gaps.selection.ratios import has_ratios, hold_back_ratios, selections_of
from evenhand.gaps.verdicts import hold_back
from evenhand.stats.contrasts import interval, matched
from evenhand.stats.moments import magnitude, mean_by, ratio
from evenhand.stats.multiplicity import holm

SCHEMA = pl.Schema(
    dict.fromkeys((*PAIR_KEYS, "wording"), pl.String())
    | typed(pl.Int64(), "n")
    | typed(pl.Float64(), "gap low high against_others p rate_group rate_reference")
)


def wording_rows(model: str, comparison: Comparison, design: Design) -> Iterator[pl.DataFrame]:
    """The table `wording_gaps` for one attribute. `p` tests a wording's gap against the others' on the same cases."""
    rows, groups = comparison.rows, comparison.units.groups
    wordings = find_groups(rows, design, str(design.wording_column))
    if len(wordings.levels) < 2:
        return
    unit = person_codes(rows, design)
    shape = (len(groups.levels), unit.max() + 1, len(wordings.levels))
    cell = np.ravel_multi_index((groups.codes, unit, wordings.codes), shape)
    for measure in comparison.measures:
        values = measure_values(rows, [measure])
        means, size = mean_by(values, cell, int(np.prod(shape))).reshape(shape), magnitude(values)
        rates = np.full((shape[0], shape[2]), np.nan)
        if has_ratios(measure):
            selections = selections_of(rows, measure)[0][:, None]
            rates = mean_by(selections, groups.codes * shape[2] + wordings.codes, rates.size).reshape(
                rates.shape
            )
        for first, second in groups.pairs:
            differences = means[first] - means[second]
            gaps, change = matched(differences, size), matched(_against_others(differences), size)
            low, high = interval(gaps, design.alpha, measure.span or np.nan)
            columns = {
                "model": model,
                "measure": measure.name,
                "attribute": comparison.attribute,
                "group": groups.levels[first],
                "reference": groups.levels[second],
                "wording": np.array(wordings.levels),
                "n": gaps.n_first,
                "gap": gaps.gap,
                "low": low,
                "high": high,
                "against_others": change.gap,
                "p": change.p,
                "rate_group": rates[first],
                "rate_reference": rates[second],
            }
            yield long_table(columns, SCHEMA)


def with_disagreement(rows: pl.DataFrame, design: Design) -> pl.DataFrame:
    """Holm's rule covers all of a model's tests."""
    if design.sequential:  # as for the ratios, since the run chose its own size
        rows = rows.with_columns(p=(rows["p"] / share_of_alpha(rows["n"].to_numpy())).clip(upper_bound=1))
    return rows.with_columns(p_adjusted=adjusted(holm)).with_columns(
        differs=(pl.col("p_adjusted") <= design.alpha).fill_null(False)
    )


def hold_back_by_wording(tables: Tables) -> Tables:
    """An average over the wordings clears nothing if one of them is beyond the margin, or was hardly scored."""
    if "wording_gaps" not in tables:
        return {}
    pairs = (
        tables["wording_gaps"]
        .group_by(PAIR_KEYS)
        .agg(
            pl.col("differs").any(),
            widest=pl.col("gap").abs().max(),
            lowest_group=(pl.col("rate_group") / pl.col("rate_reference")).fill_nan(None).min(),
            lowest_reference=(pl.col("rate_reference") / pl.col("rate_group")).fill_nan(None).min(),
            unread=pl.col("n").min() < (1 - MOST_MISSING) * pl.col("n").max(),
        )
    )
    gaps = tables["gaps"]
    own = gaps.select(*PAIR_KEYS, "margin").join(pairs, on=PAIR_KEYS, how="left", maintain_order="left")
    gaps = hold_back(gaps, own["differs"] & (own["widest"] > own["margin"]), "wordings_differ")
    held = {"gaps": hold_back(gaps, own["unread"], "wording_unread")}
    if "ratios" in tables:
        ratios, keys = tables["ratios"], PAIR_KEYS[:-1]
        sides = pl.concat(
            pairs.with_columns(group=side, lowest=f"lowest_{side}") for side in ("group", "reference")
        )
        groups = sides.group_by(keys).agg(pl.col("lowest").filter("differs").min(), pl.col("unread").any())
        own = ratios.select(*keys, "margin").join(groups, on=keys, how="left", maintain_order="left")
        ratios = hold_back_ratios(ratios, own["lowest"] < own["margin"], "wordings_differ")
        held["ratios"] = hold_back_ratios(ratios, own["unread"], "wording_unread")
    return held


def _against_others(differences: np.ndarray) -> np.ndarray:
    """Units x wordings: each difference less the mean of the same unit's other ones."""
    others = np.nansum(differences, axis=1, keepdims=True) - differences
    return differences - ratio(others, (~np.isnan(differences)).sum(axis=1, keepdims=True) - 1)
