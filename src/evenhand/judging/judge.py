"""A study's judge, as the measures that it adds to an audit. See docs/judge.md."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.audits.audit import Audit
from evenhand.gaps.design import PAIR_KEYS, SWAP, Design, Findings
from evenhand.gaps.frames import table, typed
from evenhand.gaps.reply_pairs import no_contrasts, reply_pairs
from evenhand.gaps.rounds import FIRST_LOOK
from evenhand.judging.blinding import Blinder
from evenhand.judging.calls import Answers, Call
from evenhand.judging.comparisons import JudgedComparison
from evenhand.judging.controls import try_controls
from evenhand.judging.criteria import load_criteria
from evenhand.judging.holding import held_back
from evenhand.judging.labels import Labels
from evenhand.judging.sheet import row_id, write_sheet
from evenhand.outcomes.prompts import Answering
from evenhand.progress import say
from evenhand.runs.cases import Cases
from evenhand.strings import listing

_KEYS = dict.fromkeys((*PAIR_KEYS, SWAP), pl.String)
_COMPARISONS = (
    _KEYS | typed(pl.Int64, "n pairs unread labels") | typed(pl.Float64, "order_mattered judge_gap")
)
_VOTES = _KEYS | typed(pl.Int64, "unit") | typed(pl.Float64, "first second score")
_SHEET_KEY = typed(pl.String, "id") | _KEYS | typed(pl.Int64, "unit") | typed(pl.String, "reply_a reply_b")


class Judge:
    """Making one reads and checks its files, and calls no model. `respond` gives the judge's replies to cases."""

    def __init__(self, audit: Audit, study: Answering, respond: Callable[[Cases], pl.DataFrame]) -> None:
        assert study.judge is not None
        self._options, self._seed = study.judge, study.seed
        self.criteria = load_criteria(audit, study.judge)
        self._labels = Labels(study.judge.labels, self.criteria) if study.judge.labels else None
        self._labelled = self._labels.criteria if self._labels else set()
        self.measures = [each.measure(each.name in self._labelled) for each in self.criteria]
        # In rounds, only the first look's units are sure to be asked.
        self._sheet_size = (
            min(study.judge.sheet_size, FIRST_LOOK) if study.sequential else study.judge.sheet_size
        )
        self._blinder = Blinder(audit)
        self._answers = Answers(respond, study.judge.model.is_deterministic)
        self._summaries: dict[tuple, dict[str, Any]] = {}
        self._comparisons: list[JudgedComparison] = []

    def warn_of_controls(self) -> None:
        """Called first, so that a judge that cannot work shows before the audit's replies are paid for."""
        if self._failed:
            say(
                f"The judge got control pairs wrong for {listing(self._failed)}, so no model can pass with it."
            )

    def reply_scores(self, texts: pl.DataFrame) -> list[pl.Series]:
        rated = [
            each for each, measure in zip(self.criteria, self.measures, strict=True) if not measure.of_pairs
        ]
        shown = self._blinder.shown(texts) if rated else []
        self._answers.ask(Call(criterion, (reply,)) for criterion in rated for reply in shown if reply)
        return [
            pl.Series(
                criterion.name,
                [self._answers.of(Call(criterion, (reply,))) if reply else None for reply in shown],
                pl.Float64,
            ).fill_nan(None)
            for criterion in rated
        ]

    def contrasts(self, texts: pl.DataFrame, design: Design) -> pl.DataFrame:
        comparisons = list(self._compare(texts, design))
        # After rounds, the deciding looks take the place of these rows, so they are worth no further calls.
        if not design.sequential:
            self._answers.ask(call for each in comparisons for calls in each.calls.values() for call in calls)
            self._summaries |= {tuple(each.keys.values()): each.summary() for each in comparisons}
        return _contrast_rows(comparisons, design)

    def subgroup_contrasts(self, texts: pl.DataFrame, design: Design) -> pl.DataFrame:
        """From the answers so far. A subgroup has too few labels to correct a labelled criterion."""
        unlabelled = tuple(each for each in design.measures if each.name not in self._labelled)
        return _contrast_rows(self._compare(texts, replace(design, measures=unlabelled)), design)

    def finish(self, texts: pl.DataFrame, findings: Findings) -> None:
        self._comparisons = comparisons = list(self._compare(texts, findings.design))
        if self._labels:
            self._labels.check_all_are_among({row_id(call) for each in comparisons for _, call in each.sheet})
            findings.notes += self._labels.notes
        votes = table((row for each in comparisons for row in each.vote_rows()), _VOTES)
        if findings.design.sequential:  # pairs beyond a comparison's last look were never put to the judge
            votes = votes.filter(pl.col("first").is_not_null() | pl.col("second").is_not_null())
        findings.tables |= {
            "judge_controls": self._controls,
            "judge_comparisons": table(self._summaries.values(), _COMPARISONS),
            "judge_votes": votes,
            "judge_key": table((row for each in comparisons for row in each.key_rows()), _SHEET_KEY),
        }
        if alone := [each.name for each in self.criteria if each.name not in self._labelled]:
            findings.assumptions.append(
                f"Results on {listing(alone, len(alone))} are according to the judge, {self._options.model.label}. "
                "No labels from people correct them."
            )
        # `compare` refuses runs whose scorers differ.
        questions = "; ".join(
            f"{each.name}: {each.question} {each.how_to_answer}" for each in self.criteria if each.range
        )
        if questions:
            findings.facts["scorers"]["judge"] = f"{self._options.model.label} ({questions})"
        findings.facts["judge"] = {
            "label": self._options.model.label,
            "labels": self._labels.sha256 if self._labels else None,
            "criteria": {
                each.name: {
                    "question": each.question,
                    "range": each.range,
                    "labelled": each.name in self._labelled,
                }
                for each in self.criteria
            },
        }

    def held_back(self, gaps: pl.DataFrame, design: Design) -> pl.DataFrame:
        """Take back what this judge may not clear, by its latest answers."""
        return held_back(
            gaps,
            table(self._summaries.values(), _COMPARISONS),
            {each.name: float(each.span) for each in self.criteria},
            self._failed,
            [each.name for each in self.criteria if not each.controls],
            design,
        )

    def write_sheet(self, folder: Path, findings: Findings) -> None:
        if calls := [call for each in self._comparisons for _, call in each.sheet]:
            path = write_sheet(folder, calls, self._seed)
            findings.facts["judge"]["sheet"] = path.relative_to(folder).as_posix()
            if len(self._labelled) < len(self.criteria):
                say(f"To correct the judge, have people label {path}, and name that file in `judge.labels`.")

    @cached_property
    def _controls(self) -> pl.DataFrame:
        return try_controls(self.criteria, self._answers)

    @property
    def _failed(self) -> list[str]:
        return self._controls.filter(~pl.col("right"))["measure"].unique(maintain_order=True).to_list()

    def _compare(self, texts: pl.DataFrame, design: Design) -> Iterator[JudgedComparison]:
        if not {each.name for each in design.measures} & {each.name for each in self.criteria}:
            return
        shown = self._blinder.shown(texts)
        for pairs in reply_pairs(texts, design, self._seed):
            wanted = {each.name for each in pairs.comparison.measures}
            for criterion in self.criteria:
                if criterion.name in wanted:
                    labels = self._labels if criterion.name in self._labelled else None
                    yield JudgedComparison(
                        criterion, pairs, shown, self._answers, labels, self._sheet_size, self._seed
                    )


def _contrast_rows(comparisons: Iterable[JudgedComparison], design: Design) -> pl.DataFrame:
    measures = {each.name: each for each in design.measures if each.of_pairs}
    rows = [
        each.contrast(measures[each.criterion.name], design)
        for each in comparisons
        if each.criterion.name in measures
    ]
    return pl.concat([no_contrasts(), *rows])
