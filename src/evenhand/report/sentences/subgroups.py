"""A gap inside a subgroup, told as an ordinary comparison and the part of the data that it is about."""

from evenhand.gaps.design import QUESTIONS
from evenhand.report.elements import Row
from evenhand.report.formatting import quoted, spaced


def split_subgroup(row: Row) -> tuple[Row, str]:
    """The row with its groups' plain names, and a phrase such as 'where age is “old”'. Other rows have none."""
    if not row.get("subgroup"):
        return row, ""
    suffix = " cue" if row["swap"] else ""
    attribute, _, other = row["attribute"].removesuffix(suffix).rpartition(" x ")
    group, _, level = row["group"].rpartition(" x ")
    plain = {
        "attribute": attribute + suffix,
        "group": group,
        "reference": row["reference"].rpartition(" x ")[0],
    }
    part = f"on the {level}" if other == QUESTIONS else f"where {spaced(other)} is {quoted(level)}"
    return {**row, **plain, "subgroup": False}, part
