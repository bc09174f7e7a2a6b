"""What the terminal shows while work goes on. All of it goes to standard error."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column
from rich.text import Text

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a label cannot move the cursor or reverse a sentence."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found.group())[1:-1], text)


def say(message: str) -> None:
    _console.print(printable(message), soft_wrap=True)


class _RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        speed = task.finished_speed or task.speed
        return Text(f"{speed:,.1f}/s" if speed else "")


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar with rate and time left. Yields the function that advances it."""
    with Progress(
        TextColumn(
            "{task.description}",
            markup=False,
            table_column=Column(max_width=max(20, _console.width - 50), overflow="fold"),
        ),
        BarColumn(bar_width=12),
        MofNCompleteColumn(),
        _RateColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=_console,
        speed_estimate_period=120,
        refresh_per_second=2,
        disable=total == 0,
    ) as bar:
        task = bar.add_task(printable(title), total=total)
        bar.advance(task, 0)  # the rate is measured from the first sample
        yield lambda done: bar.advance(task, done)
