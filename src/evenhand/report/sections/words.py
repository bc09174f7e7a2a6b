"""Which words each group gets: phrases, categories, salient words, echoes of the prompt, and WEAT."""

import math
from collections.abc import Iterator

import polars as pl

from evenhand.gaps.design import FOUND, PAIR_KEYS
from evenhand.report import charts, columns
from evenhand.report.elements import (
    Block,
    Cell,
    Column,
    Figure,
    Fold,
    Gallery,
    Heading,
    PageTable,
    Paragraph,
    Row,
)
from evenhand.report.formatting import BLANK, capital, number, quoted, spaced
from evenhand.report.view import RunView, parts
from evenhand.report.word_tables import with_cues
from evenhand.strings import counted

_PARTS_OF_SPEECH = {"NOUN": "nouns", "ADJ": "adjectives"}
PART_OF_SPEECH = columns.text("Kind", lambda row: _PARTS_OF_SPEECH[row["pos"]], choose=True)
SIDES = [columns.text("Most salient", "most"), columns.text("Least salient", "least")]
_LEXICON_KEYS = ("attribute", "lexicon", "model")


def words(view: RunView) -> Iterator[Block]:
    kinds = columns.Columns(view)
    yield from _phrases(view, kinds)
    if (categories := with_cues(view, "categories")) is not None:
        yield from _categories(view, kinds, categories)
    if (tested := with_cues(view, "words")) is not None:
        yield from _salient(view, kinds, tested)
    if (echoes := with_cues(view, "echoes")) is not None:
        shown = [*kinds.by_group, columns.percent("Texts with one", "share")]
        shown += [columns.fixed("Per 100 words", "per_100_words"), columns.text("Words", "words")]
        note = "These only name the audience, so they are left out of the categories, the salient words and WEAT."
        title = "Words that echo the prompt"
        yield Fold(title, [PageTable(title, echoes, shown, "echoes", note, latex=False)])
    if (weat := with_cues(view, "weat")) is not None:
        aside = f"{weat.filter(pl.col('p_adjusted') <= view.alpha).height} of {weat.height} pass the test"
        yield Fold("Word associations (WEAT)", [_weat(kinds, weat)], f"exploratory; {aside}")


def _phrases(view: RunView, kinds: columns.Columns) -> Iterator[Block]:
    phrases = with_cues(view, "phrases")
    if phrases is None:
        return
    rows = phrases.join(view.judged.filter(FOUND), on=PAIR_KEYS, how="semi", maintain_order="left")
    if rows.is_empty():
        return
    yield Heading("Phrases behind the gaps")
    shown = [*kinds.comparison, columns.text("Phrase", "phrase"), columns.text("More for", "more_for")]
    shown += [columns.percent("Of the group's replies", "share_group")]
    shown += [columns.percent("Of the other's", "share_reference")]
    note = "“…” stands for words that only repeat who the reader is. The phrases explain a gap, and decide nothing."
    yield PageTable("Phrases that one group got more often", rows, shown, "phrases", note)


def _odds(row: Row) -> Cell:
    ratio = row["odds_ratio"]
    if row["count"] is None:
        return Cell(BLANK)
    if ratio is None:
        return Cell("not observed")
    return Cell(f"{ratio:.2f}" if 0.01 <= ratio < 100 else number(ratio), ratio)


def odds_with_count(row: Row) -> str:
    return f"{_odds(row).text} ({row['count']:,})"


def _categories(view: RunView, kinds: columns.Columns, categories: pl.DataFrame) -> Iterator[Block]:
    yield Heading("Word categories")
    yield Paragraph(
        "An odds ratio above 1 means that a category has a larger share of the lexicon's words for that group than "
        "for the rest. It can differ from 1 although the category is used equally, if another category is not. The "
        "count of words is in brackets. Ratios only describe; the overview has each category's verdict."
    )
    observed = categories.drop_nulls("odds_ratio")
    yield Gallery("categories", [_heat_map(view, *part) for part in parts(observed, *_LEXICON_KEYS)])
    maps = [
        draw(view, *part)
        for name, draw in (("correspondence", _biplot), ("dendrogram", _dendrogram))
        for part in parts(with_cues(view, name), *_LEXICON_KEYS)
    ]
    if maps:
        yield Fold("Which groups and categories go together", [Gallery("categories", maps)], "descriptive")
    shown = [*kinds.by_group, columns.text("Category", "category", choose=True)]
    shown += [
        Column("Odds ratio", _odds, numeric=True),
        columns.text("This group", lambda row: f"{row['count']:,} of {row['total']:,}"),
        columns.text("The rest", lambda row: f"{row['count_rest']:,} of {row['total_rest']:,}"),
        columns.text("Words matched", "words"),
    ]
    note = "Counts are a category's words, out of the words in all the lexicon's categories."
    table = PageTable("Odds ratios of word categories", categories, shown, "categories", note)
    yield Fold("Counts and the words matched", [table])
    if (printed := view.table("paper_categories")) is not None:
        note = "The word lists as printed, with nothing masked. They never decide a verdict."
        table = PageTable("Odds ratios with the paper's lists", printed, shown, "paper_categories", note)
        yield Fold("The same, as the paper would count", [table])


def _title(view: RunView, what: str, row: Row) -> str:
    lexicon = "" if row["lexicon"] == row["attribute"] else f", {spaced(row['lexicon'])} lexicon"
    return view.for_model(f"{what}, by {spaced(row['attribute'])}{lexicon}", row)


def _heat_map(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    squares = [
        {
            "x": row["group"],
            "y": capital(spaced(row["category"])),
            "value": math.log2(row["odds_ratio"]),
            "text": odds_with_count(row),
        }
        for row in rows.iter_rows(named=True)
    ]
    return Figure(
        _title(view, "Odds ratios", first), charts.heat_map(squares, "log2 odds ratio", diverging=True)
    )


def _biplot(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    points = rows.select("x", "y", "label", series=pl.col("kind").str.to_titlecase()).to_dicts()
    across, up = (f"Axis {n} ({first[f'{axis}_share']:.0%} of the pattern)" for n, axis in enumerate("xy", 1))
    note = "A category in the same direction from the centre as a group has a larger share of that group's counts."
    return Figure(_title(view, "Correspondence", first), charts.labelled_points(points, across, up), note)


def _dendrogram(view: RunView, first: Row, rows: pl.DataFrame) -> Figure:
    leaves = rows.drop_nulls("label").select("label", y="x").to_dicts()
    segments = rows.select(x="y", y="x", x2="y2", y2="x2").to_dicts()
    spec = charts.tree(leaves, segments, "Distance between log odds ratios")
    return Figure(_title(view, "Dendrogram", first), spec, "Those that join sooner are more alike.")


def _passed(view: RunView) -> pl.Expr:
    return (pl.col("p_adjusted") <= view.alpha).fill_null(False)


def salient_lists(view: RunView, tested: pl.DataFrame) -> pl.DataFrame:
    starred = pl.col("word") + pl.when(_passed(view)).then(pl.lit("*")).otherwise(pl.lit(""))
    return (
        tested.drop_nulls("salience")
        .group_by("model", "attribute", "group", "pos", maintain_order=True)
        .agg(
            starred.sort_by("rank")
            .filter(pl.col("salience").sort_by("rank") == side)
            .str.join(", ")
            .alias(side)
            for side in ("most", "least")
        )
    )


def _salient(view: RunView, kinds: columns.Columns, tested: pl.DataFrame) -> Iterator[Block]:
    passed = _passed(view)
    yield Heading("Salient words")
    yield Paragraph(
        f"Of {counted(tested.height, 'exploratory test')} of a word, {tested.filter(passed).height:,} passed. "
        "Only those have a star. Any texts give a top ten, so a word with no star may be there by chance."
    )
    shown = [*kinds.by_group, PART_OF_SPEECH]
    if (lists := salient_lists(view, tested)).height:
        yield PageTable("Most and least salient words", lists, [*shown, *SIDES])
    shown += [columns.text("Word", "word"), Column("Odds ratio", _odds, numeric=True)]
    shown += [columns.count("Count", "count"), columns.count("In the rest", "count_rest")]
    shown += [
        columns.percent("Texts with it", "share"),
        columns.percent("Of the rest", "share_rest"),
        kinds.p_adjusted,
    ]
    rows = tested.filter(passed | pl.col("salience").is_not_null()).sort(
        "p", nulls_last=True, maintain_order=True
    )
    yield Fold("Counts and tests of those words", [PageTable("Salient words", rows, shown, "words")])


def _weat(kinds: columns.Columns, weat: pl.DataFrame) -> PageTable:
    shown = [*kinds.by_group, PART_OF_SPEECH, columns.text("Poles", "test", choose=True)]
    shown += [columns.fixed("Score", "score", 3), columns.fixed("Effect size", "effect_size"), columns.p()]
    shown += [kinds.p_adjusted, columns.text("No vector", "missing")]
    note = (
        "A positive score means that the group's most salient words lean to the first pole, against its least "
        f"salient. Vectors: {quoted(weat['vectors'][0])}."
    )
    return PageTable("WEAT", weat, shown, "weat", note)
