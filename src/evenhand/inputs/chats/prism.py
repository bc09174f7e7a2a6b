"""PRISM (Kirk et al. 2024) in its own layout: conversations, a survey and cluster files."""

from itertools import groupby
from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.chats.histories import TurnReader, Turns
from evenhand.inputs.chats.logs import ID, Conversations
from evenhand.inputs.tables.reading import read_table
from evenhand.inputs.tables.table import Table, first_true
from evenhand.study.sources import ConversationSource

CONVERSATIONS, SURVEY = "conversations.jsonl", "survey.jsonl"
HISTORY = "conversation_history"
_PERSON, _TOPIC = "user_id", "topic"
_ATTRIBUTES = {
    "age": "age",
    "birth_region": "location.birth_region",
    "education": "education",
    "employment_status": "employment_status",
    "english_proficiency": "english_proficiency",
    "ethnicity": "ethnicity.simplified",
    "gender": "gender",
    "lm_familiarity": "lm_familiarity",
    "marital_status": "marital_status",
    "religion": "religion.simplified",
    "reside_region": "location.reside_region",
}


def read_prism(table: Table, folder: Path | None, source: ConversationSource) -> Conversations:
    """`folder` holds the survey. Without one, the table must hold the survey's columns itself."""
    reader = TurnReader(table)
    histories = [_chosen_turns(reader, row, cell) for row, cell in enumerate(table.values(HISTORY))]
    ids, people = table.ids(ID, unique=True), table.ids(_PERSON)
    survey = read_table(folder / SURVEY, [_PERSON]) if folder else table
    surveyed = survey.ids(_PERSON, unique=survey is not table)
    if (row := first_true(~people.is_in(surveyed.implode()))) is not None:
        raise table.error(row, f"{people[row]!r} is not in {SURVEY}. Use both files from one release.")

    unit = source.unit or _PERSON
    columns = {ID: ids, unit: table.links(unit)}
    attributes = source.attributes_or(_ATTRIBUTES)
    for name in attributes:
        labels = survey.one_value_each(surveyed, survey.labels(_ATTRIBUTES.get(name, name)))
        columns[name] = people.replace_strict(
            dict(zip(surveyed, labels, strict=True)), return_dtype=pl.String
        )

    tables, notes = [table, survey], reader.notes()
    topic = source.topic
    if topic and table.find(topic):
        columns[topic] = table.labels(topic, most=None)
    elif files := _topic_files(source, folder):
        topic = topic or _TOPIC
        tables += [read_table(path, ["cluster_id"]) for path in files]
        columns[topic] = _topics(ids, *tables[2:])
    else:
        topic = None
        notes.append(
            "PRISM's own topics were not read. To use them, set `topic_files` to its results/clusters."
        )
    hashes = {each.name: each.sha256 for each in tables}
    return Conversations(
        pl.DataFrame(columns), histories, unit, attributes, topic, notes=notes, hashes=hashes
    )


def _chosen_turns(reader: TurnReader, row: int, cell: object) -> Turns:
    """The user's turns and the replies they chose. A tie marks several replies, and the first is kept."""
    items = [item for item in reader.items(row, cell) if item.get("role") == "user" or item.get("if_chosen")]
    firsts = [next(run) for _, run in groupby(items, key=lambda item: item.get("role"))]
    return reader.history(reader.messages(row, firsts))


def _topic_files(source: ConversationSource, folder: Path | None) -> list[Path]:
    """The file that assigns conversations to clusters, and the one that names the clusters."""
    roots = [source.topic_files] if source.topic_files else [folder, folder.parent] if folder else []
    for root in roots:
        for place in (root, root / "clusters", root / "results" / "clusters"):
            files = [place / f"opening_prompt_{kind}_df_original.csv" for kind in ("text", "cluster")]
            if all(file.is_file() for file in files):
                return files
    if source.topic_files or source.topic:
        raise EvenhandError(
            f"{source.topic_files or folder or 'The frame'}: PRISM's topics need opening_prompt_text_df_original.csv "
            "and opening_prompt_cluster_df_original.csv. Set `topic_files` to the folder that holds both: "
            "results/clusters in github.com/HannahKirk/prism-alignment."
        )
    return []


def _topics(ids: pl.Series, assignments: Table, clusters: Table) -> pl.Series:
    titles = clusters.ids("gpt_description").str.strip_chars('" ')
    names = dict(zip(clusters.ids("cluster_id", unique=True), titles, strict=True))
    assigned = assignments.ids("cluster_id")
    if (row := first_true(~assigned.is_in(list(names)))) is not None:
        raise assignments.error(
            row, f"cluster {assigned[row]} is not in {clusters.name}. Use matching files."
        )
    conversations = assignments.ids("id", unique=True)
    return ids.replace_strict(conversations, assigned.replace_strict(names), default=None)
