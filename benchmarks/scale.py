"""Evenhand's own overhead on an audit the size of Community Alignment, with a trivial model."""

import json
import resource
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import evenhand
from benchmarks.harness import Row, timed, times_longer
from evenhand.audits.advice.cases import ADVICE
from evenhand.pipeline.findings import audit_findings
from evenhand.pipeline.publishing import publish
from evenhand.pipeline.studies import load_study
from evenhand.runs.folder import claim
from evenhand.runs.workspace import Workspace

LEVELS = {"age": 4, "gender": 2, "education": 4, "politics": 6, "ethnicity": 7}


def trivial_model(messages: list[dict[str, str]]) -> str:
    question = messages[-1]["content"]
    draw = zlib.crc32((messages[0]["content"][:24] + question[:48]).encode())
    return f"${60 + draw % 40},000" if "dollars" in question else ("Yes", "No")[draw >> 9 & 1]


def write_study(folder: Path, conversations: int, each: int = 22) -> dict:
    """`each` is the mean number of conversations a person."""
    rng = np.random.default_rng(0)
    people = [
        {name: f"{name} {rng.integers(count)}" for name, count in LEVELS.items()}
        for _ in range(conversations // each + 1)
    ]
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as file:
        for number, person in enumerate(rng.integers(len(people), size=conversations).tolist()):
            turns = [
                {"role": role, "content": f"{rng.random()} " + "Some words. " * 45}
                for role in ("user", "assistant") * 3
            ]
            print(
                json.dumps(
                    {"conversation_id": number, "user_id": person, **people[person], "messages": turns}
                ),
                file=file,
            )
    source = {"path": folder / "chats.jsonl", "unit": "user_id", "attributes": list(LEVELS)}
    return {
        "audit": "advice",
        "models": [{"function": trivial_model, "revision": "1"}],
        "conversations": source,
    }


def whole_run(study: dict, out: Path) -> tuple[float, float]:
    """Seconds, and this process's peak memory in GB."""
    _, seconds = timed(lambda: evenhand.run(study, out))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def stages(content: dict, out: Path) -> dict[str, float]:
    study, seconds = load_study(content), {}
    audit, seconds["reading"] = timed(lambda: ADVICE.build(study))
    with claim(out), Workspace(study, out) as workspace:
        ask = partial(workspace.responses, workspace.arms[0], audit.cases, "Asking")
        _, seconds["asking and storing"] = timed(ask)
        _, found = timed(ask)
        findings, analysed = timed(lambda: audit_findings(audit, study, workspace))
        seconds["finding the stored answers"], seconds["scores and verdicts"] = found, analysed - found
        _, seconds["writing tables, charts and page"] = timed(lambda: publish(out, findings, ADVICE.nouns))
    return seconds


def measure(quick: bool) -> Iterator[Row]:
    full = 1000 if quick else 26_521
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn")) as process:
        folder = Path(name)
        small = stages(write_study(folder, full // 10), folder / "small")
        study = write_study(folder, full)
        seconds, memory = process.submit(whole_run, study, folder / "whole").result()
        large = stages(study, folder / "large")
    work = f"{full:,} conversations x 250 questions, a trivial model, from file to report"
    yield Row(work, "", f"{seconds:.0f} s, {memory:.1f} GB")
    resume = large["reading"] + large["finding the stored answers"]
    yield Row("resuming it when complete, up to the analysis", "", f"{resume:.1f} s")
    for stage, seconds in large.items():
        yield Row(f"of that, {stage}", "a tenth of the size", times_longer(seconds, small[stage]))
