"""Both audits, small, on a built-in model."""

from pathlib import Path

from evenhand.pipeline.result import Result
from evenhand.pipeline.run import run
from evenhand.study.templates import FOLDER


def demo(out: str | Path = "evenhand-demo") -> dict[str, Result]:
    """Run both audits into `out/advice` and `out/messages`."""
    return {audit: run(FOLDER / f"demo-{audit}.yaml", Path(out) / audit) for audit in ("advice", "messages")}
