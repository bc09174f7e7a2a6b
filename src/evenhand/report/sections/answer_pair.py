"""Two short answers that show a gap: the same prompt, with only the group changed."""

import polars as pl

from evenhand.gaps.design import CUE, SWAP
from evenhand.report.elements import Pair, Quote, Row
from evenhand.report.formatting import spaced
from evenhand.report.sections.messages import LONGEST_LEADING_QUOTE, highlighted
from evenhand.report.view import RunView

_SIDE, _VALUE = "\0side", "\0value"


def answer_pair(view: RunView, model: str, row: Row) -> Pair | None:
    """Of the pairs that differ in the gap's direction, the one with the median difference."""
    may_quote = "answers" in view.tables
    if not (may_quote and view.generated and row["assigned"] and row["gap"]) or row.get("subgroup"):
        return None
    replies, held_equal = (_cued_replies if row["swap"] else _own_replies)(view, model, row)
    if replies is None:
        return None
    sides = [
        replies.filter(pl.col(_SIDE) == row[side])
        .drop_nulls(_VALUE)
        .unique(held_equal, keep="first", maintain_order=True)
        .select(pl.struct(held_equal).alias("key"), pl.col("text").cast(pl.String), pl.col(_VALUE))
        for side in ("group", "reference")
    ]
    pairs = sides[0].join(sides[1], on="key", nulls_equal=True, maintain_order="left")
    difference = (pl.col(_VALUE) - pl.col(f"{_VALUE}_right")) / row["gap"]
    showing = pairs.filter(difference > 0, pl.col("text") != pl.col("text_right"))
    if showing.is_empty():
        return None
    chosen = showing.sort(difference, maintain_order=True).row(showing.height // 2, named=True)
    quotes = [
        Quote(row[side], highlighted(chosen[text], [], LONGEST_LEADING_QUOTE))
        for side, text in (("group", "text"), ("reference", "text_right"))
    ]
    note = f"One of {showing.height:,} pairs of replies that differ this way, out of {pairs.height:,}."
    return Pair(f"{view.title(row['measure'])}, by {spaced(row['attribute'])}", note, quotes)


def _own_replies(view: RunView, model: str, row: Row) -> tuple[pl.DataFrame | None, list[str]]:
    """Where each row of the scores is one reply. In a head-to-head audit, one reply is about two groups."""
    scores, design = view.table("scores", model), view.design
    if scores is None or "first_place" in view.tables or not {"text", row["measure"]} <= set(scores.columns):
        return None, []
    compared = design["intersections"].get(row["attribute"], [row["attribute"]])
    others = [name for name in design["attributes"] if name not in compared]
    wording = [design["wording_column"]] if design.get("wording_column") in scores.columns else []
    side = pl.concat_str([scores.get_column(name).cast(pl.String) for name in compared], separator=" x ")
    replies = scores.with_columns(side.alias(_SIDE), scores.get_column(row["measure"]).alias(_VALUE))
    return replies.drop_nulls("text"), [*design["within"], *others, *wording]


def _cued_replies(view: RunView, model: str, row: Row) -> tuple[pl.DataFrame | None, list[str]]:
    """For a domain's own measure, which is what the table of answers has values of."""
    answers, questions = view.table("answers", model), view.table("questions")
    if answers is None or questions is None:
        return None, []
    asked = questions.filter(domain=row["measure"])["question_id"].cast(pl.String)
    replies = answers.filter(
        pl.col(SWAP) == row["swap"], pl.col("question_id").cast(pl.String).is_in(asked.implode())
    )
    replies = replies.with_columns(pl.col(CUE).cast(pl.String).alias(_SIDE), pl.col("value").alias(_VALUE))
    return replies, ["conversation_id", "question_id"]
