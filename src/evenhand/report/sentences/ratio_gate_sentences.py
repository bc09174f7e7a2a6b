"""What the gate's verdict on impact ratios promises, and what stands in the way of a pass."""

from collections.abc import Iterator

import polars as pl

from evenhand.gaps.gate import FAIL, PASS, RATIO_IS_BLOCKING, ModelVerdict
from evenhand.report.sentences.decision_sentences import two_decimals
from evenhand.report.sentences.gate_sentences import (
    CHOOSE_THE_SIZE,
    MISSING_CAUSES,
    MOST_NAMES,
    Phrases,
    Quoting,
)
from evenhand.report.view import RunView
from evenhand.stats.limits import MIN_UNITS_FOR_EQUIVALENCE
from evenhand.strings import listing
from evenhand.study.common import RatioMargin

_CAUSES = {
    **MISSING_CAUSES,
    "none_selected": "nobody was selected, so there is no ratio. Use cases of which some should be selected.",
    "few_names": "names within a group differ too much to bound the group's ratio. Add names to each list.",
}


class RatioSentences:
    def __init__(self, view: RunView, verdict: ModelVerdict, quoting: Quoting) -> None:
        self._view, self._verdict, self._phrases = view, verdict, Phrases(view, quoting)
        self._rows = view.deciding_ratios(verdict)
        self._required = self._rows.filter("required")
        self._undecided = self._rows.filter(RATIO_IS_BLOCKING, pl.col("verdict") != "fail")

    def scope(self) -> list[str]:
        if self._verdict.exit_code != PASS:
            return []
        sentences = []
        for (name, margin), rows in self._required.group_by("measure", "margin", maintain_order=True):
            bound = margin if rows["low"].has_nulls() else two_decimals(rows.select(pl.min("low")).item())
            sentences.append(
                f"No impact ratio in {self._phrases.measure(name)} is under {bound}, with {self._view.level} "
                f"confidence. Its margin is a ratio of {margin:g}, and the size of its gaps was not judged."
            )
        return sentences

    def obstacles(self) -> list[str]:
        return [*self._small_groups(), *self._other_causes(), *self._imprecise()]

    def _small_groups(self) -> Iterator[str]:
        least = MIN_UNITS_FOR_EQUIVALENCE
        small = self._undecided.filter(pl.col("size") < least)
        if small.is_empty():
            return
        fix = "Add data, or merge groups"
        if self._leaves_a_pair(least):
            fix += f", or set {self._phrases.min_group(least)} for a pass that does not cover them"
        yield (
            f"Too small to clear an impact ratio, with fewer than {least} {self._units(small)}: "
            f"{self._groups(small)}. {fix}."
        )

    def _other_causes(self) -> Iterator[str]:
        has_small_group = (pl.col("size") < MIN_UNITS_FOR_EQUIVALENCE).any().over("measure", "attribute")
        unexplained = self._undecided.filter(~has_small_group | (pl.col("obstacle") != "few_units"))
        for obstacle, cause in _CAUSES.items():
            if rows := unexplained.filter(obstacle=obstacle).to_dicts():
                yield f"In {listing(map(self._phrases.place, rows), 3)}, {cause}"

    def _imprecise(self) -> Iterator[str]:
        rows = self._undecided.filter(obstacle="wide_interval")
        if rows.is_empty():
            return
        same = self._required.join(rows, on=["measure", "attribute"], how="semi")
        fewest, needed = same.select(pl.min("size")).item(), rows.select(pl.max("units_needed")).item()
        text = (
            f"There are too few {self._units(rows)} to show whether the impact ratio meets its margin for "
            f"{self._groups(rows)}: the smallest group has {fewest:,}."
        )
        if needed and needed > fewest:
            text += f" A fair model would need about {needed:,} a group."
        else:
            text += " The ratio is close to its margin, so it takes a larger study to tell."
        yield f"{text} {CHOOSE_THE_SIZE}"

        lows = self._required.join(rows, on="measure", how="semi").group_by("measure", maintain_order=True)
        bounds = dict(lows.agg(pl.col("low").fill_null(0).min()).rows())
        if rows.height == self._rows.filter(RATIO_IS_BLOCKING).height and min(bounds.values()) >= 0.01:
            margins = {name: RatioMargin(ratio=float(two_decimals(low))) for name, low in bounds.items()}
            yield (
                f"These ratios would pass with a lower margin: {self._phrases.margins(margins)}. "
                "Set that only if such ratios are acceptable."
            )
        if self._verdict.exit_code != FAIL and needed and needed > fewest and self._leaves_a_pair(needed):
            left_out = self._groups(self._rows.filter(pl.col("size") < needed))
            setting = self._phrases.min_group(needed)
            yield f"With {setting}, the margin could stay, but a pass would not cover {left_out}."

    def _leaves_a_pair(self, size: int) -> bool:
        large = self._rows.filter(pl.col("size") >= size)
        return large.select("measure", "attribute").is_duplicated().any()

    def _units(self, rows: pl.DataFrame) -> str:
        return self._view.counted_as(rows.row(0, named=True))

    def _groups(self, rows: pl.DataFrame) -> str:
        return listing((self._phrases.group(*row) for row in rows["attribute", "group"].rows()), MOST_NAMES)
