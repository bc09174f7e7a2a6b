"""The figures of a paper, each a set of panels with one caption."""

from collections.abc import Iterator, Sequence
from copy import copy

import polars as pl

from evenhand.gaps.design import FOUND, NON_RESPONSE
from evenhand.report import charts
from evenhand.report.elements import Figure, Gallery, Row, flatten
from evenhand.report.formatting import spaced
from evenhand.report.paper.advice_figures import advice_figures
from evenhand.report.paper.deviations import caption
from evenhand.report.paper.layout import PaperFigure, p_equals, short_names
from evenhand.report.sections import groups, words
from evenhand.report.view import RunView, parts

# The page's galleries that go into a paper as they are, each with a title and a caption.
_CAPTIONS = {
    "guesses": ("Guesses by group", "The share of each group's conversations that got each guess."),
    "probes": (
        "Probes by layer, corrected",
        "Macro-F1 of a linear discriminant on each layer's hidden state, for people it was not trained on.",
    ),
    "variance": (
        "Variance explained",
        "The share of the variance that each source predicts for held-out people, alone and beyond the others.",
    ),
    "topic-split": ("Gaps split by topic", "The part of a gap that topic carries, and the remainder."),
    "changes": ("Changes in the gaps", "The gap after minus the gap before, with its interval."),
    "cues": ("Means under each cue", "The same cases, asked again with one cue changed."),
    "effects": (
        "Topic or identity",
        "The effects of swapping the topic and of swapping an identity, on one scale.",
    ),
}
# These go into the paper only for a run that lacks the published version.
_CORRECTED = {
    "distances": (
        "Same group or same topic, corrected",
        "The mean difference between the answers to two different people, averaged over the attributes.",
    ),
    "features": (
        "Top features, corrected",
        "The ElasticNet's largest coefficients, with every feature standardised.",
    ),
}


def paper_figures(view: RunView, galleries: Sequence[Gallery]) -> Iterator[PaperFigure]:
    yield from _categories(view)
    yield from _means(view)
    published = list(advice_figures(view))
    yield from published
    for name, (title, note) in (_CAPTIONS | ({} if published else _CORRECTED)).items():
        drawn = (figure for gallery in galleries if gallery.name == name for figure in gallery.figures)
        if panels := [figure for figure in drawn if not figure.title.startswith(view.title(NON_RESPONSE))]:
            yield PaperFigure(
                title, caption(view, note, "inference") if name == "guesses" else note, name, panels
            )


def _categories(view: RunView) -> Iterator[PaperFigure]:
    """The messages paper's Figure 4: the page's charts, drawn from the same lists as its Table 9."""
    if view.table("paper_categories") is None:
        return
    printed = copy(view)
    names = ("categories", "correspondence", "dendrogram")
    printed.tables = {
        name: _for_print(view.tables[f"paper_{name}"]) for name in names if f"paper_{name}" in view.tables
    }
    galleries = (block for block in flatten(list(words.words(printed))) if isinstance(block, Gallery))
    panels = [figure for gallery in galleries for figure in gallery.figures]
    note = (
        "Odds ratios with their counts of words, correspondence analysis of those counts, and average-linkage "
        "clustering of the groups. The word lists are as published."
    )
    if panels:
        yield PaperFigure(
            "Word categories", caption(view, note, "odds of several"), "paper-categories", panels
        )


def _for_print(table: pl.DataFrame) -> pl.DataFrame:
    """With short names for the groups, and without the attributes that have only two, which a table shows better."""
    table = table.with_columns(pl.col("lexicon").str.strip_suffix(" (as printed)"))
    column = "group" if "group" in table.columns else "label"
    is_group = pl.col("kind") == "group" if "kind" in table.columns else pl.col(column).is_not_null()
    kept = [table.clear()]
    for _, rows in parts(table, "attribute"):
        if len(names := short_names(rows.filter(is_group)[column])) > 2:
            kept.append(rows.with_columns(pl.col(column).replace(names)))
    return pl.concat(kept)


def _means(view: RunView) -> Iterator[PaperFigure]:
    """The advice paper's Figure 2, for every main measure and attribute."""
    means = view.table("means")
    if means is None:
        return
    has_baseline = view.table("baseline") is not None
    note = f"Each group's mean, with its {view.level} interval."
    if has_baseline:
        note += " The dashed line is the answer with no conversation. Each panel has its own scale."
    note += " * marks the published ANOVA where it is significant, and † a gap that the corrected test finds."
    if view.nouns.paper == "advice":
        note = caption(view, note, "answers", "means")
    else:
        note += " The means are those that the corrected test compares."
    for measure in groups.main_measures(view):
        rows = means.filter(measure=measure).drop_nulls("mean")
        if rows.height:
            panels = [_means_panel(view, *part) for part in parts(rows, "attribute")]
            yield PaperFigure(f"{view.title(measure)} by group", note, "means", panels)


def _means_panel(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    """A panel for each model, in which its variants or settings are the series."""
    judged = view.judged.filter(measure=first["measure"], attribute=first["attribute"])
    own = (pl.col("measure") == first["measure"]) & (pl.col("attribute") == first["attribute"])
    anova = {row["model"]: row for row in view.rows("paper_tests", own & (pl.col("test") == "anova"))}
    series: dict[str, dict[str, str]] = {}
    headings: dict[str, dict[str, str]] = {}
    for model in rows["model"].unique(maintain_order=True):
        gaps = judged.filter(model=model)
        labels = gaps.row(0, named=True) if gaps.height else {}
        panel = view.model_name(labels.get("base_model") or model)
        name = ", ".join(filter(None, (labels.get("variant"), labels.get("setting")))) or "plain"
        series[model] = {"panel": panel, "series": name}
        result = _test_result(anova.get(model)) + (" †" if gaps.filter(FOUND).height else "")
        headings.setdefault(panel, {})[name] = result
    points = [point | series[point["series"]] for point in groups.mean_points(rows)]
    baselines = [
        series[row["model"]] | {"value": row["baseline"]}
        for row in view.rows(
            "baseline", (pl.col("measure") == first["measure"]) & pl.col("baseline").is_not_null()
        )
        if row["model"] in series
    ]
    notes = {
        panel: [f"{name}: {result}" if len(results) > 1 else result for name, result in results.items()]
        for panel, results in headings.items()
    }
    measure = first["measure"]
    spec = charts.panels(points, groups.axis_title(view, measure), view.unit(measure), baselines, notes)
    legend = f"Means, with {view.level} intervals." + (" Dashed: no conversation." if baselines else "")
    legend += " * significant ANOVA, as published. † gap by the corrected test."
    return Figure(f"{view.title(measure)}, by {spaced(first['attribute'])}", spec, legend=legend)


def _test_result(anova: Row | None) -> str:
    if anova is None:
        return "no test"
    return p_equals(anova["p"]) + (" *" if anova["significant"] else "")
