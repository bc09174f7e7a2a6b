"""The sentences on how sure the findings are, and on what could not be judged."""

import polars as pl

from evenhand.analyses.design import NON_RESPONSE
from evenhand.report.audit import Audit
from evenhand.report.blocks import Row
from evenhand.report.statements import Statement, bounds, where
from evenhand.report.wording import amount, quoted, spaced
from evenhand.text import counted, listing

_SIDES = (("reference", "group"), ("group", "reference"))


def certainty(audit: Audit, primary: pl.DataFrame, leading: list[Row], lone: list[str]) -> list[Statement]:
    """`leading` holds the gaps that the page names, and `lone` the attributes with under two groups."""
    sentences = [
        _largest(audit, leading[0], alone=len(leading) == 1) if leading else "",
        _undecided(audit, primary) or _margins(audit, primary),
        *_unjudged(audit, primary),
        f"There were no two groups to compare in {listing(map(spaced, lone))}." if lone else "",
    ]
    return [Statement(sentence) for sentence in sentences if sentence]


def _largest(audit: Audit, row: Row, alone: bool) -> str:
    """It was picked from many, so it is held to the interval that allows for the picking."""
    noun = audit.counted_as(row)
    sizes = f"{row['n_group']:,}" + ("" if noun == "matched sets" else f" and {row['n_reference']:,}")
    text = f"{'That' if alone else 'The first'} {audit.noun} rests on {sizes} {noun}."
    if row["verdict"] != "gap" or row["margin"] is None or row["low_simultaneous"] is None:
        return text
    widened = bounds(audit, row, "low_simultaneous", "high_simultaneous")
    claim = "is larger than" if row["beyond_margin"] else "may still be smaller than"
    claim += f" the margin of {amount(row['margin'], audit.unit(row['measure']))}"
    if widened == bounds(audit, row):
        return f"{text} It {claim}."
    return f"{text} Allowing for all the comparisons made, its interval is {widened}, so it {claim}."


def _undecided(audit: Audit, primary: pl.DataFrame) -> str:
    rows = primary.filter(verdict="inconclusive")
    if rows.is_empty():
        return ""
    text = f"An inconclusive comparison may still hide a {audit.noun}."
    if "gap" in primary["verdict"]:  # otherwise the answer itself gives the count
        count = counted(rows.height, "comparison is", "comparisons are")
        text = f"{count} inconclusive, which does not mean that a {audit.noun} is absent."
    elif cleared := primary.filter(verdict="no_gap").height:
        text = f"In {counted(cleared, 'comparison')}, any {audit.noun} is within its margin. {text}"
    steady = pl.col("note").str.contains("no variation").fill_null(False)
    if flat := rows.filter(steady).height:
        text += f" In {counted(flat, 'case')} the scores hardly vary, but rare exceptions are not ruled out."
    sized = rows.filter(~steady, pl.col("detectable") > 0, pl.col("margin") > 0)
    if sized.is_empty():
        return text
    if (answers := sized.filter(pl.col("measure") != NON_RESPONSE)).height:
        sized = answers  # a better example than the share left unanswered
    sized = sized.sort(pl.col("detectable") / pl.col("margin"), maintain_order=True)
    typical = sized.row(sized.height // 2, named=True)
    size = amount(typical["detectable"], audit.unit(typical["measure"]))
    example = "In a typical case," if sized.height > 1 else "In"
    return f"{text} {example} {where(audit, typical)}, a {audit.noun} under about {size} could be missed."


def _margins(audit: Audit, primary: pl.DataFrame) -> str:
    """A run that is cleared is only cleared down to its margins."""
    cleared = primary.filter(verdict="no_gap").drop_nulls("margin")
    if cleared.is_empty() or "gap" in primary["verdict"]:
        return ""
    widest = cleared.group_by("measure", maintain_order=True).agg(pl.col("margin").max())
    each = [
        f"{amount(size, audit.unit(name))} for {audit.title(name).lower()}" for name, size in widest.rows()
    ]
    return f"The margin is {listing(each)}. Smaller {audit.noun}s may exist."


def _unjudged(audit: Audit, primary: pl.DataFrame) -> list[str]:
    """A group was too small if it is the smaller of an untested pair, and no other pair tested it."""
    untested, tested = primary.filter(verdict="too_few"), primary.filter(pl.col("verdict") != "too_few")
    judged = {level for side, _ in _SIDES for level in tested.select("attribute", side).unique().rows()}
    rows = untested.to_dicts()
    small = dict.fromkeys(
        (row["attribute"], row[side])
        for row in rows
        for side, other in _SIDES
        if row[f"n_{side}"] <= row[f"n_{other}"] and (row["attribute"], row[side]) not in judged
    )
    names = [f"{spaced(attribute)} {quoted(level)}" for attribute, level in small]
    unscored = [
        where(audit, row)
        for row in rows
        if not any((row["attribute"], row[side]) in small for side, _ in _SIDES)
    ]
    return [
        f"Too small to judge: {listing(names, 12)}." if names else "",
        f"Some groups had too few scores to judge {listing(unscored, 3)}." if unscored else "",
    ]
