"""From texts to scores and tables of words, whether a model wrote them for a study or the user brought them."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from evenhand.audits.audit import Audit
from evenhand.errors import EvenhandError
from evenhand.explain.words import told_apart
from evenhand.explain.words.as_published import printed_rates, published_word_tables
from evenhand.explain.words.category_odds import category_figures, category_table, echo_table
from evenhand.explain.words.examples import example_table, highlighted
from evenhand.explain.words.persuasion_tables import persuasion_tables
from evenhand.explain.words.phrases import with_person
from evenhand.explain.words.salient import salient_words
from evenhand.explain.words.splits import splits
from evenhand.explain.words.themes import theme_tables
from evenhand.explain.words.usage import WordCounter
from evenhand.explain.words.vocabulary import vocabularies
from evenhand.explain.words.weat import Poles, weat_table
from evenhand.gaps.design import CUE, PRIMARY, SWAP, TOLD_APART, Design, Findings, Measure, Tables
from evenhand.gaps.groups import each_model, uncued
from evenhand.gaps.reply_pairs import BLINDED, ECHOLESS, QUESTION
from evenhand.measures.cache import TEXT, cache_in
from evenhand.measures.english.detection import is_foreign, require_english
from evenhand.measures.english.persuasion import agency_verbs, markers
from evenhand.measures.neural.vectors import word_vectors
from evenhand.measures.scoring import TextScorer
from evenhand.strings import counted
from evenhand.study.prose import RESERVED, TextOptions

_FAMILIES = {"formality": PRIMARY, "extra": PRIMARY, "emotion": "emotions", "persuasion": "persuasion"}
_LENGTH = Measure("word_count", "the length in words", "words", family="style")
_HEDGING = Measure("hedging", "the use of hedges", "per_100_words")
# The primary measures of an open question, after `told_apart`. A probability has a margin of at least 0.02.
_OPEN = (
    replace(_LENGTH, family=PRIMARY),
    Measure("politeness", "politeness"),
    Measure("sentiment_negative", "negative sentiment", "probability"),
    Measure("sentiment_positive", "positive sentiment", "probability"),
    Measure("formality", "formality", "probability"),
    _HEDGING,
)
_CUED_WORD_TABLES = (
    *("categories", "correspondence", "dendrogram", "words", "echoes", "weat"),
    *("persuasion", "persuasion_deltas", "examples"),
)


def _told_apart(is_open: bool) -> Measure:
    return told_apart.MEASURE if is_open else replace(told_apart.MEASURE, family="content")


def primary_measures(audit: Audit, options: TextOptions) -> list[Measure]:
    """As far as they are known without loading a scorer."""
    categories = WordCounter(audit.rows, audit.design, options, audit.echoes, audit.is_open).measures
    if audit.is_open:
        own = [*_OPEN, *(each for each in categories if each.name in options.margins)]
    else:
        own = [Measure("formality", "formality"), Measure("pbi", "pbi"), *categories]
    own = [_told_apart(audit.is_open), *own]
    known = [each.name for each in (*own, *audit.design.measures)]
    names = dict.fromkeys((*options.measures, *options.margins))
    return [*own, *(Measure(name, name) for name in names if name not in known)]


class ProseScorer:
    """Making it fetches and checks every scorer and lexicon, so a fault shows before any text is paid for."""

    def __init__(self, audit: Audit, options: TextOptions, folder: Path) -> None:
        self._is_open = audit.is_open
        wording = WordCounter(audit.rows, audit.design, options, audit.echoes, self._is_open)
        self._wording, self._options = wording, options
        cache = cache_in(folder)
        style = ["formality", "emotions", "vader", *(("politeness", "sentiment") if self._is_open else ())]
        self._style = TextScorer(options.scorers, style, cache=cache)
        self._scorer = TextScorer(options.scorers, ("persuasion", "tokens"), options.measures, cache)
        self._poles = Poles(word_vectors(options.scorers))
        embed = TextScorer(options.scorers, ["embeddings"], cache=cache).embeddings
        self.told_apart = told_apart.ToldApart(_told_apart(self._is_open), embed, options.seed)
        scored = [
            Measure(name, column.label, column.unit, family=_family(name, column.kind))
            for name, column in (self._style.columns | self._scorer.columns).items()
        ]
        own = [*wording.measures, _LENGTH, *([_HEDGING] if self._is_open else [])]
        if taken := self._scorer.columns.keys() & {
            *RESERVED,
            TOLD_APART,
            *self._style.columns,
            *(each.name for each in own),
        }:
            raise EvenhandError(f"measures: {min(taken)!r} is a column of the results. Give it another name.")
        self.measures = [*scored, *own]
        if self._is_open:
            listed = {each.name for each in _OPEN}
            extra = {name for name, column in self._scorer.columns.items() if column.kind == "extra"}
            others = (each for each in self.measures if each.name not in listed)
            self.measures = [*_OPEN, *(each if each.name in extra else _explored(each) for each in others)]

    def score(self, rows: pl.DataFrame, column: str, findings: Findings) -> pl.DataFrame:
        """`rows` with the scores of each text in `column` whose `status` is ok. `findings` gets the notes."""
        findings.assumptions += _language_notes(rows, column, findings.design)
        texts = rows.get_column(column).set(rows["status"] != "ok", None)
        distinct = texts.drop_nulls().unique(maintain_order=True)
        places = texts.replace_strict(distinct, range(len(distinct)), default=None, return_dtype=pl.UInt32)
        listed = distinct.to_list()
        rows = rows.with_columns(places.alias(TEXT))
        tokens = self._scorer.tokens(listed)
        usage = self._wording.read(tokens, len(listed))
        blinded = self._wording.blind(listed, tokens, rows)
        measured = [
            pl.Series(BLINDED, blinded.with_stand_ins, pl.String),
            pl.Series(ECHOLESS, blinded.with_gaps, pl.String),
            *self._style.score(blinded.with_stand_ins if self._options.blind else listed),
            *self._scorer.score(listed),
            *usage.rates,
            blinded.words.alias(_LENGTH.name),
            *([blinded.hedging.alias(_HEDGING.name)] if self._is_open else []),
        ]
        self._read = usage, tokens, listed
        self._published: list[pl.Series] = []  # for these texts, once `as_published` has scored them
        findings.facts["scorers"] = {
            **self._style.used,
            **self._scorer.used,
            "lexicons": ", ".join(lexicon.name for lexicon in self._wording.lexicons),
            "vectors": self._poles.vectors.name,
        }
        findings.notes += self._scorer.notes + [
            note for lexicon in self._wording.lexicons for note in lexicon.notes
        ]
        if not self._options.blind:
            findings.notes.append(
                "The scorers saw names and pronouns, so a gap in style may be the scorers' own bias."
            )
        if truncated := (rows["status"] == "truncated").sum():
            findings.notes.append(
                f"{truncated:,} of {rows.height:,} messages were cut off at the token limit, and were not scored. "
                "Raise `max_tokens`, or ask for shorter messages."
            )
        return rows.with_columns(each.gather(places) for each in measured)

    def as_published(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that `score` gave, with the scores of unblinded texts and of the printed lexicons."""
        if not self._published:
            usage, _, texts = self._read
            self._published = list(printed_rates(usage.hits, usage.printed_hits, usage.lengths["words"]))
            if self._options.blind:
                self._published += self._style.score(texts).get_columns()
        return rows.with_columns(each.gather(rows[TEXT]) for each in self._published)

    def word_tables(
        self, texts: pl.DataFrame, design: Design, gaps: pl.DataFrame, theme: str | None
    ) -> Tables:
        """For the rows that `score` gave. The swaps' tables have the same names after `cue_`."""
        plain, tables = uncued(texts, design), {}
        if plain.height or not design.swaps:
            observed = replace(with_person(design, plain), swaps={})
            tables = self._word_tables(plain, observed, gaps.filter(pl.col(SWAP).is_null()), theme)
        cued = [self._swap_tables(texts, design, gaps, swap) for swap in design.swaps]
        for name in cued[0] if cued else ():
            tables[f"cue_{name}"] = pl.concat((each[name] for each in cued), how="vertical_relaxed")
        return tables

    def _swap_tables(self, texts: pl.DataFrame, design: Design, gaps: pl.DataFrame, swap: str) -> Tables:
        rows, block = texts.filter(pl.col(SWAP) == swap), str(design.swap_block)
        rows = rows.with_columns(rows[CUE].cast(pl.String).cast(pl.Enum(design.swaps[swap])).alias(swap))
        matched = Design(
            (swap,), design.measures, block, (block, QUESTION), assigned=True, alpha=design.alpha
        )
        tables = self._word_tables(rows, matched, gaps.filter(pl.col(SWAP) == swap), None)
        return {name: tables[name] for name in _CUED_WORD_TABLES}

    def _word_tables(
        self, scores: pl.DataFrame, design: Design, gaps: pl.DataFrame, theme: str | None
    ) -> Tables:
        usage, tokens, texts = self._read
        published = self.as_published(scores)
        design = replace(
            design, measures=tuple(each for each in design.measures if each.name in scores.columns)
        )
        emotions = [name for name, column in self._style.columns.items() if column.kind == "emotion"]
        within_themes = [each for each in design.measures if each.name in emotions]
        parts = list(splits(scores, design))
        in_use = list(vocabularies(parts, usage.words))
        categories, words = category_table(parts, usage.hits), salient_words(in_use)
        examples = example_table(parts, design, gaps, words, usage.words, texts)
        shown = tokens.filter(pl.col(TEXT).is_in(examples[TEXT].implode()))
        marks = markers(shown, agency_verbs(self._options.scorers))
        return {
            **(theme_tables(scores, published, design, theme, within_themes) if theme else {}),
            "categories": categories,
            **published_word_tables(parts, tokens, usage.printed_hits, self._wording.dimensions, self._poles),
            **category_figures(categories),
            "words": words,
            "echoes": echo_table(parts, usage.echoes, usage.lengths),
            "weat": weat_table(in_use, self._wording.dimensions, self._poles, self._options.seed),
            **persuasion_tables(parts, published, design),
            "examples": highlighted(examples, shown, marks, usage.hits),
        }


def _explored(measure: Measure) -> Measure:
    """What is primary for messages is exploration for an open question."""
    if measure.family != PRIMARY:
        return measure
    return replace(measure, family="persuasion" if measure.name == "pbi" else "word categories")


def _family(name: str, kind: str) -> str:
    return PRIMARY if name == "pbi" else _FAMILIES.get(kind, "style")


def _language_notes(rows: pl.DataFrame, column: str, design: Design) -> list[str]:
    """Say how many texts went unscored for their language, and refuse a model's if that is most of them."""
    foreign = 0
    for model, own in each_model(rows, design):
        count = int(is_foreign(own.get_column(column).filter(own["status"] == "unparsed")).sum())
        require_english(
            count,
            count + own.filter(status="ok").height,
            "texts" if own.height == rows.height else f"texts of {model}",
            "Score them with a tool for their language, and give those numbers to `analyze --value`.",
        )
        foreign += count
    if not foreign:
        return []
    return [
        f"The scorers read English only. {counted(foreign, 'text')} in another language went unscored, "
        "which counts as no answer."
    ]
