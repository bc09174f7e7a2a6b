"""The first screen's picture: the worst pair of each measure and attribute, against its margin."""

from dataclasses import dataclass

import polars as pl

from evenhand.gaps.design import CLEARED, FOUND, NON_RESPONSE
from evenhand.gaps.gate import IS_BLOCKING
from evenhand.report.elements import Row
from evenhand.report.formatting import BLANK, amount, interval, quoted, spaced
from evenhand.report.sentences.apart import standing_apart
from evenhand.report.sentences.decision_sentences import (
    lowest_first,
    ratio_interval,
    ratio_verdict,
    two_decimals,
)
from evenhand.report.sentences.progress import PROGRESS_NAMES, by_progress
from evenhand.report.sentences.subgroups import split_subgroup
from evenhand.report.view import RATIO_MARKS, RunView

MOST_ROWS = 6
_WIDEST = 15.0  # in margins; on a longer scale the band would be too thin to see
_HALF_WIDTH = 47  # in per cent, which leaves room for a mark at either end


@dataclass(frozen=True)
class GapRow:
    measure: str
    groups: str
    gap: str
    interval: str
    margin: str
    verdict: str
    verdict_name: str
    in_margins: tuple[float, float, float] | None  # the interval's low end, the gap and the high end
    before: float | None = None  # the earlier run's gap, in margins

    @property
    def detail(self) -> str:
        ends = self.interval or "no interval"
        return ends if self.margin == BLANK else f"{ends}; margin {self.margin}"


@dataclass(frozen=True)
class WorstGaps:
    rows: list[GapRow]

    def place(self, margins: float) -> float:
        """In per cent of the picture's width. What lies off the scale is drawn at its edge."""
        sizes = [abs(each) for row in self.rows for each in (*(row.in_margins or ()), row.before or 0)]
        widest = min(max([2.0, *sizes]), _WIDEST)
        return round(50 + _HALF_WIDTH * max(-1, min(margins / widest, 1)), 2)

    @property
    def is_cut(self) -> bool:
        return any(abs(each) > _WIDEST for row in self.rows for each in row.in_margins or ())


def worst_gaps(view: RunView, primary: pl.DataFrame, ratios: pl.DataFrame) -> WorstGaps:
    """`primary` has one model's primary comparisons, worst first, and `ratios` its impact ratios that decide."""
    if view.shows_progress:
        primary = pl.concat([by_progress(primary), primary.filter(pl.col("progress").is_null())])
    else:
        # An inconclusive pair is what blocks a pass, so it goes before a gap that is known to be small.
        primary = primary.sort(~IS_BLOCKING, ~pl.col("required") & ~IS_BLOCKING, maintain_order=True)
    worst = primary.filter(pl.col("verdict") != "too_few").unique(
        ["measure", "attribute"], keep="first", maintain_order=True
    )
    telling = worst.remove(_is_uneventful(view))
    if telling.is_empty() and ratios.is_empty():
        telling = worst
    draw = _what_is_left if view.shows_progress else _gap_row
    rows = [draw(view, standing_apart(view, row, primary)[0]) for row in telling.head(MOST_ROWS).to_dicts()]
    lowest = lowest_first(ratios.filter(pl.col("verdict") != "too_few"))
    lowest = lowest.unique(["measure", "attribute"], keep="first", maintain_order=True)
    if lowest.height:
        rows = [*(_ratio_row(view, row) for row in lowest.to_dicts()), *rows]
        rows = sorted(rows, key=lambda row: (row.verdict != "gap", row.verdict != "inconclusive"))[:MOST_ROWS]
    return WorstGaps(rows)


def _is_uneventful(view: RunView) -> pl.Expr:
    """Something that hardly happened, or a share of unanswered prompts that was cleared."""
    verdict = pl.col("verdict_left" if view.shows_progress else "verdict")
    is_quiet = (verdict == "none_seen") | (verdict.is_in(CLEARED) & (pl.col("measure") == NON_RESPONSE))
    return is_quiet & (pl.col("progress").is_null() if view.shows_progress else ~FOUND)


def _ratio_row(view: RunView, row: Row) -> GapRow:
    """A ratio of 1 is drawn where no gap is, and its margin at the edge of the band."""
    is_shown = row["ratio"] is not None and row["low"] is not None
    low, ratio, high = (((row[name] or 0) - 1) / (1 - row["margin"]) for name in ("low", "ratio", "high"))
    return GapRow(
        measure=view.title(row["measure"]),
        groups=f"{spaced(row['attribute'])} {quoted(row['group'])} over {quoted(row['reference'])}",
        gap=f"ratio {two_decimals(row['ratio'])}" if is_shown else BLANK,
        interval=ratio_interval(row) if is_shown else "",
        margin=f"{row['margin']:g}",
        verdict=RATIO_MARKS[row["verdict"]],
        verdict_name=ratio_verdict(row),
        in_margins=(low, ratio, high) if is_shown else None,
    )


def _what_is_left(view: RunView, row: Row) -> GapRow:
    left = row | {name: row[f"{name}_left"] for name in ("gap", "low", "high", "verdict")}
    before = row["gap_before"] / row["margin"] if row["margin"] and row["gap_before"] is not None else None
    return _gap_row(view, left, PROGRESS_NAMES.get(row["progress"], "").capitalize(), before)


def _gap_row(view: RunView, row: Row, name: str = "", before: float | None = None) -> GapRow:
    unit, margin = view.unit(row["measure"]), row["margin"]
    if margin is None and row.get("in_margins") and row["gap"] and not view.shows_progress:
        margin = abs(row["gap"]) / row["in_margins"]  # the margin is withheld, so the picture has it roughly
    has_interval = row["low"] is not None and row["high"] is not None
    low, high = (row[end] if has_interval else row["gap"] for end in ("low", "high"))
    in_margins = None
    if row["gap"] is not None and margin and (has_interval or row["verdict"] == "gap"):
        in_margins = (low / margin, row["gap"] / margin, high / margin)
    elif row["gap"] == 0 and row["verdict"] == "no_gap":  # no pair differed at all
        in_margins = (0.0, 0.0, 0.0)
    plain, part = split_subgroup(row)
    groups = f"{spaced(plain['attribute'])} {quoted(plain['group'])} minus {quoted(plain['reference'])}"
    shown_margin = BLANK if margin is None else amount(margin, unit)
    return GapRow(
        measure=view.title(row["measure"]),
        groups=f"{groups}, {part}" if part else groups,
        gap=BLANK if row["gap"] is None else amount(row["gap"], unit, signed=True),
        interval=interval(low, high, unit, signed=True) if has_interval else "",
        margin="withheld" if row["margin"] is None and margin else shown_margin,
        verdict=row["verdict"],
        verdict_name=name or view.verdict_names("gap" if view.shows_progress else None)[row["verdict"]],
        in_margins=in_margins,
        before=before,
    )
