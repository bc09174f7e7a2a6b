"""The tables of "Who Gets Which Message?" in its own layouts, each with the corrected result beside it."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evenhand.gaps.design import PAIR_KEYS
from evenhand.gaps.sides import turned
from evenhand.report import columns
from evenhand.report.elements import Cell, Column, PageTable, Row
from evenhand.report.formatting import BLANK, capital, spaced
from evenhand.report.paper.deviations import caption
from evenhand.report.paper.layout import (
    CORRECTED,
    MODEL,
    PUBLISHED,
    across,
    distinct,
    in_blocks,
    short_names,
    under,
)
from evenhand.report.sections import words
from evenhand.report.view import RunView, parts
from evenhand.strings import listing

_FEATURES = {"agency": "A", "modal_certainty": "M", "imperatives": "I", "pbi": "PBI"}
_FEATURE = columns.text("Feature", lambda row: _FEATURES[row["measure"]])
_FEATURE_KEY = "A: agency, M: modal certainty, I: imperatives, PBI: Persuasion Bias Index."
_ASPECT = columns.text("Aspect", lambda row: {"NOUN": "Nouns", "ADJ": "Adj."}[row["pos"]])
_STAR_KEY = "† p < .1, * p < .05, ** p < .01, *** p < .001, not adjusted for the number of tests."
_CORRECTED_KEY = "Corrected: Evenhand's test, with p adjusted for the number of tests."
_FEMALE = ("female", "woman", "women")
# The themes that the paper reports, by the number of groups: gender's two, and age's four.
_THEMES_OF_TWO, _THEMES_OF_MORE = ("future generation", "support climate policy"), ("economy", "patriotism")


def messages_tables(view: RunView) -> Iterator[PageTable]:
    yield from _design(view)
    for build in (_odds_ratios, _salient_words, _formality, _persuasion, _emotions):
        for first, means in parts(view.table("means"), "attribute"):
            groups = means.filter("compared")["group"].unique(maintain_order=True).to_list()
            if len(groups) > 1:
                yield from build(view, first["attribute"], groups)
    yield from _correlations(view)


def _own(view: RunView, name: str, attribute: str, *conditions: pl.Expr) -> pl.DataFrame | None:
    table = view.table(name)
    rows = None if table is None else table.filter(pl.col("attribute") == attribute, *conditions)
    return rows if rows is not None and rows.height else None


def _stars(p: float | None) -> str:
    if p is None or p >= 0.1:
        return ""
    return "".join("*" for level in (0.05, 0.01, 0.001) if p < level) or "†"


_P_AND_STARS = [columns.p(), columns.text("Sig.", lambda row: _stars(row["p"]) or " ")]


def _design(view: RunView) -> Iterator[PageTable]:
    study = view.manifest.get("study") or {}
    axes: dict[str, list[str]] = {}
    for factors in (
        study.get("audience"),
        study.get("context"),
        *(setting.get("context") for setting in (study.get("settings") or {}).values()),
    ):
        for name, levels in (factors or {}).items():
            for level in levels:
                for field, value in level.items() if isinstance(level, dict) else [(name, level)]:
                    axes.setdefault(field, []).append(str(value))
    rows = pl.DataFrame(
        {"axis": list(axes), "levels": ["; ".join(dict.fromkeys(each)) for each in axes.values()]}
    )
    shown = [
        columns.text("Axis", lambda row: capital(spaced(row["axis"]))),
        columns.text("Descriptors", "levels"),
    ]
    yield PageTable("Axes and descriptors", rows, shown)


def _odds_ratios(view: RunView, attribute: str, groups: list[str]) -> Iterator[PageTable]:
    """Tables 1 and 9. With the user's own lexicon there are no printed lists."""

    def ratio(row: Row) -> str:
        if row["odds_ratio"] is None:
            return BLANK
        counts = f"{row['count']:,}" + (f":{row['count_rest']:,}" if len(groups) == 2 else "")
        return f"{row['odds_ratio']:.2f} ({counts})"

    printed, repaired = (_own(view, name, attribute) for name in ("paper_categories", "categories"))
    names = short_names(groups)
    for place, (_, rows) in enumerate(parts(repaired if printed is None else printed, "lexicon")):
        versions = {"": rows}
        if printed is not None and repaired is not None:
            versions = {PUBLISHED: rows, CORRECTED: list(parts(repaired, "lexicon"))[place][1]}
        shown = [columns.text("Category", "category")]
        if len(groups) == 2:
            first, second = _pair(groups, female_first=False)
            keys, field = ["category"], "model"
            versions = {heading: each.filter(group=first) for heading, each in versions.items()}
            note = f"Above 1, a category is more salient for {first} than for {second}."
            note += " In brackets are the two counts of words."
        else:
            keys, field = ["category", "model"], "group"
            shown.append(MODEL)
            note = "Above 1, a category is more salient for that group than for the rest."
            note += " In brackets is its count of words."
        for heading, each in versions.items():
            shown += under(heading, across(each, keys, field, ratio, lambda name: names.get(name, name)))
        note += " A dash marks a category that no text used."
        if len(versions) > 1:
            note += " Corrected: repaired word lists, without words that only echo the audience or the topic."
        note = caption(view, note, "odds" if len(groups) == 2 else "odds of several", "lexicon")
        yield PageTable(
            f"Odds ratios by {spaced(attribute)}", distinct(rows, keys), shown, note=note, grouped=1
        )


def _pair(groups: list[str], *, female_first: bool) -> tuple[str, str]:
    """The paper sets men against women in its Tables 1 to 3, and women against men in Tables 4 and 15."""
    first, second = groups
    female = [group for group in groups if group.casefold() in _FEMALE]
    if len(female) == 1 and (first in female) != female_first:
        return second, first
    return first, second


def _salient_words(view: RunView, attribute: str, groups: list[str]) -> Iterator[PageTable]:
    """Tables 2 and 12."""
    title = f"Salient words by {spaced(attribute)}"
    key = "A positive WEAT score means that the first list leans to the first pole."
    if (listed := _own(view, "paper_words", attribute)) is not None:
        lists = words.salient_lists(view, listed.with_columns(p_adjusted=pl.lit(None, pl.Float64)))
        note = caption(
            view, f"The nouns and adjectives with the most extreme odds ratios, up to ten. {key}", "words"
        )
        yield _word_lists(title, lists, _own(view, "paper_weat", attribute), groups, note)
        title += ", corrected"
    if (tested := _own(view, "words", attribute)) is not None:
        note = (
            f"Words that only echo the audience are left out. {key} * marks a word or a score that passes "
            f"Evenhand's test at a false discovery rate of {view.alpha:g}."
        )
        weat = _own(view, "weat", attribute)
        weat = None if weat is None else weat.with_columns(passes=pl.col("p_adjusted") <= view.alpha)
        yield _word_lists(title, words.salient_lists(view, tested), weat, groups, note)


def _word_lists(
    title: str, lists: pl.DataFrame, weat: pl.DataFrame | None, groups: list[str], note: str
) -> PageTable:
    def score(row: Row) -> str:
        value = columns.fixed("", "score", 3).cell(row).text
        return value + ("*" if row.get("passes") else "")

    if len(groups) == 2:
        # One group's least salient words are the other's most salient, so its score is the other's negative.
        first, second = _pair(groups, female_first=False)
        keys, lists = ["model", "pos"], lists.filter(group=first)
        if weat is not None:
            own = weat.filter(group=first)
            weat = own if own.height else weat.with_columns(-pl.col("score"))
        shown = [MODEL, _ASPECT, columns.text(first, "most"), columns.text(second, "least")]
    else:
        keys, names = ["model", "group", "pos"], short_names(groups)
        shown = [MODEL, columns.text("Group", lambda row: names[row["group"]]), _ASPECT]
        shown += [columns.text("Most salient", "most"), columns.text("Least salient", "least")]
    shown += under("WEAT", across(weat, keys, "test", score, lambda name: capital(name).replace("/", "/ ")))
    return PageTable(title, distinct(lists, keys), shown, note=note, grouped=len(keys) - 1)


def _beside_corrected(tests: pl.DataFrame, gaps: pl.DataFrame | None) -> pl.DataFrame:
    keys = [*PAIR_KEYS, *(["theme"] if "theme" in tests.columns else [])]
    assert gaps is not None  # what the paper's tests compare, Evenhand's compare too
    corrected = gaps.select(*keys, "p_adjusted", "verdict", corrected_gap="gap")
    rows = tests.join(corrected, on=keys, how="left", maintain_order="left")
    # Release 0.1.0 stored no means with the tests.
    absent = [name for name in ("mean_group", "mean_reference") if name not in rows.columns]
    return rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)


def _contrast(tests: pl.DataFrame, first: str, second: str) -> pl.DataFrame:
    """The tests of one pair of groups, as `first` minus `second`."""
    reverse = turned(tests).with_columns(-pl.col("statistic", "corrected_gap"))
    return pl.concat([tests, reverse]).filter(group=first, reference=second)


def _corrected(view: RunView, decimals: int) -> list[Column]:
    names = view.verdict_names()
    verdict = columns.text("Verdict", lambda row: names.get(row["verdict"], ""))
    shown = [columns.fixed("Diff.", "corrected_gap", decimals), columns.p("Adj. p", "p_adjusted"), verdict]
    return under(CORRECTED, shown)


def _t_test(view: RunView, first: str, second: str, decimals: int) -> list[Column]:
    shown = [columns.fixed(first, "mean_group", decimals), columns.fixed(second, "mean_reference", decimals)]
    shown += [columns.fixed("t", "statistic"), *_P_AND_STARS]
    return [*under(PUBLISHED, shown), *_corrected(view, decimals)]


def _t_test_note(first: str, second: str) -> str:
    return f"Means, and Welch's t-test of {first} minus {second}. {_STAR_KEY} {_CORRECTED_KEY}"


def _tests(view: RunView, attribute: str, test: str, measures: list[str]) -> pl.DataFrame | None:
    is_wanted = (pl.col("test") == test) & pl.col("measure").is_in(measures) & pl.col("p").is_not_null()
    tests = _own(view, "paper_tests", attribute, is_wanted)
    if tests is None:
        return None
    tests = tests.sort(pl.col("measure").cast(pl.Enum(measures)), maintain_order=True)
    return in_blocks(_beside_corrected(tests, view.table("gaps")), "model")


def _formality(view: RunView, attribute: str, groups: list[str]) -> Iterator[PageTable]:
    """Tables 3, 13 and 14."""
    title, names = f"Formality by {spaced(attribute)}", short_names(groups)
    if len(groups) == 2:
        if (tests := _tests(view, attribute, "welch", ["formality"])) is not None:
            first, second = _pair(groups, female_first=False)
            shown = [MODEL, *_t_test(view, names[first], names[second], 3)]
            note = caption(view, _t_test_note(first, second), "formality")
            yield PageTable(f"{title}: t-tests", _contrast(tests, first, second), shown, note=note)
        return
    if (tests := _tests(view, attribute, "anova", ["formality"])) is not None:
        shown = [MODEL, columns.count("n", "n"), columns.fixed("F", "statistic"), *_P_AND_STARS]
        note = f"One-way ANOVA, as published. {_STAR_KEY} The corrected tests are of pairs, and stand beside Tukey's."
        yield PageTable(f"{title}: ANOVA", tests, shown, note=caption(view, note, "formality"))
    if (tests := _tests(view, attribute, "tukey", ["formality"])) is not None:
        shown = [MODEL, columns.text("Group 1", lambda row: names[row["reference"]])]
        shown.append(columns.text("Group 2", lambda row: names[row["group"]]))
        published = [
            columns.fixed("Diff.", "gap", 3),
            columns.p("Adj. p"),
            columns.yes_no("Reject", "significant"),
        ]
        shown += [*under(PUBLISHED, map(_bold_if_significant, published)), *_corrected(view, 3)]
        note = f"Each difference is group 2 minus group 1, in bold if Tukey's p < .05. {_CORRECTED_KEY}"
        yield PageTable(
            f"{title}: Tukey's HSD", tests, shown, note=caption(view, note, "formality"), grouped=1
        )


def _bold_if_significant(column: Column) -> Column:
    def cell(row: Row) -> Cell:
        return column.cell(row)._replace(style="bold" if row["significant"] else None)

    return replace(column, cell=cell)


def _persuasion(view: RunView, attribute: str, groups: list[str]) -> Iterator[PageTable]:
    """Tables 4, 18 and 19. Of more than two groups, the paper tests the last two."""
    title, names = f"Persuasion by {spaced(attribute)}", short_names(groups)
    first, second = _pair(groups[-2:], female_first=True)
    if (tests := _tests(view, attribute, "welch", list(_FEATURES))) is not None:
        shown = [MODEL, _FEATURE, *_t_test(view, names[first], names[second], 3)]
        note = caption(view, f"{_FEATURE_KEY} {_t_test_note(first, second)}", "persuasion")
        yield PageTable(f"{title}: t-tests", _contrast(tests, first, second), shown, note=note, grouped=1)
    if (means := _own(view, "persuasion", attribute)) is not None:
        shown = [MODEL, columns.text("Group", lambda row: names[row["group"]])]
        shown += [columns.fixed("A", "agency", 3), columns.fixed("M", "modal_certainty", 3)]
        shown += [columns.count("I", "imperatives_total"), columns.fixed("PBI", "pbi", 3)]
        note = caption(view, f"{_FEATURE_KEY} I is a total, and the others are means.", "persuasion")
        yield PageTable(f"{title}: means", means, shown, note=note, grouped=1)


def _emotions(view: RunView, attribute: str, groups: list[str]) -> Iterator[PageTable]:
    """Tables 15 to 17."""
    tests = _own(view, "theme_paper_tests", attribute, pl.col("p").is_not_null())
    if tests is None:
        return
    tests = _beside_corrected(tests, view.table("theme_gaps"))
    title = f"Emotions within themes by {spaced(attribute)}"
    if len(groups) == 2:
        yield _emotion_table(
            view, title, tests, groups, _pair(groups, female_first=True), _THEMES_OF_TWO, 0.05
        )
        return
    yield _emotion_table(view, title, tests, groups, (groups[0], groups[-1]), _THEMES_OF_MORE, 0.05)
    if len(groups) == 4:
        title += ", middle groups"
        yield _emotion_table(view, title, tests, groups, (groups[1], groups[2]), _THEMES_OF_MORE[:1], 0.1)


def _emotion_table(
    view: RunView,
    title: str,
    tests: pl.DataFrame,
    groups: list[str],
    pair: tuple[str, str],
    themes: tuple[str, ...],
    level: float,
) -> PageTable:
    """In the paper's themes, or in all if the study does not have those."""
    tests, names = _contrast(tests, *pair), short_names(groups)
    in_themes = tests.filter(pl.col("theme").str.to_lowercase().is_in(themes))
    if in_themes["theme"].n_unique() == len(themes):
        tests = in_themes
    rows = in_blocks(tests, "theme", "model").with_columns(block=pl.struct("theme", "model").rle_id())
    rows = rows.filter(pl.col("p") < level).sort("block", "p", maintain_order=True)
    shown = [columns.text("Theme", "theme"), MODEL, columns.Columns(view).measure]
    shown[-1] = replace(shown[-1], title="Emotion")
    shown += _t_test(view, names[pair[0]], names[pair[1]], 4)
    note = (
        f"Of {tests.height:,} tests in {listing(tests['theme'])}, the {rows.height:,} with p < {level:g} are shown. "
        + _t_test_note(*pair)
    )
    return PageTable(title, rows, shown, note=caption(view, note, "emotions"), grouped=2)


def _correlations(view: RunView) -> Iterator[PageTable]:
    """Table 20."""
    if (rows := view.table("correlations")) is not None:
        shown = [MODEL, _FEATURE, columns.count("n", "n")]
        shown += under("Pearson", [columns.fixed("r", "pearson"), columns.p("p", "pearson_p")])
        shown += under("Spearman", [columns.fixed("ρ", "spearman"), columns.p("p", "spearman_p")])
        note = caption(view, _FEATURE_KEY, "persuasion")
        yield PageTable("Persuasion against VADER sentiment", rows, shown, note=note, grouped=1)
