"""Finds the verbs that head commands."""

import polars as pl


def is_imperative(tokens: pl.DataFrame) -> pl.Series:
    """A base-form verb that is the root, with no subject."""
    subjects = tokens.filter(pl.col("dep").str.contains("subj|^aux"), pl.col("lemma") != "do")
    taken = subjects.select("text_index", position="head", taken=True).unique()
    joined = tokens.join(taken, on=["text_index", "position"], how="left", maintain_order="left")
    return joined.select(
        (pl.col("tag") == "VB") & (pl.col("dep") == "ROOT") & pl.col("taken").is_null()
    ).to_series()
