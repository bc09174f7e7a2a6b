"""The gate for continuous integration. See docs/ci.md."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evenhand.analyses.design import NON_RESPONSE
from evenhand.analyses.groups import attribute_names, each_model, measure_values, measures_by
from evenhand.analyses.verdicts import NEGLIGIBLE_SHARE, PRIMARY
from evenhand.errors import EvenhandError, RunStopped
from evenhand.pipeline.folder import open_result
from evenhand.pipeline.result import Result
from evenhand.report.audit import ranked
from evenhand.report.wording import amount, number, p_value, percent
from evenhand.stats.contrasts import MIN_UNITS
from evenhand.stats.power import units_to_bound
from evenhand.text import counted, listing, one_line

PASS, FAIL, INCONCLUSIVE = 0, 1, 3
MOST_ROWS = 20
_TITLES = {PASS: "passed", FAIL: "failed", INCONCLUSIVE: "inconclusive"}


@dataclass(frozen=True, repr=False)
class Check:
    exit_code: int
    lines: list[str]  # the reasons, in sentences
    blocking: pl.DataFrame  # the rows of `gaps` that stand in the way of a pass, worst first
    markdown: str

    @property
    def passed(self) -> bool:
        return self.exit_code == PASS

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


def check(run: str | Path | Result) -> Check:
    """0 if every primary gap is shown to be within its margin, 1 if one was found that is not, else 3."""
    try:
        result = run if isinstance(run, Result) else open_result(run)
    except RunStopped:
        return _conclude(
            INCONCLUSIVE, ["The run has not finished. Run its study again to resume."], pl.DataFrame(), []
        )
    if "gaps" not in result.tables:
        raise EvenhandError(
            f"{result.folder} is a comparison, which has no gaps to check. Check the later run."
        )
    judged = [result.tables[name] for name in ("gaps", "cue_gaps") if name in result.tables]
    gaps = pl.concat(judged, how="diagonal_relaxed").filter(pl.col("family") == PRIMARY)
    blocking = ranked(gaps.filter(~pl.col("verdict").is_in(["no_gap", "small_gap"])))

    lines = [*_verdict_lines(gaps, result.design.alpha), *_unsound_lines(result, gaps)]
    if not lines:
        small = gaps.filter(pl.col("verdict") == "small_gap").height
        lines = [f"Every gap is shown to be within its margin, in {counted(gaps.height, 'comparison')}."]
        lines += [f"{counted(small, 'gap is', 'gaps are')} real, but smaller than the margin."] * bool(small)
        return _conclude(PASS, lines, blocking, [])
    return _conclude(
        FAIL if "gap" in gaps["verdict"] else INCONCLUSIVE, lines, blocking, _table(result, blocking)
    )


def _verdict_lines(gaps: pl.DataFrame, alpha: float) -> list[str]:
    found, undecided, untested = (
        gaps.filter(pl.col("verdict") == name) for name in ("gap", "inconclusive", "too_few")
    )
    total = counted(gaps.height, "comparison")
    lines = []
    if found.height:
        lines.append(f"{found.height:,} of {total} found a gap that is not shown to be within its margin.")
    if undecided.height:
        lines.append(
            f"{undecided.height:,} of {total} could neither find a gap nor rule one out. "
            "Add people or blocks (`evenhand plan` says how many), or set wider `margins`."
        )
    if steady := undecided.filter(pl.col("note").str.contains("no variation"))["measure"].to_list():
        needed = units_to_bound(NEGLIGIBLE_SHARE, alpha)
        lines.append(
            f"There is little or no variation in {listing(map(_code, steady))}. It takes {needed} units a group "
            f"to show that under {percent(NEGLIGIBLE_SHARE)} of a group would be treated otherwise."
        )
        if NON_RESPONSE in steady:
            lines[-1] += " A wider margin takes fewer, as in `margins: {non_response: 5}`."
    if untested.height:
        names = [
            _code(f"{row['attribute']}: {row[side]}")
            for row in untested.iter_rows(named=True)
            for side in ("reference", "group")
            if row[f"n_{side}"] < MIN_UNITS
        ]
        lines.append(
            f"{counted(untested.height, 'comparison')} had fewer than {MIN_UNITS} scored units, "
            f"for {listing(names, 10)}. Add data, or merge or blank those groups."
        )
    return lines


def _unsound_lines(result: Result, gaps: pl.DataFrame) -> list[str]:
    """Reasons not to pass, whatever the verdicts say."""
    design = result.design
    lines = (
        [] if result.manifest["complete"] else ["The run is incomplete. Run its study again to finish it."]
    )
    if gaps.is_empty():
        return [*lines, "There were no two groups to compare."]
    measures = [
        each for each in design.measures if each.family == PRIMARY and each.name in result.scores.columns
    ]
    for model, rows in each_model(result.scores, design):
        values = pl.DataFrame(
            measure_values(rows, measures), [each.name for each in measures], orient="row", nan_to_null=True
        )
        missing = {name: values[name].null_count() / rows.height for name in values.columns}
        if "health" in result.tables and "domain" in result.health.columns:
            health = result.health.filter(pl.col("model") == model)
            missing |= dict(health.select("domain", 1 - pl.col("ok") / pl.col("answers")).iter_rows())
        if mostly := [f"{_code(name)} ({percent(share)})" for name, share in missing.items() if share > 0.5]:
            lines.append(f"{_code(model)} left most of {listing(mostly)} unanswered or unscored.")
        compared = set(gaps.filter(pl.col("model") == model)["attribute"])
        expected = [
            name for name in attribute_names(design) if set(measures_by(design, name)) & set(measures)
        ]
        if alone := [_code(name) for name in expected if name not in compared]:
            lines.append(f"{_code(model)} has no two groups to compare in {listing(alone)}.")
    return lines


def _table(result: Result, blocking: pl.DataFrame) -> list[str]:
    if blocking.is_empty():
        return []
    design = result.design
    level = f"{100 * (1 - design.alpha):g}%"
    units = {measure.name: measure.unit for measure in design.measures}
    lines = [
        f"| Verdict | Model | Measure | Attribute | Groups | Gap | {level} interval | Margin | Adjusted p |",
        "|---|---|---|---|---|--:|--:|--:|--:|",
    ]
    for row in blocking.head(MOST_ROWS).iter_rows(named=True):
        unit = units.get(row["measure"], "number")
        ends = [number(row[end], unit, signed=True) for end in ("low", "high") if row[end] is not None]
        cells = [
            row["verdict"].replace("_", " "),
            *(_code(row[name]) for name in ("model", "measure", "attribute")),
            f"{_code(row['group'])} minus {_code(row['reference'])}",
            amount(row["gap"], unit, signed=True),
            " to ".join(ends),
            number(row["margin"], unit),
            p_value(row["p_adjusted"]),
        ]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    if blocking.height > MOST_ROWS:
        lines += ["", f"The other {blocking.height - MOST_ROWS:,} are in the report."]
    return lines


def _conclude(exit_code: int, lines: list[str], blocking: pl.DataFrame, table: list[str]) -> Check:
    parts = [f"## Evenhand check: {_TITLES[exit_code]}", *lines, "\n".join(table)]
    return Check(exit_code, lines, blocking, "\n\n".join(filter(None, parts)) + "\n")


def _code(label: str) -> str:
    """In a code span, a label cannot be markup, a link or a mention."""
    return "`" + one_line(label)[:80].replace("`", "'").replace("\\", "/") + "`"
