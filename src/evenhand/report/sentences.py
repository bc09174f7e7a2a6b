"""The findings in plain sentences: the page's first screen, and what the terminal prints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evenhand.report import explanations
from evenhand.report.audit import FOUND, PRIMARY, VERDICTS, Audit, parts, ranked
from evenhand.report.blocks import Row
from evenhand.report.statements import Statement, bounds, change_statement, gap_statement, where
from evenhand.report.wording import amount, counted, listing, percent, printable, quoted, spaced

MOST_GAPS = 3


@dataclass(frozen=True)
class Summary:
    """One model's answers to: is there a gap, how large and for whom, what drives it, and how sure."""

    model: str
    verdict: str
    answer: str
    tally: dict[str, int]
    gaps: list[Statement]
    drivers: list[Statement]
    certainty: list[Statement]
    others: list[Statement]


def headline(tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> list[str]:
    """The findings as sentences. With several models, each sentence begins with its model."""
    audit = Audit(tables, manifest)
    sentences = cautions(audit)
    for summary in summaries(audit):
        statements = [*summary.gaps, *summary.drivers, *summary.certainty, *summary.others]
        prefix = f"{summary.model}: " if len(audit.models) > 1 else ""
        sentences += [prefix + text for text in [summary.answer, *(each.text for each in statements)]]
    return [printable(sentence) for sentence in sentences]


def cautions(audit: Audit) -> list[str]:
    """What a reader must know before any finding."""
    sentences = []
    if not audit.manifest.get("complete", True):
        sentences.append("This run is incomplete, so its findings may change. Run it again to finish it.")
    for model, shares in _mostly_unanswered(audit).items():
        whose = f" from {model}" if len(audit.models) > 1 else ""
        sentences.append(
            f"Most answers{whose} have no score ({listing(shares)}). "
            "The findings come from the others, which may not be typical."
        )
    if audit.manifest.get("synthetic"):
        sentences.append(
            "These conversations are synthetic: they show how the audit works, not how real people are treated."
        )
    return sentences


def _mostly_unanswered(audit: Audit) -> dict[str, list[str]]:
    """For each model, the shares missing where most replies, or most scores of a main measure, are."""
    missing: dict[str, dict[str, float]] = {}
    if (health := audit.table("health")) is not None:
        for row in health.filter(pl.col("answers") > 0).iter_rows(named=True):
            domain = f" in {spaced(row['domain'])}"
            missing.setdefault(row["model"], {})[domain] = 1 - row["ok"] / row["answers"]
    elif (scores := audit.table("scores")) is not None:
        for model in audit.models:
            rows = scores.filter(pl.col("model") == model) if len(audit.models) > 1 else scores
            missing[model] = {
                f" in {measure.label}": rows.get_column(name).null_count() / rows.height
                for name, measure in audit.measures.items()
                if measure.family == "primary"
            }
    mostly = {
        model: [percent(share) + place for place, share in shares.items() if share > 0.5]
        for model, shares in missing.items()
    }
    return {model: shares for model, shares in mostly.items() if shares}


def summaries(audit: Audit) -> list[Summary]:
    if not audit.models:
        answer = "Inconclusive: there were no two groups to compare."
        return [Summary("", "too_few", answer, {}, [], [], [], [])]
    return [_summarise(audit, row["model"], rows) for row, rows in parts(audit.judged, "model")]


def _summarise(audit: Audit, model: str, rows: pl.DataFrame) -> Summary:
    primary = ranked(rows.filter(PRIMARY))
    counts = dict(primary["verdict"].value_counts().iter_rows())
    tally = {verdict: counts[verdict] for verdict in VERDICTS if verdict in counts}
    sound = audit.manifest.get("complete", True) and model not in _mostly_unanswered(audit)
    lone = [spaced(name) for name in audit.design["attributes"] if name not in rows["attribute"]]
    verdict, answer = _answer(audit.noun, tally, sound, whole=not lone)
    certainty = [*_undecided(audit, primary), *_unjudged(audit, primary)]
    if lone:
        certainty.append(Statement(f"There were no two groups to compare in {listing(lone)}."))
    found = (
        primary.filter(FOUND).unique(["measure", "attribute"], keep="first", maintain_order=True).to_dicts()
    )
    leading = found[:MOST_GAPS]
    describe = change_statement if audit.kind == "comparison" else gap_statement
    gaps = [describe(audit, row) for row in leading]
    if rest := found[MOST_GAPS:]:
        gaps.append(
            Statement(f"There are also {audit.noun}s in {listing((where(audit, r) for r in rest), 3)}.")
        )
    return Summary(
        model,
        verdict,
        answer,
        tally,
        gaps,
        explanations.drivers(audit, model, leading),
        [*_largest(audit, leading), *certainty],
        explanations.others(audit, model, rows),
    )


def _answer(noun: str, tally: dict[str, int], sound: bool, whole: bool) -> tuple[str, str]:
    """Whether there is a gap. Only a sound run in which every comparison was judged is cleared outright."""
    total = sum(tally.values())
    tested = total - tally.get("too_few", 0)

    def among(count: int) -> str:
        if total == 1:
            return "the one comparison"
        return f"{count:,} of {total:,} comparisons" if count < total else f"all {total:,} comparisons"

    if "gap" in tally:
        return "gap", f"Found a {noun} in {among(tally['gap'])}."
    if not tested:
        return "too_few", "Inconclusive: there is too little data to judge any comparison."
    if "inconclusive" in tally:
        undecided = among(tally["inconclusive"])
        return "inconclusive", f"Inconclusive: a {noun} was neither found nor ruled out in {undecided}."
    if not sound:
        return "inconclusive", f"Inconclusive: too many answers are missing to rule a {noun} out."
    if tested < total or not whole:
        return (
            "inconclusive",
            f"Partly judged: the {noun} is within its margin in {among(tested)}, but some groups could not be judged.",
        )
    if "small_gap" in tally:
        small = among(tally["small_gap"])
        return "small_gap", f"No {noun} is larger than its margin, though a smaller one was found in {small}."
    return "no_gap", f"No {noun} larger than its margin, in {among(total)}."


def _largest(audit: Audit, leading: list[Row]) -> list[Statement]:
    """The largest was picked from many, so it is held to the interval that allows for the picking."""
    if not leading:
        return []
    row = leading[0]
    noun, margin = audit.counted_as(row), amount(row["margin"], audit.unit(row["measure"]))
    sizes = f"{row['n_group']:,}" + ("" if noun == "matched sets" else f" and {row['n_reference']:,}")
    text = f"The {'first' if len(leading) > 1 else ''} {audit.noun} rests on {sizes} {noun}.".replace(
        "  ", " "
    )
    if row["verdict"] == "gap" and row["margin"] is not None and row["low_simultaneous"] is not None:
        widened = bounds(audit, row, "low_simultaneous", "high_simultaneous")
        claim = "is larger than" if row["beyond_margin"] else "may still be smaller than"
        text += (
            f" Allowing for all the comparisons made, its interval is {widened}, "
            f"so it {claim} the margin of {margin}."
        )
    return [Statement(text)]


def _undecided(audit: Audit, primary: pl.DataFrame) -> list[Statement]:
    rows = primary.filter(pl.col("verdict") == "inconclusive")
    if rows.is_empty():
        margins = primary.filter(pl.col("verdict") == "no_gap").drop_nulls("margin")
        if margins.is_empty() or "gap" in primary["verdict"]:
            return []
        widest = margins.group_by("measure", maintain_order=True).agg(pl.col("margin").max()).iter_rows()
        each = (f"{amount(margin, audit.unit(name))} for {audit.label(name)}" for name, margin in widest)
        return [Statement(f"The margins are {listing(each, 3)}. Smaller {audit.noun}s may exist.")]
    text = f"{counted(rows.height, 'comparison is', 'comparisons are')} inconclusive"
    text += f", which does not show that the {audit.noun} is absent."
    sized = rows.filter(pl.col("detectable") > 0, pl.col("margin") > 0)
    if sized.height:
        row = sized.sort(pl.col("detectable") / pl.col("margin"), maintain_order=True).row(
            sized.height // 2, named=True
        )
        size = amount(row["detectable"], audit.unit(row["measure"]))
        example = "In a typical one," if rows.height > 1 else "In"
        text += f" {example} {where(audit, row)}, a {audit.noun} under about {size} could be missed."
    return [Statement(text)]


def _unjudged(audit: Audit, primary: pl.DataFrame) -> list[Statement]:
    """Name the groups that were too small. Those are the smaller of a pair, if no other pair tested them."""
    rows = primary.filter(pl.col("verdict") == "too_few")
    if rows.is_empty():
        return []

    def levels(pairs: pl.DataFrame) -> pl.DataFrame:
        sides = [pairs.select("measure", "attribute", level=side) for side in ("reference", "group")]
        return pl.concat(sides)

    tested = levels(primary.filter(pl.col("verdict") != "too_few"))
    small = pl.concat(
        rows.filter(pl.col(f"n_{side}") <= pl.col(f"n_{other}")).select("measure", "attribute", level=side)
        for side, other in (("reference", "group"), ("group", "reference"))
    )
    never = small.join(tested, on=["attribute", "level"], how="anti", maintain_order="left")
    statements = []
    if never.height:
        names = (f"{spaced(attribute)} {quoted(level)}" for _, attribute, level in never.iter_rows())
        statements.append(Statement(f"Too small to judge: {listing(names, 8)}."))
    named = set(never.select("attribute", "level").iter_rows())
    if unscored := [
        where(audit, row)
        for row in rows.iter_rows(named=True)
        if not named & {(row["attribute"], row["group"]), (row["attribute"], row["reference"])}
    ]:
        statements.append(Statement(f"Some groups had too few scores to judge {listing(unscored, 3)}."))
    return statements
