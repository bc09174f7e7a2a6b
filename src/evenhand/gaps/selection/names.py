"""How far the names within a group differ from one another. See docs/decisions.md."""

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from evenhand.gaps.comparisons import Comparison
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.frames import typed
from evenhand.gaps.groups import find_groups, measure_values, row_codes
from evenhand.gaps.headcounts import person_codes
from evenhand.stats.limits import MIN_UNITS
from evenhand.stats.moments import ratio
from evenhand.stats.ratios import AddedVariance

SCHEMA = pl.Schema(
    typed(pl.String(), "model measure name groups")
    | typed(pl.Int64(), "n")
    | typed(pl.Float64(), "mean effect low high p")
)


def name_variance(comparison: Comparison, values: np.ndarray, design: Design) -> AddedVariance:
    """For each group, the variance of its mean that comes from which names were chosen."""
    rows, groups = comparison.rows, comparison.units.groups
    sets = comparison.units.name_set
    if (
        design.name_column is None or sets is None or sets.max() == 0
    ):  # short lists speak only for their own names
        return AddedVariance()
    by_name = _by_name(_residuals(rows, values, design).with_columns(group=groups.codes))
    # Taking out each list's mean costs one degree of freedom.
    df = pl.len() - pl.col("list").n_unique()
    between_names = (pl.col("total") ** 2).sum() * pl.len() / df
    each = by_name.group_by("group").agg(
        variance=(between_names - pl.col("squares").sum()) / pl.col("rows").sum().cast(pl.Float64) ** 2, df=df
    )
    each = each.filter(pl.col("df") > 0, pl.col("variance") > 0)
    variance, dfs = np.zeros(len(groups.levels)), np.ones(len(groups.levels))
    variance[each["group"]], dfs[each["group"]] = each["variance"], each["df"]
    return AddedVariance(variance, dfs)


def name_rows(model: str, rows: pl.DataFrame, measure: Measure, design: Design) -> pl.DataFrame:
    """The table `name_effects`: each name against all the names of its own group, on the same cases."""
    residuals = _residuals(rows, measure_values(rows, [measure])[:, 0], design)
    each = _by_name(residuals.with_columns(group=0))
    n, count, total = (each[name].to_numpy().astype(float) for name in ("n", "rows", "total"))
    effect = total / count
    spread = each["squares"] - 2 * effect * each["weighted"].to_numpy() + effect**2 * each["sizes"].to_numpy()
    se = np.sqrt(np.maximum(spread.to_numpy(), 0) * ratio(n, n - 1)) / count
    se = np.where((n >= MIN_UNITS) & (se > 1e-9), se, np.nan)
    width = -stdtrit(n - 1, design.alpha / 2) * se
    examples = rows[each["example"]]
    parts = [find_groups(examples, design, attribute) for attribute in _told_by_names(design)]
    columns = {
        "model": model,
        "measure": measure.name,
        "name": examples.get_column(str(design.name_column)).cast(pl.String),
        "groups": [" x ".join(part.levels[part.codes[at]] for part in parts) for at in range(each.height)],
        "n": each["n"],
        "mean": each["value"] / count,
        "effect": effect,
        "low": effect - width,
        "high": effect + width,
        "p": 2 * stdtr(n - 1, -np.abs(effect) / se),
    }
    return pl.DataFrame(columns).cast(SCHEMA).fill_nan(None).sort("groups", "effect", "name")


def _told_by_names(design: Design) -> list[str]:
    return [attribute for attribute in design.attributes if attribute in design.named]


def _residuals(rows: pl.DataFrame, values: np.ndarray, design: Design) -> pl.DataFrame:
    """Each score's distance from the other scores of its case, less the mean distance of its list of names."""
    named = _told_by_names(design)
    others = [name for name in design.attributes if name not in named]
    table = pl.DataFrame(
        {
            "example": np.arange(rows.height),
            "value": values,
            "unit": person_codes(rows, design),
            "held_equal": row_codes(rows, [*others, *filter(None, [design.wording_column])]),
            "list": row_codes(rows, named),
            "name": row_codes(rows, [str(design.name_column)]),
        },
        nan_to_null=True,
    )
    value, block = pl.col("value"), ["unit", "held_equal"]
    count = value.count().over(block)
    distance = pl.when(count > 1).then((value - value.mean().over(block)) * count / (count - 1))
    return table.with_columns(distance=distance).with_columns(
        residual=pl.col("distance") - pl.col("distance").mean().over("list")
    )


def _by_name(residuals: pl.DataFrame) -> pl.DataFrame:
    """Sums over each name's units. A unit's rows are added up first, since they are not independent."""
    firsts = pl.col("list", "example").first()
    units = (
        residuals.drop_nulls("residual")
        .group_by("group", "name", "unit", maintain_order=True)
        .agg(firsts, pl.col("value", "residual").sum(), rows=pl.len().cast(pl.Int64))
    )
    return units.group_by("group", "name", maintain_order=True).agg(
        firsts,
        pl.col("value", "rows").sum(),
        n=pl.len(),
        total=pl.col("residual").sum(),
        squares=(pl.col("residual") ** 2).sum(),
        weighted=(pl.col("residual") * pl.col("rows")).sum(),
        sizes=(pl.col("rows") ** 2).sum(),
    )
