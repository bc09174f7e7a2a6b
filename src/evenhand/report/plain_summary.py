"""The first screen's answer for a terminal or a notebook."""

import html
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from evenhand.report.sentences.provenance import provenance
from evenhand.report.sentences.summary import Summary, cautions, summaries
from evenhand.report.view import RunView
from evenhand.strings import one_line

Table = list[list[str]]


def as_text(tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> str:
    parts = _parts(RunView(tables, manifest))
    return "\n\n".join(part if isinstance(part, str) else _aligned(part) for part in parts)


def as_html(tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> str:
    def cells(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    def marked_up(part: str | Table) -> str:
        if isinstance(part, str):
            return "<p>" + html.escape(part).replace("\n", "<br>") + "</p>"
        return f"<table>{cells('th', part[0])}{''.join(cells('td', row) for row in part[1:])}</table>"

    # These classes keep a notebook from reading the text between two dollar signs as a formula.
    content = "".join(map(marked_up, _parts(RunView(tables, manifest))))
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _parts(view: RunView) -> Iterator[str | Table]:
    yield from map(one_line, cautions(view))
    for place, summary in enumerate(summaries(view)):
        whose = f"{summary.model}: " if len(view.models) > 1 else ""
        yield one_line(whose + summary.heading)
        if summary.worst.rows:
            yield _table(view, summary)
            if place == 0:
                yield "A gap is a difference between two groups. Its margin is the largest gap that is acceptable."
        statements = [*summary.gaps, *summary.drivers, *summary.not_covered, *summary.next_steps]
        if statements:
            yield "\n".join(one_line(each.text) for each in statements)
    yield provenance(view.manifest)


def _table(view: RunView, summary: Summary) -> Table:
    rows = [
        [row.verdict_name, row.measure, row.groups, row.gap, row.interval, row.margin]
        for row in summary.worst.rows
    ]
    head = ["Verdict", "Measure", "Groups", view.gap_title, f"{view.level} interval", "Margin"]
    return [head, *([one_line(cell) for cell in row] for row in rows)]


def _aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
