"""The kinds of column that the page's tables have."""

from collections.abc import Callable

import polars as pl

from evenhand.report import formatting
from evenhand.report.elements import Cell, Column, Row
from evenhand.report.formatting import BLANK, capital, is_number, spaced
from evenhand.report.sentences.progress import PROGRESS_NAMES
from evenhand.report.view import RunView


def text(title: str, field: str | Callable[[Row], str], choose: bool = False) -> Column:
    def cell(row: Row) -> Cell:
        value = field(row) if callable(field) else row[field]
        return Cell(BLANK if value is None or value == "" else str(value))

    return Column(title, cell, choose=choose)


def _numeric(title: str, field: str, write: Callable[[Row], str]) -> Column:
    def cell(row: Row) -> Cell:
        return Cell(write(row), row[field]) if is_number(row[field]) else Cell(BLANK)

    return Column(title, cell, numeric=True)


def count(title: str, field: str) -> Column:
    return _numeric(title, field, lambda row: f"{row[field]:,.0f}")


def fixed(title: str, field: str, decimals: int = 2) -> Column:
    return _numeric(title, field, lambda row: f"{row[field]:z,.{decimals}f}".replace("-", "−"))


def percent(title: str, field: str) -> Column:
    return _numeric(title, field, lambda row: formatting.percent(row[field]))


def p(title: str = "p", field: str = "p") -> Column:
    return _numeric(title, field, lambda row: formatting.p_value(row[field]))


def yes_no(title: str, field: str, no: str = "No") -> Column:
    return text(title, lambda row: BLANK if row[field] is None else "Yes" if row[field] else no, choose=True)


def evidence(title: str, field: str) -> Column:
    """For a test, whose failure does not show the opposite."""
    return yes_no(title, field, no="No evidence")


def span(title: str, low: str, high: str, write: Callable[[float, Row], str]) -> Column:
    return _numeric(title, low, lambda row: f"{write(row[low], row)} to {write(row[high], row)}")


class Columns:
    """Those that depend on the audit's models, measures and units."""

    def __init__(self, view: RunView) -> None:
        self._view = view
        self.model = [text("Model", "model", choose=True)] if len(view.models) > 1 else []
        self.measure = text("Measure", lambda row: view.title(row["measure"]), choose=True)
        self.attribute = text("Attribute", lambda row: capital(spaced(row["attribute"] or "")), choose=True)
        self.group = text("Group", "group")
        self.pair = [self.attribute, self.group, text("Against", "reference")]
        self.comparison = [*self.model, self.measure, *self.pair]
        self.by_measure = [*self.model, self.measure]
        self.by_group = [*self.model, self.attribute, self.group]
        self.note = text("Note", "note")
        self.p_adjusted = p("Adjusted p", "p_adjusted")
        self.before_and_after = [
            self.difference(f"Gap {when}", f"gap_{when}") for when in ("before", "after")
        ]

    def _write(self, value: float, row: Row, signed: bool) -> str:
        unit = self._view.unit(row["measure"])
        if signed:
            return formatting.number(value, unit, signed=True)
        # A level needs the digits that its interval resolves, or 100.02 and 100.04 would look alike.
        width = row["high"] - row["low"] if is_number(row.get("low")) else None
        return formatting.level(value, unit, scale=width)

    def level(self, title: str, field: str) -> Column:
        return _numeric(title, field, lambda row: self._write(row[field], row, signed=False))

    def size(self, title: str, field: str) -> Column:
        return _numeric(
            title, field, lambda row: formatting.number(row[field], self._view.unit(row["measure"]))
        )

    def amount(self, title: str, field: str) -> Column:
        """A size with its unit."""
        return _numeric(
            title, field, lambda row: formatting.amount(row[field], self._view.unit(row["measure"]))
        )

    def difference(self, title: str, field: str) -> Column:
        return _numeric(title, field, lambda row: self._write(row[field], row, signed=True))

    def interval(self, prefix: str = "", signed: bool = True) -> Column:
        title = f"{self._view.level} interval"
        return span(
            title, f"{prefix}low", f"{prefix}high", lambda value, row: self._write(value, row, signed)
        )

    def verdict(self, noun: str | None = None) -> Column:
        names = self._view.verdict_names(noun)
        if noun == "change":  # with no mark, since a change may be good or bad
            return text("Verdict", lambda row: names[row["verdict"]], choose=True)
        return Column("Verdict", lambda row: Cell(names[row["verdict"]], verdict=row["verdict"]), choose=True)

    def progress(self, changes: pl.DataFrame) -> list[Column]:
        """What became of each gap, and what is left. Tables of format 1 do not say."""
        if "progress" not in changes.columns:
            return []
        names = self._view.verdict_names("gap")
        return [
            text("The gap is", lambda row: PROGRESS_NAMES.get(row["progress"], ""), choose=True),
            Column(
                "Now", lambda row: Cell(names.get(row["verdict_left"], BLANK), verdict=row["verdict_left"])
            ),
            span(
                "Interval now",
                "low_left",
                "high_left",
                lambda value, row: self._write(value, row, signed=True),
            ),
        ]

    def judgement(self, noun: str = "gap") -> list[Column]:
        """From the estimate to the verdict, for any table shaped like `gaps`."""
        return [self.difference(capital(noun), "gap"), self.interval(), self.p_adjusted, self.verdict(noun)]
