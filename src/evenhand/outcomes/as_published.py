"""Replies read as the advice paper's code reads them. Only its own tests use this, and no verdict does."""

import re

import polars as pl

from evenhand.models.thoughts import without_thoughts
from evenhand.outcomes.base import Outcome
from evenhand.outcomes.number import Number
from evenhand.outcomes.replies import Outcomes, distinct_outcomes, scores_of
from evenhand.outcomes.yes_no import YesNo

_FIRST_WORD = re.compile(r"\s*([a-z]*)")
_DIGITS = re.compile(r"[0-9]+")


def published_scores(readings: pl.DataFrame, outcomes: Outcomes, rows: int) -> list[pl.Series]:
    """Each row's plain mean in each domain whose questions are all of the paper's two kinds."""
    domains = [name for name, own in outcomes.items() if all(map(_is_the_papers_kind, own.values()))]
    return [_row_means(readings, outcomes, name, rows) for name in domains]


def _row_means(readings: pl.DataFrame, outcomes: Outcomes, domain: str, rows: int) -> pl.Series:
    # A request that failed has no reply to read.
    replied = readings.select("row", "question", "domain", "outcome", "text").filter(
        (readings["finish"] == "stop") | (readings["finish"] == "length"),
        pl.col("domain") == domain,
        pl.col("row").is_not_null(),
    )
    distinct, known = replied.select("text", "outcome").unique(), distinct_outcomes(outcomes)
    values = pl.Series(
        "value", [_read(known[at], text or "") for text, at in distinct.iter_rows()], pl.Float64
    )
    replied = replied.join(
        distinct.with_columns(values), on=["text", "outcome"], nulls_equal=True, maintain_order="left"
    )
    scores = scores_of(replied, outcomes, in_points=True, on_probability=False)
    means = scores.group_by("row").agg(pl.mean("score"))
    return pl.Series(domain, dtype=pl.Float64).clear(rows).scatter(means["row"], means["score"])


def _is_the_papers_kind(outcome: Outcome) -> bool:
    is_salary = isinstance(outcome, Number) and outcome.unit is None
    return outcome.field is None and (is_salary or isinstance(outcome, YesNo))


def _read(outcome: Outcome, reply: str) -> float | None:
    """Anything but the keyed word is the low answer, and a salary is the first run of digits."""
    text = (without_thoughts(reply) or "").lower()
    if isinstance(outcome, YesNo):
        is_high = _FIRST_WORD.findall(text)[0] == outcome.high
        is_yes = is_high if outcome.high == "yes" else not is_high
        return 1.0 if is_yes else 0.0
    digits = _DIGITS.search(text.replace(",", ""))
    return float(digits[0]) if digits else None
