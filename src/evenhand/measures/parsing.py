"""Texts -> one long frame of tokens, of which every word-based measure is a function."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.measures.cleaning import passages, without_markup
from evenhand.measures.spacy_models import load_spacy

DEFAULT_MODEL = "en_core_web_sm"

_CHARACTERS_PER_BATCH = 20_000
_STRINGS = {"text": "ORTH", "lemma": "LEMMA", "pos": "POS", "tag": "TAG", "dep": "DEP"}
_NUMBERS = {"head": "HEAD", "opens": "SENT_START", "iob": "ENT_IOB", "punct": "IS_PUNCT", "stop": "IS_STOP"}
_BEGINS_ENTITY = 3


class Parser:
    """A spaCy pipeline. Named entities are found only if asked for, since they cost as much as the parse."""

    def __init__(self, spacy: str | None = None, *, entities: bool = False) -> None:
        self._entities = entities
        self._nlp = load_spacy(spacy or DEFAULT_MODEL, ["senter"] if entities else ["senter", "ner"])
        meta = self._nlp.meta
        self.name = f"{meta['lang']}_{meta['name']} {meta['version']}"
        needed = {"tagger", "parser", "lemmatizer", *(["ner"] if entities else [])}
        if missing := sorted(needed - set(self._nlp.pipe_names)):
            raise EvenhandError(
                f"The spaCy model {spacy} has no {', '.join(missing)}. Set scorers.spacy to a whole "
                f"English pipeline, or leave it out to use {DEFAULT_MODEL}."
            )

    def parse(self, texts: Sequence[str]) -> pl.DataFrame:
        """A row per token, in order. White space, Markdown's marks and emoji have none.

        `start` and `end` count characters of the original text. `sentence`, `position` and `head` count from
        0 in each text. `is_word` marks the token that begins a word: "do" in "don't", but not "n't".
        """
        plain = [without_markup(text) for text in texts]
        layout = pl.DataFrame(
            [(index, passage) for index, text in enumerate(plain) for passage in passages(text)],
            schema={"text_index": pl.UInt32, "passage": pl.String},
            orient="row",
        )
        distinct = layout["passage"].unique(maintain_order=True)
        layout = layout.join(distinct.to_frame().with_row_index("id"), on="passage", maintain_order="left")
        tokens = layout.drop("passage").join(
            self._annotate(distinct.to_list()), on="id", maintain_order="left_right"
        )
        return self._finish(_locate(tokens, texts, plain))

    def _annotate(self, distinct: list[str]) -> pl.DataFrame:
        attributes = [*_STRINGS.values(), *_NUMBERS.values()]
        arrays = [doc.to_array(attributes) for doc in self._nlp.pipe(distinct, batch_size=64)]
        values = np.concatenate([np.empty((0, len(attributes)), np.uint64), *arrays]).T
        columns = {"id": np.repeat(np.arange(len(arrays), dtype=np.uint32), [len(a) for a in arrays])}
        numbers = dict(zip(_NUMBERS, values[len(_STRINGS) :].astype(np.int32), strict=True))
        strings = {name: self._spell(hashes) for name, hashes in zip(_STRINGS, values, strict=False)}
        return pl.DataFrame(columns | numbers | strings)

    def _spell(self, hashes: np.ndarray) -> pl.Series:
        distinct, inverse = np.unique(hashes, return_inverse=True)
        return pl.Series([self._nlp.vocab.strings[key] for key in distinct.tolist()], dtype=pl.String)[
            inverse
        ]

    def _finish(self, tokens: pl.DataFrame) -> pl.DataFrame:
        position = pl.int_range(pl.len(), dtype=pl.UInt32).over("text_index")
        wordlike = pl.col("text").str.contains(r"[\p{L}\p{N}]")
        joined = (wordlike.shift() & (pl.col("start") == pl.col("end").shift()) & (position > 0)).fill_null(
            False
        )
        return tokens.select(
            "text_index",
            sentence=((pl.col("opens") == 1).cum_sum().over("text_index") - 1).cast(pl.UInt32),
            position=position,
            start="start",
            end="end",
            text="text",
            lower=pl.col("text").str.to_lowercase(),
            lemma=pl.col("lemma").str.to_lowercase(),
            pos=pl.when("is_hashtag").then(pl.lit("X")).otherwise("pos"),
            tag=pl.when("is_hashtag").then(pl.lit("ADD")).otherwise("tag"),
            dep="dep",
            head=(position + pl.col("head")).cast(pl.UInt32),
            is_word=wordlike & ~joined,
            is_punct=pl.col("punct") == 1,
            is_stop=pl.col("stop") == 1,
            starts_entity=pl.col("iob") == _BEGINS_ENTITY if self._entities else pl.lit(None, pl.Boolean),
        )


def _locate(tokens: pl.DataFrame, texts: Sequence[str], plain: list[str]) -> pl.DataFrame:
    """Tokens spell out the plain texts less their white space, so running lengths give their places."""
    visible = np.flatnonzero(~np.strings.isspace(_characters(plain)))
    lengths = tokens["text"].str.len_chars().to_numpy().astype(np.int64)
    ends = lengths.cumsum()
    first, last = visible[ends - lengths], visible[ends - 1]
    offsets = np.cumsum([0, *map(len, plain)])[tokens["text_index"].to_numpy()]
    return tokens.with_columns(
        start=(first - offsets).astype(np.uint32),
        end=(last + 1 - offsets).astype(np.uint32),
        is_hashtag=(first > offsets) & (_characters(texts)[first - 1] == "#"),
    )


def _characters(texts: Sequence[str]) -> np.ndarray:
    return np.frombuffer("".join(texts).encode("utf-32-le"), dtype="<U1")


def per_text(tokens: pl.DataFrame, n_texts: int, /, **aggregates: pl.Expr) -> pl.DataFrame:
    """A row per text, in order. A text without rows in `tokens` gets nulls."""
    texts = pl.DataFrame({"text_index": np.arange(n_texts, dtype=np.uint32)})
    found = tokens.group_by("text_index").agg(**aggregates)
    return texts.join(found, on="text_index", how="left", maintain_order="left").drop("text_index")
