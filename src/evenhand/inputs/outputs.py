"""A table of a model's outputs that the user already has, and the part that each of its columns plays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.model_and_status import read_finish, read_models
from evenhand.inputs.people import Settings, find_people, names_people, possible_ids
from evenhand.inputs.tables.labels import label_assumptions
from evenhand.inputs.tables.reading import read_table
from evenhand.inputs.tables.table import Table, fold_name, quoted
from evenhand.strings import counted
from evenhand.study.prose import Analysis

Columns = str | Sequence[str]
"""A list of names, or one string with commas between them."""

_WIDE_ROW, _WIDE_TEXT = "row of the file", "reply to the group"
MAX_THEMES = 100
_SETTINGS = Settings("--unit", "--independent")
_NAMES = ("name", "first_name", "last_name", "full_name")
_PROMPTS = ("prompt", "prompts")


@dataclass(frozen=True)
class Outputs:
    name: str
    rows: pl.DataFrame  # `model`, then the table's own columns, those with a part to play cleaned
    by: tuple[str, ...]
    text: str | None
    values: tuple[str, ...]
    unit: str | None
    within: tuple[str, ...] | None
    topic: str | None
    theme: str | None
    finish: pl.Series | None
    hashes: dict[str, str]
    notes: list[str]
    assumptions: list[str]

    def own_name(self, name: str) -> str:
        """An attribute or a value as the user spelled it -> its column."""
        playing = (*self.by, *self.values)
        alike = [each for each in playing if fold_name(each) in map(fold_name, (name, f"{name} (input)"))]
        return name if name in playing or not alike else alike[0]

    def without_names(self, taken: Collection[str]) -> "Outputs":
        """Rename the columns whose names the results need."""
        names = {name: name for name in self.rows.columns}
        clashing = [name for name in names if name in taken]
        if not clashing:
            return self
        note = f"The results have columns of their own called {quoted(clashing, 5)}, so yours end in (input)."
        for name in clashing:
            while names[name] in self.rows.columns:
                names[name] += " (input)"
        return replace(
            self,
            rows=pl.DataFrame([column.alias(names[column.name]) for column in self.rows]),
            by=tuple(names[name] for name in self.by),
            values=tuple(names[name] for name in self.values),
            within=self.within and tuple(names[name] for name in self.within),
            text=self.text and names[self.text],
            unit=self.unit and names[self.unit],
            topic=self.topic and names[self.topic],
            theme=self.theme and names[self.theme],
            notes=[*self.notes, note],
        )

    def cues(self) -> dict[str, list[str]]:
        """For each attribute, the people's names, and the words that only one group's prompts have."""
        columns = {fold_name(column.name): column for column in self.rows if column.name != self.text}
        names, prompts = (
            [columns[name].cast(pl.String) for name in map(fold_name, known) if name in columns]
            for known in (_NAMES, _PROMPTS)
        )
        given = [name for column in names for name in column.drop_nulls().unique()]
        return {
            name: given
            + [word for each in prompts for word in telling_words(each, self.rows.get_column(name))]
            for name in self.by
        }


def source_path(source: Any) -> Path:
    """A frame is called `data`."""
    return Path(source if isinstance(source, str | PathLike) else "data")


def read_outputs(
    source: Any,
    by: Columns,
    text: str | None,
    value: Columns | None,
    unit: str | None,
    within: Columns | None,
    topic: str | None,
    options: Analysis,
) -> Outputs:
    lists = {"--by": by, "--value": value, "--within": within}
    singles = {"--text": text, "--unit": unit, "--topic": topic, "theme": options.theme}
    spelled = [name for names in lists.values() for name in _split(names)]
    required = [name for flag, name in singles.items() if name and (flag != "--text" or "," not in name)]
    table = read_table(source, required, expected=[*spelled, *_split(text)])
    if text and len(wide := _require(table, text)) > 1:
        table, singles["--text"] = _lengthened(table, wide, _split(by)), _WIDE_TEXT
        lists["--within"] = [*_split(within), _WIDE_ROW]
    parts = {flag: _require(table, names) for flag, names in lists.items()}
    parts |= {flag: _require(table, [name] if name else []) for flag, name in singles.items()}
    _check_parts(table, parts)
    table = _without_summaries(table, parts["--by"], parts["--text"])
    table.set_bands(options.bands, parts["--by"])
    playing = {name for names in parts.values() for name in names}
    taken = parts["--by"] + parts["--text"]
    if text and not options.theme and (found := table.find("theme")) and found not in taken:
        parts["theme"] = (found,) if table.labels(found, None).n_unique() <= MAX_THEMES else ()

    cleaned = {name: table.labels(name, None) for name in parts["--topic"]}
    cleaned |= {name: table.labels(name, MAX_THEMES) for name in parts["theme"]}
    cleaned |= {name: _blocks(table, name) for name in parts["--within"]}
    cleaned |= {name: table.labels(name) for name in parts["--by"]}
    cleaned |= {name: table.texts(name) for name in parts["--text"]}
    cleaned |= {name: _numbers(table, name) for name in parts["--value"]}
    attributes = [cleaned[name] for name in parts["--by"]]

    model = _unnamed_column(table, "model", playing, options.split, "--split")
    models = read_models(table, model, attributes, options.split) if model else None
    status = _unnamed_column(table, "status", playing, options.status, "--status")
    finish = read_finish(table, status, options.status) if status else None
    if finish is not None:
        cleaned |= {name: cleaned[name].set(finish != "stop", None) for name in parts["--value"]}

    if not unit and not options.independent:
        parts |= _guess_people(table, parts, attributes)
    for name in parts["--unit"]:
        cleaned |= _by_person(table, name, [] if parts["--within"] else attributes, guessed=not unit)
    text, unit, topic, theme = (next(iter(parts[flag]), None) for flag in singles)
    for name in parts["--by"]:
        table.assumptions += label_assumptions(cleaned[name], cleaned[unit] if unit else None)

    outputs = Outputs(
        source_path(source).stem,
        pl.DataFrame([cleaned.get(column.name, column) for column in table.frame]),
        parts["--by"],
        text,
        parts["--value"],
        unit,
        parts["--within"] or None,
        topic,
        theme,
        finish,
        {table.name: table.sha256},
        table.notes,
        table.assumptions,
    )
    return _with_model(outputs, models)


def _split(names: Columns | None) -> list[str]:
    return (
        [name.strip() for name in names.split(",") if name.strip()]
        if isinstance(names, str)
        else [*(names or ())]
    )


def _require(table: Table, names: Columns | None) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) and table.find(names) else _split(names)
    return tuple(dict.fromkeys(map(table.require, listed)))


def _lengthened(table: Table, columns: Sequence[str], by: list[str]) -> Table:
    """A wide file has a column of replies for each group. Each of its rows becomes a matched block."""
    new = [name for name in by if not table.find(name)]
    if len(new) != 1:
        raise EvenhandError(
            f"{table.name}: with a column of replies for each group, --by gives those groups a name that is no "
            "column's, as in --by gender --text man,woman."
        )
    if taken := table.find(_WIDE_ROW) or (table.find(_WIDE_TEXT) if _WIDE_TEXT not in columns else None):
        raise EvenhandError(f"{table.name}: the results need the name {taken!r}. Rename that column.")
    others = [column for column in table.frame if column.name not in columns]
    row = pl.int_range(1, table.frame.height + 1, eager=True).alias(_WIDE_ROW)
    frame = pl.concat(
        pl.DataFrame([row, *others, table.strings(name).alias(_WIDE_TEXT)]).with_columns(
            pl.lit(name).alias(new[0])
        )
        for name in columns
    )
    return replace(table, frame=frame, lists={}, place=lambda at: table.place(at % len(row)))


def _check_parts(table: Table, parts: dict[str, tuple[str, ...]]) -> None:
    if not parts["--by"]:
        raise EvenhandError(
            "--by is empty. Name the columns whose groups are compared, such as --by gender,age."
        )
    for flag in ("--by", "--text", "--value"):
        for other, names in parts.items():
            if other != flag and (both := set(parts[flag]) & set(names)):
                raise EvenhandError(
                    f"{table.name}: {min(both)!r} is given to both {flag} and {other}. Remove it from one."
                )


def _blocks(table: Table, name: str) -> pl.Series:
    table.links(name)  # a row with no block has nothing to be matched with
    return table.labels(name, None)


def _numbers(table: Table, name: str) -> pl.Series:
    numbers = table.numbers(name)
    if numbers.null_count() == len(numbers):
        raise EvenhandError(f"{table.name}: the column {name!r} is empty. Name one that holds numbers.")
    return numbers


def _without_summaries(table: Table, by: Sequence[str], texts: Sequence[str]) -> Table:
    """A spreadsheet's totals and subtotals would each pass for a person with an extreme value."""
    summary = pl.repeat(False, table.frame.height, eager=True)
    near_end = pl.int_range(table.frame.height, eager=True) >= table.frame.height - 3
    for name in {*table.frame.columns[:1], *by} - {*texts, *table.repeated}:
        labels = table.strings(name).str.to_lowercase().str.strip_suffix(":")
        is_total = labels.str.contains(r"^(grand |sub-?)?totals?$")
        is_subtotal = labels.str.extract(r"^(.+) (?:sub)?total$").is_in(labels.drop_nulls().implode())
        is_last = near_end & labels.is_in(["sum", "average", "mean", "overall"])
        summary |= ((is_total | is_subtotal | is_last) & labels.is_unique()).fill_null(False)
    if not summary.any() or summary.all():
        return table
    table.notes.append(f"Left out of {table.name}: {counted(summary.sum(), 'row')} of totals or averages.")
    return table.filter(~summary)


def _unnamed_column(
    table: Table, name: str, playing: Collection[str], asked: bool | None, flag: str
) -> str | None:
    """The column of this name, unless it has another part to play."""
    found = None if asked is False else table.find(name)
    if found and found not in playing and found not in table.lists:
        return found
    if asked:
        raise EvenhandError(f"{table.name}: {flag} needs a column {name!r} that no other option names.")
    return None


def _guess_people(
    table: Table, parts: dict[str, tuple[str, ...]], attributes: Sequence[pl.Series]
) -> dict[str, tuple[str, ...]]:
    within = parts["--within"]
    taken = [name for flag, names in parts.items() if flag != "--within" for name in names]
    columns = possible_ids(table, taken)
    # A block is already a unit. But a person who is only part of a block's name has several blocks.
    blocks = [
        ids.name for ids in columns if ids.name in within and (len(within) == 1 or not names_people(ids))
    ]
    others = pl.DataFrame([ids for ids in columns if ids.name not in blocks])
    people = find_people(others, attributes, _SETTINGS, can_match=not within and not parts["--topic"])
    table.assumptions += people.assumptions
    if people.unit is None:
        return {}
    return {"--unit": (people.unit,), "--within": (people.unit,) if people.matched else within}


def _by_person(
    table: Table, unit: str, attributes: Sequence[pl.Series], guessed: bool
) -> dict[str, pl.Series]:
    """Each row's person, and that person's one group of each attribute."""
    if_wrong = f" {_SETTINGS.if_wrong(unit)}" if guessed else ""
    try:
        people = table.links(unit)
    except EvenhandError as error:
        raise EvenhandError(f"{error}{if_wrong}") from None
    try:
        return {unit: people} | {groups.name: table.one_value_each(people, groups) for groups in attributes}
    except EvenhandError as error:
        options = f"--unit {unit} --within {unit}" if guessed else f"--within {unit}"
        raise EvenhandError(
            f"{error} If each was seen under several on purpose, add {options}.{if_wrong}"
        ) from None


def _with_model(outputs: Outputs, models: pl.Series | None) -> Outputs:
    """Put `model` first. Rows that are analysed together take the file's name."""
    if "model" in outputs.by:
        return outputs
    if models is None:
        outputs = outputs.without_names(["model"])
        columns = [pl.repeat(outputs.name, outputs.rows.height, eager=True).alias("model"), *outputs.rows]
    else:
        columns = [models.alias("model"), *(each for each in outputs.rows if each.name != models.name)]
    return replace(outputs, rows=pl.DataFrame(columns))


def telling_words(texts: pl.Series, groups: pl.Series) -> list[str]:
    """Words that are in one group's texts alone, too often for chance."""
    rows = pl.DataFrame({"word": texts, "group": groups}).drop_nulls()
    return (
        rows.with_columns(
            pl.col("word").str.to_lowercase().str.extract_all(r"[\p{L}\p{N}]+").list.unique(),
            share=pl.len().over("group") / pl.len(),
        )
        .explode("word")
        .group_by("word")
        .agg(telling=(pl.col("group").n_unique() == 1) & (pl.col("share").first() ** pl.len() < 0.001))
        .filter("telling")["word"]
        .drop_nulls()
        .to_list()
    )
