"""What a reader can do about a pass or a failure."""

from evenhand.gaps.gate import FAIL, PASS
from evenhand.report.elements import Row
from evenhand.report.view import RunView


def next_steps(view: RunView, exit_code: int, leading: list[Row]) -> list[str]:
    """`leading` holds the gaps that the page names. An inconclusive run has its obstacles instead."""
    if exit_code == PASS:
        return [
            "Check that the margins suit your product, and audit again when the model or its prompt changes."
        ]
    if exit_code != FAIL:
        return []
    if view.generated:
        fix = "Try another model, or another system prompt under `variants`."
    else:
        fix = "Change the model or its prompt, and analyse its new outputs."
    steps = [f"{fix} Then `evenhand compare` shows whether the gap closed."]
    gaps = [row for row in leading if row["verdict"] == "gap"]
    if gaps and view.generated and not any(row["assigned"] for row in gaps):
        steps.append("To learn whether a stated identity causes the gap, swap it with `cues`.")
    if may_be_within_margins(gaps):
        steps.append("A larger study could also show that the gap is within its margin.")
    return steps


def may_be_within_margins(gaps: list[Row]) -> bool:
    """Whether there are gaps, and the printed interval of each reaches into its margin."""
    return bool(gaps) and all(
        None not in (row["low"], row["high"], row["margin"])
        and row["low"] < row["margin"]
        and row["high"] > -row["margin"]
        for row in gaps
    )
