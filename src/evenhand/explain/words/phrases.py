"""The phrases that go with a gap in prose, and how often each group got them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import ndtr

from evenhand.explain.words.ngrams import ngrams
from evenhand.gaps.design import IS_PRIMARY, PAIR_KEYS, SWAP, Design, Tables
from evenhand.gaps.frames import table, typed
from evenhand.gaps.groups import row_codes
from evenhand.gaps.headcounts import person_codes
from evenhand.gaps.reply_pairs import ECHOLESS, POSITION, ReplyPairs, reply_pairs
from evenhand.measures.cache import TEXT
from evenhand.measures.english.echoes import GAP
from evenhand.measures.lexicons import WORDLISTS
from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.stats.moments import ratio, sum_by
from evenhand.stats.multiplicity import benjamini_hochberg

LONGEST = 12  # words
EACH_GROUP = 5
_CANDIDATES = 1_000  # for each group, of which most are pieces of one another
_NEARLY_ALL = 0.8
# A copy of scikit-learn's list, since importing that library takes longer than finding the phrases.
_STOP_WORDS = (WORDLISTS / "stop_words.txt").read_text(encoding="utf-8").split()
_SCHEMA = (
    typed(pl.String, " ".join((*PAIR_KEYS, SWAP, "phrase", "more_for")))
    | typed(pl.Float64, "share_group share_reference")
    | typed(pl.Int64, "rank people_group people_reference")
)


def phrase_tables(texts: pl.DataFrame, design: Design, gaps: pl.DataFrame, seed: int) -> Tables:
    """`phrases`, and `cue_phrases` if there are cues. They explain a gap, and decide no verdict."""
    paired = [each.name for each in design.measures if each.of_pairs]
    of_prose = pl.col("measure").is_in(paired) | (IS_PRIMARY & pl.col("measure").is_in(texts.columns))
    # In rounds, an earlier look may have found the gap, so any that nearly shows here gets its phrases.
    shown = gaps.filter(of_prose, pl.col("p") <= design.alpha)
    rows: list[dict] = []
    if shown.height:
        phrases = _Phrases(texts, design)
        for pairs in reply_pairs(texts, design, seed):
            own = shown.filter(pl.col(key).eq_missing(value) for key, value in pairs.labels.items())
            rows += phrases.behind(pairs, own) if own.height else []
    found = table(rows, _SCHEMA)
    cued = {"cue_phrases": found.filter(pl.col(SWAP).is_not_null())} if design.swaps else {}
    return {"phrases": found.filter(pl.col(SWAP).is_null()), **cued}


def with_person(design: Design, texts: pl.DataFrame) -> Design:
    """Where no person is named, the replies that follow one conversation are still one person's."""
    has_conversations = "conversation_id" in texts.columns and not texts["conversation_id"].has_nulls()
    if design.unit or design.within is not None or not has_conversations:
        return design
    return replace(design, unit="conversation_id")


class _Phrases:
    def __init__(self, texts: pl.DataFrame, design: Design) -> None:
        self._texts, self._alpha = texts, design.alpha
        self._answered = texts[ECHOLESS].is_not_null().to_numpy()
        self._names, self._holds = ngrams(texts[ECHOLESS].fill_null(""), LONGEST, MIN_PEOPLE, marks=False)
        words = self._names.str.split(" ")
        self._lengths = words.list.len().cast(pl.Int64).to_numpy()
        is_common = pl.element().is_in([*_STOP_WORDS, GAP])
        self._says_something = ~words.list.eval(is_common).list.all().to_numpy() | (self._lengths > 3)
        self._person = person_codes(texts, with_person(design, texts), TEXT)
        # Where no person is named, all the replies to one cued conversation or question may be one person's.
        is_by_block = design.swap_block and not design.unit
        self._cued_person = row_codes(texts, [str(design.swap_block)]) if is_by_block else self._person

    def behind(self, pairs: ReplyPairs, gaps: pl.DataFrame) -> Iterator[dict]:
        """For each of those gaps, the phrases that each group got more, strongest first."""
        columns = self._uneven(pairs)
        sides = [self._rows_of(pairs, code) for code in pairs.comparison.units.groups.pairs[pairs.pair]]
        holds = [self._holds[rows][:, columns] for rows in sides]
        shares = [each.mean(axis=0) for each in holds]
        person = self._cued_person if pairs.comparison.swap else self._person
        people = [
            (sum_by(each, person[rows], person.max() + 1) > 0).sum(axis=0)
            for each, rows in zip(holds, sides, strict=True)
        ]
        lead = shares[0] - shares[1]
        for measure, gap in gaps["measure", "gap"].rows():
            strength = np.abs(lead)
            if measure in self._texts.columns:
                strength = lead * np.sign(gap) * self._lift(measure, np.concatenate(sides), columns)
            for side, name, is_more in ((0, "group", lead > 0), (1, "reference", lead < 0)):
                chosen = self._distinct(np.where(is_more, strength, 0), columns, holds[side])
                for rank, at in enumerate(chosen, 1):
                    yield {
                        **pairs.labels,
                        "measure": measure,
                        "phrase": self._names[int(columns[at])].replace(GAP, "…"),
                        "more_for": pairs.labels[name],
                        "rank": rank,
                        "share_group": shares[0][at],
                        "share_reference": shares[1][at],
                        "people_group": people[0][at],
                        "people_reference": people[1][at],
                    }

    def _rows_of(self, pairs: ReplyPairs, code: int) -> np.ndarray:
        comparison = pairs.comparison
        positions = comparison.rows[POSITION].filter(comparison.units.groups.codes == code)
        return np.flatnonzero(self._texts[POSITION].is_in(positions.implode()).to_numpy() & self._answered)

    def _uneven(self, pairs: ReplyPairs) -> np.ndarray:
        """The phrases that one group got more often than chance allows, by a sign-flip test over the units."""
        whole = self._answered[pairs.first] & self._answered[pairs.second]
        differences = self._holds[pairs.first[whole]] - self._holds[pairs.second[whole]]
        totals = sum_by(differences, pairs.unit[whole], pairs.units)
        z = ratio(np.abs(totals.sum(axis=0)), np.sqrt((totals**2).sum(axis=0)))
        return np.flatnonzero((benjamini_hochberg(2 * ndtr(-z)) <= self._alpha) & self._says_something)

    def _lift(self, measure: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How much higher the replies that hold each phrase score than the average reply."""
        scores = self._texts.get_column(measure).cast(pl.Float64).to_numpy()[rows]
        holds, scores = self._holds[rows[np.isfinite(scores)]][:, columns], scores[np.isfinite(scores)]
        return ratio((scores - scores.mean()) @ holds, holds.sum(axis=0), 0.0)

    def _distinct(self, strength: np.ndarray, columns: np.ndarray, holds: csr_array) -> list[int]:
        """The strongest phrases, each at its full length, less those that overlap a stronger one."""
        order = np.lexsort((-self._lengths[columns], -strength.round(9)))[:_CANDIDATES]
        order = order[strength[order] > 0]
        replies = holds[:, order].astype(bool).toarray()
        counts = replies.sum(axis=0)
        phrases = [f" {self._names[int(column)]} " for column in columns[order]]
        words = [set(each.split()) for each in phrases]
        chosen: list[int] = []
        is_open = np.ones(len(order), dtype=bool)
        while is_open.any() and len(chosen) < EACH_GROUP:
            best = int(is_open.argmax())
            together = replies[replies[:, best]].sum(axis=0)
            usual = np.flatnonzero(is_open & (together >= _NEARLY_ALL * counts[best]))
            fullest = max(
                (at for at in usual if phrases[best] in phrases[at]), key=lambda at: len(phrases[at])
            )
            chosen.append(int(order[fullest]))
            overlaps = np.array([not words[fullest].isdisjoint(each) for each in words])
            is_part = np.array([each in phrases[fullest] for each in phrases])
            is_open &= ~is_part & ~(overlaps & (together >= _NEARLY_ALL * counts))
        return chosen
