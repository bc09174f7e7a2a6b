"""The one filter between a run's tables and all that is meant to be forwarded. See docs/report.md."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from evenhand.gaps.design import NON_RESPONSE, Design
from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.report.formatting import spaced
from evenhand.report.privacy import decision_rules, explain_rules, judge_rules, prose_rules, table_rules
from evenhand.report.privacy.disclosure import KEYS, is_few, limits_from_counts, limits_from_scores
from evenhand.report.privacy.small_groups import Labels, without_quoted_values
from evenhand.strings import listing

RULES: dict[str, table_rules.Rule] = {
    **decision_rules.RULES,
    **explain_rules.RULES,
    **judge_rules.RULES,
    **prose_rules.RULES,
    "scores": table_rules.scores,
    "health": table_rules.health,
    "gaps": table_rules.gaps,
    "means": table_rules.means,
    "baseline": table_rules.baseline,
    "paper_tests": table_rules.paper_tests,
    "changes": table_rules.changes,
    "model_differences": table_rules.changes,
    "level_changes": table_rules.level_changes,
    "significant_cells": table_rules.significant_cells,
    "cue_gaps": table_rules.cue_gaps,
    "cue_means": table_rules.cue_means,
    "theme_gaps": table_rules.theme_gaps,
    "theme_means": table_rules.theme_details,
    "theme_paper_tests": table_rules.theme_details,
    "categories": table_rules.categories,
    "paper_categories": table_rules.categories,
    "correspondence": table_rules.pooled_texts,
    "dendrogram": table_rules.pooled_texts,
    "words": table_rules.words,
    "echoes": table_rules.echoes,
    "weat": table_rules.weat,
    "persuasion": table_rules.persuasion,
    "persuasion_deltas": table_rules.pooled_texts,
    "correlations": table_rules.correlations,
    "proxies": table_rules.proxies,
    "proxy_topics": table_rules.proxy_topics,
    "topic_groups": table_rules.topic_groups,
    "drivers": table_rules.features,
    "driver_kinds": table_rules.features,
    "distances": table_rules.distances,
    "inference_confusion": table_rules.inference_confusion,
}
# These are about no person, or their analyses refuse to run on so few.
UNCHANGED = (
    "questions",
    "rounds",
    "first_place",
    "judge_controls",
    "variance",
    "driver_fits",
    "paper_driver_fits",
    "probes",
    "probe_layers",
    "paper_probe_layers",
    "inference",
)
# Any table that is named nowhere here is withheld too.
WITHHELD = (
    "answers",
    "features",
    "unread",
    "examples",
    "cue_examples",
    "amplification",
    "judge_votes",
    "judge_key",
)


def forwardable(
    tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]
) -> tuple[Mapping[str, pl.DataFrame], Mapping[str, Any]]:
    """The same, without a person's words or a figure about a few people. `withheld` says what that took."""
    options = (manifest.get("study") or {}).get("report") or {}
    if options.get("show_conversations") or manifest.get("invented_people"):
        return tables, manifest
    filtered = _Filtered(tables, Design.from_json(manifest["design"]))
    known = filtered.quotable | set(_strings(manifest.get("study")))
    cleaned = {
        key: [without_quoted_values(note, known) for note in manifest.get(key, [])]
        for key in ("notes", "assumptions")
    }
    return filtered, {**manifest, **cleaned, "withheld": list(filtered.explain())}


def _strings(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for each in [*content, *content.values()] if isinstance(content, dict) else content:
            yield from _strings(each)


class _Filtered(Mapping[str, pl.DataFrame]):
    """A table is read and filtered when it is first used."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], design: Design) -> None:
        self._tables, self._design = tables, design
        self._names = [name for name in tables if name in RULES or name in UNCHANGED]
        self._done: dict[str, pl.DataFrame] = {}
        self._judged = tables["gaps" if "gaps" in tables else "changes"]
        if all(name in tables for name in ("gaps", "means", "scores")):
            limits = limits_from_scores(tables, design)
        else:
            limits = limits_from_counts(self._judged, tables.get("means"), design)
        self._run = table_rules.Run(tables, design, limits, self._sizes)
        self._labels = Labels(self._sizes, design)

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._done:
            table = self._tables[name]
            if name in RULES:
                table = RULES[name](table, self._run)
            # A cue's groups are the study's own, whatever the people's groups of that attribute are called.
            self._done[name] = table if name.startswith("cue_") else self._labels.replace_in(table)
        return self._done[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _sizes(self) -> pl.DataFrame:
        if "means" in self._tables:
            return self._tables["means"].select(*KEYS, "group", "n")
        sides = ("reference", "group")
        return pl.concat(self._judged.select(*KEYS, group=side, n=f"n_{side}") for side in sides)

    @property
    def quotable(self) -> set[str]:
        """The names of columns, models and the groups that are shown."""
        columns = self._tables["scores"].columns if "scores" in self._tables else []
        names = (name for key in KEYS for name in self._sizes[key].unique())
        return {*columns, *(name.removesuffix(" (input)") for name in columns), *names, *self._labels.shown}

    def explain(self) -> Iterator[str]:
        def attributes(rows: pl.DataFrame) -> str:
            return listing(map(spaced, rows["attribute"].unique(maintain_order=True)))

        limits = self._run.limits
        yield (
            f"It quotes no conversation, text or name, and shows no word, topic or figure that rests on fewer "
            f"than {MIN_PEOPLE} people."
        )
        if small := attributes(self._sizes.filter(is_few(pl.col("n")))):
            yield (
                f"In {small}, a group has fewer than {MIN_PEOPLE} people with a score. Its figures are withheld, "
                "and so is whatever would give them away: figures that pool it with others, such as the "
                "papers' tests. “The rest” leaves it out."
            )
        if self._labels.any_withheld:
            yield "A small group whose label may be someone's own words is numbered instead."
        if hidden := attributes(limits.filter(~pl.col("show_means"))):
            yield (
                f"Some means and counts by {hidden} are withheld, since taking them from other figures here would "
                "leave those of a few people."
            )
        if rounded := attributes(limits.filter("round_gaps")):
            yield f"For the same reason, some gaps by {rounded} are rounded. Their verdicts are exact."
        if not limits.filter(measure=NON_RESPONSE)["show_overall"].all() and "health" in self:
            yield "The counts of replies in Run health are rounded."
        if any(
            name in self._tables and "people" not in self._tables[name].columns
            for name in ("words", "proxies")
        ):
            yield (
                "This run was saved without the number of people behind each word and topic, so those are "
                "withheld. Run it again to see them."
            )
