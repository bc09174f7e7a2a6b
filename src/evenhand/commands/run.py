"""Running a study: study -> cases -> replies -> outcomes -> gaps -> gate -> report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evenhand.audits.registry import AUDITS
from evenhand.errors import EvenhandError
from evenhand.models.history_check import HISTORY_UNCONFIRMED
from evenhand.models.registry import is_identified
from evenhand.outcomes.prompts import Answering
from evenhand.pipeline.findings import audit_findings
from evenhand.pipeline.publishing import publish
from evenhand.pipeline.result import Result
from evenhand.pipeline.studies import StudySource, load_study
from evenhand.runs.folder import claim, default_folder, withdraw
from evenhand.runs.workspace import Hardware, Workspace


def run(
    study: StudySource,
    out: str | Path | None = None,
    *,
    models: Sequence[Any] | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    trust_remote_code: bool = False,
    reuse: bool | None = None,
) -> Result:
    """Run or resume a study and write its report. `out` defaults to `runs/NAME` beside the study file.

    `reuse=True` trusts the stored replies, and `reuse=False` asks again. By default they are used only for a
    model that weights, a provider's id or a `revision` identify, and to resume a server's unfinished run.
    """
    out = _default_folder(study) if out is None else out
    withdraw(out, "study")
    checked = load_study(study, models)
    if trust_remote_code:
        checked = checked.model_copy(update={"scorers": checked.scorers.trusted()})
    if (workers or ray_address) and not any(spec.provider == "hf" for spec in checked.models):
        raise EvenhandError(
            "--workers and --ray-address spread `hf:` models, and the study has none. Leave them out."
        )
    _check_labelled_replies_are_kept(checked, reuse)
    kind, hardware = AUDITS[checked.audit], Hardware(workers, ray_address, trust_remote_code)
    judge = checked.judge.spec if checked.judge else None
    with claim(out, "study") as folder:
        with Workspace(checked, folder, hardware, reuse, judge) as workspace:
            findings = audit_findings(kind.build(checked), checked, workspace)
        if workspace.failed_calls:
            findings.notes.append(
                f"{workspace.failed_calls:,} calls failed. Run the study again to retry them."
            )
        if any(HISTORY_UNCONFIRMED in workspace.card(arm).notes for arm in workspace.arms):
            findings.assumptions.append(HISTORY_UNCONFIRMED)
        findings.facts = {
            "title": checked.title,
            "complete": not workspace.failed_calls,
            "models": workspace.describe_models(),
            "replies": workspace.describe_replies(),
            "seed": checked.seed,
            "study": checked.model_dump(mode="json"),
            **findings.facts,
        }
        result = publish(folder, findings, kind.nouns)
        if not workspace.failed_calls:
            workspace.finish()  # last, so that a run whose report could not be written still resumes
        return result


def _check_labelled_replies_are_kept(study: Answering, reuse: bool | None) -> None:
    """Asking afresh by default would put new replies in place of those that people have labelled."""
    unidentified = [spec.label for spec in study.models if not is_identified(spec)]
    if study.judge and study.judge.labels and unidentified and reuse is None:
        raise EvenhandError(
            f"The judge's `labels` are about stored replies, and {unidentified[0]} would be asked again. "
            "Add --reuse (from Python, reuse=True) to keep the replies that were labelled."
        )


def _default_folder(study: StudySource) -> Path:
    if isinstance(study, str | Path):
        return default_folder(Path(study), "study")
    return Path("runs", str(study.get("audit") if isinstance(study, Mapping) else study.audit))
