"""What every benchmark shares."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MODEL_VARIABLE = "EVENHAND_BENCHMARK_MODEL"  # carries --model to each benchmark's process


@dataclass(frozen=True)
class Row:
    """One line of the speed table."""

    work: str
    against: str
    measured: str
    agreement: str = ""


def print_rows(name: str, quick: bool) -> None:
    for row in import_module(f"benchmarks.{name}").measure(quick):
        print(f"| {' | '.join(astuple(row))} |", flush=True)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def command(*arguments: str | Path) -> None:
    """Run the command line, as installed. `check` gives its verdict as 1 or 3."""
    done = subprocess.run([Path(sys.executable).with_name("evenhand"), *arguments], capture_output=True)
    if done.returncode not in ((0, 1, 3) if arguments[0] == "check" else (0,)):
        raise RuntimeError(done.stderr.decode())


def times_longer(large: float, small: float) -> str:
    return f"{large:.1f} s, {large / small:.1f}x the time"
