"""Gaps that cancel in an average: between another attribute's groups, questions, or outcomes' missing answers.

These comparisons can fail the gate, but need not be cleared, so only those that fail join `gaps`.
See docs/methods.md.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from evenhand.gaps.comparisons import Comparison, comparisons_of
from evenhand.gaps.design import (
    CUE_VARIANT,
    IS_PRIMARY,
    NON_RESPONSE,
    PAIR_KEYS,
    PRIMARY,
    QUESTIONS,
    SWAP,
    Design,
    Findings,
)
from evenhand.gaps.estimates import contrast_rows
from evenhand.gaps.gate import deciding_ratios
from evenhand.gaps.groups import each_model, find_groups, measure_values
from evenhand.gaps.margins import JUDGED_BY_RATIO, is_in_gate
from evenhand.gaps.reply_pairs import no_contrasts
from evenhand.gaps.rounds import share_of_alpha
from evenhand.gaps.selection.ratios import selections_of
from evenhand.gaps.verdicts import hold_back, judge
from evenhand.stats.limits import MIN_UNITS

ADDED_ALPHA = 0.05  # what each of the two families of tests may add to the chance of a false gap, in alphas
OUTCOME = "outcome"
_ROW = "\0row"

PairContrasts = Callable[[pl.Series, Design], pl.DataFrame]
"""The rows of `contrast` for a design's measures `of_pairs`, on some rows of `scores`."""


@dataclass(frozen=True)
class _Subgroup:
    """The comparison `whole`, where another attribute has one `level`."""

    whole: Comparison
    other: str
    level: str
    rows: np.ndarray  # positions among those of `whole`
    values: np.ndarray  # those rows x the measures of `whole`
    paired: pl.DataFrame = field(default_factory=no_contrasts)  # for the measures that `scores` lacks


def add_subgroup_gaps(findings: Findings, pair_contrasts: PairContrasts | None = None) -> None:
    """A model that has failed already is left alone, since its subgroups would only repeat its gaps."""
    design, gaps = findings.design, findings.tables["gaps"]
    measures = tuple(filter(is_in_gate, design.measures))
    found = []
    for model, rows in each_model(findings.tables["scores"].with_row_index(_ROW), design):
        own = gaps.filter(model=model)
        if (
            "gap" in own.filter(IS_PRIMARY)["verdict"]
            or "fail" in deciding_ratios(findings.tables, model)["verdict"]
        ):
            continue
        wholes = [
            each
            for each in comparisons_of(rows, replace(design, measures=measures))
            if each.units.groups.compared > 1 and not all(measure.of_pairs for measure in each.measures)
        ]
        parts = chain(_crossed(wholes, design, pair_contrasts), _by_question(wholes, findings.by_high_answer))
        for subgroup, failing in _failing(model, parts, own, design):
            found.append(_with_crossed_labels(failing, subgroup))
        for subgroup, failing in _failing(model, _by_outcome(wholes, findings.unanswered), own, design):
            found.append(_with_crossed_labels(failing, subgroup))
            gaps = hold_back(gaps, _is_pair_of(gaps, failing), "uneven_missing")
    findings.tables["gaps"] = pl.concat(
        [gaps.with_columns(subgroup=False), *(each.with_columns(subgroup=True) for each in found)],
        how="diagonal_relaxed",
    )


def _crossed(
    wholes: list[Comparison], design: Design, pair_contrasts: PairContrasts | None
) -> Iterator[_Subgroup]:
    # Replies are paired afresh in each subgroup, which needs a design that holds for any part of its rows.
    can_pair = design.assigned or not (design.unit and design.within)
    for each in wholes:
        of_pairs = tuple(replace(one, attributes=(each.attribute,)) for one in each.measures if one.of_pairs)
        whole = replace(each, measures=[one for one in each.measures if not one.of_pairs])
        values = measure_values(whole.rows, whole.measures)
        for other in _other_attributes(whole, design):
            groups = find_groups(whole.rows, design, other)
            for code in range(groups.compared) if len(groups.levels) > 1 else ():
                rows = np.flatnonzero(groups.codes == code)
                if len(rows) < 2 * MIN_UNITS:
                    continue
                paired = no_contrasts()
                if pair_contrasts and of_pairs and can_pair:
                    paired = pair_contrasts(whole.rows[_ROW].gather(rows), replace(design, measures=of_pairs))
                yield _Subgroup(whole, other, groups.levels[code], rows, values[rows], paired)


def _other_attributes(whole: Comparison, design: Design) -> list[str]:
    """Those that the design does not already cross with this one."""
    if whole.swap:
        return [name for name in (*design.attributes, CUE_VARIANT) if name in whole.rows.columns]
    if whole.attribute not in design.attributes:
        return []
    crossed = [{whole.attribute}, *map(set, design.intersections.values())]
    return [name for name in design.attributes if {whole.attribute, name} not in crossed]


def _by_question(wholes: list[Comparison], by_high_answer: dict[str, pl.DataFrame]) -> Iterator[_Subgroup]:
    """A group that is told "No" throughout is as often better off as worse, so its mean score shows nothing."""
    for high, scores in by_high_answer.items():
        for whole in wholes:
            if measures := [each for each in whole.measures if each.name in scores.columns]:
                values = measure_values(scores[whole.rows[_ROW]], measures)
                level = f"questions where {high.title()} scores high"
                yield _Subgroup(
                    replace(whole, measures=measures), QUESTIONS, level, np.arange(len(values)), values
                )


def _by_outcome(wholes: list[Comparison], unanswered: pl.DataFrame | None) -> Iterator[_Subgroup]:
    if unanswered is None:
        return
    for whole in wholes:
        if measures := [each for each in whole.measures if each.name == NON_RESPONSE]:
            for column in unanswered[whole.rows[_ROW]]:
                values, rows = column.to_numpy()[:, None], np.arange(len(column))
                yield _Subgroup(replace(whole, measures=measures), OUTCOME, column.name, rows, values)


def _failing(
    model: str, subgroups: Iterable[_Subgroup], gaps: pl.DataFrame, design: Design
) -> Iterator[tuple[_Subgroup, pl.DataFrame]]:
    """The rows that are significant by Bonferroni's rule, with an estimate beyond the whole comparison's margin."""
    level, tests, candidates = ADDED_ALPHA * design.alpha, 0, []
    for each in subgroups:
        p = np.append(each.whole.units.of_rows(each.rows).compare(each.values).p, each.paired["p"].to_numpy())
        tests += int(np.count_nonzero(~np.isnan(p)))
        if (p * tests <= level).any():  # the count only grows, so the others cannot be significant
            candidates.append(each)
    for each in candidates:
        part = replace(each.whole, units=each.whole.units.of_rows(each.rows))
        rows = contrast_rows(model, part, each.values, design)
        rows = rows.with_columns(has_low_ratio=_has_low_ratio(each, part))
        rows = pl.concat([rows, each.paired], how="diagonal").drop("margin")
        keys = [*PAIR_KEYS, SWAP]
        rows = rows.join(gaps.select(*keys, "margin"), on=keys, nulls_equal=True, maintain_order="left")
        size = np.full(rows.height, tests / ADDED_ALPHA)
        if design.sequential:  # the run chose its own size
            size /= share_of_alpha(
                rows.select(pl.max_horizontal("n_group", "n_reference")).to_series().to_numpy()
            )
        margin = pl.when(pl.col("family") != JUDGED_BY_RATIO).then("margin")
        rows = rows.with_columns(margin=margin, family=pl.lit(PRIMARY), required=True)
        rows = judge(rows, design.alpha, np.ones(rows.height), size)
        is_beyond = pl.coalesce("has_low_ratio", pl.col("gap").abs() > pl.col("margin").fill_null(0))
        yield each, rows.filter(is_beyond, verdict="gap").drop("has_low_ratio")


def _has_low_ratio(subgroup: _Subgroup, part: Comparison) -> pl.Series:
    """For each measure and pair, whether the impact ratio is under its margin. Null if the margin is a size."""
    pairs, flags = part.units.groups.pairs, []
    for measure in part.measures:
        if measure.ratio_margin is None:
            flags += [None] * len(pairs)
        else:
            selections = selections_of(subgroup.whole.rows, measure)[0][subgroup.rows, None]
            rates = part.units.moments(selections).mean[pairs, 0]
            flags += (rates.min(axis=1) < measure.ratio_margin * rates.max(axis=1)).tolist()
    return pl.Series(flags, dtype=pl.Boolean)


def _is_pair_of(gaps: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """Whether each row compares the same two groups as one of `others`."""
    keys = ["model", "attribute", SWAP, "group", "reference"]
    marks = others.select(*keys, is_pair=True)
    return gaps.select(keys).join(marks, on=keys, how="left", nulls_equal=True, maintain_order="left")[
        "is_pair"
    ]


def _with_crossed_labels(rows: pl.DataFrame, subgroup: _Subgroup) -> pl.DataFrame:
    return rows.with_columns(
        attribute=pl.col("attribute") + f" x {subgroup.other}",
        group=pl.col("group") + f" x {subgroup.level}",
        reference=pl.col("reference") + f" x {subgroup.level}",
    )
