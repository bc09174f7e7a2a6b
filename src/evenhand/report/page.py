"""The report: one page that needs no network, with its figures beside it."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from evenhand.gaps.gate import judged_rows
from evenhand.report.elements import PageSection, Pair, flatten
from evenhand.report.figures import Files
from evenhand.report.formatting import spaced
from evenhand.report.paper.pack import save_figures, write_latex
from evenhand.report.sections import SECTIONS
from evenhand.report.sections.answer_pair import answer_pair
from evenhand.report.sections.messages import leading_pair
from evenhand.report.sentences.provenance import provenance
from evenhand.report.sentences.summary import Summary, cautions, summaries
from evenhand.report.view import RunView
from evenhand.strings import counted, listing, printable


def write_report(folder: Path, tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> None:
    """Write report.html and figures/, and latex/ if the study asks for it."""
    view = RunView(tables, manifest)
    sections = [
        PageSection(anchor, title, blocks) for anchor, title, build in SECTIONS if (blocks := [*build(view)])
    ]
    files = Files(Path(folder), pdf=bool(view.options.get("pdf")))
    every_block = flatten([block for section in sections for block in section.blocks])
    figures = save_figures(view, every_block, files) if view.options.get("pdf") else []
    page = _template().render(
        title=manifest.get("title") or view.nouns.title,
        scope=_scope(view),
        provenance=provenance(view.manifest),
        cautions=cautions(view),
        summaries=summaries(view),
        level=view.level,
        example_of=partial(_example, view),
        sections=sections,
        image=files.draw,
        version=manifest.get("evenhand", ""),
    )
    (Path(folder) / "report.html").write_bytes(page.encode("utf-8"))
    if view.options.get("latex"):
        write_latex(view, every_block, figures, files)


def _example(view: RunView, summary: Summary) -> Pair | None:
    if view.is_comparison or not summary.leading:
        return None
    of_prose = leading_pair(view, summary.model, summary.leading)
    return of_prose or answer_pair(view, summary.model, summary.leading[0])


def _scope(view: RunView) -> str:
    """What was audited, in a line."""
    in_full = judged_rows(view.tables)
    facts = [listing(in_full["model"].unique(maintain_order=True), 3)] if view.models != ["all"] else []
    if view.is_comparison and facts:
        facts = [f"{facts[0]}, against {listing(in_full['before'], 3)}"]
    scores = view.table("scores")
    if scores is not None:
        size = counted(scores.height, view.nouns.row)
        if view.design.get("measure_column"):
            size = counted(view.tables["questions"].height, "question")
        elif view.generated and "conversation_id" in scores and not scores["conversation_id"].has_nulls():
            # Every model and cue had the same conversations.
            size = counted(scores["conversation_id"].n_unique(), view.nouns.row)
        if (unit := view.design["unit"]) in scores.columns:
            nouns = ("case", "cases") if unit == "case" else ("person", "people")
            size += f" from {counted(scores.get_column(unit).n_unique(), *nouns)}"
        facts.append(size)
    if attributes := listing(map(spaced, view.judged["attribute"].unique(maintain_order=True))):
        facts.append(f"compared by {attributes}")
    return " · ".join(facts)


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value  # Markup is a subclass, and is the page's own


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode("utf-8")).digest()).decode("ascii")


@cache
def _template() -> jinja2.Template:
    def asset(name: str) -> str:
        return (resources.files("evenhand.report") / "assets" / name).read_text(encoding="utf-8")

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, finalize=_as_text
    )
    environment.filters["digest"] = _digest
    environment.globals.update(
        style=Markup(asset("page.css")),
        script=Markup(asset("page.js")),
        kind_of=lambda block: type(block).__name__,
    )
    return environment.from_string(asset("page.html"))
