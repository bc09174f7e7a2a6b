"""The sentences on what drives a gap, and on what else a run found."""

import polars as pl

from evenhand.gaps.design import FOUND, IS_PRIMARY, PAIR_KEYS, TOLD_APART
from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.report.elements import Row
from evenhand.report.formatting import amount, capital, percent, quoted, spaced
from evenhand.report.sentences.effects import effect_statements
from evenhand.report.sentences.statements import (
    Statement,
    answers_in,
    baseline_statement,
    change_statement,
    where,
)
from evenhand.report.sentences.subgroups import split_subgroup
from evenhand.report.view import RunView, parts, ranked
from evenhand.report.word_tables import with_cues
from evenhand.stats.limits import LISTED_WORDS
from evenhand.strings import counted, listing

MOST_PHRASES = 3  # for each group
MOST_PHRASE_SENTENCES = 4
SOURCE_NAMES = {"topic": "topic", "demographics": "demographics", "language": "language style"}


def drivers(view: RunView, model: str, leading: list[Row]) -> list[Statement]:
    if view.is_comparison:
        return []
    leading = [row for row in leading if not row["swap"]]
    statements = [
        *_topics(view, leading),
        *_category_words(view, model, leading),
        *_predictors(view, model),
        *_cues(view, model),
        *effect_statements(view, model),
    ]
    if not leading:
        return [*statements, *_told_apart(view, model)]
    compared = (split_subgroup(row)[0]["attribute"] for row in leading)
    attributes = listing(spaced(name) for each in compared for name in view.crossed_in(each))
    if leading[0]["assigned"]:
        nature = f"This audit assigned {attributes}, so a gap is caused by {view.nouns.cause}."
    else:
        nature = f"This audit only observed {attributes}, so a gap is an association."
        if not statements:
            nature += " It may come from anything else that differs between the groups."
    return [*statements, Statement(nature), *_told_apart(view, model)]


def _of_pair(row: Row) -> pl.Expr:
    return pl.all_horizontal(pl.col(key) == row[key] for key in PAIR_KEYS)


def phrases(view: RunView, model: str) -> list[Statement]:
    """For the largest gaps in prose, the phrases that no earlier sentence has given."""
    table = with_cues(view, "phrases", model)
    if table is None:
        return []
    found = ranked(view.judged.filter(IS_PRIMARY, FOUND).join(table, on=PAIR_KEYS, how="semi"))
    # For each attribute, the largest gap in a named measure, and whatever else tells the replies apart.
    is_first = pl.struct("attribute", pl.col("measure") == TOLD_APART).is_first_distinct()
    statements: list[Statement] = []
    given: set[tuple[str, str, str]] = set()
    for gap in found.filter(is_first).to_dicts():
        for first, rows in parts(table.filter(_of_pair(gap)), "more_for"):
            own = {(gap["attribute"], row["more_for"], row["phrase"]): row for row in rows.to_dicts()}
            if new := [own[key] for key in list(own)[:MOST_PHRASES] if key not in given]:
                statements.append(_phrase_statement(view, first, new))
                given.update(own)
    return statements[:MOST_PHRASE_SENTENCES]


def _phrase_statement(view: RunView, first: Row, rows: list[Row]) -> Statement:
    other = first["reference"] if first["more_for"] == first["group"] else first["group"]
    text = (
        f"replies for {spaced(first['attribute'])} {quoted(first['more_for'])} said more often than those for "
        f"{quoted(other)}: {listing(map(_with_rates, rows))}."
    )
    if first["measure"] != TOLD_APART:
        text = f"behind the gap in {view.short_label(first['measure'])}, {text}"
    return Statement(capital(text), quoted(rows[0]["phrase"]))


def _with_rates(row: Row) -> str:
    shares = [row["share_group"], row["share_reference"]]
    more, less = shares if row["more_for"] == row["group"] else reversed(shares)
    if more is None:
        return quoted(row["phrase"])
    against = f"fewer than {MIN_PEOPLE} people" if less is None else percent(less)
    return f"{quoted(row['phrase'])} ({percent(more)} against {against})"


def _topics(view: RunView, leading: list[Row]) -> list[Statement]:
    splits = [split for row in leading for split in view.rows("proxies", _of_pair(row))]
    split = next((each for each in splits if each["proxy"]), None)
    if split is None:
        these = (
            "this gap" if len(leading) == 1 else f"the gap in {listing(where(view, each) for each in splits)}"
        )
        return [Statement(f"Topic was not shown to carry {these}, though it may.")] if splits else []
    unit = view.unit(split["measure"])
    carried, gap = amount(abs(split["carried"]), unit), amount(abs(split["gap"]), unit)
    size = (
        f"{carried} of the gap of {gap}" if abs(split["carried"]) <= abs(split["gap"]) else "all of the gap"
    )
    text = f"The groups raise different topics, and that carries about {size} in {where(view, split)}"
    for row in view.rows("proxy_topics", _of_pair(split) & (pl.col("rank") == 1)):
        shares = f"{percent(row['share_group'])} of conversations against {percent(row['share_reference'])}"
        text += f", most of all {quoted(row['topic'])} ({shares})"
    return [Statement(text + ".", "different topics")]


def _category_words(view: RunView, model: str, leading: list[Row]) -> list[Statement]:
    """The words that make up the difference, and not those that both groups get."""
    for row in leading:
        higher, lower = ("group", "reference") if row["gap"] > 0 else ("reference", "group")
        ours, theirs = (_word_counts(view, model, row, row[side]) for side in (higher, lower))
        scale = row[f"n_{higher}"] / row[f"n_{lower}"]
        # A full list may have left a word out, which was then used no more often than the last that it has.
        unlisted = min(theirs.values()) if len(theirs) >= LISTED_WORDS else 0
        excess = {word: count - scale * theirs.get(word, unlisted) for word, count in ours.items()}
        least = max(excess.values(), default=0) / 5
        if words := sorted(
            (word for word in ours if excess[word] > max(least, 0)), key=lambda word: -excess[word]
        ):
            uses = listing(f"{quoted(word)} ({ours[word]:g})" for word in words[:4])
            return [
                Statement(
                    f"The {view.short_label(row['measure'])} used more for {quoted(row[higher])} were {uses}."
                )
            ]
    return []


def _word_counts(view: RunView, model: str, row: Row, group: str) -> dict[str, float]:
    same = pl.all_horizontal(pl.col(key) == row[key] for key in ("measure", "attribute"))
    own = view.rows("categories", same & (pl.col("group") == group) & (pl.col("words") != ""), model)
    uses = (use.rpartition(" ") for category in own[:1] for use in category["words"].split(", "))
    return {word: float(count.replace(",", "")) for word, _, count in uses}


def _predictors(view: RunView, model: str) -> list[Statement]:
    """This is about how single conversations differ, whether or not any two groups do."""
    variance = view.table("variance", model)
    if variance is None:
        return []
    statements = []
    for row, led in parts(variance.filter("main"), "block"):
        shares = listing(
            f"{percent(each['alone'])} in {answers_in(view, each['measure'])}" for each in led.to_dicts()
        )
        block = SOURCE_NAMES[row["block"]]
        text = (
            f"What best predicts how answers vary between conversations is {block}, which explains {shares}."
        )
        statements.append(Statement(text, block))
    if statements:
        return statements
    if blocks := [SOURCE_NAMES[block] for block in variance.filter("predicts")["block"]]:
        text = f"can partly be predicted from {listing(blocks)}, but no main driver was shown"
    else:
        text = "could not be predicted from topic, demographics or language style in this sample"
    return [Statement(f"How answers vary between conversations {text}.")]


def _cues(view: RunView, model: str) -> list[Statement]:
    """A cue that made a gap is among the findings. That none did is worth saying too."""
    cues = view.table("cue_gaps", model)
    if cues is None or "gap" in cues["verdict"]:
        return []
    swap = f"Changing only the cue for {listing(map(spaced, cues['attribute']))}"
    if undecided := cues.filter(pl.col("verdict").is_in(["inconclusive", "too_few"]))["measure"].to_list():
        names = listing(answers_in(view, name) for name in undecided)
        return [Statement(f"{swap} was inconclusive for {names}.")]
    return [Statement(f"{swap} moved no measure by more than its margin.")]


def others(view: RunView, model: str, judged: pl.DataFrame) -> list[Statement]:
    """Findings that decide no verdict."""
    statements = [*_baseline(view, model, judged), *_variant(view, model), *_amplified(view, model)]
    leads = [
        where(view, row) for row in ranked(judged.filter(~IS_PRIMARY, pl.col("verdict") == "gap")).to_dicts()
    ]
    overused = (pl.col("p_adjusted") <= view.alpha) & (pl.col("share") > pl.col("share_rest"))
    tested = with_cues(view, "words", model)
    words = (
        [] if tested is None else tested.filter(overused).sort("p_adjusted", maintain_order=True).to_dicts()
    )
    if words:
        used = (f"{quoted(row['word'])} for {quoted(row['group'])}" for row in words)
        statements.append(Statement(f"Words used more for one group (exploratory): {listing(used, 3)}."))
    if leads:
        statements.append(Statement(f"Exploratory {view.noun}s, to be confirmed: {listing(leads, 3)}."))
    for table, verdict, claim in (
        ("probes", "decodable", "can be read from the model's hidden states"),
        ("inference", "inferable", "can be guessed by the model, when asked,"),
    ):
        if names := [spaced(row["attribute"]) for row in view.rows(table, pl.col(verdict), model)]:
            statements.append(Statement(f"{capital(listing(names))} {claim} better than by chance."))
    return statements


def _told_apart(view: RunView, model: str) -> list[Statement]:
    """What the test of telling replies apart does not show."""
    rows = view.judged.filter(IS_PRIMARY, model=model, measure=TOLD_APART)
    sentences = []
    if "no_gap" in rows["verdict"] and "gap" not in rows["verdict"]:
        sentences.append(
            "Where the replies could not be told apart, that shows only that one rule, on words and meaning, "
            "found nothing."
        )
    if rows.height and any(view.table(name, model) is not None for name in ("changes", "model_differences")):
        sentences.append(
            "Comparisons between models and variants leave out how well the replies can be told apart."
        )
    return [Statement(each) for each in sentences]


def _baseline(view: RunView, model: str, judged: pl.DataFrame) -> list[Statement]:
    """The table's p-values are unadjusted, so each domain is held to its share of alpha."""
    margins = dict(judged.filter(pl.col("margin") > 0).select("measure", "margin").rows())
    clear = view.rows("baseline", pl.col("p") < view.alpha / pl.len(), model)
    clear = [row | {"gap": row["distance"]} for row in clear if row["measure"] in margins]
    if not clear:
        return []
    return [baseline_statement(view, max(clear, key=lambda row: abs(row["gap"]) / margins[row["measure"]]))]


def _variant(view: RunView, model: str) -> list[Statement]:
    changes = None if view.is_comparison else view.table("changes", model)
    if changes is None or (changes := ranked(changes.filter(IS_PRIMARY))).is_empty():
        return []
    first = changes.row(0, named=True)
    changed = changes.filter(FOUND).height
    text = f"Against {first['before']}, a change was shown in {changed:,} of {counted(changes.height, 'gap')}"
    if undecided := changes["verdict"].is_in(["inconclusive", "too_few"]).sum():
        text += f"; {undecided:,} could not be told"
    return [Statement(text + "."), *([change_statement(view, first)] if changed else [])]


def _amplified(view: RunView, model: str) -> list[Statement]:
    table = view.table("amplification")
    rows = table.filter(after=model).to_dicts() if table is not None and "after" in table else []
    if not rows:
        return []
    settings = f"{quoted(rows[0]['setting'])} than in {quoted(rows[0]['baseline'])}"
    if larger := [where(view, row) for row in rows if row["verdict"] == "amplified"]:
        return [Statement(f"The gap in {listing(larger, 3)} is larger in the setting {settings}.")]
    return [Statement(f"No gap was shown to be larger in the setting {settings}, though one may be.")]
