"""Every light measure on 10,000 messages and on conversations' turns."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch
import transformers
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.harness import SHARED_DATA, Row, timed
from evenhand.measures.english.sentences import split_sentences
from evenhand.measures.neural import encoder, heads
from evenhand.measures.scoring import MEASURES, TextScorer
from evenhand.measures.spacy_models import load_spacy
from evenhand.study.scorers import Scorers
from scripts import corpora

PASSAGES_PER_MESSAGE = 6
WARM_UP = "One text to warm up on. It is not timed."


class OneAtATime:
    """The same models through their own libraries. In its favour, it runs only the encoder's layers that the
    heads read, takes a text's sentences as one batch, and is spared the heads and all counting of words."""

    def __init__(self) -> None:
        source = {"pretrained_model_name_or_path": encoder.NAME, "revision": encoder.REVISION}
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
        self.model = transformers.AutoModel.from_pretrained(**source)
        self.model.encoder.layer = self.model.encoder.layer[: heads.LAST_LAYER]
        self.nlp = load_spacy("en_core_web_sm")
        self.vader = SentimentIntensityAnalyzer()

    @torch.inference_mode()
    def __call__(self, text: str) -> np.ndarray:
        self.nlp(text)
        self.vader.polarity_scores(text)
        batch = self.tokenizer(split_sentences(text), padding=True, return_tensors="pt")
        states = self.model(**batch).last_hidden_state
        return encoder.masked_mean(states.numpy(), batch["attention_mask"].numpy())


def measure(quick: bool) -> Iterator[Row]:
    rival, texts = OneAtATime(), messages(40 if quick else 10_000)
    sample = 10 if quick else 300
    words = np.mean([len(text.split()) for text in texts])
    yield from against_one_at_a_time(
        f"All measures, {len(texts):,} messages of {words:.0f} words", texts, rival, sample
    )
    turns = prism_turns()[: 40 if quick else None]
    yield from against_one_at_a_time(f"Conversation features, {len(turns):,} turns", turns, rival, sample)


def messages(count: int) -> list[str]:
    """Made of people's comments, requests and sentences, none used twice: repeats are scored only once."""
    readers = (corpora.read_emotions, corpora.read_formality, corpora.read_politeness)
    passages = pl.concat(read(SHARED_DATA)["text"] for read in readers).unique(maintain_order=True)
    chosen = passages.sample(count * PASSAGES_PER_MESSAGE, shuffle=True, seed=0).to_list()
    return [" ".join(chosen[message::count]) for message in range(count)]


def prism_turns() -> list[str]:
    chats = pl.read_ndjson(SHARED_DATA / "prism" / "chats.jsonl")
    return [turn["content"] for history in chats["messages"].to_list() for turn in history]


def against_one_at_a_time(work: str, texts: list[str], rival: OneAtATime, size: int) -> Iterator[Row]:
    sample = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:size]]
    rival(WARM_UP)
    states, their_seconds = timed(lambda: [rival(text) for text in sample])
    their_seconds *= sum(map(len, texts)) / sum(map(len, sample))
    with tempfile.TemporaryDirectory() as cache:
        scorer = TextScorer(Scorers(), MEASURES, cache=Path(cache))
        scorer.score([WARM_UP])
        scores, seconds = timed(lambda: scorer.score(texts))
        kept, kept_seconds = timed(lambda: scorer.score(texts))
    yield Row(
        work,
        f"the same models, one text at a time (timed on {size})",
        f"{their_seconds / seconds:.1f}x ({len(texts) / seconds:,.0f} texts a second)",
        f"encoder states differ by at most {largest_difference(sample, np.vstack(states)):.0e}",
    )
    yield Row(
        f"{work}, again", "", f"{kept_seconds:.2f} s", agreement="same" if kept.equals(scores) else "differ"
    )


def largest_difference(texts: list[str], their_states: np.ndarray) -> float:
    model, width = encoder.load_encoder(), their_states.shape[1]
    sentences = [sentence for text in texts for sentence in split_sentences(text)]
    ours = heads.pooled_states(model, model.tokenize(sentences))[:, width : 2 * width]
    return float(np.abs(ours - their_states).max())
