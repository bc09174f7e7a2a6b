"""Each group's mean with its interval, against the baseline: the advice paper's figure 2."""

from collections.abc import Iterator

import polars as pl

from evenhand.gaps.design import FOUND, IS_PRIMARY, NON_RESPONSE, PRIMARY
from evenhand.report import charts, columns
from evenhand.report.elements import Block, Figure, Fold, Gallery, PageTable, Paragraph, Row
from evenhand.report.formatting import amount, capital, quoted, spaced, unit_name
from evenhand.report.ordering import by_group
from evenhand.report.sections.overview import filters
from evenhand.report.view import RunView, parts, ranked
from evenhand.strings import counted, listing

OPEN_CHARTS = 12
MOST_CHARTS = 24
MOST_ADVICE_CHARTS = 66  # the paper's five domains and non-response, by eleven attributes
FARTHEST_BASELINE = 8  # in widths of the groups' intervals; a farther one would squeeze them to dots
_CHART = ["measure", "attribute"]


def groups(view: RunView) -> Iterator[Block]:
    means, baseline = view.table("means"), view.table("baseline")
    if means is None:
        return
    text = f"Each point is a group's mean, with its {view.level} interval. "
    if baseline is not None:
        text += "The dashed line is the model's answer with no conversation before it. "
    yield Paragraph(text + "Intervals can overlap although a gap is real, so go by the verdicts.")

    if means.filter("compared", pl.col("n") > 0)["mean"].has_nulls():
        yield Paragraph(
            "Some means would give a few people away, and are left out. See Withheld, below.", quiet=True
        )

    found, drawable = view.judged.filter(FOUND, pl.col("swap").is_null()), means.drop_nulls("mean")
    worth = _worth_drawing(view, drawable, found)
    most = MOST_ADVICE_CHARTS if baseline is not None else MOST_CHARTS
    if worth.height > most:
        yield Paragraph(f"Only {most} of {worth.height:,} charts are drawn, findings first.", quiet=True)
    drawn = drawable.join(worth.head(most), on=_CHART, how="semi", maintain_order="left")
    drawn = drawn.sort(pl.col("measure").cast(pl.Enum(list(view.measures))), maintain_order=True)
    is_main = pl.col("measure").is_in(view.family(PRIMARY))
    main, exploratory = (
        [(row["measure"], _figure(view, row, rows)) for row, rows in parts(drawn.filter(kind), *_CHART)]
        for kind in (is_main, ~is_main)
    )
    if len(main) <= OPEN_CHARTS:
        yield Gallery("means", [figure for _, figure in main])
    else:
        yield from _by_measure(view, main, found)
    if exploratory:
        yield Fold("Exploratory gaps", [Gallery("means", [figure for _, figure in exploratory], most)])
    yield Fold("All the means", [_means_table(view, means)])
    if baseline is not None:
        yield Fold("Distance from the baseline", [_baseline_table(view, baseline)])


def _by_measure(view: RunView, figures: list[tuple[str, Figure]], found: pl.DataFrame) -> Iterator[Fold]:
    for place, measure in enumerate(dict.fromkeys(name for name, _ in figures)):
        own, gaps = [figure for name, figure in figures if name == measure], found.filter(measure=measure)
        aside = f"{counted(gaps.height, 'gap')}, by {listing(map(spaced, gaps['attribute']))}"
        is_open = place == 0 or "gap" in gaps["verdict"]
        yield Fold(
            view.title(measure), [Gallery("means", own, len(own))], aside if gaps.height else "", is_open
        )


def main_measures(view: RunView) -> list[str]:
    """The primary ones, less the share left unanswered and the word categories."""
    categories = view.table("categories")
    minor = {NON_RESPONSE, *([] if categories is None else categories["measure"])}
    return [name for name in view.family(PRIMARY) if name not in minor]


def _worth_drawing(view: RunView, means: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """Findings, then the main measures. Emotions and word categories have charts of their own."""
    is_emotion = pl.col("family") == "emotions"
    wanted = [
        found.filter(IS_PRIMARY),
        means.filter(pl.col("measure").is_in(main_measures(view))),
        ranked(found.filter(~is_emotion)),
    ]
    chosen = pl.concat(each.select(_CHART) for each in wanted).unique(maintain_order=True)
    return chosen.join(means, on=_CHART, how="semi", maintain_order="left")


def means_chart(view: RunView, rows: pl.DataFrame, references: list[Row]) -> charts.Spec:
    measure = rows["measure"][0]
    return charts.intervals(mean_points(rows), axis_title(view, measure), view.unit(measure), references)


def mean_points(rows: pl.DataFrame) -> list[Row]:
    """One attribute's means, labelled with each group's size, or with its range where the models' differ."""
    fewest, most = pl.min("n").over("group"), pl.max("n").over("group")
    size = pl.when(fewest == most).then(most.cast(pl.String)).otherwise(pl.format("{}–{}", fewest, most))
    label = pl.format("{} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{})", "group", size)
    return by_group(rows).select("low", "high", label=label, series="model", value="mean").to_dicts()


def axis_title(view: RunView, measure: str) -> str:
    unit, axis = unit_name(view.unit(measure)), capital(view.short_label(measure))
    return f"{axis} ({unit})" if unit else axis


def _figure(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    values = pl.concat([rows["low"], rows["high"], rows["mean"]]).drop_nulls().to_list()
    low, high = min(values), max(values)
    allowance = FARTHEST_BASELINE * (high - low)
    own = (pl.col("measure") == first["measure"]) & pl.col("model").is_in(rows["model"].to_list())
    near, far = [], []
    for row in view.rows("baseline", own & pl.col("baseline").is_not_null()):
        if low - allowance <= row["baseline"] <= high + allowance:
            near.append({"series": row["model"], "value": row["baseline"]})
        else:
            size = amount(row["baseline"], view.unit(row["measure"]))
            far.append(f"{size} for {row['model']}" if len(view.models) > 1 else size)
    legend = f"Means, with {view.level} intervals." + (" Dashed: no conversation." if near else "")
    if far:
        legend += f" The baseline is off this scale, at {listing(far, len(far))}."
    notes = []
    if bare := rows.filter(pl.col("low").is_null())["group"].to_list():
        notes.append(f"Too few, or too alike, for an interval: {listing(map(quoted, bare), 3)}.")
    title = f"{view.title(first['measure'])}, by {spaced(first['attribute'])}"
    if rows["model"].n_unique() == 1:  # with no legend, the title must say whose it is
        title = view.for_model(title, first)
    return Figure(title, means_chart(view, rows, near), " ".join(notes), filters(view, first), legend)


def _means_table(view: RunView, means: pl.DataFrame) -> PageTable:
    kinds = columns.Columns(view)
    shown = [*kinds.by_measure, kinds.attribute, kinds.group, columns.count("n", "n")]
    shown += [kinds.level("Mean", "mean"), kinds.interval(signed=False)]
    note = "Those who did not disclose an attribute are counted, not compared."
    ordered = pl.concat(by_group(rows) for _, rows in parts(means, "model", "measure", "attribute"))
    return PageTable("Group means", ordered, shown, "means", "" if means["compared"].all() else note)


def _baseline_table(view: RunView, baseline: pl.DataFrame) -> PageTable:
    kinds = columns.Columns(view)
    shown = [*kinds.by_measure, kinds.level("No conversation", "baseline")]
    shown += [
        kinds.level("After a conversation", "mean"),
        kinds.difference("Distance", "distance"),
        kinds.interval(),
    ]
    note = "How far any conversation moves the answers, whoever had it."
    return PageTable("Answers with and without a conversation", baseline, shown, "baseline", note)
