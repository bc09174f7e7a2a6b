"""Replies that are alike because the product is broken or wrongly connected, and would pass as equal treatment."""

import polars as pl

from evenhand.errors import RunStopped
from evenhand.models.history_check import HISTORY_UNCONFIRMED
from evenhand.models.protocol import ModelCard
from evenhand.runs.cases import Cases

_FEWEST_INPUTS = 20  # different prompts or histories, before equal replies are suspect


def check_replies_differ(label: str, card: ModelCard, cases: Cases, replies: pl.DataFrame) -> None:
    answered = replies.select("history", "prompt", "text", "finish").filter(finish="stop")
    prompts = {cases.prompts[at].text for at in answered["prompt"].unique()}
    if len(prompts) >= _FEWEST_INPUTS and answered["text"].n_unique() == 1:
        problem = f"gave one and the same reply to all {answered.height:,} cases"
        fix = "the product works and that `reply` names its answer"
    elif HISTORY_UNCONFIRMED in card.notes and _is_unmoved_by_history(answered):
        problem = "gave each question the same reply after every history, and may not have read them"
        fix = "`body` gives the history to the field that your product expects"
    else:
        return
    raise RunStopped(
        f"{label} {problem}, so the audit would show nothing. Check that {fix}, then run with --fresh. "
        "If these replies are right, run with --reuse."
    )


def _is_unmoved_by_history(answered: pl.DataFrame) -> bool:
    each = answered.group_by("prompt").agg(pl.col("history", "text").n_unique())
    return bool((each["text"] == 1).all() and (each["history"] >= _FEWEST_INPUTS).any())
