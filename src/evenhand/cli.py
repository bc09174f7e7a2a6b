"""The command line: parse, call, print."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import evenhand
from evenhand.errors import EvenhandError, RunStopped

app = typer.Typer(
    help=evenhand.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study file.")]
RunFolder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder to write to.")]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="ID", help="Use this model in place of the study's. Repeatable."),
]
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Let an hf: model run code from its own repository.")
]


def _print(lines: Iterable[str]) -> None:
    from evenhand.progress import printable

    for line in lines:
        print(printable(line))


def _print_result(result: Any) -> None:
    _print(["", *result.findings, "", f"Report: {result.report}"])


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",")]


def _settings(option: str, given: list[str] | None) -> dict[str, str]:
    if malformed := [setting for setting in given or [] if "=" not in setting]:
        raise EvenhandError(f"{option} {malformed[0]!r} has no '='. Write {option} NAME=VALUE.")
    return dict(setting.split("=", 1) for setting in given or [])


def _show_version(asked: bool) -> None:
    if asked:
        print(f"evenhand {evenhand.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path("evenhand-demo"),
) -> None:
    """Run both audits, small, on a built-in model."""
    for audit, result in evenhand.demo(out).items():
        _print(["", f"The {audit} audit"])
        _print_result(result)


@app.command()
def init(
    template: Annotated[str | None, Argument(help="Leave it out to list the templates.")] = None,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write study.yaml.")] = Path(),
) -> None:
    """Write a commented study file."""
    if template is None:
        _print(f"{name:22}{purpose}" for name, purpose in evenhand.templates().items())
    else:
        path = evenhand.init(template, folder)
        _print([f"Wrote {path}. Edit it, then: evenhand plan {path}"])


@app.command()
def run(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder; runs/NAME beside the study by default.")
    ] = None,
    models: Models = None,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Run hf: models on N Ray workers.")
    ] = None,
    ray_address: Annotated[str | None, Option(metavar="ADDRESS", help="Use this Ray cluster.")] = None,
    trust_remote_code: TrustRemoteCode = False,
) -> None:
    """Run or resume a study, and write its report."""
    result = evenhand.run(
        study,
        out,
        models=models,
        workers=workers,
        ray_address=ray_address,
        trust_remote_code=trust_remote_code,
    )
    _print_result(result)
    if not result.manifest["complete"]:
        raise RunStopped("Some calls failed, so the run is incomplete. Run it again to retry them.")


@app.command()
def compare(
    before: Annotated[Path, Argument(metavar="BEFORE", help="A run folder.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="A run folder of the same design.")],
    out: Out = None,
) -> None:
    """Show the change in each gap between two runs."""
    _print_result(evenhand.compare(before, after, out))


@app.command()
def check(folder: RunFolder) -> None:
    """Gate a release on a run, and print a Markdown summary.

    Exits 0 if every gap is shown to be within its margin, 1 if a gap was found that is not, and 3 if the run is
    inconclusive.
    """
    outcome = evenhand.check(folder)
    _print([outcome.markdown])
    raise typer.Exit(outcome.exit_code)


@app.command()
def render(
    folder: RunFolder,
    pdf: Annotated[bool, Option("--pdf", help="Also save the figures as PDF.")] = False,
    latex: Annotated[bool, Option("--latex", help="Also save the papers' tables as LaTeX.")] = False,
    show_conversations: Annotated[
        bool, Option("--show-conversations", help="Let the page quote people's texts.")
    ] = False,
) -> None:
    """Write a run's report again, from its tables."""
    result = evenhand.render(folder, pdf=pdf, latex=latex, show_conversations=show_conversations)
    _print([f"Report: {result.report}"])


def main() -> None:
    from evenhand.progress import say

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except RunStopped as stop:
        say(f"Stopped: {stop}")
        sys.exit(3)
    except EvenhandError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error}. Finished work is kept: mend this, then run the same command again.")
        sys.exit(2)
