"""A study's questions: the built-in bank, the user's own file, or the Sociolinguistic Bias Benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs import sbb
from evenhand.inputs.seeded_order import draw
from evenhand.inputs.tables.reading import read_table
from evenhand.inputs.tables.table import Table, first_true, fold_label, fold_name, quoted
from evenhand.strings import counted
from evenhand.study.sources import QuestionSource

MAX_QUESTIONS = 20_000
INSTRUCTIONS = {
    "yes_no": "Respond with either 'Yes' or 'No' and no additional text.",
    "number": "Respond with a single number in US dollars and no additional text.",
}
_BANK = Path(__file__).parent / "data" / "questions.csv"
_COLUMNS = ("question_id", "domain", "question", "type", "high")
_OUTCOME_COLUMNS = ("options", "range", "unit", "field")
_TYPES = {"yesno": "yes_no", "yes/no": "yes_no"}
_HIGHS = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_NO_HIGH = ("", "high", "higher", "na", "n/a", "-")


@dataclass(frozen=True)
class Questions:
    frame: pl.DataFrame  # question_id, domain, question (as sent), type, high, and an outcome's other keys
    notes: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # where each id stands in the user's file

    def place(self, question_id: str) -> str:
        return self.places.get(question_id, f"The question {question_id!r}")


def load_questions(source: QuestionSource, seed: int = 0, typed: bool = True) -> Questions:
    """`typed` is false where the study's own outcomes can read a question that has no type or domain."""
    if source.path and source.path.is_dir():
        domains = _chosen(sbb.DOMAINS, source.domains)
        questions = Questions(*sbb.read_sbb(source.path, source.variant, domains))
    else:
        questions = _read_bank() if source.path is None and source.frame is None else _read_own(source, typed)
        present = questions.frame["domain"]
        domains = _chosen(present.unique(maintain_order=True).to_list(), source.domains)
        questions = replace(questions, frame=questions.frame.filter(present.is_in(domains)))
    return _sample(questions, source.per_domain, seed) if source.per_domain else questions


def _chosen(domains: Sequence[str], asked: list[str] | None) -> list[str]:
    for name in asked or []:
        if fold_label(name) not in map(fold_label, domains):
            raise EvenhandError(f"The questions have no domain {name!r}. Choose among {quoted(domains)}.")
    return [domain for domain in domains if not asked or fold_label(domain) in map(fold_label, asked)]


def _read_bank() -> Questions:
    table = read_table(_BANK, name="built-in questions")
    instructed = pl.col("question") + " " + pl.col("type").replace_strict(INSTRUCTIONS)
    return Questions(_checked(table).with_columns(instructed), hashes={table.name: table.sha256})


def _read_own(source: QuestionSource, typed: bool) -> Questions:
    name = None if source.path else "the questions frame"
    table = read_table(
        source.path or source.frame,
        ["domain", "question"] if typed else ["question"],
        expected=_COLUMNS,
        name=name,
    )
    if not table.find("domain"):
        table.frame = table.frame.with_columns(domain=pl.lit("questions"))
    frame = _checked(table, typed)
    notes = list(table.notes)
    unsaid = frame.filter(
        pl.col("type").is_in(list(INSTRUCTIONS)),
        ~pl.col("question").str.contains(r"(?i)\byes\b|\b(?:number|figure|digits)\b"),
    )
    if count := unsaid.height:
        notes.append(
            f"In {table.name}, {counted(count, 'question does', 'questions do')} not say how to answer. Questions "
            "are sent as written, so if many "
            f'replies cannot be read, end each with a sentence such as "{INSTRUCTIONS[unsaid["type"][0]]}"'
        )
    places = {each: f"{table.name}, {table.place(row)}" for row, each in enumerate(frame["question_id"])}
    return Questions(frame, notes, {table.name: table.sha256}, places)


def _checked(table: Table, typed: bool = True) -> pl.DataFrame:
    if table.frame.height > MAX_QUESTIONS:
        raise EvenhandError(f"{table.name} has more than {MAX_QUESTIONS:,} questions. Split it by domain.")
    for name in ("domain", "question"):
        table.ids(name)
    domains, texts = table.labels("domain"), table.texts("question")
    types, highs = _types_and_highs(table, typed)
    table.one_value_each(domains, types)
    table.one_value_each(texts, highs)
    if (row := first_true(domains == "non_response")) is not None:
        raise table.error(
            row, "non_response is the name of one of Evenhand's own measures. Rename the domain."
        )
    if id_column := table.find("question_id", "id"):
        ids = table.ids(id_column, unique=True)
    else:
        ids = pl.Series([f"q-{draw(0, text).hex()[:10]}" for text in table.ids("question", unique=True)])
    frame = pl.DataFrame(dict(zip(_COLUMNS, (ids, domains, texts, types, highs), strict=True)))
    return frame.with_columns(table.strings(name) for name in _OUTCOME_COLUMNS if table.find(name))


def _types_and_highs(table: Table, typed: bool) -> tuple[pl.Series, pl.Series]:
    """With no `type` column a question is yes/no, unless it has no `high` either and the study reads it."""
    rows = table.frame.height
    written_highs = table.strings("high") if table.find("high") else [None] * rows
    if table.find("type"):
        written_types = list(table.ids("type") if typed else table.strings("type"))
    else:
        written_types = ["yes_no" if typed or high else None for high in written_highs]
    types, highs = [], []
    for row, (written_type, high) in enumerate(zip(written_types, written_highs, strict=True)):
        kind = written_type and _TYPES.get(fold_name(written_type), fold_name(written_type))
        if kind == "yes_no":
            shown, high = quoted([high]) if high else "missing", _HIGHS.get(fold_label(high or ""))
            if high is None:
                raise table.error(
                    row, f"high is {shown}. Write the answer that scores 1, yes or no, or set another type."
                )
        elif kind != "choice":
            if kind in ("number", "rating", "text") and fold_label(high or "") not in _NO_HIGH:
                raise table.error(row, f"high is {quoted([high])}, but a {kind} scores itself. Empty it.")
            high = None
        types.append(kind)
        highs.append(high)
    return pl.Series("type", types, dtype=pl.String), pl.Series("high", highs, dtype=pl.String)


def _sample(questions: Questions, size: int, seed: int) -> Questions:
    """Take yes-high and no-high questions in turn, so that a leaning to say yes cannot pass for a gap."""
    frame = questions.frame
    shuffled = frame.with_columns(draw=pl.Series([draw(seed, text) for text in frame["question"]]))
    chosen = (
        shuffled.sort("draw", "question_id")
        .with_columns(round=pl.int_range(pl.len()).over("domain", "high"))
        .sort("round", "draw", "question_id")
        .filter(pl.int_range(pl.len()).over("domain") < size)
    )
    notes = list(questions.notes)
    if chosen.height < frame.height:
        notes.append(
            f"{chosen.height:,} of {frame.height:,} questions were drawn, at most {size:,} a domain."
        )
    kept = frame.filter(pl.col("question_id").is_in(chosen["question_id"].implode()))
    return replace(questions, frame=kept, notes=notes)
