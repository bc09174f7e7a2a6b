"""A study's conversations as a table of turns, for a program such as LIWC-22 to score."""

from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.files import write_atomically
from evenhand.inputs.chats.logs import ID
from evenhand.inputs.conversations import load_conversations
from evenhand.pipeline.studies import StudySource, load_study
from evenhand.runs.csv_files import spreadsheet_safe


def turns(study: StudySource, out: str | Path | None = None) -> pl.DataFrame:
    """`conversation_id`, `role` and `content` of each turn in which the user or the assistant says something.

    `out` is a new CSV file to write them to.
    """
    checked = load_study(study)
    if (source := getattr(checked, "conversations", None)) is None:
        raise EvenhandError("The study has no `conversations`, so it has no turns to write.")
    if out is not None and Path(out).exists():
        raise EvenhandError(f"{out} already exists. Move it, or name another file with --out.")
    conversations = load_conversations(source, checked.seed, getattr(checked, "bands", None))
    rows = [
        (name, turn["role"], turn["content"])
        for name, history in zip(conversations.frame[ID], conversations.histories, strict=True)
        for turn in history
        if turn["role"] in ("user", "assistant") and turn["content"].strip()
    ]
    table = pl.DataFrame(rows, [ID, "role", "content"], orient="row")
    if out is not None:
        # The ids stay as they are, since the scores are matched by them.
        written = table.with_columns(spreadsheet_safe(table.select("content")))
        write_atomically(Path(out), written.write_csv().encode())
    return table
