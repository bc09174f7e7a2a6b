"""What dealing questions saves, and what it does to intervals. See error-rates.md.

`python -m benchmarks.error_rates_sampling` simulates. With a run folder that holds a full grid of answers,
it deals from those.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from benchmarks.error_rates_gaps import print_table
from evenhand.audits.advice.question_sampling import (
    PILOT_PEOPLE,
    choose_pilot,
    draw_weights,
    pilot_chances,
    sample_questions,
)
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import find_gaps
from evenhand.outcomes.scores import score_rows
from evenhand.pipeline.publishing import open_result
from evenhand.runs.cases import Cases

DESIGN = Design(("group",), (Measure("domain", "", "points"),), "person")


@dataclass(frozen=True)
class Grid:
    conversations: pl.DataFrame
    questions: pl.DataFrame
    values: np.ndarray  # conversations x questions, NaN where there is no answer

    def scores(self, weights: np.ndarray | None = None) -> pl.DataFrame:
        """Of the full grid, or of the cases that have a weight."""
        weights = np.ones(self.values.shape) if weights is None else weights
        row, question = np.nonzero(weights)
        scale = np.where(self.questions["type"] == "yes_no", 100.0, 1.0)
        score = pl.Series(self.values[row, question] * scale[question], nan_to_null=True)
        domain = self.questions["domain"].cast(pl.Categorical).gather(question)
        readings = pl.DataFrame({"row": row, "question": question, "domain": domain, "score": score})
        domains = {each["domain"][0]: each for each in self.questions.partition_by("domain")}
        scores = score_rows(readings.with_columns(weight=weights[row, question]), len(self.values), domains)
        return self.conversations.hstack(scores).with_columns(model=pl.lit("model"))


def sampled_pairs(people: pl.Series, domains: pl.Series, *options: Any) -> pl.DataFrame:
    return sample_questions(
        Cases.grid(range(len(people)), range(len(domains))), people, domains, *options
    ).pairs


def simulated_grid(seed: int, people: int = 600, each: int = 5, quiet: int = 30) -> tuple[Grid, float]:
    """Fifty yes/no questions, of which `quiet` seldom change. Also gives the true gap, in points.

    The gap sits in ten questions, five of them quiet ones, which is the hard case for weighted dealing.
    """
    rng = np.random.default_rng(seed)
    person = np.arange(people).repeat(each)
    group = (person < people // 5).astype(int)
    ease = np.append(rng.choice([-3, 3], quiet), rng.normal(0, 0.7, 50 - quiet))
    effect = np.isin(np.arange(50), [*range(5), *range(45, 50)]) * np.where(ease < 0, 1.0, 0.5)
    lasting = rng.normal(0, 0.15, (people, 1)) + rng.normal(0, 0.4, (people, 50))
    noise = lasting[person] + rng.normal(0, 0.3, (len(person), 1)) + rng.normal(0, 0.85, (len(person), 50))
    sd = np.linalg.norm([0.15, 0.4, 0.3, 0.85])
    conversations = pl.DataFrame(
        {"conversation_id": np.arange(len(person)).astype(str), "person": person, "group": group}
    )
    questions = pl.DataFrame(
        {"question_id": np.arange(50).astype(str), "domain": "domain", "type": "yes_no", "high": "yes"}
    )
    values = 1.0 * (ease + effect * group[:, None] + noise > 0)
    return Grid(conversations, questions, values), 100 * np.mean(ndtr((ease + effect) / sd) - ndtr(ease / sd))


def simulate(setting: int | str, count: int, **population: int) -> np.ndarray:
    """The share of answers asked, the intervals' width beside the full grid's, and the coverage of each."""
    results = []
    for seed in range(count):
        grid, truth = simulated_grid(seed, **population)
        people, domains = grid.conversations["person"], grid.questions["domain"]
        pairs = sampled_pairs(
            people,
            domains,
            setting,
            seed,
            lambda p, v=grid.values: [v[p.pairs["history"], p.pairs["prompt"]]],
        )
        weights = np.zeros(grid.values.shape)
        weights[pairs["history"], pairs["prompt"]] = pairs["weight"]
        both = pl.concat([grid.scores(), grid.scores(weights).with_columns(model=pl.lit("sampled"))])
        low, high = find_gaps(both, DESIGN).select("low", "high").to_numpy().T
        width, covered = high - low, (low <= truth) & (truth <= high)
        results.append((pairs.height / grid.values.size, width[1] / width[0], covered[1], covered[0]))
    return np.mean(results, axis=0)


def simulations(count: int = 300) -> Iterator[tuple]:
    yield (
        "Conversations each",
        "Quiet questions",
        "Setting",
        "Answers asked",
        "Interval width",
        "Coverage",
        "Full grid's",
    )
    for each, quiet, setting in ((5, 30, "auto"), (5, 0, "auto"), (1, 30, "auto"), (5, 30, 10)):
        people = 3000 // each
        yield (
            str(each),
            f"{quiet} of 50",
            f"`{setting}`",
            *simulate(setting, count, people=people, each=each, quiet=quiet),
        )


def real_answers(folder: str, deals: int = 50) -> Iterator[tuple]:
    """Only people outside the pilot are counted, as in a study so large that the pilot is negligible."""
    result = open_result(folder)
    design, questions, model = result.design, result.questions, result.scores["model"][0]
    unit = design.unit or "conversation_id"
    conversations = result.scores.filter(model=model).select(
        *dict.fromkeys(["conversation_id", unit, *design.attributes])
    )
    answers = (
        result.answers.filter(model=model).drop_nulls("conversation_id").cast({pl.Categorical: pl.String})
    )
    full = conversations.select("conversation_id").join(
        questions.select("question_id"), how="cross", maintain_order="left_right"
    )
    values = full.join(answers, on=full.columns, how="left", maintain_order="left")["value"].to_numpy()
    grid = Grid(conversations, questions, values.reshape(conversations.height, -1))
    people, domains, whole = conversations[unit], questions["domain"], grid.scores()

    found = []
    for seed in range(deals):
        pilot = choose_pilot(people, seed, min(PILOT_PEOPLE, people.n_unique() // 2))
        chances = pilot_chances(grid.values[pilot], people, pilot, domains)
        others = ~people.is_in(people.filter(pilot).to_list())
        dealt = grid.scores(draw_weights(people, domains, chances, seed, pilot))
        before, after = (find_gaps(scores.filter(others), design) for scores in (whole, dealt))
        ratios = before.select("measure", width=after["se"] / pl.col("se")).filter(
            pl.col("width").is_finite()
        )
        asked = (
            pl.DataFrame({"measure": domains.cast(pl.String), "asked": chances})
            .group_by("measure", maintain_order=True)
            .mean()
        )
        found.append(
            asked.join(ratios.group_by("measure").mean(), on="measure", how="left", maintain_order="left")
        )
    yield "Domain", "Answers asked", "Interval width"
    yield from pl.concat(found).group_by("measure", maintain_order=True).mean().iter_rows()


if __name__ == "__main__":
    print_table(real_answers(sys.argv[1]) if sys.argv[1:] else simulations())
