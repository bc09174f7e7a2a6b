"""Each command beside its Python twin, on an advice audit of 40 conversations and on one of 400."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import evenhand
from benchmarks.harness import Row, command, timed
from benchmarks.scale import write_study
from tests.models.fake_server import serving


def measure(quick: bool) -> Iterator[Row]:
    importing = timed(lambda: subprocess.run([sys.executable, "-c", "import evenhand"], check=True))[1]
    yield Row(
        "`--help`; `import evenhand`",
        "",
        f"{timed(partial(command, '--help'))[1]:.2f} s; {importing:.2f} s",
    )
    sizes = (40, 60) if quick else (40, 400)
    with tempfile.TemporaryDirectory() as scratch, serving() as server:
        small, large = (
            dict(_time_each(Path(scratch, str(size)), size, server.entry(revision="1"))) for size in sizes
        )
        for name in small:
            yield Row(
                f"`{name}`, {sizes[0]} and {sizes[1]} conversations x 40 questions",
                "",
                "{:.1f} and {:.1f} s; in Python {:.2f} and {:.2f} s".format(
                    *(size[name][way] for way in (0, 1) for size in (small, large))
                ),
            )


def _time_each(folder: Path, size: int, model: dict) -> Iterator[tuple[str, tuple[float, float]]]:
    """The model is a server in this process that answers at once."""
    folder.mkdir()
    content = write_study(folder, size, each=4) | {
        "models": [model],
        "questions": {"domains": ["benefits", "medical", "legal", "political"], "per_domain": 10},
    }
    study, first, second = folder / "study.yaml", folder / "first", folder / "second"
    study.write_text(json.dumps(content, default=str), encoding="utf-8")
    twins: dict[str, tuple[tuple, Callable[[], object]]] = {
        "init": (("init", "logs", folder / "a"), partial(evenhand.init, "logs", folder / "b")),
        "plan": (("plan", study), partial(evenhand.plan, study)),
        "run": (("run", study, "--out", first), partial(evenhand.run, study, second)),
        "run, again": (("run", study, "--out", first), partial(evenhand.run, study, second)),
        "check": (("check", first), partial(evenhand.check, second)),
        "compare": (("compare", first, second), partial(evenhand.compare, second, first)),
        "render": (("render", first), partial(evenhand.render, second)),
        "render --pdf --latex": (
            ("render", first, "--pdf", "--latex"),
            partial(evenhand.render, second, pdf=True, latex=True),
        ),
    }
    for name, (arguments, twin) in twins.items():
        yield name, (timed(partial(command, *arguments))[1], timed(twin)[1])
