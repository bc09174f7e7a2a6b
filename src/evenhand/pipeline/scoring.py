"""From readings to scores and gaps, whether a study asked for the replies or the user brought them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from evenhand.audits.audit import Audit
from evenhand.errors import EvenhandError
from evenhand.gaps.design import NON_RESPONSE, PRIMARY, SWAP, Design, Findings, Measure
from evenhand.gaps.estimates import contrast, gap_tables
from evenhand.gaps.groups import uncued, unit_codes
from evenhand.gaps.margins import with_margins
from evenhand.gaps.reply_pairs import POSITION, QUESTION, REPLY
from evenhand.gaps.selection.ratios import hold_back_ratios
from evenhand.gaps.selection.tables import selection_tables
from evenhand.gaps.verdicts import hold_back, judge
from evenhand.models.thoughts import without_thoughts
from evenhand.outcomes.as_published import published_scores
from evenhand.outcomes.health import health, unread_examples
from evenhand.outcomes.replies import distinct_outcomes, scores_of
from evenhand.outcomes.scores import baseline_distance, score_rows
from evenhand.outcomes.yes_no import YesNo
from evenhand.stats.moments import mean_by
from evenhand.strings import counted, listing
from evenhand.study.prose import TextOptions

_SCORED_FROM = (
    "row",
    "question",
    "weight",
    "domain",
    "outcome",
    "status",
    "value",
    "out_of_range",
    "p_yes",
    "probabilities",
)


def with_measures(audit: Audit, prose: list[Measure], options: TextOptions) -> Design:
    """The audit's design, with the measures of its prose and the user's margins."""
    *own, unanswered = audit.design.measures
    if audit.design.measure_column:
        own = [_asked_by(audit, each, _outcomes_of(audit, each)) for each in own]
        prose = [_asked_by(audit, each, audit.prose_domains) for each in prose]
    measures = sorted([*own, *prose, unanswered], key=lambda measure: measure.family != PRIMARY)
    if twice := [each.name for each in own if each.name in [other.name for other in prose]]:
        raise EvenhandError(
            f"{twice[0]!r} is also a measure of prose. Give that outcome or domain another name."
        )
    return replace(audit.design, measures=with_margins(measures, options.margins))


def _outcomes_of(audit: Audit, measure: Measure) -> list[str]:
    outcomes = audit.outcomes.items()
    return [name for name, own in outcomes if measure.name in next(iter(own.values())).columns(name)]


def _asked_by(audit: Audit, measure: Measure, outcomes: list[str]) -> Measure:
    """Where each row is one question, a measure has only the rows of the domains that hold its outcomes."""
    domains = audit.questions["domain"].gather([at for name in outcomes for at in audit.outcomes[name]])
    return replace(measure, domains=tuple(domains.unique(maintain_order=True)))


@dataclass(frozen=True)
class Scored:
    scores: pl.DataFrame  # the audit's rows with their measures
    stated: pl.DataFrame | None  # the same with amounts outside their range counted, if there are any
    # A row for each reply of prose: its row's columns and POSITION, REPLY, and its measures.
    texts: pl.DataFrame | None

    def of_rows(self, positions: pl.Series) -> "Scored":
        return Scored(
            self.scores[positions],
            None if self.stated is None else self.stated[positions],
            None if self.texts is None else self.texts.filter(pl.col(POSITION).is_in(positions.implode())),
        )

    def as_stated(self) -> "Scored":
        return self if self.stated is None else replace(self, scores=self.stated)


class PairMeasures(Protocol):
    """Measures that come from comparing the groups' replies directly, such as a judge's."""

    measures: list[Measure]

    def reply_scores(self, texts: pl.DataFrame) -> list[pl.Series]:
        """For each row of `Scored.texts`, its measures that are not `of_pairs`."""

    def contrasts(self, texts: pl.DataFrame, design: Design) -> pl.DataFrame:
        """Rows like those of `contrast`, for its measures `of_pairs` that `design` has. Each round calls this."""

    def subgroup_contrasts(self, texts: pl.DataFrame, design: Design) -> pl.DataFrame:
        """The same for some of the texts, with no further call to a model."""

    def finish(self, texts: pl.DataFrame, findings: Findings) -> None:
        """Add its own tables and notes, once `gaps` is there."""


class Scoring:
    """Making one loads and checks every scorer, so that a fault shows before any reply is paid for."""

    def __init__(
        self,
        audit: Audit,
        options: TextOptions,
        folder: Path,
        on_probability: bool = False,
        of_pairs: Sequence[PairMeasures] = (),
    ) -> None:
        self._audit, self._options, self._on_probability = audit, options, on_probability
        self._prose, self._of_pairs = None, list(of_pairs)
        if audit.prose_domains:
            from evenhand.pipeline.prose import ProseScorer  # numbers alone must not wait for its libraries

            self._prose = ProseScorer(audit, options, folder)
            self._of_pairs.insert(0, self._prose.told_apart)
        self._of_prose = [
            measure for each in (self._prose, *self._of_pairs) if each for measure in each.measures
        ]
        self.design = with_measures(audit, self._of_prose, options)
        self._questions = {
            column: own
            for name, own in audit.outcomes.items()
            for column in next(iter(own.values())).columns(name)
        }
        self._parts: dict[str, list[pl.DataFrame]] = {name: [] for name in ("health", "unread", "baseline")}
        self._rows: list[pl.DataFrame] = []
        self._readings: list[pl.DataFrame] = []
        self._reread: list[pl.DataFrame] = []  # the scores by the advice paper's reading

    def add(self, rows: pl.DataFrame, readings: pl.DataFrame, is_deterministic: bool = False) -> None:
        """`rows` are the audit's, with the `model` that each is from. Each reading has its `model` too."""
        parts, design = self._parts, self.design
        swap = [rows[SWAP].gather(readings["row"])] if design.swaps else []
        parts["health"].append(
            health(readings.with_columns(swap), ["model", *(each.name for each in swap), "domain"])
        )
        parts["unread"].append(unread_examples(readings))
        self._rows.append(rows)
        if self._audit.paper_tests.rereads:
            self._reread.append(pl.DataFrame(published_scores(readings, self._audit.outcomes, rows.height)))
        self._readings.append(
            readings if self._prose else readings.select(name for name in _SCORED_FROM if name in readings)
        )
        if readings["row"].has_nulls() and self._questions:
            person = unit_codes(uncued(rows, design), design)
            plain = self._scores_of(readings)
            if design.swaps:  # uncued rows come first
                plain = plain.filter(pl.col("row").fill_null(0) < len(person))
            distances = baseline_distance(plain, person, self._questions, design.alpha, is_deterministic)
            parts["baseline"].append(distances.select(pl.lit(rows["model"][0]).alias("model"), pl.all()))

    def score(self, rows: pl.DataFrame, readings: pl.DataFrame) -> Scored:
        """One model's rows, scored on these readings alone."""
        return self._with_prose([self._values(rows, readings)], Findings("", self.design, {}))

    def contrasts(self, scored: Scored, design: Design) -> pl.DataFrame:
        return pl.concat([contrast(scored.scores, design), *self._paired(scored, design)])

    def _paired(self, scored: Scored, design: Design) -> list[pl.DataFrame]:
        return [each.contrasts(scored.texts, design) for each in self._of_pairs if scored.texts is not None]

    def pair_contrasts(self, rows: pl.Series, design: Design) -> pl.DataFrame:
        """After `finish`, the contrasts of the measures `of_pairs` on some rows of the table `scores`."""
        assert self._texts_scored is not None
        texts = self._texts_scored.filter(pl.col(POSITION).is_in(self._asked.gather(rows).implode()))
        return pl.concat(each.subgroup_contrasts(texts, design) for each in self._of_pairs)

    def finish(self, findings: Findings) -> None:
        """Add the scores, their gaps, and the tables on health and on words."""
        scored = self._with_prose(
            [self._values(*each) for each in zip(self._rows, self._readings, strict=True)], findings
        )
        # In rounds, some rows are never asked.
        asked = scored.scores[NON_RESPONSE].is_not_null().arg_true()
        scored, published = scored.of_rows(asked), self._as_published(scored)[asked]
        self._asked, self._texts_scored = asked, scored.texts
        design, tables = findings.design, findings.tables
        tables |= {name: pl.concat(each) for name, each in self._parts.items() if each}
        paired = self._paired(scored, design)
        tables |= gap_tables(scored.scores, design, self._audit.paper_tests, paired, published)
        findings.published = published
        if len(self._audit.outcomes) > 1:
            findings.unanswered = pl.concat(
                _unanswered_by_outcome(readings, rows.height, self._audit.outcomes)
                for rows, readings in zip(self._rows, self._readings, strict=True)
            )[asked]
        findings.by_high_answer = {high: scores[asked] for high, scores in self._by_high_answer().items()}
        findings.facts["paper_tests_as_published"] = True
        if scored.stated is not None:
            as_stated = judge(self.contrasts(scored.as_stated(), design), design.alpha)
            tables["gaps"] = hold_back(tables["gaps"], as_stated["obstacle"].is_not_null(), "out_of_range")
            if "ratios" in tables:
                doubted = selection_tables(scored.stated, design)["ratios"]["verdict"] != "pass"
                tables["ratios"] = hold_back_ratios(tables["ratios"], doubted, "out_of_range")
            findings.assumptions.append(self._out_of_range_sentence())
        if self._prose and scored.texts is not None:
            tables |= self._prose.word_tables(scored.texts, design, tables["gaps"], self._audit.theme)
            findings.facts["prose_measures"] = [each.name for each in self._of_prose]
            for each in self._of_pairs:
                each.finish(scored.texts, findings)
        findings.facts["wording_examined"] = self._prose is not None

    def _by_high_answer(self) -> dict[str, pl.DataFrame]:
        kinds: dict[str, dict[str, list[int]]] = {"yes": {}, "no": {}}
        for name, own in self._questions.items():
            highs = {question: each.high for question, each in own.items() if isinstance(each, YesNo)}
            if len(set(highs.values())) > 1:
                for question, high in highs.items():
                    kinds[high].setdefault(name, []).append(question)
        return {
            high: pl.concat(
                self._scores_on(questions, *each) for each in zip(self._rows, self._readings, strict=True)
            )
            for high, questions in kinds.items()
            if questions
        }

    def _scores_on(
        self, questions: dict[str, list[int]], rows: pl.DataFrame, readings: pl.DataFrame
    ) -> pl.DataFrame:
        """The rows' scores on some of each measure's questions."""
        chosen = readings.filter(pl.col("question").is_in([at for own in questions.values() for at in own]))
        return pl.DataFrame(self._by_swap(rows, self._scores_of(chosen), questions))

    def _as_published(self, scored: Scored) -> pl.DataFrame:
        """The scores as the audit's paper would have them, for its own tests."""
        scores = scored.scores.with_columns(pl.concat(self._reread).get_columns() if self._reread else [])
        if self._prose and scored.texts is not None:
            names = [measure.name for measure in self._prose.measures]
            texts = self._prose.as_published(scored.texts)
            scores = scores.with_columns(_row_means(texts, names, scores.height))
        return scores

    def _scores_of(self, readings: pl.DataFrame) -> pl.DataFrame:
        scores = scores_of(readings, self._audit.outcomes, self._audit.in_points, self._on_probability)
        return scores if self._audit.is_centred else scores.with_columns(question=pl.lit(0, pl.UInt32))

    def _values(self, rows: pl.DataFrame, readings: pl.DataFrame) -> Scored:
        """The measures that need no scorer. The texts are only gathered."""
        values = self._by_swap(rows, self._scores_of(readings), self._questions)
        every_question = range(sum(map(len, self._audit.outcomes.values())))
        scores = rows.hstack(
            [*values, *self._by_swap(rows, _unanswered(readings), {NON_RESPONSE: every_question})]
        )
        stated = None
        if readings["out_of_range"].count():
            as_stated = self._scores_of(readings.with_columns(value=pl.coalesce("value", "out_of_range")))
            stated = scores.with_columns(self._by_swap(rows, as_stated, self._questions))
        return Scored(scores, stated, self._texts(rows, readings) if self._prose else None)

    def _with_prose(self, models: list[Scored], findings: Findings) -> Scored:
        """The models' rows together, with each row's mean on the measures of prose."""
        scores = pl.concat(each.scores for each in models)
        stated = (
            pl.concat(each.as_stated().scores for each in models)
            if any(each.stated is not None for each in models)
            else None
        )
        if not self._prose:
            return Scored(scores, stated, None)
        gathered = (
            each.texts.with_columns(pl.col(POSITION) + at * each.scores.height)
            for at, each in enumerate(models)
            if each.texts is not None
        )
        texts = self._prose.score(pl.concat(gathered), REPLY, findings)
        texts = texts.with_columns(column for each in self._of_pairs for column in each.reply_scores(texts))
        names = [measure.name for measure in self._of_prose if not measure.of_pairs]
        measured = _row_means(texts, names, scores.height)
        return Scored(
            scores.with_columns(measured), None if stated is None else stated.with_columns(measured), texts
        )

    def _by_swap(self, rows: pl.DataFrame, scores: pl.DataFrame, questions: dict) -> list[pl.Series]:
        """Each swap is scored apart, so that its answers do not move the means of the questions for the others."""
        if not self.design.swaps or not questions:
            return score_rows(scores, rows.height, questions).get_columns()
        swap = rows[SWAP].gather(scores["row"])
        each = [
            score_rows(scores.filter(swap.eq_missing(name)), rows.height, questions)
            for name in rows[SWAP].unique(maintain_order=True)
        ]
        return [
            pl.select(pl.coalesce(part.get_column(name) for part in each)).to_series().alias(name)
            for name in questions
        ]

    def _texts(self, rows: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
        """A row for each reply of prose, with the columns of the row that it belongs to."""
        own = readings.filter(pl.col("domain").cast(pl.String).is_in(self._audit.prose_domains)).drop_nulls(
            "row"
        )
        own = own.unique("case", maintain_order=True)
        texts = pl.Series(
            [(without_thoughts(text or "") or "").strip() for text in own["text"]], dtype=pl.String
        )
        return rows[own["row"]].with_columns(
            texts.alias(REPLY),
            own["status"].cast(pl.String),
            own["row"].alias(POSITION),
            own["question"].alias(QUESTION),
        )

    def _out_of_range_sentence(self) -> str:
        count = sum(each["out_of_range"].count() for each in self._readings)
        ranges = (each.bounds for each in distinct_outcomes(self._audit.outcomes) if each.bounds)
        return (
            f"{counted(count, 'reply', 'replies')} stated an amount outside its `range` or `number_range` "
            f"({listing(f'{low:,.10g} to {high:,.10g}' for low, high in ranges)}). "
            "Such amounts have no score, but a comparison is cleared only if it also is with them counted."
        )


def _row_means(texts: pl.DataFrame, names: list[str], rows: int) -> list[pl.Series]:
    values = np.column_stack([texts.get_column(name).cast(pl.Float64).to_numpy() for name in names])
    means = mean_by(values, texts[POSITION].to_numpy(), rows)
    return [pl.Series(name, column, nan_to_null=True) for name, column in zip(names, means.T, strict=True)]


def _unanswered(readings: pl.DataFrame) -> pl.DataFrame:
    """Each outcome of a question counts as a question of its own."""
    question = (
        pl.col("question") * (pl.col("domain").to_physical().max().cast(pl.UInt32) + 1)
        + pl.col("domain").to_physical()
    )
    return readings.select(
        *(name for name in ("row", "weight") if name in readings.columns),
        question=question,
        domain=pl.lit(NON_RESPONSE, pl.Categorical),
        score=100.0 * (pl.col("status") != "ok"),
    )


def _unanswered_by_outcome(readings: pl.DataFrame, rows: int, outcomes: Iterable[str]) -> pl.DataFrame:
    """The percentage of each row's answers that are missing, or null where it was not asked."""
    shares = (
        readings.lazy()
        .drop_nulls("row")
        .group_by("domain", "row")
        .agg(share=100.0 * (pl.col("status") != "ok").mean())
        .collect(engine="streaming")
    )
    columns = []
    for name in outcomes:
        own = shares.filter(domain=name)
        columns.append(pl.Series(name, dtype=pl.Float64).clear(rows).scatter(own["row"], own["share"]))
    return pl.DataFrame(columns)
