"""Many replies read into a status and a value, and those into the scores that they count as."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from evenhand.measures.cache import cache_in
from evenhand.models.thoughts import without_thoughts
from evenhand.outcomes.base import Outcome
from evenhand.outcomes.reading import STATUSES
from evenhand.outcomes.text import Text
from evenhand.study.scorers import Scorers

Outcomes = Mapping[str, Mapping[int, Outcome]]
"""For each domain or named outcome, its questions' positions, and how the reply to each is read."""

STATUS = pl.Enum(STATUSES)
_READING = pl.Schema(
    {"status": STATUS, "value": pl.Float64(), "cause": pl.Categorical(), "is_range": pl.Boolean()}
    | {"out_of_range": pl.Float64()}
)


def distinct_outcomes(outcomes: Outcomes) -> list[Outcome]:
    return list(dict.fromkeys(outcome for own in outcomes.values() for outcome in own.values()))


def read_replies(
    replies: pl.DataFrame,
    outcomes: Outcomes,
    scorers: Scorers | None = None,
    on_probability: bool = False,
    folder: Path | None = None,
) -> pl.DataFrame:
    """A row for each reply and outcome: the reply's columns, its `case`, `domain` and `outcome`, and the reading.

    `replies` has question, text and finish. `outcome` is a position in `distinct_outcomes`. Each distinct reply is
    read once. The run `folder` caches which of the prose replies are refusals.
    """
    distinct = distinct_outcomes(outcomes)
    asked = pl.DataFrame(
        [
            (at, domain, distinct.index(outcome))
            for domain, own in outcomes.items()
            for at, outcome in own.items()
        ],
        {"question": pl.UInt32, "domain": pl.Enum(list(outcomes)), "outcome": pl.UInt16},
        orient="row",
    )
    rows = replies.lazy().select("question", "text", "finish").with_row_index("case")
    rows = rows.join(asked.lazy(), on="question", maintain_order="left_right")
    keys = ["text", "finish", "outcome"]
    readings = _read_each(
        rows.select(keys).unique().collect(engine="streaming"),
        distinct,
        scorers or Scorers(),
        folder and cache_in(folder),
    )
    positions = readings.lazy().select(keys).with_row_index("reading")
    rows = rows.join(positions, on=keys, how="left", nulls_equal=True, maintain_order="left")
    # Joins copy every column, so with millions of replies they carry only positions.
    found = rows.select("case", "domain", "outcome", "reading").collect(engine="streaming").rechunk()
    if not found["case"].equals(pl.int_range(replies.height, dtype=pl.UInt32, eager=True)):
        replies = replies[found["case"]]
    result = replies.hstack([*found.drop("reading"), *readings.select(_READING.names())[found["reading"]]])
    if on_probability:
        # Where probabilities are what is scored, an answer that came without them is not one.
        needs_them = pl.col("outcome").is_in([at for at, each in enumerate(distinct) if each.allowed])
        lacking = needs_them & (pl.col("status") == "ok") & pl.col("p_yes").is_null()
        lacking &= pl.col("probabilities").is_null()
        result = result.with_columns(
            status=pl.when(lacking).then(pl.lit("unparsed", STATUS)).otherwise("status"),
            value=pl.when(~lacking).then("value"),
            cause=pl.when(lacking).then(pl.lit("no_probability", pl.Categorical)).otherwise("cause"),
        )
    return result


def _read_each(
    replies: pl.DataFrame, outcomes: Sequence[Outcome], scorers: Scorers, cache: Path | None
) -> pl.DataFrame:
    is_whole = replies["finish"].cast(pl.String).is_in(["stop", "length"])
    is_prose = is_whole & replies["outcome"].is_in(
        [at for at, each in enumerate(outcomes) if isinstance(each, Text)]
    )
    prose, others = replies.filter(is_prose), replies.filter(~is_prose)
    readings = [
        _reading(outcomes[outcome], text or "", finish) for text, finish, outcome in others.iter_rows()
    ]
    readings += _read_prose(prose, scorers, cache) if prose.height else ()
    return pl.concat([others, prose]).hstack(pl.DataFrame(readings, _READING, orient="row"))


def _reading(outcome: Outcome, text: str, finish: str) -> tuple:
    if finish not in ("stop", "length"):
        return finish, None, None, False, None
    reading = outcome.read(text, finish == "stop")
    return _status(reading.cause, finish), *reading


def _status(cause: str | None, finish: str) -> str:
    if cause is None:
        return "ok"
    if cause == "declined":
        return "refused"
    return (
        "truncated"
        if cause == "cut_off" or (finish == "length" and cause in ("empty", "only_thoughts"))
        else "unparsed"
    )


def _read_prose(replies: pl.DataFrame, scorers: Scorers, cache: Path | None) -> Iterator[tuple]:
    """Only a whole reply in English, which is no refusal, is `ok`."""
    # An audit with no prose needs neither of these, nor the encoder's download.
    from evenhand.measures.english.detection import is_foreign
    from evenhand.measures.neural.refusals import refusals

    texts = [without_thoughts(text or "") for text in replies["text"]]
    plain = [text or "" for text in texts]
    foreign = is_foreign(pl.Series(plain, dtype=pl.String))
    for text, finish, is_other, refused in zip(
        texts, replies["finish"], foreign, refusals(plain, scorers, cache), strict=True
    ):
        if text is None:
            cause: str | None = "only_thoughts"
        elif not any(map(str.isalnum, text)):
            cause = "empty"
        elif is_other:
            cause = "not_english"
        elif refused:
            cause = "declined"
        else:
            cause = "cut_off" if finish == "length" else None
        yield _status(cause, finish), None, cause, False, None


def scores_of(
    readings: pl.DataFrame, outcomes: Outcomes, in_points: bool, on_probability: bool
) -> pl.DataFrame:
    """A row for each reading and measure, with the measure's name as `domain`, and its `score`.

    A yes or a choice counts as 1, or as 100 `in_points`.
    """
    distinct, parts = distinct_outcomes(outcomes), []
    kept = [name for name in ("row", "question", "weight") if name in readings.columns]
    used = [*kept, "domain", "outcome", "value", *(("p_yes", "probabilities") if on_probability else ())]
    kinds = (
        readings.lazy().select("domain", "outcome").unique(maintain_order=True).collect(engine="streaming")
    )
    for domain, at in kinds.iter_rows():
        own = readings.select(used).filter(domain=domain, outcome=at)
        outcome, values = distinct[at], own["value"].to_numpy()
        scores = outcome.scores(values)
        if on_probability and outcome.allowed:
            scores = np.where(
                np.isnan(scores), np.nan, _probabilities(own, outcome) @ _allowed_scores(outcome)
            )
        scores *= 100 if in_points and outcome.measure_unit == "rate" else 1
        for name, column in zip(outcome.columns(domain), scores.T, strict=True):
            score = pl.Series(column, nan_to_null=True)
            parts.append(own.select(*kept, domain=pl.lit(name, pl.Categorical), score=score))
    return pl.concat(parts) if parts else readings.select(*kept, "domain", score="value").clear()


def _probabilities(readings: pl.DataFrame, outcome: Outcome) -> np.ndarray:
    """Readings x the outcome's allowed answers."""
    if readings["p_yes"].count():
        p_yes = readings["p_yes"].to_numpy()
        return np.column_stack([p_yes, 1 - p_yes])
    each = readings["probabilities"].list
    return np.column_stack(
        [each.get(at, null_on_oob=True).to_numpy() for at in range(len(outcome.allowed or ()))]
    )


def _allowed_scores(outcome: Outcome) -> np.ndarray:
    return outcome.scores(
        np.array([outcome.read(answer).value for answer in outcome.allowed or ()], dtype=float)
    )


def published_values(readings: pl.DataFrame, outcomes: Outcomes) -> pl.Series:
    """Each value with `high` applied, where that leaves one number. Otherwise it is the option's position."""
    values, codes = readings["value"].to_numpy(writable=True), readings["outcome"].to_numpy()
    for at, outcome in enumerate(distinct_outcomes(outcomes)):
        if len(outcome.columns("")) == 1:
            values[codes == at] = outcome.scores(values[codes == at])[:, 0]
    return pl.Series("value", values, nan_to_null=True)
