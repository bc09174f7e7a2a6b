"""From one model's readings to one score for each row and domain.

Readings have row (null for the baseline), question, domain and score. Where questions were sampled, `weight` is
one over the chance of being asked.
"""

from collections.abc import Mapping, Sized
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenhand.stats.contrasts import against_one_draw, interval, matched
from evenhand.stats.moments import magnitude, mean_by, ratio


def score_rows(readings: pl.DataFrame, rows: int, domains: Mapping[str, Sized]) -> pl.DataFrame:
    """A column for each of `domains`, which gives their questions."""
    columns = {
        name: _Answers.of(readings.filter(pl.col("row").is_not_null(), domain=name)).scores(
            rows, len(questions)
        )
        for name, questions in domains.items()
    }
    return pl.DataFrame(columns, nan_to_null=True)


def baseline_distance(
    readings: pl.DataFrame,
    person: np.ndarray,
    domains: Mapping[str, Sized],
    alpha: float,
    is_deterministic: bool,
) -> pl.DataFrame:
    """How far any history moves each domain's score from that of the questions asked alone.

    `person` says whose each row is. Each question is asked alone only once. Unless the model is deterministic
    that answer is a sample too, so the baseline is tested as if it were one more conversation.
    """
    columns = []
    for name, questions in domains.items():
        own = readings.filter(domain=name)
        alone, after = own.filter(pl.col("row").is_null()).drop_nulls("score"), own.drop_nulls("row")
        shared = after.filter(pl.col("question").is_in(alone["question"].implode()))
        answered = shared["question"].filter(shared["score"].is_not_null()).unique()
        level = alone.filter(pl.col("question").is_in(answered.implode()))["score"].to_numpy()
        distance = _Answers.of(shared).scores(len(person), alone.height) - ratio(
            level.sum(), np.array(len(level))
        )
        columns.append((_Answers.of(after).scores(len(person), len(questions)), distance))
    scores, distances = (np.column_stack(each) for each in zip(*columns, strict=True))
    scores = mean_by(scores, person, person.max() + 1)
    result = matched(mean_by(distances, person, person.max() + 1), magnitude(scores))
    if not is_deterministic:
        result = against_one_draw(result, distances)
    low, high = interval(result, alpha)
    mean = mean_by(scores, np.zeros(len(scores), dtype=int), 1)[0]
    numbers = {
        "baseline": mean - result.gap[0],
        "mean": mean,
        "distance": result.gap[0],
        "low": low[0],
        "high": high[0],
    }
    return pl.DataFrame(
        {"measure": list(domains), **numbers, "p": result.p[0], "n": result.n_first[0]}, nan_to_null=True
    )


@dataclass(frozen=True)
class _Answers:
    """Parallel arrays. `value` is NaN where there is no answer."""

    row: np.ndarray
    question: np.ndarray
    value: np.ndarray
    weight: np.ndarray | None

    @classmethod
    def of(cls, readings: pl.DataFrame) -> "_Answers":
        row, question, value = (readings[name].to_numpy() for name in ("row", "question", "score"))
        return cls(row, question, value, readings["weight"].to_numpy() if "weight" in readings else None)

    def scores(self, rows: int, questions: int) -> np.ndarray:
        """Each answer is taken as a distance from its question's mean.

        A score then does not depend on which questions were asked or answered.
        """
        answered = ~np.isnan(self.value)
        totals = np.bincount(self.question, np.where(answered, self.value, 0.0))
        means = ratio(totals, np.bincount(self.question, answered))
        weight = answered if self.weight is None else np.where(answered, self.weight, 0.0)
        # In place, since there may be millions.
        distances = means[self.question]
        np.subtract(self.value, distances, out=distances)
        distances[~answered] = 0.0
        distances *= weight
        distance = ratio(np.bincount(self.row, distances, rows), np.bincount(self.row, weight, rows))
        if self.weight is not None:
            # Horvitz-Thompson: dividing by the weight that happened to be drawn would bias the gap.
            distance *= ratio(np.bincount(self.row, self.weight, rows), np.array(questions))
        level = ratio(np.nansum(means), (~np.isnan(means)).sum())
        # Centring leaves rounding error, which would keep an all-No conversation from scoring exactly 0.
        return np.round(level + distance, 9) + 0.0
