"""The sentences on impact ratios, and on whether a finding holds under every wording."""

import math

import polars as pl

from evenhand.report.crossed import Repeat, without_repeats
from evenhand.report.elements import Row
from evenhand.report.formatting import amount, percent, quoted, spaced
from evenhand.report.sentences.statements import Statement, between
from evenhand.report.view import RunView, parts
from evenhand.strings import listing

MOST_RATIOS = 3


def two_decimals(ratio: float, up: bool = False) -> str:
    """Rounded down, so that 0.797 does not seem to meet a margin of 0.8. The top of an interval is rounded up."""
    return f"{(math.ceil if up else math.floor)(round(100 * ratio, 6)) / 100:.2f}"


def ratio_interval(row: Row) -> str:
    return f"{two_decimals(row['low'])} to {two_decimals(row['high'], up=True)}"


def ratio_verdict(row: Row) -> str:
    margin = f"{row['margin']:g}"
    names = {
        "pass": f"Meets {margin}",
        "fail": f"Under {margin}",
        "inconclusive": "Inconclusive",
        "too_few": "Too few",
    }
    return names[row["verdict"]]


def lowest_first(ratios: pl.DataFrame) -> pl.DataFrame:
    """Failures, then those that are undecided, and then passes."""
    verdict = pl.col("verdict")
    return ratios.sort(
        verdict != "fail", verdict == "pass", "ratio", "low", nulls_last=True, maintain_order=True
    )


def ratio_statements(view: RunView, model: str, repeats: list[Repeat]) -> list[Statement]:
    """The failing ratios, whether or not they decide. With none, the lowest of those that decide."""
    ratios = lowest_first(view.ratios.filter("compared", model=model))
    failing = ratios.filter(verdict="fail").unique(
        ["measure", "attribute"], keep="first", maintain_order=True
    )
    failing = failing.sort(~pl.col("decides"), maintain_order=True)
    places = set(failing["measure", "attribute"].rows())
    repeats = [each for each in repeats if (each.measure, each.single) in places]
    rows = without_repeats(failing, repeats).head(MOST_RATIOS).to_dicts()
    rows = rows or ratios.filter("required").drop_nulls(["ratio", "low"]).sort("ratio").head(1).to_dicts()
    statements = [_ratio_statement(view, row) for row in rows]
    if rest := [_place(row) for row in failing.to_dicts() if row not in rows]:
        statements.append(Statement(f"An impact ratio also falls short in {listing(rest, 3)}."))
    return statements


def _place(row: Row) -> str:
    return f"{quoted(row['measure'])} by {spaced(row['attribute'])}"


def _ratio_statement(view: RunView, row: Row) -> Statement:
    opening = f"In {_place(row)}, "
    if row["verdict"] != "fail":
        size = two_decimals(row["ratio"])
        interval = f"{view.level} interval {ratio_interval(row)}"
        return Statement(
            f"{opening}the lowest impact ratio is {size}, for {quoted(row['group'])}; {interval}.", size
        )
    if row["ratio"] is None:
        size = f"under {row['margin']:g}"
        return Statement(f"{opening}{quoted(row['group'])} has an impact ratio {size}.", size)
    size = f"impact ratio of {two_decimals(row['ratio'])}"
    keys = {key: row[key] for key in ("model", "measure", "attribute")}
    highest = view.ratios.filter(**keys, group=row["reference"])["rate"].item()
    chosen = "is selected" if view.unit(row["measure"]) == "rate" else "scores above the median"
    return Statement(
        f"{opening}{quoted(row['group'])} {chosen} {percent(row['rate'])} of the time and "
        f"{quoted(row['reference'])} {percent(highest)}: an {size}, which is under {row['margin']:g}; "
        f"{view.level} interval {ratio_interval(row)}.",
        size,
    )


def disagreements(view: RunView, model: str) -> list[Statement]:
    """The clearest case of wordings that give different gaps, and where the others are."""
    table = view.table("wording_gaps", model)
    if table is None or (differing := table.filter("differs").sort("p", maintain_order=True)).is_empty():
        return []
    first = differing.row(0, named=True)
    pair = table.filter(**{key: first[key] for key in ("measure", "attribute", "group", "reference")})
    ends = pair.drop_nulls("gap").sort("gap")[[0, -1]].to_dicts()
    sizes = " and ".join(
        f"{amount(row['gap'], view.unit(row['measure']), signed=True)} under prompt {row['wording']}"
        for row in ends
    )
    stress = "The wordings of the prompt disagree"
    text = (
        f"{stress}: in {quoted(first['measure'])}, the gap between {between(first)} is {sizes}. "
        "Audit the wording that you will use on its own."
    )
    if rest := [_place(row) for row, _ in parts(differing, "measure", "attribute")][1:]:
        text += f" They also disagree in {listing(rest, 3)}."
    return [Statement(text, stress)]
