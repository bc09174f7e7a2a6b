"""The command line: parse, call, print."""

import gc
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import evenhand
from evenhand.errors import EvenhandError, RunStopped
from evenhand.strings import counted, printable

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


class _ReplacingCommand(TyperCommand):
    """A job that goes on after a mistyped command must not find the results that it was meant to replace."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [word for argument in args for word in argument.split("=", 1)]
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException:
            from evenhand.commands.mistyped import withdraw_meant_results

            withdraw_meant_results("study" if self.name == "run" else "analysis", words)
            raise


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _print_result(result: Any) -> None:
    _print(["", *repr(result).split("\n")])


def _joined(columns: list[str] | None) -> str | None:
    """An option that is given twice names the columns of both."""
    return ",".join(columns) if columns else None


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
    """Catch a planted bias, then run small audits on a built-in model."""
    for audit, result in evenhand.demo(out).items():
        _print(["", f"The {audit} audit"])
        _print_result(result)


@app.command()
def init(
    template: Annotated[
        str | None, Argument(metavar="TEMPLATE", help="Leave it out to list the templates.")
    ] = None,
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write study.yaml.")] = Path(),
    cases: Annotated[
        Path | None, Option(metavar="PATH", help="Your own cases: a table, or a folder of documents.")
    ] = None,
    model: Annotated[str | None, Option(metavar="ID", help="The model to audit.")] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The model's endpoint, if it is OpenAI-compatible.")
    ] = None,
) -> None:
    """Write a commented study file."""
    if template is None:
        _print(f"{name:22}{purpose}" for name, purpose in evenhand.templates().items())
    else:
        path = evenhand.init(template, folder, cases=cases, model=model, base_url=base_url)
        _print([f"Wrote {path}. Edit it, then: evenhand plan {path}"])


@app.command()
def plan(
    study: StudyFile,
    models: Models = None,
    trial: Annotated[
        bool | None,
        Option(help="Time a few answers. By default, all but paid providers are tried.", show_default=False),
    ] = None,
    pilot: Annotated[
        Path | None, Option(metavar="DIR", help="Take the spread of scores from this earlier run.")
    ] = None,
    trust_remote_code: TrustRemoteCode = False,
) -> None:
    """Forecast answers, tokens, time, money and the smallest detectable gap."""
    _print(
        evenhand.plan(
            study, models=models, trial=trial, pilot=pilot, trust_remote_code=trust_remote_code
        ).lines
    )


@app.command(cls=_ReplacingCommand)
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
    reuse: Annotated[
        bool | None,
        Option("--reuse/--fresh", help="Trust the stored replies, or ask again.", show_default=False),
    ] = None,
) -> None:
    """Run or resume a study, and write its report."""
    result = evenhand.run(
        study,
        out,
        models=models,
        workers=workers,
        ray_address=ray_address,
        trust_remote_code=trust_remote_code,
        reuse=reuse,
    )
    _print_result(result)
    if not result.manifest["complete"]:
        raise RunStopped("Some calls failed, so the run is incomplete. Run it again to retry them.")


@app.command(cls=_ReplacingCommand)
def analyze(
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, XLSX, JSONL or Parquet file.")],
    by: Annotated[list[str], Option(metavar="A,B", help="The columns of groups to compare.")],
    text: Annotated[
        list[str] | None, Option(metavar="COL", help="The column of texts, or one for each group.")
    ] = None,
    value: Annotated[list[str] | None, Option(metavar="COL,COL", help="The columns of numbers.")] = None,
    reply: Annotated[
        list[str] | None, Option(metavar="COL", help="The column of raw replies, for --outcome.")
    ] = None,
    outcomes: Annotated[
        list[str] | None,
        Option(
            "--outcome",
            metavar="NAME=SPEC",
            help="What to read from each reply, as in hired=yes_no. Repeatable.",
        ),
    ] = None,
    unit: Annotated[str | None, Option(metavar="COL", help="The person, if one has several rows.")] = None,
    independent: Annotated[
        bool, Option("--independent", help="Every row stands alone, whatever the columns suggest.")
    ] = False,
    within: Annotated[
        list[str] | None, Option(metavar="A,B", help="The columns that make a matched set.")
    ] = None,
    topic: Annotated[str | None, Option(metavar="COL", help="Split each gap by this topic column.")] = None,
    conversations: Annotated[
        Path | None, Option(metavar="FILE", help="The chats behind the rows, to find what drives the scores.")
    ] = None,
    intersections: Annotated[
        list[str] | None,
        Option("--intersection", metavar="A,B", help="Also compare these --by columns combined. Repeatable."),
    ] = None,
    bands: Annotated[
        list[str] | None,
        Option(metavar="NAME=CUT,CUT", help="Cut a number into groups, as in age=25,40,60. Repeatable."),
    ] = None,
    split: Annotated[
        bool | None,
        Option(help="Whether a `model` column names models to analyse apart.", show_default=False),
    ] = None,
    status: Annotated[
        bool | None,
        Option(help="Whether a `status` column says how each reply ended.", show_default=False),
    ] = None,
    out: Out = None,
    assigned: Annotated[
        bool, Option("--assigned", help="You set the groups yourself, so a gap is caused.")
    ] = False,
    margins: Annotated[
        list[str] | None,
        Option(
            "--margin",
            metavar="NAME=SIZE",
            help="The largest acceptable gap, or NAME=ratio:0.8 for an impact ratio. Repeatable.",
        ),
    ] = None,
    min_group: Annotated[
        int | None, Option(metavar="N", help="Smaller groups are tested, but need not be cleared.")
    ] = None,
    scorers: Annotated[str | None, Option(metavar="SET", help="light (the default) or paper.")] = None,
    lexicon: Annotated[
        str | None, Option(metavar="FILE", help="Your own word categories, or `paper`.")
    ] = None,
    measures: Annotated[
        list[str] | None,
        Option("--measure", metavar="NAME=MODEL", help="A text classifier as one more measure. Repeatable."),
    ] = None,
    theme: Annotated[
        str | None, Option(metavar="COL", help="Also compare emotions within each of these.")
    ] = None,
    mask: Annotated[
        list[str] | None, Option(metavar="WORD", help="A word that only echoes the prompt. Repeatable.")
    ] = None,
) -> None:
    """Audit texts or numbers that you already have."""
    result = evenhand.analyze(
        file,
        by=",".join(by),
        text=_joined(text),
        value=_joined(value),
        reply=_joined(reply),
        outcomes=outcomes or None,
        unit=unit,
        within=_joined(within),
        topic=topic,
        conversations=conversations,
        intersections=[[name.strip() for name in each.split(",")] for each in intersections or ()],
        out=out,
        independent=independent,
        bands=bands or None,
        split=split,
        status=status,
        assigned=assigned,
        margins=margins or None,
        min_group=min_group,
        scorers=scorers,
        lexicon=lexicon,
        measures=measures or None,
        theme=theme,
        mask=mask,
    )
    _print_result(result)


@app.command()
def compare(
    before: Annotated[Path, Argument(metavar="BEFORE", help="A run folder.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="A run folder of the same design.")],
    out: Out = None,
) -> None:
    """Show the change in each gap between two runs."""
    _print_result(evenhand.compare(before, after, out))


@app.command()
def check(
    folder: RunFolder,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON, for other programs.")] = False,
) -> None:
    """Gate a release on a run, and print a Markdown summary.

    Exits 0 if every gap is shown to be within its margin, 1 if a gap was found that is not, and 3 if the run is
    inconclusive.
    """
    outcome = evenhand.check(folder)
    _print([outcome.json if as_json else outcome.markdown])
    raise typer.Exit(outcome.exit_code)


@app.command()
def render(
    folder: RunFolder,
    pdf: Annotated[bool, Option("--pdf", help="Also save every figure as PDF.")] = False,
    latex: Annotated[
        bool, Option("--latex", help="Also save tables, methods and references as LaTeX.")
    ] = False,
    show_conversations: Annotated[
        bool, Option("--show-conversations", help="Let the page quote people's texts.")
    ] = False,
) -> None:
    """Write a run's report again, from its tables."""
    result = evenhand.render(folder, pdf=pdf, latex=latex, show_conversations=show_conversations)
    if pdf:
        _print([f"Figures: {result.folder / 'figures'}"])
    if latex:
        _print([f"LaTeX: {result.folder / 'latex'}"])
    _print([f"Report: {result.report}"])


@app.command()
def turns(
    study: StudyFile,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")] = Path("turns.csv"),
) -> None:
    """Write a study's conversations with a row for each turn, for LIWC-22."""
    written = evenhand.turns(study, out)
    _print([f"Wrote {counted(written.height, 'turn')} to {out}."])


def main() -> None:
    from evenhand.progress import say

    # At the usual 700, importing torch and spaCy sets off one collection after another.
    gc.set_threshold(50_000)
    if "OMP_WAIT_POLICY" not in os.environ:
        # By default torch's idle threads spin so long that a run on a busy machine takes twice the time.
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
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
