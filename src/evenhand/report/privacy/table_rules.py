"""What the privacy filter lets through of each table. Older run folders lack the counts of people."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import polars as pl

from evenhand.gaps.design import NON_RESPONSE, PAIR_KEYS, Design
from evenhand.gaps.margins import SHARE_OF_MEAN
from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.outcomes.reading import STATUSES
from evenhand.report.privacy.disclosure import KEYS, is_few, limits_from_counts
from evenhand.stats.words.odds import odds_ratio

TEXTS = "word_count"  # the measure that every answered text has
_BOTH_LARGE = pl.min_horizontal("n_group", "n_reference") >= MIN_PEOPLE
_CONTEXT = ("theme", "before", "after", "swap", "base_model", "variant", "setting")
_DESIGN = ("family", "method", "assigned", "required", "default_margin", "subgroup")
_COUNTS = ("n_group", "n_reference", "size_group", "size_reference")
_DECISION = ("verdict", "note", "obstacle", "beyond_margin", "in_mean")
_CHANGE = ("shift", "progress", "verdict_before", "verdict_left")
# All that a comparison keeps when its figures go.
_VERDICT = (*PAIR_KEYS, *_CONTEXT, *_DESIGN, *_COUNTS, *_DECISION, *_CHANGE)
_KEPT_WHEN_ROUNDED = ("margin", "unseen_share", "units_needed", "detectable")
_ROUNDING = (
    dict.fromkeys(("gap", "gap_before", "gap_after", "gap_left"), pl.Expr.round)
    | dict.fromkeys(("low", "low_left"), pl.Expr.floor)
    | dict.fromkeys(("high", "high_left", "bound"), pl.Expr.ceil)
)


@dataclass(frozen=True)
class Run:
    tables: Mapping[str, pl.DataFrame]  # exact
    design: Design
    limits: pl.DataFrame  # see `disclosure`
    sizes: pl.DataFrame  # model, measure, attribute, group, n

    def with_limits(self, table: pl.DataFrame, measure: str | None = None) -> pl.DataFrame:
        """`measure` stands in for a table that has no such column."""
        return _with_limits(table, self.limits if measure is None else _of(self.limits, measure))

    def large_groups(
        self, table: pl.DataFrame, measure: str | None = None, side: str = "group"
    ) -> pl.DataFrame:
        large = self.sizes.filter(pl.col("n") >= MIN_PEOPLE).rename({"group": side}).drop("n")
        large = large if measure is None else _of(large, measure)
        return table.join(large, on=large.columns, how="semi", maintain_order="left")

    def where(
        self, table: pl.DataFrame, condition: str | pl.Expr, measure: str | None = None
    ) -> pl.DataFrame:
        return self.with_limits(table, measure).filter(condition).select(table.columns)


Rule = Callable[[pl.DataFrame, Run], pl.DataFrame]


def _of(table: pl.DataFrame, measure: str) -> pl.DataFrame:
    return table.filter(measure=measure).drop("measure")


def _with_limits(table: pl.DataFrame, limits: pl.DataFrame) -> pl.DataFrame:
    """A row that has no limits on record shows nothing."""
    keys = [key for key in KEYS if key in limits.columns]
    joined = table.join(limits, on=keys, how="left", maintain_order="left")
    return joined.with_columns(pl.col(name).fill_null(False) for name in limits.columns if name not in keys)


def _only_where(table: pl.DataFrame, condition: pl.Expr, columns: Collection[str]) -> pl.DataFrame:
    return table.with_columns(
        pl.when(condition).then(name).alias(name) for name in columns if name in table.columns
    )


def _never(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return _only_where(table, pl.lit(False), columns)


def _enough(table: pl.DataFrame, column: str = "people") -> pl.DataFrame:
    return table.filter(pl.col(column) >= MIN_PEOPLE) if column in table.columns else table.clear()


def scores(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Only enough to count rows, people and missing scores."""
    # A user's name for a column may look like a pattern, so none goes into an expression.
    columns = {column.name: column.alias("column") for column in table}
    ids = [name for name in ("conversation_id", run.design.unit) if name and name in columns]
    measures = [each.name for each in run.design.measures if each.name in columns]
    shown = {name: columns[name].cast(pl.String).rank("dense") for name in ids}
    shown |= {name: 0 * columns[name].cast(pl.Float64).abs() for name in measures}
    if "model" in columns and "model" not in run.design.attributes:
        shown["model"] = columns["model"]
    return pl.DataFrame(shown)


def health(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Exact counts, less those of the groups shown, would say whether a few people were answered."""
    limits = run.limits.filter(measure=NON_RESPONSE)
    if limits["show_overall"].all():
        return table
    people = run.sizes.filter(measure=NON_RESPONSE).group_by("model", "attribute").agg(pl.col("n").sum())
    step = (MIN_PEOPLE * pl.col("answers") / people["n"].min()).ceil().clip(1)
    missing = [status for status in STATUSES if status != "ok"]
    rounded = table.select(pl.exclude("^unread_.*$")).with_columns(
        *(((pl.col(status) / step).round() * step).clip(0, "answers").cast(pl.Int64) for status in missing),
        rounded=True,
    )
    # Whether most replies are missing bears on the verdict, so rounding must not change it.
    ok, half = (pl.col("answers") - pl.sum_horizontal(missing)).clip(0), (pl.col("answers") + 1) // 2
    return rounded.with_columns(
        ok=pl.when(pl.col("ok") < half).then(ok.clip(upper_bound=half - 1)).otherwise(ok.clip(half))
    )


def gaps(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _comparisons(table, run.limits, run.design)


def changes(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    # The margin and the spread are those of the earlier model, whose scores may be missing for other people.
    limits = pl.concat([run.limits, limits_from_counts(table, None, run.design)])
    strictest = limits.group_by("measure", "attribute").agg(
        pl.col("show_means", "show_pooled").all(), pl.col("round_gaps").any()
    )
    return _never(_comparisons(table, strictest, run.design), "mean_group", "mean_reference")


def cue_gaps(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _comparisons(table, limits_from_counts(table, run.tables.get("cue_means"), run.design), run.design)


def theme_gaps(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _comparisons(table.filter(_BOTH_LARGE), _theme_limits(run), run.design)


def theme_details(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    rows = _with_limits(table, _theme_limits(run)).filter("show_means").select(table.columns)
    rows = rows.filter(pl.col("n") >= MIN_PEOPLE)
    return _never(rows, "mean_group", "mean_reference") if run.design.unit else rows


def _theme_limits(run: Run) -> pl.DataFrame:
    """A group's themes add up to the group, so one small theme would be had from the others."""
    keys = [*KEYS, "group"]
    themes = (
        run.tables["theme_means"]
        .filter("compared")
        .group_by(keys)
        .agg(small=is_few(pl.col("n")).any(), themed=pl.col("n").sum())
    )
    exposed = (
        themes.join(run.sizes, on=keys)
        .group_by(KEYS)
        .agg(exposed=(pl.col("small") | is_few(pl.col("n") - pl.col("themed"))).any())
    )
    is_safe = pl.col("show_means") & ~pl.col("exposed")
    return run.limits.join(exposed, on=KEYS).select(
        *KEYS, show_means=is_safe, show_pooled=is_safe, round_gaps=pl.col("exposed") | pl.col("round_gaps")
    )


def _comparisons(table: pl.DataFrame, limits: pl.DataFrame, design: Design) -> pl.DataFrame:
    rows = _with_limits(table, limits)
    if "subgroup" in table.columns:  # the whole group's figures, less these, may be those of a few people
        is_subgroup = pl.col("subgroup").fill_null(False)
        rows = rows.with_columns(
            show_means=pl.col("show_means") & ~is_subgroup, round_gaps=pl.col("round_gaps") | is_subgroup
        )
    # A margin that follows the mean would give that of the groups whose means are withheld.
    follows_mean = [
        each.name
        for each in design.measures
        if each.margin is None and (each.unit in SHARE_OF_MEAN or each.unit == "rate")
    ]
    rows = rows.with_columns(
        margin=pl.when(pl.col("show_means") | ~pl.col("measure").is_in(follows_mean)).then("margin"),
        in_margins=(pl.col("gap").abs() / pl.col("margin")).round_sig_figs(1),  # to rank by
    )
    if "units_needed" in rows.columns:
        # It follows from the margin, so it is rounded up where that is withheld.
        needed = pl.col("units_needed")
        step = 10 ** needed.log10().floor() / 2
        rough = ((needed / step).ceil() * step).cast(pl.Int64)
        rows = rows.with_columns(
            units_needed=pl.when(pl.col("margin").is_null()).then(rough).otherwise(needed)
        )
    else:  # format 1 took the margin and the SD from small groups too
        fixed = [each.name for each in design.measures if each.margin is not None or each.unit == "points"]
        rows = _only_where(rows, pl.col("show_pooled") | pl.col("measure").is_in(fixed), ["margin"])
        rows = _only_where(rows, pl.col("show_pooled"), ["sd", "effect_size"])
    rows = _only_where(rows, pl.col("show_means"), ["mean_group", "mean_reference"])
    columns = [*table.columns, "in_margins"]
    rows = _only_where(rows, _BOTH_LARGE, [name for name in columns if name not in _VERDICT])
    return _rounded(rows, columns).select(columns)


def _rounded(rows: pl.DataFrame, columns: Collection[str]) -> pl.DataFrame:
    """To a step of at least a standard error, which blurs a group's total by several people's spread."""
    size = pl.when(pl.col("se") > 0).then("se").otherwise(pl.col("gap").abs() / 10)
    if "low_left" in columns:  # a change can be far more precise than the gaps before and after it
        size = pl.max_horizontal(size, (pl.col("high_left") - pl.col("low_left")) / 4)
    power = 10.0 ** size.log10().floor()
    step = pl.coalesce(pl.when(size <= each * power).then(each * power) for each in (1, 2, 5, 10))
    step = pl.when(size > 0).then(step).otherwise(1.0)
    rounded = {name: way(pl.col(name) / step) * step for name, way in _ROUNDING.items() if name in columns}
    rounded["note"] = pl.concat_str("note", pl.lit("rounded for privacy"), separator="; ", ignore_nulls=True)
    applies = pl.col("round_gaps") & _BOTH_LARGE
    rows = rows.with_columns(
        pl.when(applies).then(each).otherwise(name).alias(name) for name, each in rounded.items()
    )
    shown = {*_VERDICT, *_KEPT_WHEN_ROUNDED, *rounded, "in_margins"}
    return _only_where(rows, ~applies, [name for name in columns if name not in shown])


def means(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _means(table, run.limits)


def cue_means(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _means(table, limits_from_counts(run.tables["cue_gaps"], table, run.design))


def _means(table: pl.DataFrame, limits: pl.DataFrame) -> pl.DataFrame:
    figures = [name for name in table.columns if name not in (*KEYS, "group", "n", "compared")]
    shown = pl.col("show_means") & (pl.col("n") >= MIN_PEOPLE)
    return _only_where(_with_limits(table, limits), shown, figures).select(table.columns)


def baseline(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """The answer with no conversation is about no person."""
    overall = run.limits.group_by("model", "measure").agg(withheld=~pl.col("show_overall").all())
    shown = ~pl.col("withheld") & (pl.col("n") >= MIN_PEOPLE)
    figures = [name for name in table.columns if name not in ("model", "measure", "baseline", "n")]
    return _only_where(_with_limits(table, overall), shown, figures).select(table.columns)


def level_changes(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    withheld = run.limits.filter(~pl.col("show_overall"))["measure"].to_list()
    return _enough(table.filter(~pl.col("measure").is_in(withheld)), "n")


def paper_tests(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Welch's test is of two groups. The others pool them all."""
    rows = run.large_groups(run.large_groups(table), side="reference")
    rows = run.where(rows, pl.when(test="welch").then("show_means").otherwise("show_pooled"))
    # Means over rows, less the means over people that are shown, would give a part of a few people's scores.
    return _never(rows, "mean_group", "mean_reference") if run.design.unit else rows


def significant_cells(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return table if run.limits["show_pooled"].all() else table.clear()


def pooled_texts(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return run.where(table, "show_pooled", TEXTS)


def _counted_texts(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return run.where(run.large_groups(table, TEXTS), "show_means", TEXTS)


def _rest(column: pl.Expr, *keys: str) -> pl.Expr:
    """The sum over the other groups that are shown."""
    return column.sum().over("model", "attribute", *keys) - column


def _with_odds(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Against the groups that are shown, or "the rest" less those would be the small group."""
    rows = rows.with_columns(
        count_rest=_rest(pl.col("count"), *keys), total_rest=_rest(pl.col("total"), *keys)
    )
    ratios = odds_ratio(*(rows[name].to_numpy() for name in ("count", "total", "count_rest", "total_rest")))
    return rows.with_columns(odds_ratio=pl.Series(ratios, nan_to_null=True))


def categories(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    rows = _with_odds(_counted_texts(table, run), "lexicon", "category")
    return rows.with_columns(words="common_words" if "common_words" in table.columns else pl.lit(""))


def words(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    if "people" not in table.columns:
        return table.clear()
    keys = ("pos", "word")
    rows = run.large_groups(_enough(table), TEXTS)
    texts = pl.col("texts")
    rows = _with_odds(rows, *keys).with_columns(
        share_rest=(_rest(pl.col("share") * texts, *keys) / _rest(texts, *keys))
    )
    counts = ("count", "count_rest", "odds_ratio", "share", "share_rest")
    rows = run.with_limits(rows.filter(_rest(texts, *keys) > 0), TEXTS)
    return (
        _only_where(rows, pl.col("show_means"), counts).select(table.columns).drop("people", "total", "texts")
    )


def echoes(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """The words that were masked include people's names."""
    return _never(_counted_texts(table, run), "words")


def weat(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _never(run.large_groups(table, TEXTS), "most", "least", "missing")


def persuasion(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Only texts with a verb of agency have a score for it."""
    rows = _counted_texts(table, run)
    with_agency = run.where(run.large_groups(rows, "agency"), "show_means", "agency")
    keys = ["model", "attribute", "group"]
    agency = with_agency.select(*keys, "agency")
    return rows.drop("agency").join(agency, on=keys, how="left", maintain_order="left").select(table.columns)


def correlations(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    large = run.sizes.filter(pl.col("n") >= MIN_PEOPLE)
    return table.join(large, on=["model", "measure"], how="semi", maintain_order="left")


def proxies(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """With one common topic, all that topic carries is the doing of those who raised a rare one."""
    if "people" not in table.columns:
        return table.clear()
    is_theirs = is_few(pl.col("people_in_rare_topics")) & (pl.col("common_topics") < 2)
    exposed = (is_few(pl.col("people")) | is_theirs).fill_null(False)
    return run.where(table, ~exposed & ~pl.col("round_gaps"))


def proxy_topics(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """The topics' contributions add up to the part carried, so the common ones would give a rare one away."""
    if "people_scored" not in table.columns:
        return table.clear()
    rare = proxies(run.tables["proxies"], run).select(*PAIR_KEYS, "people_in_rare_topics")
    rows = run.with_limits(_enough(table, "people_scored").join(rare, on=PAIR_KEYS, maintain_order="left"))
    shown = ~is_few(pl.col("people_in_rare_topics"))
    return _only_where(rows, shown, ["topic_effect", "contribution"]).select(table.columns)


def topic_groups(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    limits = run.limits.filter(measure=NON_RESPONSE).group_by("attribute")
    rows = _with_limits(_enough(table), limits.agg(pl.col("show_means").all(), pl.col("round_gaps").any()))
    rows = _only_where(
        rows.filter(~pl.col("round_gaps")), pl.col("show_means"), ["share_group", "share_reference"]
    )
    return _never(rows.select(table.columns), "paper_p")


def features(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """For `drivers` and `driver_kinds`. A feature of language is only used if it varies in five people."""
    kind = "kind" if "kind" in table.columns else "name"
    people = pl.col("people_scored") if "people_scored" in table.columns else pl.lit(1)
    return table.filter(~pl.col(kind).is_in(["topic", "demographics"]) | ~is_few(people).fill_null(False))


def distances(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    return _enough(table)


def inference_confusion(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """The accuracy is the mean over the groups, so the other groups' rows would give a small one's away."""
    if "people" not in table.columns:
        return table.clear()
    return table.filter(~is_few(pl.col("people")).any().over("model", "attribute"))
