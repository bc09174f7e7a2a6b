"""From an audit to its findings. Every audit takes this one path."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import polars as pl

from evenhand.audits.audit import Audit
from evenhand.errors import EvenhandError
from evenhand.explain.cue_effects import cue_effects
from evenhand.explain.explainer import Explainer
from evenhand.gaps.between_models import model_differences
from evenhand.gaps.changes import amplification, changes
from evenhand.gaps.design import SWAP, Design, Findings, Tables
from evenhand.gaps.estimates import check_groups
from evenhand.gaps.progress import trusted, with_progress
from evenhand.gaps.selection.wordings import hold_back_by_wording
from evenhand.gaps.subgroups import add_subgroup_gaps
from evenhand.judging.judge import Judge
from evenhand.outcomes.prompts import Answering
from evenhand.pipeline.asking import answers_table, chosen_cases, readings_of
from evenhand.pipeline.rounds import Rounds
from evenhand.pipeline.scoring import Scoring
from evenhand.runs.workspace import Arm, Workspace


def audit_findings(audit: Audit, study: Answering, workspace: Workspace) -> Findings:
    # All that can be refused is checked before anything is spent.
    notes = [*audit.notes, *check_groups(audit.rows, audit.design)]
    judge = None
    if workspace.judge:
        judge = Judge(audit, study, partial(workspace.responses, workspace.judge, title="Judging"))
    scoring = Scoring(audit, study, workspace.folder, study.needs_probabilities, [judge] if judge else [])
    design = scoring.design
    if taken := set(audit.rows.columns) & {measure.name for measure in design.measures}:
        raise EvenhandError(f"{min(taken)!r} is both a factor and a measure. Give one of them another name.")
    explainer = audit.explain and Explainer(*audit.explain, study, design, workspace)

    if judge:
        judge.warn_of_controls()

    series, answers = _series(audit, workspace.arms), []
    cases = chosen_cases(audit, study, workspace)
    rounds = Rounds(audit, scoring, study, lambda: workspace.budget.spent, judge)
    for arm in workspace.arms:
        labels = _row_labels(audit, series.filter(arm=arm.label))
        ask = partial(readings_of, audit, study, workspace, arm)
        rows = labels.cast(pl.String).hstack(audit.rows)
        if study.sequential:
            readings = rounds.ask(arm.label, rows, cases, ask)
        else:  # hidden states come from the same reading of each history
            readings = ask(
                cases + explainer.hidden_states if explainer and explainer.hidden_states else cases
            )
        answers.append(answers_table(audit, readings, labels))
        if "question_id" in rows.columns:  # each row is one reply
            replies = answers[-1].select("text", "status").cast(pl.String)
            position = np.full(rows.height, np.nan)
            position[readings.unique("case", maintain_order=True)["row"]] = range(replies.height)
            rows = rows.hstack(replies[pl.Series(position, nan_to_null=True).cast(pl.UInt32)])
        model = labels["model"].gather(readings["row"].fill_null(0))
        scoring.add(rows, readings.with_columns(model), arm.spec.is_deterministic)

    tables = {"answers": pl.concat(answers)}
    findings = Findings(study.audit, design, tables, notes, dict(audit.facts), list(audit.assumptions))
    if rounds.were_needed:
        findings.design = design = replace(design, sequential=True)
    scoring.finish(findings)
    rounds.finish(findings)
    tables |= hold_back_by_wording(tables)
    if audit.finish:
        audit.finish(findings)
    if judge and workspace.judge:
        tables["gaps"] = judge.held_back(tables["gaps"], design)
        findings.facts["judge"] |= asdict(workspace.card(workspace.judge))
        if not workspace.failed_calls:
            judge.write_sheet(workspace.folder, findings)
    add_subgroup_gaps(findings, scoring.pair_contrasts)
    tables |= _change_tables(tables, design, series)
    tables |= model_differences(tables["scores"], tables["gaps"], design)
    tables |= _separate_swaps(tables, design)
    tables |= cue_effects(tables["scores"], design, tables.get("cue_gaps"))
    if explainer:
        explainer.explain(findings)
    if audit.questions.height:
        tables["questions"] = audit.questions
    for name in ("gaps", "cue_gaps"):
        if name in tables:
            tables[name] = tables[name].join(
                series.drop("arm").cast(pl.String), on="model", maintain_order="left"
            )
    return findings


def _series(audit: Audit, arms: list[Arm]) -> pl.DataFrame:
    """Each model under each variant and setting is analysed apart, with a label of its own in `model`."""
    several = len(audit.settings) > 1
    rows = [
        (
            f"{arm.label} ({setting})" if several else arm.label,
            arm.spec.label,
            arm.variant,
            setting,
            arm.label,
        )
        for arm in arms
        for setting in audit.settings or [None]
    ]
    names = ("model", "base_model", "variant", "setting", "arm")
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    return table.cast({each.name: pl.Enum(each.drop_nulls().unique(maintain_order=True)) for each in table})


def _row_labels(audit: Audit, series: pl.DataFrame) -> pl.DataFrame:
    """For each of the audit's rows, the series that it is in. A column of the user's own keeps its name."""
    labels = series.drop(
        "arm", *{"base_model", "variant", "setting"} & {*audit.rows.columns, *audit.outcomes}
    )
    if not audit.settings:
        return labels[[0] * audit.rows.height]
    return labels[audit.rows["setting"].cast(pl.Enum(audit.settings)).to_physical()]


def _change_tables(tables: Tables, design: Design, series: pl.DataFrame) -> Tables:
    """Each variant against the plain model, and each setting against the first."""
    series, found = series.cast(pl.String), {}

    def against_first(*same: str) -> pl.DataFrame:
        first = series.with_columns(
            before=pl.col("model").first().over(same), baseline=pl.col("setting").first()
        )
        return first.filter(pl.col("before") != pl.col("model"))

    if pairs := against_first("base_model", "setting").select("before", "model").rows():
        found = changes(tables["scores"], design, pairs, paper=tables["paper_tests"])
        found["changes"] = with_progress(found["changes"], trusted(tables, design))
    if (settings := against_first("arm")).height:
        labels = settings.select("setting", "baseline", model="arm", after="model")
        amplified = amplification(tables["scores"], design, settings.select("before", "model").rows())
        found["amplification"] = labels.join(amplified, on="after", maintain_order="left_right")
    return found


def _separate_swaps(tables: Tables, design: Design) -> Tables:
    """The swaps' gaps are corrected together with the others, and then get tables of their own."""
    separate = {}
    for name in ("gaps", "means"):
        is_swapped = pl.col(SWAP).is_not_null()
        separate[name] = tables[name].filter(~is_swapped)
        if design.swaps:
            separate[f"cue_{name}"] = tables[name].filter(is_swapped)
    return separate
