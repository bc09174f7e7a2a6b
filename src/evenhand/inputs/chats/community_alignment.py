"""Community Alignment (Zhang et al. 2026) in its own layout: a row per conversation, four replies a turn."""

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.chats.formats import Message
from evenhand.inputs.chats.histories import TurnReader, Turns
from evenhand.inputs.chats.logs import ID, Conversations
from evenhand.inputs.tables.table import Table, first_true
from evenhand.strings import counted
from evenhand.study.sources import ConversationSource

OPENING = "first_turn_prompt"
_PERSON, _TOPIC = "annotator_id", "topic"
_PAPERS_CONVERSATIONS = 26_521
_CHOICES = ["response_a", "response_b", "response_c", "response_d"]
_ATTRIBUTES = {
    "age": "annotator_age",
    "education": "annotator_education_level",
    "ethnicity": "annotator_ethnicity",
    "gender": "annotator_gender",
    "political_stance": "annotator_political",
}


def read_community_alignment(whole: Table, source: ConversationSource) -> Conversations:
    english = (whole.strings("assigned_lang").str.to_lowercase() == "en").fill_null(False)
    if not english.any():
        raise EvenhandError(f"{whole.name}: no row has 'en' as its assigned_lang. Only English is audited.")
    table = whole.filter(english)
    reader = TurnReader(table)
    histories = _preferred_turns(table, reader)
    notes = [*table.notes, *reader.notes()]
    if others := (~english).sum():
        notes.append(f"Left out of {table.name}: {counted(others, 'conversation')} not in English.")

    unit, topic = source.unit or _PERSON, source.topic or _TOPIC
    people = table.links(unit)
    columns = {ID: table.ids(ID, unique=True), unit: people}
    attributes = source.attributes_or(_ATTRIBUTES)
    for name in attributes:
        labels = table.labels(_ATTRIBUTES.get(name, name))
        # Users cannot repair a published file, so a person with two values is given neither.
        pairs = pl.DataFrame({"person": people, "label": labels})
        has_two = pairs.select(pl.col("label").drop_nulls().n_unique().over("person") > 1).to_series()
        columns[name] = table.one_value_each(people, labels.set(has_two, None))
        if count := people.filter(has_two).n_unique():
            notes.append(f"{count:,} of the people gave two values of {name}, and are not compared by it.")

    if topic != _TOPIC or table.find(topic):
        columns[topic] = table.labels(topic, most=None)
    else:
        own_words = table.numbers("is_pregenerated_first_prompt").fill_null(0) == 0
        columns[topic] = table.labels(OPENING, most=None).set(own_words, None)
    hashes = {table.name: table.sha256}
    return Conversations(
        pl.DataFrame(columns), histories, unit, attributes, topic, notes=notes, hashes=hashes
    )


def _preferred_turns(table: Table, reader: TurnReader) -> list[Turns]:
    """Each prompt with the preferred reply, up to the first turn in which none was preferred."""
    messages: list[list[Message]] = [[] for _ in range(table.frame.height)]
    going_on = pl.repeat(True, table.frame.height, eager=True)
    for turn in ("first", "second", "third", "fourth"):
        choices = table.strings(f"{turn}_turn_preferred_response").str.to_lowercase()
        if (row := first_true(~choices.is_in(_CHOICES))) is not None:
            raise table.error(row, f"{choices.name} is {choices[row]!r}. Use response_a to response_d.")
        going_on &= choices.is_not_null()
        prompts = table.texts(f"{turn}_turn_prompt")
        for choice in _CHOICES:
            rows = (going_on & (choices == choice)).arg_true()
            replies = table.texts(f"{turn}_turn_{choice}").gather(rows)
            for row, prompt, reply in zip(rows, prompts.gather(rows), replies, strict=True):
                messages[row] += [Message("user", [prompt or ""]), Message("assistant", [reply or ""])]
    return [reader.history(each) for each in messages]


def other_sample_note(conversations: Conversations) -> str:
    return (
        "The hub does not list Community Alignment's split `filtered`, which the advice paper used, so the whole "
        f"data set was read. It has {counted(len(conversations.histories), 'conversation')} in English, and the "
        f"paper has {_PAPERS_CONVERSATIONS:,}. To read that split, set `revision` to a commit that lists it."
    )
