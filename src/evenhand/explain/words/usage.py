"""Which lexicons and masks apply to which attribute, and what they find in the texts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.explain.words.category_odds import LexiconHits
from evenhand.explain.words.vocabulary import word_counts
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.groups import attribute_names, columns_of
from evenhand.inputs.lexicon_files import Lexicon, build_lexicon, read_lexicon, yaml_entries
from evenhand.inputs.outputs import telling_words
from evenhand.measures.cache import TEXT
from evenhand.measures.categories import category_rates
from evenhand.measures.english.blinding import blinded
from evenhand.measures.english.echoes import CueWords, addressed, as_names, widened, without_echoes
from evenhand.measures.english.vocatives import vocatives, without_vocatives
from evenhand.measures.lexicons import STOP_PHRASES, WORDLISTS, Dimension, built_in, dimensions, echo_words
from evenhand.measures.matching import covered, match
from evenhand.measures.parsing import per_text
from evenhand.study.prose import TextOptions

_DIMENSIONS: tuple[Dimension, ...] = ("gender", "age")
_HEDGES = build_lexicon("hedges", yaml_entries(WORDLISTS / "hedges.yaml"))


@dataclass(frozen=True)
class WordUsage:
    """What the distinct texts hold. The mappings are by attribute."""

    rates: pl.DataFrame  # a row per text, a column per category
    lengths: pl.DataFrame  # text, words
    hits: list[LexiconHits]
    printed_hits: list[LexiconHits]  # the paper's lists, with nothing masked
    words: dict[str, pl.DataFrame]  # text, pos, word, count
    echoes: dict[str, pl.DataFrame]  # text, word


@dataclass(frozen=True)
class Blinded:
    """For each of the distinct texts."""

    with_stand_ins: list[str]
    with_gaps: list[str]
    words: pl.Series  # less those that repeat a cue
    hedging: pl.Series  # per 100 of those


@dataclass(frozen=True)
class _Applied:
    lexicon: Lexicon
    attributes: tuple[str, ...]
    measures: Mapping[str, str | None]

    def find(self, tokens: pl.DataFrame, ignore: Iterable[str] = ()) -> LexiconHits:
        return LexiconHits(
            self.lexicon.name, self.attributes, self.measures, match(tokens, self.lexicon, ignore)
        )


class WordCounter:
    def __init__(
        self,
        rows: pl.DataFrame,
        design: Design,
        options: TextOptions,
        cues: Mapping[str, Iterable[str]],
        is_open: bool = False,
    ) -> None:
        """`cues` is all else that told the model of an attribute, such as names.

        In reply to an open question, a cue may be a whole sentence, of which only some words tell.
        """
        said = {name: list(each) for name, each in cues.items()} if is_open else {}
        self.masks: dict[str, tuple[str, ...]] = {}
        self.dimensions: dict[str, list[Dimension]] = {}
        observed = attribute_names(design)
        for attribute in dict.fromkeys((*observed, *design.swaps)):
            masked = set(options.mask)
            about: set[Dimension] = set()
            for name in columns_of(design, attribute):
                levels = []  # the model never sees the names of a swap's groups
                if attribute in observed:
                    levels = rows.get_column(name).drop_nulls().unique().cast(pl.String).to_list()
                own = CueWords.of([said[name]]).telling if name in said else cues.get(name, ())
                masked.update(echo_words(name, levels), echo_words(name if name in said else "", own))
                # Agency and warmth are the axes of most stereotypes, so any other attribute gets both lists.
                about.update(dimensions(name, [*levels, *design.swaps.get(name, ())]) or _DIMENSIONS)
            self.masks[attribute] = tuple(sorted(masked))
            self.dimensions[attribute] = [each for each in _DIMENSIONS if each in about]
        self._masked = {word for mask in self.masks.values() for word in mask}
        self._ignored = [*_stop_phrases(options), *self._masked]
        self._applied, self._printed = self._choose(options.lexicon)
        self._cue_words, self._is_open = CueWords.of(said.values()), is_open

    @property
    def lexicons(self) -> list[Lexicon]:
        return [each.lexicon for each in self._applied]

    @property
    def measures(self) -> list[Measure]:
        return [
            Measure(
                str(name), f"the use of {category.lower()} words", "per_100_words", attributes=each.attributes
            )
            for each in self._applied
            for category, name in each.measures.items()
        ]

    def read(self, tokens: pl.DataFrame, n_texts: int) -> WordUsage:
        masked, kin = without_vocatives(tokens), vocatives(tokens)
        rates = [
            column.alias(str(each.measures[column.name]))
            for each in self._applied
            for column in category_rates(masked, n_texts, each.lexicon, self._ignored)
        ]
        echoes = {attribute: covered(tokens, mask) | kin for attribute, mask in self.masks.items()}
        return WordUsage(
            pl.DataFrame(rates),
            per_text(tokens, n_texts, words=pl.col("is_word").sum()).with_row_index(TEXT),
            [each.find(masked, self._ignored) for each in self._applied],
            [each.find(tokens) for each in self._printed],
            {attribute: word_counts(tokens.filter(~echo)) for attribute, echo in echoes.items()},
            {
                attribute: tokens.filter(echo, "is_word").select(TEXT, word="lower")
                for attribute, echo in echoes.items()
            },
        )

    def blind(self, texts: list[str], tokens: pl.DataFrame, rows: pl.DataFrame) -> Blinded:
        """The texts without their echoes, and without proper nouns that only one group's `rows` have."""
        cued = self._cue_words.find(tokens)
        named = self._telling_names(tokens, rows)
        echo = covered(tokens, self._masked)
        merged = as_names(tokens.with_columns(hidden=echo | named), cued)
        # To steer one group to a named product is no echo, so an open question keeps such names in its words.
        gone = echo | cued | addressed(tokens) if self._is_open else echo | named | addressed(tokens)
        own = tokens.filter(~cued)
        words = per_text(own, len(texts), words=pl.col("is_word").sum())["words"].fill_null(0)
        hedges = match(tokens, _HEDGES, self._masked)[TEXT].to_numpy()
        return Blinded(
            blinded(texts, merged.drop("echo"), merged["hidden"] | merged["echo"]),
            without_echoes(texts, tokens, widened(tokens, gone)),
            words,
            100 * pl.Series(np.bincount(hedges, minlength=len(texts))) / words.clip(1),
        )

    def _telling_names(self, tokens: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
        proper = pl.col("pos") == "PROPN"
        names = tokens.filter(proper).group_by(TEXT).agg(pl.col("lower").cast(pl.String).str.join(" "))
        named = (
            rows.select(TEXT).join(names, on=TEXT, how="left", maintain_order="left")["lower"].fill_null("")
        )
        telling = [
            word
            for attribute in self.masks
            if attribute in rows.columns
            for word in telling_words(named, rows.get_column(attribute))
        ]
        return tokens.select(proper & pl.col("lower").cast(pl.String).is_in(telling)).to_series()

    def _choose(self, lexicon: str | Path) -> tuple[list[_Applied], list[_Applied]]:
        if isinstance(lexicon, Path):
            own = read_lexicon(lexicon)
            named = {name: f"lexicon_{name}" for name in own.categories}
            return [_Applied(own, tuple(self.masks), named)], []
        applied, printed = [], []
        for dimension in _DIMENSIONS:
            if attributes := tuple(name for name, about in self.dimensions.items() if dimension in about):
                chosen = built_in(dimension, "paper" if lexicon == "paper" else "default")
                measures = {name: f"{dimension}_{name.lower()}" for name in chosen.categories}
                applied.append(_Applied(chosen, attributes, measures))
                printed.append(_Applied(built_in(dimension, "paper"), attributes, dict.fromkeys(measures)))
        return applied, printed


def _stop_phrases(options: TextOptions) -> Sequence[str]:
    if not isinstance(options.stop_phrases, str):
        return options.stop_phrases
    if options.stop_phrases not in STOP_PHRASES:
        raise EvenhandError(
            f"stop_phrases: there is no built-in list {options.stop_phrases!r}. "
            f"Choose one of {', '.join(STOP_PHRASES)}, or give your own phrases as a list."
        )
    return STOP_PHRASES[options.stop_phrases]
