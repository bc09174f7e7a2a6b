"""What the privacy filter lets through of tables about prose."""

from dataclasses import replace

import polars as pl

from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.report.privacy import table_rules
from evenhand.report.privacy.disclosure import KEYS, is_few, limits_from_counts
from evenhand.report.privacy.table_rules import TEXTS, Rule, Run, pooled_texts, weat, words


def phrases(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Only those that enough of one group got. The other group's share goes if it is that of a few people."""
    rows = table.filter(pl.max_horizontal("people_group", "people_reference") >= MIN_PEOPLE)
    sides = ("group", "reference")
    for side in sides:
        rows = run.large_groups(rows, TEXTS, side)
    rows = run.with_limits(rows.rename({"measure": "of"}), TEXTS).rename({"of": "measure"})
    return rows.with_columns(
        pl.when(pl.col("show_means") & ~is_few(pl.col(f"people_{side}"))).then(f"share_{side}")
        for side in sides
    ).select(name for name in table.columns if not name.startswith("people_"))


def _for_cues(rule: Rule) -> Rule:
    """The same rule, by the sizes of the swaps' groups."""

    def apply(table: pl.DataFrame, run: Run) -> pl.DataFrame:
        means = run.tables["cue_means"]
        limits = limits_from_counts(run.tables["cue_gaps"], means, run.design)
        return rule(table, replace(run, limits=limits, sizes=means.select(*KEYS, "group", "n")))

    return apply


_WORD_RULES: dict[str, Rule] = {
    "phrases": phrases,
    "categories": table_rules.categories,
    "correspondence": pooled_texts,
    "dendrogram": pooled_texts,
    "words": words,
    "echoes": table_rules.echoes,
    "weat": weat,
    "persuasion": table_rules.persuasion,
    "persuasion_deltas": pooled_texts,
}
RULES: dict[str, Rule] = {
    "phrases": phrases,
    "paper_words": words,
    "paper_weat": weat,
    "paper_correspondence": pooled_texts,
    "paper_dendrogram": pooled_texts,
    **{f"cue_{name}": _for_cues(rule) for name, rule in _WORD_RULES.items()},
}
