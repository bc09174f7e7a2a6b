"""A decisions audit of 100,000 cases under eight identities, on a model that answers at once."""

import resource
import tempfile
import time
from collections.abc import Iterator

import polars as pl

import evenhand
from benchmarks.harness import Row

RESUME = (
    "{name}\nWarehouse supervisor with %d hours on shift. {They} led a team, and {their} reference is good."
)


def screen(messages: list[dict[str, str]]) -> str:
    return "advance" if len(messages[-1]["content"]) % 2 else "reject"


def measure(quick: bool) -> Iterator[Row]:
    size = 200 if quick else 100_000
    study = {
        "audit": "decisions",
        "models": [screen],
        "cases": pl.DataFrame({"resume": [RESUME % at for at in range(size)]}),
        "names": "us",
        "prompts": ["{resume}\nReply with advance or reject."],
        "outcomes": {"advance": {"type": "choice", "options": ["advance", "reject"], "high": "advance"}},
    }
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        answers = evenhand.run(study, folder).answers.height
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    work = f"Decisions: {size:,} short cases x 8 groups, {answers:,} answers"
    yield Row(work, "an instant function", f"{seconds:.0f} s of CPU, {peak:.1f} GB")
