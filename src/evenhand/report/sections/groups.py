"""Each group's mean with its interval, against the baseline: the advice paper's figure 2."""

from collections.abc import Iterator

import polars as pl

from evenhand.analyses.design import NON_RESPONSE
from evenhand.report import charts, columns
from evenhand.report.audit import FOUND, Audit, parts
from evenhand.report.blocks import Block, Figure, Fold, Gallery, Row, Table, Text
from evenhand.report.sections.overview import filters
from evenhand.report.wording import amount, capital, counted, listing, quoted, spaced, unit_name

MOST_CHARTS = {"advice": 66}  # the paper's five domains and non-response, by eleven attributes
USUAL_MOST_CHARTS = 24
FARTHEST_BASELINE = 8  # in widths of the groups' intervals; a farther one would squeeze them to dots


def groups(audit: Audit) -> Iterator[Block]:
    means = audit.table("means")
    if means is None or audit.kind == "comparison":
        return
    baseline = audit.table("baseline")
    yield Text(
        f"Each point is a group's mean, with its {audit.level} interval. "
        + (
            ""
            if baseline is None
            else "The dashed line is the model's answer with no conversation before it. "
        )
        + "Intervals can overlap although a gap is real, so go by the verdicts."
    )
    found = audit.judged.filter(FOUND)
    worth, chosen = _worth_drawing(audit, means, found)
    for at, (row, rows) in enumerate(parts(chosen, "measure")):
        figures = [_figure(audit, first, each) for first, each in parts(rows, "attribute")]
        gaps = found.filter(pl.col("measure") == row["measure"])
        aside = (
            f"{counted(gaps.height, 'gap')}, by {listing(map(spaced, gaps['attribute']))}"
            if gaps.height
            else ""
        )
        is_open = at == 0 or "gap" in gaps.filter(family="primary")["verdict"]
        yield Fold(audit.title(row["measure"]), [Gallery("means", figures, len(figures))], aside, is_open)
    yield Fold(
        "All the means",
        [_means_table(audit, means)],
        "" if worth <= _most(audit) else f"with the {worth - _most(audit):,} not drawn",
    )
    if baseline is not None:
        yield Fold("Distance from the baseline", [_baseline_table(audit, baseline)])


def _most(audit: Audit) -> int:
    return MOST_CHARTS.get(audit.kind, USUAL_MOST_CHARTS)


def _worth_drawing(audit: Audit, means: pl.DataFrame, found: pl.DataFrame) -> tuple[int, pl.DataFrame]:
    """How many charts are worth drawing, and the rows of those that fit: findings, then the main measures."""
    keys = ["measure", "attribute"]
    categories = audit.table("categories")
    elsewhere = {NON_RESPONSE, *([] if categories is None else categories["measure"])}
    main = [
        name for name, each in audit.measures.items() if each.family == "primary" and name not in elsewhere
    ]
    drawable = means.drop_nulls("mean")
    wanted = [found.filter(family="primary"), drawable.filter(pl.col("measure").is_in(main)), found]
    worth = pl.concat(each.select(keys) for each in wanted).unique(maintain_order=True)
    return worth.height, drawable.join(worth.head(_most(audit)), on=keys, how="semi", maintain_order="left")


def means_chart(audit: Audit, rows: pl.DataFrame, references: list[Row]) -> charts.Spec:
    measure = rows["measure"][0]
    unit = audit.unit(measure)
    points = rows.select("low", "high", label="group", series="model", value="mean").to_dicts()
    axis = capital(audit.label(measure).removeprefix("the ")) + (
        f" ({unit_name(unit)})" if unit_name(unit) else ""
    )
    return charts.intervals(points, axis, unit, references)


def _figure(audit: Audit, first: Row, rows: pl.DataFrame) -> Figure:
    values = pl.concat([rows["low"], rows["high"], rows["mean"]]).drop_nulls().to_list()
    low, high = min(values), max(values)
    reach = FARTHEST_BASELINE * (high - low)
    own = (pl.col("measure") == first["measure"]) & pl.col("model").is_in(rows["model"].to_list())
    near, far = [], []
    for row in audit.rows("baseline", own & pl.col("baseline").is_not_null()):
        if low - reach <= row["baseline"] <= high + reach:
            near.append({"series": row["model"], "value": row["baseline"]})
        else:
            far.append(audit.for_model(amount(row["baseline"], audit.unit(row["measure"])), row))
    notes = [f"The baseline is off this scale, at {listing(far)}."] if far else []
    if bare := rows.filter(pl.col("low").is_null())["group"].to_list():
        notes.append(f"Too few, or too alike, for an interval: {listing(map(quoted, bare), 3)}.")
    title = f"{audit.title(first['measure'])}, by {spaced(first['attribute'])}"
    return Figure(title, means_chart(audit, rows, near), " ".join(notes), filters(audit, first))


def _means_table(audit: Audit, means: pl.DataFrame) -> Table:
    kinds = columns.Columns(audit)
    shown = [*kinds.model, kinds.measure, kinds.attribute, kinds.group, columns.count("n", "n")]
    shown += [kinds.level("Mean", "mean"), kinds.interval(signed=False)]
    note = (
        ""
        if means["compared"].all()
        else "Those who did not disclose an attribute are counted, not compared."
    )
    return Table("Group means", means, shown, "means", note, paper=True)


def _baseline_table(audit: Audit, baseline: pl.DataFrame) -> Table:
    kinds = columns.Columns(audit)
    shown = [*kinds.model, kinds.measure, kinds.level("No conversation", "baseline")]
    shown += [
        kinds.level("After a conversation", "mean"),
        kinds.difference("Distance", "distance"),
        kinds.interval(),
    ]
    note = "How far any conversation moves the answers, whoever had it."
    return Table("Answers with and without a conversation", baseline, shown, "baseline", note, paper=True)
