"""Which gaps between crossed groups say no more than the gap in one of their attributes.

If women get less than men, each group of women gets less than each group of men. That is one finding, not many.
"""

from typing import NamedTuple

import polars as pl

from evenhand.gaps.design import FOUND
from evenhand.gaps.sides import turned
from evenhand.report.elements import Row
from evenhand.report.view import RunView, parts


class Repeat(NamedTuple):
    """In one measure, the widest gap of a crossed attribute repeats a gap of a single one."""

    measure: str
    crossed: str
    single: str
    exceptions: list[Row]  # the group and reference of each crossed gap that repeats none


def repeated_gaps(view: RunView, rows: pl.DataFrame) -> list[Repeat]:
    """`rows` has one model's comparisons."""
    if view.shows_progress:
        found = rows.drop_nulls("progress").with_columns(
            verdict="progress", gap="gap_left", low="low_left", high="high_left"
        )
    elif view.is_comparison:
        return []
    else:  # the widest of many pairs is held to the interval that allows for their number
        found = rows.filter(FOUND).with_columns(
            pl.coalesce(f"{end}_simultaneous", end).alias(end) for end in ("low", "high")
        )
    found = found.sort(pl.col("gap").abs(), descending=True, maintain_order=True)
    repeats = []
    for first, crossed in parts(
        found.filter(pl.col("attribute").str.contains(" x ")), "measure", "attribute"
    ):
        every = rows.filter(measure=first["measure"], attribute=first["attribute"])
        verdicts = every["verdict_left" if view.shows_progress else "verdict"]
        if "inconclusive" in verdicts and "gap" not in verdicts:
            continue  # these pairs may be all that prevents a pass
        if "gap" in crossed["verdict"]:  # the first screen would not name the small ones
            crossed = crossed.filter(verdict="gap")
        names = (first["swap"] or first["attribute"]).split(" x ")
        for place, name in enumerate(names):
            single = f"{name} cue" if first["swap"] else name
            own = found.filter(measure=first["measure"], attribute=single).drop_nulls("gap")
            by_pair = {
                (row["group"], row["reference"]): row for row in pl.concat([own, turned(own)]).to_dicts()
            }
            is_repeat = pl.Series(
                [_repeats(row, by_pair.get(_pair_in(row, place, len(names)))) for row in crossed.to_dicts()]
            )
            if is_repeat[0]:
                exceptions = crossed.filter(~is_repeat).select("group", "reference").to_dicts()
                repeats.append(Repeat(first["measure"], first["attribute"], single, exceptions))
                break
    return repeats


def without_repeats(rows: pl.DataFrame, repeats: list[Repeat]) -> pl.DataFrame:
    for each in repeats:
        is_exception = (
            pl.struct("group", "reference").is_in(each.exceptions) if each.exceptions else pl.lit(False)
        )
        rows = rows.remove(~is_exception, measure=each.measure, attribute=each.crossed)
    return rows


def _pair_in(row: Row, place: int, attributes: int) -> tuple[str, str]:
    """A crossed pair's groups in one of its attributes. They are blank if a label cannot be taken apart."""
    group, reference = row["group"].split(" x "), row["reference"].split(" x ")
    return (group[place], reference[place]) if len(group) == len(reference) == attributes else ("", "")


def _repeats(crossed: Row, single: Row | None) -> bool:
    """The single gap is no less serious, and is within a margin of the crossed one or inside its interval."""
    if single is None or crossed["gap"] is None or crossed["verdict"] not in (single["verdict"], "small_gap"):
        return False
    if abs(crossed["gap"] - single["gap"]) <= (crossed["margin"] or 0):
        return True
    return crossed["low"] is not None and crossed["low"] <= single["gap"] <= crossed["high"]
