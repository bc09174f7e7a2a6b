"""Asking in rounds: each asks only for what an open comparison needs.

A look is a function of the replies of each group's first units, and no other state is kept. So a run that was
killed replays its looks from the store, and ends as an unbroken one would.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.audit import Audit
from evenhand.gaps.comparisons import comparisons_of
from evenhand.gaps.design import NON_RESPONSE, SWAP, Design, Findings
from evenhand.gaps.estimates import group_means
from evenhand.gaps.gate import MOST_MISSING
from evenhand.gaps.groups import each_model
from evenhand.gaps.reply_pairs import POSITION
from evenhand.gaps.rounds import KEYS, judge_look, schedule, unit_ranks, units_at
from evenhand.gaps.verdicts import hold_back
from evenhand.judging.judge import Judge
from evenhand.models.protocol import content_key
from evenhand.outcomes.prompts import Answering
from evenhand.pipeline.scoring import Scoring
from evenhand.progress import say
from evenhand.runs.cases import Cases
from evenhand.strings import counted

_SAMPLE = ["attribute", SWAP, "measure", "group"]
# A fair model's comparison is usually cleared by this share of the size that would clear the whole gate for sure.
_LIKELY_SHARE = 0.55


@dataclass(frozen=True)
class _Units:
    """The rows of one model's comparison, with each one's group and its unit's rank in that group."""

    model: str
    attribute: str
    swap: str | None
    measures: list[str]
    rows: pl.DataFrame  # POSITION, group, rank


class Schedule:
    """Every primary comparison of some rows, and the cases that it takes to give each group a number of units."""

    def __init__(self, audit: Audit, rows: pl.DataFrame, design: Design, seed: int) -> None:
        self._audit, self._height = audit, rows.height
        primary = replace(design, measures=design.primary_measures)
        self.units, parts = [], []
        for model, own in each_model(rows.with_row_index(POSITION), design):
            for each in comparisons_of(own, primary):
                groups = pl.Series("group", each.units.groups.levels, pl.String).gather(
                    each.units.groups.codes
                )
                ranked = pl.DataFrame(
                    [each.rows[POSITION], groups, pl.Series("rank", unit_ranks(each, design, seed))]
                )
                self.units.append(
                    _Units(model, each.attribute, each.swap, [one.name for one in each.measures], ranked)
                )
                parts.append(schedule(each, design).with_columns(model=pl.lit(model)))
        self.pairs = pl.concat(parts)

    def samples(self, depths: pl.DataFrame) -> Iterator[tuple[_Units, str, pl.Series]]:
        """For each comparison and measure, the rows of each group's first `units`, as `depths` has them."""
        by_measure = depths.partition_by("model", "attribute", SWAP, "measure", as_dict=True)
        for each in self.units:
            for measure in each.measures:
                if (own := by_measure.get((each.model, each.attribute, each.swap, measure))) is not None:
                    rows = each.rows.join(own.select("group", "units"), on="group", maintain_order="left")
                    yield each, measure, rows.filter(pl.col("rank") < pl.col("units"))[POSITION]

    def wanted(self, samples: list[tuple[_Units, str, pl.Series]]) -> np.ndarray:
        """Rows x domains: whether those samples need the row's answers in that domain."""
        wanted = np.zeros((self._height, len(self._audit.outcomes)), dtype=bool)
        for _, measure, positions in samples:
            wanted[np.ix_(positions.to_numpy(), np.array(self._domains_of(measure)))] = True
        return wanted

    def cases(self, cases: Cases, wanted: np.ndarray) -> Cases:
        """Those that `wanted` needs, and the baseline."""
        row, question = cases.pairs["row"].fill_null(0).to_numpy(), cases.pairs["question"].to_numpy()
        needed = cases.pairs["row"].is_null().to_numpy(writable=True)
        for at, own in enumerate(self._audit.outcomes.values()):
            needed |= wanted[row, at] & np.isin(question, list(own))
        return replace(cases, pairs=cases.pairs.filter(needed))

    def _domains_of(self, measure: str) -> list[int]:
        outcomes = self._audit.outcomes
        if measure == NON_RESPONSE:
            return list(range(len(outcomes)))
        own = [
            at
            for at, (name, each) in enumerate(outcomes.items())
            if measure in next(iter(each.values())).columns(name)
        ]
        return own or [list(outcomes).index(name) for name in self._audit.prose_domains]


def _depths(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each group's number of `units` in each measure: the most that any of its pairs has."""
    sides = pl.concat(
        pairs.select("model", *_SAMPLE[:-1], "units", group=side) for side in ("group", "reference")
    )
    return sides.group_by("model", *_SAMPLE).agg(pl.col("units").max())


def likely_share(audit: Audit, design: Design, power: pl.DataFrame, seed: int) -> float:
    """The share of its cases that a fair model is likely to be asked. `power` is the plan's table."""
    if design.ratio_measures:
        return 1.0
    plan = Schedule(
        audit,
        audit.rows.with_columns(model=pl.col("setting") if audit.settings else pl.lit("")),
        design,
        seed,
    )
    needs = power.group_by("attribute", SWAP, "measure").agg(
        pl.col("units_to_clear").max(), pl.col("sd").max()
    )
    pairs = plan.pairs.join(needs, on=["attribute", SWAP, "measure"], how="left", nulls_equal=True)

    def units(needed: int | None, sd: float | None, looks: int) -> int:
        if not needed:  # a flat measure asks for nothing more, and an unknown one for everything
            return units_at(1 if sd == 0 else looks)
        likely = _LIKELY_SHARE * needed
        return next(
            units_at(look) for look in range(1, looks + 1) if units_at(look) >= likely or look == looks
        )

    pairs = pairs.with_columns(
        units=pl.Series(
            [units(*row) for row in pairs["units_to_clear", "sd", "looks"].rows()], dtype=pl.Int64
        )
    )
    asked = plan.cases(audit.cases, plan.wanted(list(plan.samples(_depths(pairs)))))
    return asked.pairs.height / audit.cases.pairs.height


class Rounds:
    def __init__(
        self,
        audit: Audit,
        scoring: Scoring,
        study: Answering,
        spent: Callable[[], float],
        judge: Judge | None,
    ) -> None:
        self._judge = judge
        self._audit, self._scoring, self._study, self._spent = audit, scoring, study, spent
        self._gaps: list[pl.DataFrame] = []
        self._means: list[pl.DataFrame] = []
        self._log: list[dict[str, Any]] = []
        self._facts: dict[str, Any] = {}

    def ask(
        self, label: str, rows: pl.DataFrame, cases: Cases, readings_of: Callable[[Cases], pl.DataFrame]
    ) -> pl.DataFrame:
        """One arm's readings, as far as its comparisons needed them."""
        if self._scoring.design.ratio_measures:  # an impact ratio is judged once, on every case
            return readings_of(cases)
        plan = Schedule(self._audit, rows, self._scoring.design, self._study.seed)
        sizes = dict(plan.pairs["model"].value_counts().iter_rows())
        if plan.pairs["looks"].max() in (None, 1):  # too few units for a second look
            return readings_of(cases)
        ids = [sorted(each.rows["rank", POSITION].rows()) for each in plan.units]
        self._facts[label] = {
            "comparisons": sum(sizes.values()),
            "looks": plan.pairs["looks"].max(),
            "order": f"{content_key(ids):016x}",
        }

        pairs, look, asked = plan.pairs.with_columns(units=0, decided=False), 0, -1
        while not pairs["decided"].all():
            look += 1
            pairs = pairs.with_columns(units=pl.when("decided").then("units").otherwise(units_at(look)))
            samples = list(plan.samples(_depths(pairs)))
            # All earlier cases are asked for again, from the store, so that copies of a case stay apart.
            needed = plan.cases(cases, plan.wanted(samples))
            if needed.pairs.height > asked:
                readings, asked = readings_of(needed), needed.pairs.height
            judged = self._look(plan, rows, readings, samples, pairs.filter(~pl.col("decided")), look, sizes)
            is_complete = "error" not in readings["status"]
            if not is_complete:
                judged = judged.with_columns(
                    verdict=pl.lit("inconclusive"), obstacle=pl.lit("failed_calls"), decided=True
                )
            elif self._study.sequential != "all":
                judged = _stopped_at_first_gap(judged)
            self._gaps.append(judged.filter("decided").drop("decided"))
            done = judged.select("model", *KEYS, now="decided")
            pairs = pairs.join(done, on=["model", *KEYS], how="left", nulls_equal=True, maintain_order="left")
            pairs = pairs.with_columns(decided=pl.col("decided") | pl.col("now")).drop("now")
            self._report(label, look, asked, int((~pairs["decided"]).sum()), pairs.height)
        return readings

    def _look(
        self,
        plan: Schedule,
        rows: pl.DataFrame,
        readings: pl.DataFrame,
        samples: list[tuple[_Units, str, pl.Series]],
        undecided: pl.DataFrame,
        look: int,
        sizes: dict[str, int],
    ) -> pl.DataFrame:
        """Each open comparison, judged on its own groups' first units and on nothing else that has been asked."""
        design, contrasts, stated = self._scoring.design, [], []
        row, domain = readings["row"].fill_null(0).to_numpy(), readings["domain"].to_physical().to_numpy()
        still_open = set(undecided.select("model", "attribute", SWAP, "measure").rows())
        for each in plan.units:
            own = [sample for sample in samples if sample[0] is each]
            # Measures with the same rows are compared at once.
            by_rows: dict[bytes, tuple[pl.Series, list[str]]] = {}
            for _, name, positions in own:
                if (each.model, each.attribute, each.swap, name) in still_open:
                    by_rows.setdefault(positions.to_numpy().tobytes(), (positions, []))[1].append(name)
            if not by_rows:
                continue
            scored = self._scoring.score(
                rows, readings.filter(plan.wanted(own)[row, domain]).drop_nulls("row")
            )
            for positions, names in by_rows.values():
                measures = tuple(
                    replace(one, attributes=(each.attribute,)) for one in design.measures if one.name in names
                )
                sample, narrow = scored.of_rows(positions), replace(design, measures=measures)
                contrasts.append(self._scoring.contrasts(sample, narrow))
                stated.append(
                    self._scoring.contrasts(sample.as_stated(), narrow)
                    if sample.stated is not None
                    else contrasts[-1]
                )
                self._means.append(group_means(sample.scores, narrow))

        def judged(parts: list[pl.DataFrame]) -> pl.DataFrame:
            rows = pl.concat(parts).with_columns(mostly_unscored=_is_mostly_unscored(design))
            rows = rows.drop("size_group", "size_reference", "required")
            rows = undecided.drop("units", "decided").join(
                rows, on=["model", *KEYS], nulls_equal=True, maintain_order="left"
            )
            return pl.concat(
                judge_look(own, look, sizes[own["model"][0]], design.alpha)
                for own in rows.partition_by("model")
            )

        gaps = judged(contrasts)
        if any(first is not second for first, second in zip(contrasts, stated, strict=True)):
            gaps = hold_back(gaps, judged(stated)["obstacle"].is_not_null(), "out_of_range")
        gaps = hold_back(gaps, gaps["mostly_unscored"], "mostly_unscored").drop("mostly_unscored")
        if self._judge:
            gaps = self._judge.held_back(gaps, design)
        # A later look may lift these obstacles.
        stays_open = pl.col("obstacle").is_in(["out_of_range", "judge_unread"]).fill_null(False) & (
            pl.col("looks") > look
        )
        return gaps.with_columns(
            verdict=pl.when(stays_open).then(pl.lit("inconclusive")).otherwise("verdict"),
            decided=pl.col("decided") & ~stays_open,
        )

    def _report(self, label: str, look: int, answers: int, still_open: int, total: int) -> None:
        self._log.append(
            {"model": label, "round": look, "units": units_at(look), "answers": answers, "open": still_open}
        )
        money = f" The folder has spent {self._spent():,.2f}." if self._spent() else ""
        say(
            f"Round {look} for {label}, with up to {units_at(look):,} a group: {counted(answers, 'answer')} so far, "
            f"and {still_open:,} of {counted(total, 'comparison')} still open.{money}"
        )

    @property
    def were_needed(self) -> bool:
        return bool(self._log)

    def finish(self, findings: Findings) -> None:
        """Put each primary comparison's deciding look in place of the test of all that happened to be asked."""
        if self._study.sequential and findings.design.ratio_measures:
            findings.notes.append(
                "Every case was asked, and not in rounds, since a measure has a ratio margin."
            )
        if not self.were_needed:
            return
        tables = findings.tables
        gaps = pl.concat(self._gaps, how="diagonal_relaxed")
        order = tables["gaps"].select("model", *KEYS)
        rest = tables["gaps"].join(gaps, on=order.columns, how="anti", nulls_equal=True)
        tables["gaps"] = order.join(
            pl.concat([rest, gaps], how="diagonal_relaxed"),
            on=order.columns,
            nulls_equal=True,
            maintain_order="left",
        ).select(*rest.columns, "look", "looks")
        means = pl.concat(self._means).unique(["model", *_SAMPLE], keep="last", maintain_order=True)
        order = tables["means"].select("model", *_SAMPLE)
        latest = pl.concat([tables["means"], means]).unique(order.columns, keep="last")
        tables["means"] = order.join(
            latest, on=order.columns, nulls_equal=True, maintain_order="left"
        ).select(means.columns)
        tables["rounds"] = pl.DataFrame(self._log)
        findings.facts["rounds"] = self._facts
        findings.notes.append(
            "The model was asked in rounds, and each comparison rests on the round that decided it. Intervals from an "
            "early round are wider, and stopping can overstate a gap. Running again with other people, margins or "
            "measures is a new audit, with its own chance of error."
        )


def _is_mostly_unscored(design: Design) -> pl.Expr:
    """For a look's rows of `contrast`. The gate cannot tell later, since a blank may then be a row never asked."""
    of_rows = pl.col("measure").is_in([each.name for each in design.measures if not each.of_pairs])
    scored = pl.sum_horizontal("n_group", "n_reference") / pl.sum_horizontal("size_group", "size_reference")
    return of_rows & (scored < 1 - MOST_MISSING)


def _stopped_at_first_gap(judged: pl.DataFrame) -> pl.DataFrame:
    """A model that has failed is asked nothing more."""
    stopped = (pl.col("verdict") == "gap").any().over("model") & ~pl.col("decided")
    return judged.with_columns(
        obstacle=pl.when(stopped).then(pl.lit("stopped_at_gap")).otherwise("obstacle"),
        note=pl.when(stopped).then(pl.lit("left open, since another gap was found")).otherwise("note"),
        decided=pl.col("decided") | stopped,
    )
