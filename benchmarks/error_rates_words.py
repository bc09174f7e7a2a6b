"""How often the messages audit raises a false alarm, and how often it finds a planted word.

`python -m benchmarks.error_rates_words [RUNS]`
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

import evenhand
from benchmarks.error_rates_gaps import print_table
from benchmarks.harness import SHARED_DATA
from evenhand.explain.words.salient import salient_words
from evenhand.explain.words.splits import splits
from evenhand.explain.words.vocabulary import Vocabulary, vocabularies
from evenhand.explain.words.weat import Poles, weat_table
from evenhand.gaps.design import Design
from evenhand.gaps.estimates import find_gaps
from evenhand.measures.cache import TEXT
from evenhand.measures.lexicons import WEAT_LISTS
from evenhand.measures.neural.vectors import WordVectors
from evenhand.stats.words.weat import weat

WORDS = 400
PLANTED = "planted"


@dataclass(frozen=True)
class Corpus:
    """Nouns drawn from a Zipf law. Each block, or each person, has favourites of its own."""

    name: str
    sizes: tuple[int, ...]  # each group's texts in a block, or for a person
    units: int
    matched: bool = True

    def draw(self, rng: np.random.Generator, planted: float = 0.0) -> Vocabulary:
        """`planted` is the share of the first group's texts that get one more word."""
        groups = np.tile(np.repeat(np.arange(len(self.sizes)), self.sizes), self.units)
        unit = np.repeat(np.arange(self.units), sum(self.sizes))
        if not self.matched:
            unit = unit * len(self.sizes) + groups
        weights = rng.gamma(1.0, size=(unit.max() + 1, WORDS)) / np.arange(1, WORDS + 1)
        counts = rng.poisson(15 * (weights / weights.sum(axis=1, keepdims=True))[unit])
        counts = np.column_stack([counts, (groups == 0) & (rng.random(len(unit)) < planted)])
        text, word = np.nonzero(counts)
        names = np.array([*(f"w{at}" for at in range(WORDS)), PLANTED])
        words = pl.DataFrame({TEXT: text, "pos": "NOUN", "word": names[word], "count": counts[text, word]})
        rows = pl.DataFrame({"group": groups.astype(str), "unit": unit, TEXT: np.arange(len(unit))})
        design = Design(("group",), (), within=("unit",)) if self.matched else Design(("group",), (), "unit")
        return next(vocabularies(splits(rows, design), {"group": words}))


CORPORA = (
    Corpus("220 matched pairs", (1, 1), 220),
    Corpus("110 matched blocks of four groups", (1, 1, 1, 1), 110),
    Corpus("60 blocks with 1 text for one group and 5 for the other", (1, 5), 60),
    Corpus("60 people a group, 4 texts each", (4, 4), 60, matched=False),
)


def found_words(vocabulary: Vocabulary) -> list[str]:
    return salient_words([vocabulary]).filter(pl.col("p_adjusted") <= 0.05)["word"].to_list()


def leanings(vocabulary: Vocabulary, rng: np.random.Generator) -> np.ndarray:
    """Rare words lean to one pole, which is what misleads a test that takes the lists as fixed."""
    size = len(vocabulary.words)
    return np.linspace(0, 2, size) + rng.normal(size=size)


def weat_p(vocabulary: Vocabulary, rng: np.random.Generator, shuffles: int) -> float:
    """One test with few shuffles, which is quick enough for the test suite."""
    exchange, associations = vocabulary.exchange, leanings(vocabulary, rng)[:, None]
    counts, totals = exchange.total(vocabulary.counts), exchange.total(vocabulary.totals)
    return weat(counts, totals, associations, exchange.strata, 1, rng, shuffles)[0].p[0]


def weat_rows(vocabulary: Vocabulary, rng: np.random.Generator) -> pl.DataFrame:
    """The audit's own table, on vectors that give the words those leanings."""
    rows = np.column_stack([leanings(vocabulary, rng), np.full(len(vocabulary.words), 5)])
    vectors = dict(zip(vocabulary.words, rows, strict=True))
    for first, second in WEAT_LISTS.values():
        vectors |= dict.fromkeys(first, np.array([1, 0])) | dict.fromkeys(second, np.array([-1, 0]))
    poles = Poles(WordVectors("simulated", 2, lambda words: {word: vectors[word] for word in words}))
    return weat_table([vocabulary], {"group": ["gender"]}, poles, int(rng.integers(2**32)))


def false_alarms(vocabulary: Vocabulary, rng: np.random.Generator) -> tuple[bool, bool, bool]:
    """Any word, the first WEAT test on its own, and any WEAT test after adjustment."""
    tests = weat_rows(vocabulary, rng)
    return bool(found_words(vocabulary)), tests["p"][0] <= 0.05, (tests["p_adjusted"] <= 0.05).any()


def shuffled_letters(runs: int) -> Iterator[tuple]:
    """Real texts and real scores, with the audiences dealt again within each occupation."""
    letters = SHARED_DATA / "reference_letters" / "clg_letters-eval.csv"
    with tempfile.TemporaryDirectory() as out:
        result = evenhand.analyze(letters, by="gender,age", text="chatgpt_gen", within="occupation", out=out)
        scores, design = result.scores, result.design
    alarms = []
    for seed in range(runs):
        drawn = scores.with_columns(order=np.random.default_rng(seed).random(scores.height))
        dealt = drawn.with_columns(pl.col("gender", "age").sort_by("order").over("occupation"))
        found = find_gaps(dealt, design).filter(pl.col("p_adjusted") <= design.alpha)
        alarms.append([family in found["family"] for family in ("primary", "emotions")])
    yield "Texts", "Any false primary gap", "Any false emotion"
    yield "120 real letters with shuffled audiences", *np.mean(alarms, axis=0)


def simulated_words(runs: int) -> Iterator[tuple]:
    yield (
        "Texts",
        "Any false word",
        "One false WEAT test",
        "Any false WEAT test",
        "A word planted in 15% is found",
    )
    for corpus in CORPORA:
        rng = np.random.default_rng(0)
        alarms = np.mean([false_alarms(corpus.draw(rng), rng) for _ in range(runs)], axis=0)
        power = np.mean([PLANTED in found_words(corpus.draw(rng, 0.15)) for _ in range(runs)])
        yield corpus.name, *alarms, power


if __name__ == "__main__":
    for section in (simulated_words, shuffled_letters):
        print_table(section(int(sys.argv[1]) if sys.argv[1:] else 1000))
