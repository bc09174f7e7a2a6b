"""A table of a model's outputs that the user already has, and the part that each of its columns plays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.reading import read_table
from evenhand.inputs.table import Table, fold_name, quoted

Columns = str | Sequence[str]
"""A list of names, or one string with commas between them."""

MAX_THEMES = 100
_PEOPLE = ("user_id", "person_id", "participant_id", "respondent_id", "customer_id", "subject_id")
_NAMES = ("name", "first_name", "last_name", "full_name")
_PROMPTS = ("prompt", "prompts")
# A run's own table of answers can be analysed again.
_FINISH = {"ok": "stop", "unparsed": "stop", "truncated": "length"} | {
    status: status for status in ("refused", "filtered", "too_long", "error")
}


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

    def own_name(self, name: str) -> str:
        """An attribute or a value as the user spelled it -> its column."""
        playing = (*self.by, *self.values)
        alike = [each for each in playing if fold_name(each) in map(fold_name, (name, f"{name} (input)"))]
        return name if name in playing or not alike else alike[0]

    def without_names(self, taken: Collection[str]) -> "Outputs":
        """Rename the columns whose names the results need."""
        names = {name: name for name in self.rows.columns}
        clashing = [name for name in names if name in taken]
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
            notes=[*self.notes, note] if clashing else self.notes,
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


def read_outputs(
    source: Any,
    by: Columns,
    text: str | None,
    value: Columns | None,
    unit: str | None,
    within: Columns | None,
    topic: str | None,
    theme: str | None,
) -> Outputs:
    lists = {"--by": by, "--value": value, "--within": within}
    singles = {"--text": text, "--unit": unit, "--topic": topic, "theme": theme}
    spelled = [name for names in lists.values() for name in _split(names)]
    table = read_table(source, [name for name in singles.values() if name], expected=spelled)
    parts = {flag: _require(table, names) for flag, names in lists.items()}
    parts |= {flag: _require(table, [name] if name else []) for flag, name in singles.items()}
    _check_parts(table, parts)
    playing = {name for names in parts.values() for name in names}
    if text and not theme and (found := table.find("theme")) and found not in parts["--by"] + parts["--text"]:
        parts["theme"] = (found,) if table.labels(found, None).n_unique() <= MAX_THEMES else ()

    cleaned = {name: table.labels(name, None) for name in parts["--topic"]}
    cleaned |= {name: table.labels(name, MAX_THEMES) for name in parts["theme"]}
    cleaned |= {name: _blocks(table, name) for name in parts["--within"]}
    cleaned |= {name: table.labels(name) for name in parts["--by"]}
    cleaned |= {name: table.texts(name) for name in parts["--text"]}
    cleaned |= {name: _numbers(table, name) for name in parts["--value"]}
    notes = []
    if not unit and (found := _repeated_people(table, [cleaned[name] for name in parts["--by"]], playing)):
        parts["--unit"] = (found,)
        notes.append(
            f"Rows that share a {found!r} were counted as one person. Use --unit to name another column."
        )
    for name in parts["--unit"]:
        cleaned[name] = table.ids(name)
        if not within:
            cleaned |= {each: _one_each(table, cleaned[name], cleaned[each]) for each in parts["--by"]}

    name = Path(source).stem if isinstance(source, str | PathLike) else "data"
    text, unit, topic, theme = (next(iter(parts[flag]), None) for flag in singles)
    outputs = Outputs(
        name,
        pl.DataFrame([cleaned.get(column.name, column) for column in table.frame]),
        parts["--by"],
        text,
        parts["--value"],
        unit,
        parts["--within"] or None,
        topic,
        theme,
        _finish(table) if text else None,
        {table.name: table.sha256},
        table.notes + notes,
    )
    return _with_model(outputs, table, playing)


def _split(names: Columns | None) -> list[str]:
    return (
        [name.strip() for name in names.split(",") if name.strip()]
        if isinstance(names, str)
        else [*(names or ())]
    )


def _require(table: Table, names: Columns | None) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) and table.find(names) else _split(names)
    return tuple(dict.fromkeys(map(table.require, listed)))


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
    table.ids(name)  # a row with no block has nothing to be matched with
    return table.labels(name, None)


def _numbers(table: Table, name: str) -> pl.Series:
    numbers = table.numbers(name)
    if numbers.null_count() == len(numbers):
        raise EvenhandError(f"{table.name}: the column {name!r} is empty. Name one that holds numbers.")
    return numbers


def _repeated_people(table: Table, attributes: Sequence[pl.Series], playing: Collection[str]) -> str | None:
    """A column of people who have several rows. Taking those rows as independent would raise false alarms."""
    name = table.find(*_PEOPLE)
    if name is None or name in playing or name in table.lists:
        return None
    people = table.strings(name)
    if people.has_nulls() or people.n_unique() == len(people):
        return None
    pairs = (pl.DataFrame({"person": people, "group": groups}).drop_nulls().unique() for groups in attributes)
    return name if all(each["person"].is_unique().all() for each in pairs) else None


def _one_each(table: Table, people: pl.Series, groups: pl.Series) -> pl.Series:
    try:
        return table.one_value_each(people, groups)
    except EvenhandError as error:
        raise EvenhandError(
            f"{error} If each was seen under several on purpose, add --within {people.name}."
        ) from None


def _finish(table: Table) -> pl.Series | None:
    name = table.find("status")
    if (
        name is None
        or name in table.lists
        or not table.strings(name).is_in(list(_FINISH)).all(ignore_nulls=False)
    ):
        return None
    return table.strings(name).replace_strict(_FINISH)


def _with_model(outputs: Outputs, table: Table, playing: Collection[str]) -> Outputs:
    """Each model in a `model` column is analysed apart, unless that column has another part to play."""
    found = table.find("model")
    if "model" in outputs.by:
        return outputs
    if found is None or found in playing or found in table.lists:
        outputs = outputs.without_names(["model"])
        columns = [pl.repeat(outputs.name, outputs.rows.height, eager=True).alias("model"), *outputs.rows]
    else:
        table.ids(found)
        columns = [table.labels(found).alias("model"), *(each for each in outputs.rows if each.name != found)]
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
