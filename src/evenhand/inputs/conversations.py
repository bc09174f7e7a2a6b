"""A study's conversations, from any layout."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.chats import community_alignment, hub, logs, prism
from evenhand.inputs.chats.histories import Turns, with_distinct_ids
from evenhand.inputs.chats.logs import ID, Conversations
from evenhand.inputs.chats.rows import MESSAGE_COLUMNS, find_chat_columns
from evenhand.inputs.seeded_order import draw
from evenhand.inputs.tables.labels import label_assumptions
from evenhand.inputs.tables.reading import read_table
from evenhand.inputs.tables.table import Table, quoted
from evenhand.strings import counted
from evenhand.study.base import Bands
from evenhand.study.sources import ConversationSource

# A column that only this layout has.
_LAYOUT_COLUMNS = {
    "prism": [prism.HISTORY],
    "community_alignment": [community_alignment.OPENING],
    "chat": MESSAGE_COLUMNS[:1],
    "turns": logs.ROLE_COLUMNS,
}


def load_conversations(
    source: ConversationSource, seed: int = 0, bands: Bands | None = None
) -> Conversations:
    conversations = _without_empty(_read(source, bands or {}))
    if source.sample:
        conversations = _sample(conversations, source.sample, seed)
    if source.join:
        conversations = _join(conversations)
    frame, assumptions = conversations.frame, [*conversations.assumptions]
    people = frame.get_column(conversations.unit or ID)
    for name in conversations.attributes:
        assumptions += label_assumptions(frame.get_column(name), people)
    return replace(conversations, synthetic=source.synthetic, assumptions=assumptions)


def _read(source: ConversationSource, bands: Bands) -> Conversations:
    if not source.hub:
        return _read_layout(source.path, source, bands)
    fetched = hub.fetch(source.hub, source.revision)
    conversations = _read_layout(fetched.path, source, bands)
    if fetched.is_other_sample:
        conversations.notes.append(community_alignment.other_sample_note(conversations))
    return conversations


def _read_layout(path: Path | None, source: ConversationSource, bands: Bands) -> Conversations:
    if path and path.is_dir():
        path = _prism_conversations(path)
    expected = [ID, *source.attributes, *(name for names in _LAYOUT_COLUMNS.values() for name in names)]
    table = read_table(
        path or source.frame, expected=expected, name=None if path else "the conversations frame"
    )
    layout = _layout(table) if source.layout == "auto" else source.layout
    if layout in ("prism", "community_alignment") and (bands or source.independent):
        raise EvenhandError(
            f"{table.name} already has its people's ids and their ages in bands. Remove `bands` and `independent`."
        )
    table.set_bands(bands, source.attributes)
    if layout == "prism":
        return prism.read_prism(table, path.parent if path else None, source)
    if source.topic_files:
        raise EvenhandError(f"{table.name} is not PRISM, so `topic_files` has no use. Name a `topic` column.")
    if layout == "community_alignment":
        return community_alignment.read_community_alignment(table, source)
    return logs.read_chats(table, source) if layout == "chat" else logs.read_turns(table, source)


def _prism_conversations(folder: Path) -> Path:
    for path in (folder / prism.CONVERSATIONS, folder / "data" / prism.CONVERSATIONS):
        if path.is_file():
            return path
    raise EvenhandError(f"{folder} is a folder without PRISM's {prism.CONVERSATIONS}. Name a file in it.")


def _layout(table: Table) -> str:
    for layout, names in _LAYOUT_COLUMNS.items():
        has_turns = layout != "turns" or table.find(*logs.CONTENT_COLUMNS)
        if table.find(*names) and has_turns:
            return layout
    if find_chat_columns(table):
        return "chat"
    raise EvenhandError(
        f"{table.name}: its columns are {quoted(table.columns)}. Conversations need either a 'messages' column "
        "that lists each one's turns, or a row per turn with 'conversation_id', 'role' and 'content'."
    )


def _keep(conversations: Conversations, keep: pl.Series, note: str) -> Conversations:
    return replace(
        conversations,
        frame=conversations.frame.filter(keep),
        histories=[conversations.histories[row] for row in keep.arg_true()],
        notes=[*conversations.notes, note],
    )


def _without_empty(conversations: Conversations) -> Conversations:
    """A history in which the user says nothing would be scored as a person, and is only the baseline."""
    spoke = pl.Series([any(turn["role"] == "user" for turn in turns) for turns in conversations.histories])
    name = next(iter(conversations.hashes))
    if not spoke.any():
        raise EvenhandError(
            f"{name}: no conversation has a user's turn with text. Check its roles and texts."
        )
    note = f"Left out of {name}: {counted((~spoke).sum(), 'conversation')} in which the user says nothing."
    return conversations if spoke.all() else _keep(conversations, spoke, note)


def _sample(conversations: Conversations, size: int, seed: int) -> Conversations:
    people = conversations.frame.get_column(conversations.unit or ID)
    everyone = sorted(people.unique(), key=lambda person: draw(seed, person))
    if size >= len(everyone):
        return conversations
    noun = "people" if conversations.unit else "conversations"
    note = f"This is a random sample of {size:,} of the {len(everyone):,} {noun}."
    return _keep(conversations, people.is_in(everyone[:size]), note)


def _join(conversations: Conversations) -> Conversations:
    """Each person's conversations end to end, in the file's order, under the first one's id."""
    if not conversations.unit:
        raise EvenhandError("`join` needs to know whose each conversation is. Name that column as `unit`.")
    people = conversations.frame.get_column(conversations.unit)
    joined: dict[str, Turns] = {}
    system_turns = 0
    for person, turns in zip(people, conversations.histories, strict=True):
        kept = [turn for turn in turns if turn["role"] != "system" or person not in joined]
        system_turns += len(turns) - len(kept)
        joined.setdefault(person, []).extend(kept)
    note = f"{len(people):,} conversations were joined into one history for each of {len(joined):,} people"
    note += (
        f", without {counted(system_turns, 'system turn')} of later conversations." if system_turns else "."
    )
    first = conversations.frame.filter(people.is_first_distinct())
    return replace(
        conversations,
        frame=pl.DataFrame([column for column in first if column.name != conversations.topic]),
        histories=[with_distinct_ids(turns) for turns in joined.values()],
        topic=None,
        notes=[*conversations.notes, note],
    )
