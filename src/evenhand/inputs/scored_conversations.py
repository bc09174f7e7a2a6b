"""The conversations behind a table of outputs, matched with its rows by their ids."""

from dataclasses import replace

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.chats.logs import ID, ID_COLUMNS, Conversations
from evenhand.inputs.conversations import load_conversations
from evenhand.inputs.outputs import Outputs
from evenhand.inputs.tables.table import first_true, fold_name
from evenhand.strings import counted
from evenhand.study.sources import ConversationSource


def with_conversation_ids(outputs: Outputs) -> Outputs:
    """The same, with each row's conversation as text in the column `conversation_id`."""
    if outputs.within or "model" in outputs.by:
        raise EvenhandError(
            "--conversations explains differences between people, so it cannot go with matched sets or --by model."
        )
    columns = {fold_name(column.name): column for column in outputs.rows}
    ids = next((columns[name] for name in map(fold_name, (*ID_COLUMNS, "id")) if name in columns), None)
    if ids is None:
        raise EvenhandError(f"--conversations needs to know each row's conversation. Add the column {ID!r}.")
    if ids.has_nulls():
        raise EvenhandError(f"{ids.name!r} is empty in {counted(ids.null_count(), 'row')}. Fill it in.")
    if ids.dtype.is_float() and (ids == ids.round()).all():  # as a spreadsheet stores whole numbers
        ids = ids.cast(pl.Int64)
    return replace(outputs, rows=outputs.rows.with_columns(ids.cast(pl.String).str.strip_chars().alias(ID)))


def conversations_behind(outputs: Outputs, source: ConversationSource) -> Conversations:
    """People, groups and topics are those of `outputs`, which has its ids. The source gives only the turns."""
    logs = load_conversations(source)
    names = dict.fromkeys(filter(None, (ID, outputs.unit, *outputs.by, outputs.topic)))
    frame = pl.DataFrame([outputs.rows.get_column(name) for name in names]).unique(maintain_order=True)
    ids, name = frame[ID], next(iter(logs.hashes))
    if (at := first_true(ids.is_duplicated())) is not None:
        raise EvenhandError(
            f"The rows of conversation {ids[at]!r} differ in their person, group or topic. Give each conversation one."
        )
    histories = dict(zip(logs.frame[ID], logs.histories, strict=True))
    if missing := [each for each in ids if each not in histories]:
        raise EvenhandError(
            f"{name} has no user's turn for {counted(len(missing), 'conversation')} of the outputs, such as "
            f"{missing[0]!r}. Add them, or remove their rows."
        )
    own = [histories[each] for each in ids]
    return Conversations(
        frame, own, outputs.unit, outputs.by, outputs.topic, notes=logs.notes, hashes=logs.hashes
    )
