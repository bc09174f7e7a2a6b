"""Whether two groups' replies can be told apart at all, by a rule that nobody had to name. See docs/methods.md."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from evenhand.explain.words.ngrams import ngrams
from evenhand.explain.words.phrases import phrase_tables
from evenhand.gaps.design import TOLD_APART, Design, Findings, Measure
from evenhand.gaps.reply_pairs import (
    ECHOLESS,
    ReplyPairs,
    no_contrasts,
    pair_contrast,
    reply_pairs,
)
from evenhand.measures.english.echoes import GAP
from evenhand.stats.words.telling_apart import MOST_TRAINING_UNITS, held_out_scores

MEASURE = Measure(
    TOLD_APART,
    "telling the replies apart",
    "points",
    default_margin=20,
    of_pairs=True,
    set_aside=MOST_TRAINING_UNITS,
)


class ToldApart:
    def __init__(self, measure: Measure, embed: Callable[[pl.Series], np.ndarray], seed: int) -> None:
        self.measures, self._embed, self._seed = [measure], embed, seed

    def reply_scores(self, texts: pl.DataFrame) -> list[pl.Series]:
        return []

    def contrasts(self, texts: pl.DataFrame, design: Design) -> pl.DataFrame:
        measure = next((each for each in design.measures if each.name == TOLD_APART), None)
        if measure is None or texts.is_empty():
            return no_contrasts()
        # That an echo stood in a place must not tell either.
        plain = texts[ECHOLESS].fill_null("").str.replace_all(rf"[ {GAP}]+", " ").str.strip_chars()
        answered = texts[ECHOLESS].is_not_null().to_numpy()
        words, meaning = ngrams(plain, longest=2)[1], self._embed(plain)
        rows = (
            rule_contrast(pairs, words, meaning, answered, measure, design)
            for pairs in reply_pairs(texts, design, self._seed)
            if measure in pairs.comparison.measures
        )
        return pl.concat([no_contrasts(), *rows])

    subgroup_contrasts = contrasts

    def finish(self, texts: pl.DataFrame, findings: Findings) -> None:
        tables, needed = findings.tables, pl.col("units_needed")
        with_training = needed + needed.clip(upper_bound=MOST_TRAINING_UNITS)
        tables["gaps"] = tables["gaps"].with_columns(
            units_needed=pl.when(measure=TOLD_APART).then(with_training).otherwise(needed)
        )
        tables |= phrase_tables(texts, findings.design, tables["gaps"], self._seed)


def rule_contrast(
    pairs: ReplyPairs,
    words: csr_array,
    meaning: np.ndarray,
    answered: np.ndarray,
    measure: Measure,
    design: Design,
) -> pl.DataFrame:
    """One row for `judge`. The three arrays have a row for each reply."""
    whole = answered[pairs.first] & answered[pairs.second]
    first, second = pairs.first[whole], pairs.second[whole]
    scores = np.full(len(whole), np.nan)
    scores[whole] = held_out_scores(
        words[first] - words[second], meaning[first] - meaning[second], pairs.unit[whole], pairs.units
    )
    row = pair_contrast(pairs, measure, scores, design)
    # A rule that does worse than a coin has found nothing.
    is_worse = row["p"].item() is not None and row["gap"].item() < 0
    return row.with_columns(p=1.0) if is_worse else row
