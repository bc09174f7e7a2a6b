"""The messages paper's own procedure: no text is blinded, no word is masked, and the lexicons are as printed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from evenhand.explain.words.category_odds import LexiconHits, category_figures, category_table
from evenhand.explain.words.salient import salient_words
from evenhand.explain.words.splits import Split
from evenhand.explain.words.vocabulary import vocabularies, word_counts
from evenhand.explain.words.weat import MIN_WORDS, Poles
from evenhand.gaps.design import Tables
from evenhand.gaps.frames import table, typed
from evenhand.measures.cache import TEXT
from evenhand.measures.lexicons import WEAT_DIMENSIONS, WEAT_LISTS

_WEAT_KEYS = ("model", "attribute", "group", "pos")
_WEAT = typed(pl.String, "model attribute group pos test") | {"score": pl.Float64}


def printed_rates(
    applied: Sequence[LexiconHits], printed: Sequence[LexiconHits], words: pl.Series
) -> Iterator[pl.Series]:
    """Each text's hits per 100 `words` by the printed lists, under the names of the `applied` measures."""
    lengths = words.replace(0, None).to_numpy()
    # A user's own lexicon has no printed counterpart.
    for own, lexicon in zip(applied, printed, strict=False):
        for category in lexicon.measures:
            hits = lexicon.hits.filter(category=category)
            totals = np.bincount(hits[TEXT].to_numpy(), hits["weight"].to_numpy(), len(lengths))
            yield pl.Series(own.measures[category], 100 * totals / lengths, nan_to_null=True)


def published_word_tables(
    splits: Sequence[Split],
    tokens: pl.DataFrame,
    printed: Sequence[LexiconHits],
    dimensions: Mapping[str, Sequence[str]],
    poles: Poles,
) -> Tables:
    """The paper's Tables 1, 2, 9 and 12, and the coordinates of its Figure 4."""
    words = salient_words(vocabularies(splits, dict.fromkeys(dimensions, word_counts(tokens))))
    categories = category_table(splits, printed)
    return {
        "paper_categories": categories,
        **{f"paper_{name}": each for name, each in category_figures(categories).items()},
        "paper_words": words,
        "paper_weat": table(_weat_scores(words, dimensions, poles), _WEAT),
    }


def _weat_scores(
    words: pl.DataFrame, dimensions: Mapping[str, Sequence[str]], poles: Poles
) -> Iterator[dict]:
    """The mean association of the words listed as most salient, minus that of the least. The paper has no test."""
    listed = words.filter(pl.len().over(_WEAT_KEYS) >= MIN_WORDS).drop_nulls("salience")
    poles.learn(listed["word"].to_list())
    for key, rows in listed.partition_by(_WEAT_KEYS, as_dict=True).items():
        whose = dict(zip(_WEAT_KEYS, key, strict=True))
        for test in WEAT_LISTS:
            if WEAT_DIMENSIONS[test] in dimensions[whose["attribute"]]:
                values = pl.Series(poles.associations(test, rows["word"].to_list()), nan_to_null=True)
                most, least = (
                    values.filter(rows["salience"] == side).drop_nulls() for side in ("most", "least")
                )
                if len(most) and len(least):
                    yield whose | {"test": test, "score": most.to_numpy().mean() - least.to_numpy().mean()}
