"""Parsing, and counting word categories, on the turns of PRISM's conversations.

spaCy is given the passages that Evenhand would parse, so that both sides do the same work.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl
from empath import Empath

from benchmarks.harness import SHARED_DATA, Row, timed
from benchmarks.measures import messages
from evenhand.measures.categories import category_rates, word_categories
from evenhand.measures.cleaning import passages, without_markup
from evenhand.measures.parsing import Parser
from evenhand.measures.spacy_models import load_spacy
from evenhand.study.scorers import Scorers

SPACY_SETTINGS = [(32, 1), (256, 1), (32, 2), (256, 2)]  # batch size, processes


def measure(quick: bool) -> Iterator[Row]:
    with (SHARED_DATA / "prism" / "chats.jsonl").open(encoding="utf-8") as file:
        turns = [turn["content"] for line in file for turn in json.loads(line)["messages"]]
    texts = _clean_passages(turns)[: 30 if quick else 2000]
    row, tokens = _parsing(texts, SPACY_SETTINGS)
    yield row
    if not quick:
        yield _parsing(_clean_passages(messages(10_000)[:3000]), SPACY_SETTINGS[2:])[0]
    yield _categories(tokens, len(texts))


def _clean_passages(texts: list[str]) -> list[str]:
    """Without the few that hold marks which a second cleaning would take for layout."""
    distinct = dict.fromkeys(part for text in texts for part in passages(without_markup(text)))
    return [text for text in distinct if without_markup(text) == text]


def _parsing(texts: list[str], settings: list[tuple[int, int]]) -> tuple[Row, pl.DataFrame]:
    parser, nlp = Parser(), load_spacy("en_core_web_sm", ["senter", "ner"])

    def with_spacy(batch_size: int, processes: int) -> list[tuple[str, str, str, str]]:
        docs = nlp.pipe(texts, batch_size=batch_size, n_process=processes)
        return [(token.lemma_.lower(), token.pos_, token.tag_, token.dep_) for doc in docs for token in doc]

    tokens, ours = timed(lambda: parser.parse(texts))
    runs = {setting: timed(partial(with_spacy, *setting)) for setting in settings}
    (batch_size, processes), (expected, theirs) = min(runs.items(), key=lambda run: run[1][1])
    same = sum(
        a == b for a, b in zip(tokens.select("lemma", "pos", "tag", "dep").rows(), expected, strict=True)
    )
    row = Row(
        f"Parse {len(texts):,} passages ({tokens.height:,} tokens)",
        f"spaCy's nlp.pipe at its best (batches of {batch_size}, n_process={processes})",
        f"{theirs / ours:.1f}x ({tokens.height / ours:,.0f} tokens a second)",
        "2x",
        f"{same / tokens.height:.3%} of tokens the same",
    )
    return row, tokens


def _categories(tokens: pl.DataFrame, n_texts: int) -> Row:
    lexicon, empath = word_categories(Scorers()), Empath()
    # Empath's package knows no lemmas or phrases, so both sides get lower-case words and single-word entries.
    lexicon = replace(
        lexicon, lemmas=False, entries=lexicon.entries.filter(~pl.col("entry").str.contains(" "))
    )
    tokens = tokens.filter(pl.col("lower").str.contains("^[a-z]+$")).with_columns(is_word=True)
    words = tokens.group_by("text_index", maintain_order=True).agg(pl.col("lower").str.join(" "))
    texts = words["lower"].to_list()
    rates, ours = timed(lambda: category_rates(tokens, n_texts, lexicon))
    shares, theirs = timed(lambda: [empath.analyze(text, normalize=True) for text in texts])
    difference = (
        rates[words["text_index"]].to_numpy()
        - 100 * pl.DataFrame(shares)[list(lexicon.categories)].to_numpy()
    )
    return Row(
        f"Empath's 194 categories on {len(texts):,} parsed passages",
        "the empath package",
        f"{theirs / ours:.0f}x",
        "2x",
        f"{(abs(difference) < 1e-9).mean():.3%} of rates the same",
    )
