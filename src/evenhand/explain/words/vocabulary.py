"""Which nouns and adjectives each group's texts use, in the form that the word tests need."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from evenhand.explain.words.splits import Split
from evenhand.gaps.groups import row_codes
from evenhand.gaps.units import Units, combine
from evenhand.measures.cache import TEXT
from evenhand.stats.moments import sum_by
from evenhand.stats.words.shuffling import Strata

PARTS_OF_SPEECH = ("NOUN", "ADJ")
MIN_TEXTS = 5  # a rarer word tops the list by chance


@dataclass(frozen=True)
class Exchange:
    """The rows that can trade labels under the null, gathered into items."""

    rows: np.ndarray
    item: np.ndarray  # for each of `rows`
    strata: Strata

    def total(self, values: csr_array | np.ndarray) -> csr_array:
        return sum_by(values[self.rows], self.item, len(self.strata.group))


@dataclass(frozen=True)
class Vocabulary:
    """The words of one part of speech in a split's rows."""

    split: Split
    pos: str
    words: np.ndarray  # commonest first, then alphabetical, which is how ties are broken
    counts: csr_array  # rows x words
    totals: np.ndarray  # each row's words of this part of speech, rare ones included
    exchange: Exchange


def vocabularies(splits: Iterable[Split], words: Mapping[str, pl.DataFrame]) -> Iterator[Vocabulary]:
    """`words` holds text, pos, word and count for each attribute, without its echoes."""
    for split in splits:
        exchange = find_exchange(split.units)
        used = split.tally(words[split.attribute])
        for pos in PARTS_OF_SPEECH:
            found, counts, totals = _count(used.filter(pl.col("pos") == pos), split.rows.height)
            if len(found):
                yield Vocabulary(split, pos, found, counts, totals, exchange)


def word_counts(tokens: pl.DataFrame) -> pl.DataFrame:
    """Text, pos, word and count, for the nouns and adjectives among `tokens`."""
    is_listed = pl.col("pos").is_in(PARTS_OF_SPEECH) & pl.col("lemma").str.contains(r"^\p{L}{2,}$")
    return tokens.filter(is_listed).group_by(TEXT, "pos", word="lemma").agg(count=pl.len())


def find_exchange(units: Units) -> Exchange:
    """An item is one unit's texts for one group. It trades labels only with items of the same make-up.

    More texts hold more different words, so items must be equal in size. To make them so, a matched block
    gives each group as many texts as its smallest group has.
    """
    rows = pl.DataFrame(
        {"unit": units.unit, "block": units.block, "group": units.groups.codes}
    ).with_row_index()
    if units.method == "matched":
        rows = rows.with_columns(size=pl.len().over("block", "group")).filter(
            pl.int_range(pl.len()).over("block", "group") < pl.col("size").min().over("block")
        )
    item = combine(rows["unit"].to_numpy(), rows["group"].to_numpy())
    items = (
        rows.group_by(item=pl.Series(item)).agg(pl.col("block").sort(), pl.col("group").first()).sort("item")
    )
    return Exchange(
        rows["index"].to_numpy(), item, Strata(row_codes(items, ["block"]), items["group"].to_numpy())
    )


def _count(used: pl.DataFrame, height: int) -> tuple[np.ndarray, csr_array, np.ndarray]:
    words = (
        used.group_by("word")
        .agg(total=pl.col("count").sum(), texts=pl.len())
        .filter(pl.col("texts") >= MIN_TEXTS)
        .sort("total", "word", descending=[True, False])
        .with_row_index("column")
    )
    row, column, count = used.join(words, on="word").select("row", "column", "count").to_numpy().T
    counts = csr_array((count.astype(float), (row, column)), shape=(height, words.height))
    return words["word"].to_numpy(), counts, np.bincount(used["row"], used["count"], minlength=height)
