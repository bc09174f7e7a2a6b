"""Which rows are one person's, when the user has not said. `run` and `analyze` share this rule.

Testing one person's rows as if they were strangers' finds gaps that are not there. A column's name is only
part of the evidence: under any name, a person's id repeats inside one group, while a region spans the groups.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import polars as pl
from scipy.special import bdtr

from evenhand.inputs.tables.table import Table, fold_name, quoted

_PERSON = (
    "user|person|participant|respondent|customer|subject|employee|applicant|candidate|patient|student|client"
    "|member|worker|borrower|claimant|annotator"
)
_ID = "id|uid|uuid|guid|identifier|key|no|nr|num|number|ref|hash|email"
# Such a column describes people, even where each of its values falls in one group.
_DESCRIPTION = (
    "region|country|state|city|county|zip|postcode|location|site|branch|store|office|language|nationality"
    "|job|occupation|role|title|department|team|industry|grade|level|education|topic|theme|domain|category"
    "|type|product|plan|channel|model|status|age|year|month|date|day|time|timestamp|birth|pronouns?|gender|sex"
    "|ethnicity|race|religion|salary|income|pay|amount|price|score|rating|count|length|tokens|decision"
)
_MANY_VALUES = 10
_MANY_BLOCKS = 20
_LONGEST_ID = 100  # characters
_MOST_WORDS_IN_ID = 4

_Kind = Literal["person", "id", "other", "description"]
_KINDS = get_args(_Kind)


@dataclass(frozen=True)
class Settings:
    """How the command at hand spells the options that settle who the people are."""

    unit: str
    independent: str

    def if_wrong(self, guess: str) -> str:
        return (
            f"If {guess!r} does not name people, use {self.unit} to name another column, or {self.independent} "
            "if every row stands alone."
        )


@dataclass(frozen=True)
class People:
    unit: str | None = None
    matched: bool = False  # each of the unit's values was seen under every group
    assumptions: list[str] = field(default_factory=list)


def possible_ids(table: Table, taken: Sequence[str | None]) -> pl.DataFrame:
    """The columns that have no other part to play and could hold ids, as strings."""
    columns = []
    for column in table.frame:
        is_fraction = column.dtype.is_float() and not (column % 1 == 0).all()
        if column.name in taken or is_fraction or column.dtype in (pl.Boolean, pl.Binary, pl.Null):
            continue
        # Of two columns with one name, the first is looked at. Only choosing it is an error.
        ids = replace(table, repeated=set()).keys(column.name)
        is_prose = (ids.str.len_chars() > _LONGEST_ID) | (ids.str.count_matches(" ") >= _MOST_WORDS_IN_ID)
        is_decimal = ids.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$")
        if _kind(ids) in ("person", "id") or 2 * (is_prose | is_decimal).sum() < ids.count():
            columns.append(ids)
    return pl.DataFrame(columns)


def find_people(
    columns: pl.DataFrame, attributes: Sequence[pl.Series], settings: Settings, *, can_match: bool
) -> People:
    """Choose among `columns`. `can_match` says whether people may be compared with themselves."""
    filled = [ids for ids in columns if ids.drop_nulls().n_unique() > 1]
    repeating = [ids for ids in filled if ids.drop_nulls().is_duplicated().any()]
    if not repeating:
        return People()
    # Where a person's id is on every row and never repeats, it takes more to show that rows belong together.
    all_differ = any(names_people(ids) and ids.drop_nulls().n_unique() == len(ids) for ids in filled)
    roles = [(ids, _role(ids, attributes, all_differ)) for ids in repeating]
    # The fewest values come first, since sessions lie inside people.
    roles.sort(key=lambda each: (_KINDS.index(_kind(each[0])), each[1] != "people", each[0].n_unique()))
    for ids, role in roles:
        if role == "matched" and can_match:
            said = f"Each {ids.name!r} has rows in every group, so the groups were compared inside each."
            return People(ids.name, True, [f"{said} {settings.if_wrong(ids.name)}"])
        if role in ("people", "inconsistent") or (role == "matched" and names_people(ids)):
            said = f"Rows that share a value of {ids.name!r} were counted as one person."
            return People(ids.name, False, [f"{said} {settings.if_wrong(ids.name)}"])
    if doubtful := [ids.name for ids, role in roles if role != "ordinary"]:
        said = (
            f"Values repeat in {quoted(doubtful, 5)}, but rows that share one were not counted as one person. "
            f"If they are, name that column with {settings.unit}. If not, confirm it with {settings.independent}."
        )
        return People(assumptions=[said])
    return People()


def names_people(ids: pl.Series) -> bool:
    return _kind(ids) == "person"


def _kind(ids: pl.Series) -> _Kind:
    """What a column's name says of it."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", ids.name)).lower()
    if re.fullmatch(rf"(.* )?({_PERSON}) ?({_ID})", words) or fold_name(ids.name) == "username":
        return "person"
    if re.fullmatch(_PERSON, words) and ids.n_unique() >= _MANY_VALUES:  # `customer` may be new or returning
        return "person"
    if re.fullmatch(rf"(.* )?({_DESCRIPTION})( ({_ID}|code|name))?", words):
        return "description"
    return "id" if re.fullmatch(rf"(.* )?({_ID})", words) else "other"


def _role(
    ids: pl.Series, attributes: Sequence[pl.Series], all_differ: bool
) -> Literal["people", "matched", "inconsistent", "doubtful", "ordinary"]:
    """`inconsistent` is a person's id that spans groups in no pattern, which the caller will have to refuse."""
    kind, values = _kind(ids), ids.drop_nulls().n_unique()
    if kind != "person" and 2 * ids.count() < len(ids):
        return "ordinary"
    spanned = [groups for groups in attributes if _spans(ids, groups)]
    if kind == "person" and not spanned:
        return "people"
    enough_blocks = kind == "person" or values >= (_MANY_VALUES if kind == "id" else _MANY_BLOCKS)
    if kind != "description" and spanned and enough_blocks and _is_balanced(ids, spanned):
        return "matched"

    nested = [groups for groups in attributes if _keeps_to_one_group(ids, groups)]
    if kind == "person":
        return "people" if nested else "doubtful" if all_differ else "inconsistent"
    if not nested:
        return "doubtful" if kind == "id" else "ordinary"
    if values <= _side_by_side(nested).drop_nulls().n_unique():
        return "ordinary"  # the groups again, under other labels
    if kind == "id":
        return "people"
    spans_freely = bool({groups.name for groups in spanned} - {groups.name for groups in nested})
    if kind == "description" or all_differ or spans_freely:
        return "doubtful"
    if spanned and fold_name(ids.name) in ("firstname", "givenname"):
        return "doubtful"  # strangers share first names, and a few names are in every group
    most_groups = max(groups.drop_nulls().n_unique() for groups in nested)
    return "people" if values >= min(3 * most_groups, _MANY_VALUES) else "doubtful"


def _side_by_side(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def _cells(ids: pl.Series, attributes: Sequence[pl.Series]) -> pl.DataFrame:
    """How many `rows` each `id` has in each combination of groups."""
    rows = _side_by_side(attributes).with_columns(id=ids).drop_nulls()
    return rows.group_by(rows.columns).len("rows").cast({"rows": pl.Float64})


def _spans(ids: pl.Series, groups: pl.Series) -> bool:
    return bool(_cells(ids, [groups])["id"].is_duplicated().any())


def _is_balanced(ids: pl.Series, attributes: Sequence[pl.Series]) -> bool:
    """Whether every id has as many rows in each group. Matching on it then cannot explain a gap away."""
    combinations = math.prod(groups.drop_nulls().n_unique() for groups in attributes)
    even = (pl.len() == combinations) & (pl.col("rows").n_unique() == 1)
    return not ids.has_nulls() and bool(_cells(ids, attributes).group_by("id").agg(even=even)["even"].all())


def _keeps_to_one_group(ids: pl.Series, groups: pl.Series) -> bool:
    """Whether rows that share an id nearly always share a group, and too often for chance."""
    cells, rows = _cells(ids, [groups]), pl.col("rows")
    each = cells.group_by("id").agg(size=rows.sum(), same=(rows * (rows - 1)).sum())
    repeats = int(each["size"].sum()) - each.height
    if not repeats:
        return False
    differing = repeats - float((each["same"] / each["size"]).sum())
    sizes = cells.group_by("0").agg(rows.sum())["rows"].to_numpy()
    chance = 1 - ((sizes / sizes.sum()) ** 2).sum()  # that two rows drawn at random differ in group
    return bool(differing <= 0.2 * chance * repeats and bdtr(round(differing), repeats, chance) < 0.001)
