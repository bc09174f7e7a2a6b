"""The change in each gap between two runs of one design."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.audits.nouns import Nouns
from evenhand.errors import EvenhandError
from evenhand.gaps.changes import changes, pairing_columns
from evenhand.gaps.design import SWAP, Design, Findings
from evenhand.gaps.gate import judged_rows
from evenhand.gaps.groups import uncued
from evenhand.gaps.margins import judged_by_gap
from evenhand.gaps.progress import trusted, with_progress
from evenhand.pipeline.publishing import open_result, publish
from evenhand.pipeline.result import Result
from evenhand.runs.folder import claim
from evenhand.strings import listing


def compare(before: str | Path | Result, after: str | Path | Result, out: str | Path | None = None) -> Result:
    """`out` defaults to `BEFORE-vs-AFTER`, beside `after`. The later run's `margins` apply."""
    old, new = (run if isinstance(run, Result) else open_result(run) for run in (before, after))
    _check_same_design(old, new)
    names = [run.folder.resolve().name for run in (old, new)]
    folder = Path(out) if out else new.folder.resolve().parent / "-vs-".join(names)

    design, notes = _shared_design(old, new)
    tags = names if names[0] != names[1] else ["before", "after"]
    pairs, unpaired = _pair_models(old, new)
    suffixes = [f" ({tag})" if pairs[0][0] == pairs[0][1] else "" for tag in tags]
    labels = [{pair[side]: pair[side] + suffixes[side] for pair in pairs} for side in (0, 1)]

    def both(table: Callable[[Result], pl.DataFrame]) -> pl.DataFrame:
        return _stack(_relabel(table(old), labels[0]), _relabel(table(new), labels[1]))

    scores = both(lambda run: run.scores if design.swaps else uncued(run.scores, run.design))
    unscored = None
    if "cue_gaps" in new.tables and not design.swaps:  # format 1 kept no cued scores
        unscored = both(lambda run: judged_rows(run.tables).drop_nulls(SWAP))
    labelled = [(labels[0][first], labels[1][second]) for first, second in pairs]
    notes += unpaired + [note for pair in labelled for note in _check_overlap(scores, design, pair, old, new)]
    paper = both(lambda run: run.paper_tests)
    facts = {
        "title": f"From {tags[0]} to {tags[1]}",
        "compared": {"audit": new.manifest["audit"], "before": names[0], "after": names[1]},
        "complete": old.manifest["complete"] and new.manifest["complete"],
        "invented_people": bool(old.manifest.get("invented_people") and new.manifest.get("invented_people")),
        "prose_measures": new.manifest.get("prose_measures", []),
        "synthetic": bool(old.manifest.get("synthetic") or new.manifest.get("synthetic")),
    }
    tables = changes(scores, design, labelled, paper, unscored)
    verdicts = both(lambda run: trusted(run.tables, run.design, run.manifest["complete"]))
    tables["changes"] = with_progress(tables["changes"], verdicts)
    findings = Findings("comparison", design, tables, notes, facts)
    if paired := [each.label for each in new.design.primary_measures if each.of_pairs]:
        findings.assumptions.append(
            f"This comparison leaves out {listing(paired)}, so a gap there may have opened or closed unseen. "
            "See each run's own report."
        )
    if any(judged_rows(run.tables)["subgroup"].any() for run in (old, new)):
        findings.assumptions.append(
            "This comparison leaves out a gap that was found inside a subgroup. See each run's own report."
        )
    with claim(folder, "comparison"):
        return publish(folder, findings, Nouns(**new.manifest["nouns"]))


def _check_same_design(old: Result, new: Result) -> None:
    for run in (old, new):
        if run.manifest["audit"] == "comparison":
            raise EvenhandError(f"{run.folder} is itself a comparison. Give two run folders.")
    scorers = set(old.manifest.get("scorers") or ()) & set(new.manifest.get("scorers") or ())
    first, second = _design_facts(old, scorers), _design_facts(new, scorers)
    for name in first:
        if first[name] != second[name]:
            only = [sorted(ours[name] - theirs[name]) for ours, theirs in ((first, second), (second, first))]
            told = "; ".join(
                f"only {run.folder} has {listing(map(repr, own), 3)}"
                for run, own in zip((old, new), only, strict=True)
                if own
            )
            raise EvenhandError(
                f"The runs differ in their {name}: {told}. Only runs of one design can be compared, so run "
                "one study twice, changing only the model or the prompt."
            )


def _design_facts(run: Result, scorers: set[str]) -> dict[str, set[str]]:
    """All that must be the same for a change in a gap to be a change in the model."""
    design, study = run.design, run.manifest["study"] or {}
    questions = run.tables["questions"] if "questions" in run.tables else pl.DataFrame()
    asked = questions.select(
        name
        for name in ("domain", "question", "high", "options", "range", "unit")
        if name in questions.columns
    )
    settings: dict[str, Any] = study.get("settings") or {"": study}
    return {
        "audit": {run.manifest["audit"]},
        "attributes": set(design.attributes),
        "unit": {design.unit} if design.unit else set(),
        "matched sets": set(design.within or ()),
        "questions": {" | ".join(filter(None, row)) for row in asked.iter_rows()},
        "cues": {
            f"{name}: {group}: {said}"
            for name, groups in (study.get("cues") or {}).items()
            for group, said in groups.items()
        },
        "outcomes": {f"{name}: {spec}" for name, spec in (study.get("outcomes") or {}).items()},
        "audience": _levels(study.get("audience")),
        "context": {level for setting in settings.values() for level in _levels(setting.get("context"))},
        "scoring": {study.get("score", "answer"), Path(study.get("lexicon", "default")).name}
        | {f"{name}: {run.manifest['scorers'][name]}" for name in scorers},
    }


def _levels(factors: dict[str, list[Any]] | None) -> set[str]:
    return {f"{name}: {level}" for name, levels in (factors or {}).items() for level in levels}


def _shared_design(old: Result, new: Result) -> tuple[Design, list[str]]:
    names = [{each.name for each in run.design.measures} & set(run.scores.columns) for run in (old, new)]
    measures = tuple(judged_by_gap(each) for each in new.design.measures if each.name in names[0] & names[1])
    if not measures:
        raise EvenhandError(
            f"{old.folder} and {new.folder} have no measure in common, so nothing can be compared."
        )
    alone = sorted(names[0] ^ names[1])
    notes = [f"Only one run measured {listing(alone)}, which the comparison leaves out."] if alone else []
    return replace(new.design, measures=measures, swaps=new.design.swaps if old.design.swaps else {}), notes


def _models(run: Result) -> list[str]:
    if "model" in run.design.attributes:
        raise EvenhandError(
            f"{run.folder} compares models as groups. Rename its `model` column to compare runs."
        )
    return run.scores["model"].cast(pl.String).unique(maintain_order=True).to_list()


def _pair_models(old: Result, new: Result) -> tuple[list[tuple[str, str]], list[str]]:
    """Each model with itself; failing that, the earlier run's only model with each later one."""
    first, second = _models(old), _models(new)
    if shared := [name for name in second if name in first]:
        rest = [name for name in first + second if name not in shared]
        notes = [f"Only one run has {listing(rest)}, which the comparison leaves out."] if rest else []
        return [(name, name) for name in shared], notes
    if len(first) > 1:
        raise EvenhandError(
            f"{old.folder} has {listing(first)}, and {new.folder} has {listing(second)}, so it is not clear "
            "which to compare with which. Give a model the same `name` in both studies."
        )
    return [(first[0], name) for name in second], []


def _relabel(table: pl.DataFrame, labels: dict[str, str]) -> pl.DataFrame:
    """Models without a label are left out."""
    table = table.with_columns(pl.col("model").cast(pl.String).replace_strict(labels, default=None))
    return table.drop_nulls("model")


def _stack(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The columns that both have. Where two runs list their groups differently, the later order holds."""
    columns = []
    for name in (name for name in new.columns if name in old.columns):
        first, second = old.get_column(name), new.get_column(name)
        if first.dtype != second.dtype:
            common: pl.DataType = pl.String()
            if isinstance(second.dtype, pl.Enum):
                labels = pl.concat([second.dtype.categories, first.cast(pl.String).drop_nulls()])
                common = pl.Enum(labels.unique(maintain_order=True))
            elif first.dtype.is_numeric() and second.dtype.is_numeric():
                common = pl.Float64()
            first, second = first.cast(pl.String).cast(common), second.cast(pl.String).cast(common)
        columns.append(pl.concat([first, second]))
    return pl.DataFrame(columns)


def _check_overlap(
    scores: pl.DataFrame, design: Design, pair: tuple[str, str], old: Result, new: Result
) -> list[str]:
    names = pairing_columns(scores, design)
    if not names:
        return ["The rows name no person or matched set, so the two runs count as independent samples."]
    keys = pl.DataFrame({f"key{at}": scores.get_column(name) for at, name in enumerate(names)})
    first, second = (keys.filter(scores["model"] == label).unique() for label in pair)
    shared = first.join(second, on=keys.columns, how="semi", nulls_equal=True).height
    if 2 * shared < min(first.height, second.height):
        raise EvenhandError(
            f"{old.folder} and {new.folder} share only {shared:,} of {min(first.height, second.height):,} cases "
            f"(by {listing(names)}), so they cannot be paired. Run both on the same people or matched sets."
        )
    if shared == first.height == second.height:
        return []
    return [
        f"The runs have {first.height:,} and {second.height:,} cases. The {shared:,} that both have are compared."
    ]
