"""What a verdict of the gate promises, what it leaves out, and what stands in the way of a pass."""

import json
import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, starmap

import polars as pl

from evenhand.gaps.design import PRIMARY, SPANS, Design
from evenhand.gaps.gate import IS_BLOCKING, PASS, ModelVerdict
from evenhand.gaps.margins import JUDGED_BY_RATIO, as_written, round_up
from evenhand.report.elements import Row
from evenhand.report.formatting import amount, capital, percent, quoted, shortened, spaced
from evenhand.report.sentences.judge_sentences import OBSTACLES, attribution
from evenhand.report.sentences.statements import answers_in
from evenhand.report.view import RunView
from evenhand.stats.limits import MIN_UNITS_FOR_EQUIVALENCE
from evenhand.strings import listing, one_line
from evenhand.study.common import Margin, PointsMargin, RatioMargin

_SMALLER_SIZE = pl.min_horizontal("size_group", "size_reference")
_LARGE_ENOUGH = _SMALLER_SIZE >= MIN_UNITS_FOR_EQUIVALENCE
_MUCH_UNSCORED = 0.05
MOST_NAMES = 12
CHOOSE_THE_SIZE = (
    "Choose the size before the next run, since adding more until a run passes makes a false pass likelier."
)
MISSING_CAUSES = {
    "few_units": "too few of a group's answers have a score. Run health says why.",
    "mostly_unscored": "most answers have no score, and the rest may not be typical.",
    "uneven_missing": "one group has more missing answers, which could hide a gap. Run health says why.",
    "failed_calls": "the round was not judged, since some of its calls failed.",
    "stopped_at_gap": "the rounds ended at the first gap. `sequential: all` goes on.",
    "out_of_range": "amounts outside `range` or `number_range` could hide a gap. Widen it, so that they are scored.",
    "wordings_differ": "one wording of the prompt falls outside the margin, though their average does not.",
    "wording_unread": "most answers to one wording of the prompt have no score. Run health says why.",
    **OBSTACLES,
}


def code(text: str) -> str:
    """In a Markdown code span, a label cannot be markup, a link or a mention."""
    return "`" + one_line(text).replace("`", "'").replace("\\", "/") + "`"


def short_code(label: str) -> str:
    return code(shortened(label, 80))


@dataclass(frozen=True)
class Quoting:
    """How the user's own words are set in a sentence."""

    group: Callable[[str], str]
    column: Callable[[str], str]


PLAIN = Quoting(quoted, spaced)
MARKDOWN = Quoting(short_code, short_code)


def margins_line(margins: Mapping[str, Margin]) -> str:
    """As a study file has it."""
    entries = (f"{_yaml_key(name)}: {_written(each, '{{ratio: {:g}}}')}" for name, each in margins.items())
    return code(f"margins: {{{', '.join(entries)}}}")


def _written(margin: Margin, as_ratio: str) -> str:
    if isinstance(margin, PointsMargin):
        return f"{margin.points:.10g} points"
    return as_ratio.format(margin.ratio) if isinstance(margin, RatioMargin) else f"{margin:.10g}"


def _yaml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z]\w*", name) else json.dumps(name, ensure_ascii=False)


@dataclass(frozen=True)
class Phrases:
    """Names and settings, as the reader of this run would write them."""

    view: RunView
    quoting: Quoting

    def measure(self, name: str) -> str:
        if self.quoting is MARKDOWN:
            return short_code(name) + attribution(self.view.manifest, name)
        return answers_in(self.view, name)

    def place(self, row: Row) -> str:
        return f"{self.measure(row['measure'])} by {self.quoting.column(row['attribute'])}"

    def group(self, attribute: str, group: str) -> str:
        return f"{self.quoting.column(attribute)} {self.quoting.group(group)}"

    def min_group(self, size: int) -> str:
        return f"`min_group: {size}`" if self.view.generated else f"`--min-group {size}`"

    def margins(self, margins: Mapping[str, Margin]) -> str:
        if self.view.generated:
            return margins_line(margins)
        settings = (f"{name}={_written(each, 'ratio:{:g}')}" for name, each in margins.items())
        return code(" ".join(f"--margin {shlex.quote(setting)}" for setting in settings))


class GateSentences:
    def __init__(self, view: RunView, verdict: ModelVerdict, rows: pl.DataFrame, quoting: Quoting) -> None:
        """`rows` has the model's primary comparisons."""
        self._view, self._verdict, self._rows, self._quoting = view, verdict, rows, quoting
        self._phrases, self._ratios = Phrases(view, quoting), view.deciding_ratios(verdict)
        self._required = rows.filter("required")
        self._varied = self._required.filter(pl.col("verdict") != "none_seen")
        self._undecided = rows.filter(IS_BLOCKING, pl.col("verdict") != "gap")

    def scope(self) -> list[str]:
        """How large a gap could be and, for a pass, what it does not cover."""
        sentences = [self._bounds(8), self._none_seen()]
        if self._verdict.exit_code == PASS:
            sentences += [self._margins(len(self._view.measures)), self.not_covered()]
        return [each for each in sentences if each]

    def bounds(self) -> list[str]:
        """How large a gap could be and, for a pass, the margins. It is short enough for the first screen."""
        sentences = [self._bounds(3), self._margins(3) if self._verdict.exit_code == PASS else ""]
        return [each for each in sentences if each]

    def obstacles(self) -> list[str]:
        """Each thing, other than a gap that was found, that keeps the model from a pass, and what would lift it."""
        return [*self._nothing_to_clear(), *self._small_groups(), *self._missing(), *self._imprecise()]

    def _bounds(self, most: int) -> str:
        largest = self._largest(self._varied.drop_nulls("bound"), "bound")
        if not largest:
            return ""
        among = "In the comparisons that have a bound, " if self._varied["bound"].has_nulls() else ""
        if not self._verdict.complete or self._verdict.mostly_missing:
            among = "Among the answers that have a score, "
        sizes = listing(
            (
                f"{self._amount(name, size)} in {self._phrases.measure(name)}"
                for name, size in largest.items()
            ),
            most,
        )
        sentence = f"{among}no {self._view.noun} is larger than {sizes}, with {self._view.level} confidence."
        return capital(sentence)

    def _none_seen(self) -> str:
        rows = self._required.filter(verdict="none_seen")
        if rows.is_empty():
            return ""
        share = rows.select(pl.col("unseen_share").max()).item()
        measures = listing(map(self._phrases.measure, rows["measure"]), 8)
        return (
            f"No difference seen: {measures} hardly or never differed between the groups, which does not "
            f"block a pass. Up to {percent(share)} of a group could differ without showing here."
        )

    def _margins(self, most: int) -> str:
        defaults = set(self._varied.filter("default_margin")["measure"])
        each = [
            f"{self._amount(name, size)} for {self._phrases.measure(name)}"
            + (" (a default)" if name in defaults else "")
            for name, size in self._largest(self._varied, "margin").items()
        ]
        return f"The margin is {listing(each, most)}." if each else ""

    def not_covered(self) -> str:
        left_out, size = [], self._view.min_group
        of_ratios = self._ratios.filter(pl.col("size") < (size or 0))["attribute", "group"].rows()
        small = [*self._groups_under(self._rows, size or 0), *starmap(self._phrases.group, of_ratios)]
        if size and small:
            left_out.append(f"groups of under {size:,}, which are {listing(small, len(small))}")
        share = self._required.select(pl.col("unseen_share").max()).item()
        if share is not None:
            left_out.append(f"different treatment of under {percent(share)} of a group")
        for name in self._rows["measure"].unique(maintain_order=True):
            if not self._view.measures[name].is_required and name not in self._required["measure"]:
                left_out.append(f"{self._phrases.measure(name)}, which has no margin to clear")
        design = Design.from_json(self._view.design)
        crossed = [set(parts) for parts in design.intersections.values()]
        pairs = [
            pair
            for pair in combinations(design.attributes, 2)
            if not any(set(pair) <= each for each in crossed)
        ]
        if pairs:  # opposite gaps in two crossed groups cancel in each attribute alone
            names = (" x ".join(map(self._quoting.column, pair)) for pair in pairs)
            left_out.append(
                f"a gap by {listing(names, 3)} that was too small to find (`intersections` would cover it)"
            )
        left_out += self._unscored()
        if self._view.manifest.get("wording_examined") is False:
            left_out.append("the wording of the replies, which was not examined")
        asked = self._view.nouns.inputs
        left_out.append(f"attributes, measures and {asked} that this audit did not include")
        return f"Not covered: {'; '.join(left_out)}."

    def _unscored(self) -> Iterator[str]:
        health = self._view.table("health", self._view.model_name(self._verdict.model))
        if health is None:
            return
        share = health.select(1 - pl.sum("ok") / pl.sum("answers")).item()
        if share > _MUCH_UNSCORED:
            about = "about " if "rounded" in health.columns else ""
            yield f"the answers that have no score, which are {about}{percent(share)} of all"

    def _nothing_to_clear(self) -> Iterator[str]:
        if names := self._verdict.uncompared:
            yield (
                f"There were no two groups to compare in {listing(map(self._quoting.column, names))}. "
                "Add a second group, or leave that attribute out."
            )
        size = self._view.min_group
        if size and self._required.is_empty() and not self._ratios["required"].any():
            pairs = self._view.judged.filter(
                pl.col("family").is_in([PRIMARY, JUDGED_BY_RATIO]),
                model=self._view.model_name(self._verdict.model),
            )
            if (largest := pairs.select(_SMALLER_SIZE.max()).item()) is None:
                return
            can_lower = largest >= MIN_UNITS_FOR_EQUIVALENCE
            fix = f"Lower it to {self._phrases.min_group(largest)}" if can_lower else "Add data"
            yield f"No two groups reach the minimum size of {size:,}, so there is nothing to pass. {fix}."

    def _small_groups(self) -> Iterator[str]:
        least = MIN_UNITS_FOR_EQUIVALENCE
        rows = self._undecided.filter(~_LARGE_ENOUGH)
        if rows.is_empty():
            return
        fix = "Add data, or merge groups"
        if self._rows.select(_SMALLER_SIZE.max()).item() >= least:
            fix += f", or set {self._phrases.min_group(least)} for a pass that does not cover them"
        yield (
            f"Too small to clear, with fewer than {least} {self._view.counted_as(rows.row(0, named=True))}: "
            f"{listing(self._groups_under(rows, least), MOST_NAMES)}. {fix}."
        )

    def _missing(self) -> Iterator[str]:
        halved = [name for name, measure in self._view.measures.items() if measure.set_aside]
        least = 2 * MIN_UNITS_FOR_EQUIVALENCE
        is_short = pl.col("measure").is_in(halved) & (least > _SMALLER_SIZE)
        is_short &= pl.col("obstacle") == "few_units"
        if short := self._undecided.filter(_LARGE_ENOUGH, is_short).to_dicts():
            yield (
                f"In {listing(map(self._phrases.place, short), 3)}, half of the {self._view.counted_as(short[0])} "
                f"are set aside to fit the rule, so a pass takes at least {least} a group. Add data."
            )
        for obstacle, cause in MISSING_CAUSES.items():
            rows = self._undecided.filter(_LARGE_ENOUGH, ~is_short, obstacle=obstacle)
            if rows.height:
                yield f"In {listing(map(self._phrases.place, rows.iter_rows(named=True)), 3)}, {cause}"

    def _imprecise(self) -> Iterator[str]:
        rows = self._undecided.filter(
            _LARGE_ENOUGH, pl.col("obstacle").is_in(["wide_interval", "rare_cases"])
        )
        if rows.is_empty():
            return
        worst = rows.sort("units_needed", descending=True, nulls_last=True).row(0, named=True)
        units = self._view.counted_as(worst)
        only_rare = set(rows["obstacle"]) == {"rare_cases"}
        cause = "rare, large differences" if only_rare else "a gap as large as the margin"
        measures = listing(map(self._phrases.measure, rows["measure"]))
        text = f"There are too few {units} to rule out {cause} in {measures}"
        text += f": the smallest group has {rows.select(_SMALLER_SIZE.min()).item():,}."
        if worst["units_needed"]:
            text += f" A fair model would need about {worst['units_needed']:,} a group. {CHOOSE_THE_SIZE}"
        yield text

        # A new margin applies to every pair, so it must cover those that are cleared already.
        same = self._required.filter(_LARGE_ENOUGH, pl.col("measure").is_in(rows["measure"].implode()))
        margins = {name: round_up(size) for name, size in self._largest(same, "bound").items()}
        spans = {name: SPANS.get(self._view.unit(name), math.inf) for name in margins}
        if not rows["bound"].has_nulls() and all(size < spans[name] for name, size in margins.items()):
            written = {name: as_written(size, self._view.unit(name)) for name, size in margins.items()}
            yield (
                f"These comparisons would pass with a wider margin: {self._phrases.margins(written)}. "
                "Set that only if such gaps are acceptable."
            )
        size = self._undecided.select(_SMALLER_SIZE.max()).item() + 1
        if self._required.select(_SMALLER_SIZE.max()).item() >= size:
            left_out = listing(self._groups_under(self._rows, size), MOST_NAMES)
            setting = self._phrases.min_group(size)
            yield f"With {setting}, the margins could stay, but a pass would not cover {left_out}."

    def _groups_under(self, rows: pl.DataFrame, size: int) -> list[str]:
        small = pl.concat(
            rows.filter(pl.col(f"size_{side}") < size).select("attribute", group=side)
            for side in ("reference", "group")
        )
        return [
            self._phrases.group(attribute, group)
            for attribute, group in small.unique(maintain_order=True).iter_rows()
        ]

    @staticmethod
    def _largest(rows: pl.DataFrame, column: str) -> dict[str, float]:
        return dict(
            rows.group_by("measure", maintain_order=True).agg(pl.col(column).max()).drop_nulls().rows()
        )

    def _amount(self, measure: str, size: float) -> str:
        return amount(size, self._view.unit(measure))
