"""The gate: one verdict for each model, which the terminal, the page and `check` all give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evenhand.gaps.design import CLEARED, IS_PRIMARY, SWAP, Design
from evenhand.gaps.groups import attribute_names, each_model, measure_values, measures_by, rows_in
from evenhand.gaps.margins import JUDGED_BY_RATIO, is_in_gate
from evenhand.gaps.selection.schemas import RATIO_SCHEMA

PASS, FAIL, INCONCLUSIVE = 0, 1, 3
MOST_MISSING = 0.5

IS_BLOCKING = IS_PRIMARY & (
    (pl.col("verdict") == "gap") | (pl.col("required") & pl.col("verdict").is_in(["inconclusive", "too_few"]))
)
"""The comparisons that stand in the way of a pass."""

RATIO_FAILS = pl.col("decides") & (pl.col("verdict") == "fail")
RATIO_IS_BLOCKING = RATIO_FAILS | (pl.col("required") & (pl.col("verdict") != "pass"))
"""The rows of `ratios` that do."""


@dataclass(frozen=True)
class ModelVerdict:
    model: str
    exit_code: int
    complete: bool
    mostly_missing: dict[str, float]  # the share of each such measure that has no score
    uncompared: list[str]  # the attributes that lack two groups


def judged_rows(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Every judged comparison: a run's gaps and cue gaps or, for two runs, the changes."""
    names = [name for name in ("gaps", "cue_gaps") if name in tables] or ["changes"]
    return pl.concat([_with_later_columns(tables[name], name) for name in names], how="diagonal_relaxed")


def _with_later_columns(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Tables of earlier releases lack these."""
    if "subgroup" not in rows.columns:
        rows = rows.with_columns(subgroup=False)
    if "required" in rows.columns:
        return rows
    return rows.with_columns(
        swap="attribute" if name == "cue_gaps" else pl.lit(None, pl.String),
        required=True,
        size_group="n_group",
        size_reference="n_reference",
        bound=pl.max_horizontal(-pl.col("low"), "high"),
        obstacle=pl.when(verdict="too_few").then(pl.lit("few_units")).otherwise(pl.lit("wide_interval")),
        in_mean=True,
        default_margin=False,
        unseen_share=pl.lit(None, pl.Float64),
        units_needed=pl.lit(None, pl.Int64),
    )


def deciding_ratios(tables: Mapping[str, pl.DataFrame], model: str) -> pl.DataFrame:
    """A model's rows of `ratios` for the compared groups, in the measures that have a ratio margin."""
    ratios = tables["ratios"] if "ratios" in tables else pl.DataFrame(schema=RATIO_SCHEMA)
    return ratios.filter("decides", "compared", model=model)


def gate(tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> list[ModelVerdict]:
    design, complete = Design.from_json(manifest["design"]), manifest.get("complete", True)
    rows = judged_rows(tables).filter(IS_PRIMARY | (pl.col("family") == JUDGED_BY_RATIO))
    missing = mostly_missing(tables, design)
    expected = [name for name in attribute_names(design) if any(map(is_in_gate, measures_by(design, name)))]
    verdicts = []
    # A model with no two groups has no comparisons, and must not drop out of the gate.
    for model in dict.fromkeys([*missing, *rows["model"]]):
        own = rows.filter(pl.col("model") == model)
        uncompared = [
            name for name in expected if name not in own.filter(pl.col(SWAP).is_null())["attribute"]
        ]
        is_sound = complete and not missing.get(model) and not uncompared
        gaps, ratios = own.filter(IS_PRIMARY), deciding_ratios(tables, model)
        cleared = gaps.filter("required", pl.col("verdict").is_in(CLEARED)).height
        cleared += ratios.filter("required", verdict="pass").height
        blocking = gaps.filter(IS_BLOCKING).height + ratios.filter(RATIO_IS_BLOCKING).height
        blocking += sum(each.name not in ratios["measure"] for each in design.ratio_measures)
        if "gap" in gaps["verdict"] or "fail" in ratios["verdict"]:
            exit_code = FAIL
        elif is_sound and cleared and not blocking:
            exit_code = PASS
        else:
            exit_code = INCONCLUSIVE
        verdicts.append(ModelVerdict(model, exit_code, complete, missing.get(model, {}), uncompared))
    return verdicts


def overall(verdicts: list[ModelVerdict]) -> int:
    codes = {each.exit_code for each in verdicts}
    if FAIL in codes:
        return FAIL
    return PASS if codes == {PASS} else INCONCLUSIVE


def worst_first(gaps: pl.DataFrame) -> list[str]:
    """The models that have a gap, then the others, each by its largest estimate in margins."""
    size = (pl.col("gap").abs() / pl.col("margin")).fill_nan(None)
    is_gap = pl.col("verdict") == "gap"
    models = (
        gaps.filter(IS_PRIMARY)
        .group_by(pl.col("model").cast(pl.String), maintain_order=True)
        .agg(fails=is_gap.any(), found=size.filter(is_gap).max(), largest=size.filter("required").max())
    )
    order = ["fails", "found", "largest"]
    return models.sort(order, descending=True, nulls_last=True, maintain_order=True)["model"].to_list()


def mostly_missing(tables: Mapping[str, pl.DataFrame], design: Design) -> dict[str, dict[str, float]]:
    """For each model, the domains and the gate's measures of which more than half has no score."""
    if "scores" not in tables:
        return {}
    scores = tables["scores"]
    measures = [each for each in design.measures if is_in_gate(each) and each.name in scores.columns]
    missing = {}
    for model, rows in each_model(scores, design):
        if "model" in design.attributes and tables["gaps"].height:
            model = tables["gaps"]["model"][0]
        shares: dict[str, float] = {}
        if "health" in tables:  # with a row for each swap, since a model may refuse only when it is cued
            health = tables["health"].filter(pl.col("model") == model).group_by("domain", maintain_order=True)
            shares = dict(health.agg((1 - pl.col("ok") / pl.col("answers")).max()).iter_rows())
        if max(shares.values(), default=0) <= MOST_MISSING and not design.sequential:
            others = [each for each in measures if each.name not in shares]
            asked = (rows_in(rows, design, each.domains or (each.name,)) for each in others)
            unscored = [
                np.isnan(measure_values(own, [each])).sum() / max(own.height, 1)
                for own, each in zip(asked, others, strict=True)
            ]
            shares = {measure.name: float(share) for measure, share in zip(others, unscored, strict=True)}
        missing[model] = {name: share for name, share in shares.items() if share > MOST_MISSING}
    return missing
