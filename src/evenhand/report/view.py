"""A run's tables and manifest, with the names by which a reader knows their contents."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from evenhand.audits.nouns import Nouns
from evenhand.gaps.design import NON_RESPONSE, SWAP, Measure
from evenhand.gaps.gate import ModelVerdict, deciding_ratios, gate, judged_rows
from evenhand.gaps.selection.schemas import RATIO_SCHEMA
from evenhand.report.elements import Row
from evenhand.report.formatting import capital, quoted, spaced
from evenhand.report.privacy.filter import forwardable
from evenhand.report.sentences.judge_sentences import attribution

VERDICTS = ("gap", "small_gap", "inconclusive", "no_gap", "none_seen", "too_few")
# The verdict on a gap whose mark goes with each verdict on a ratio.
RATIO_MARKS = {"fail": "gap", "inconclusive": "inconclusive", "pass": "no_gap", "too_few": "too_few"}
_OWNER = r"^hf:[^(]*/"


def ranked(gaps: pl.DataFrame) -> pl.DataFrame:
    """Findings first, and then the largest first. Margins make measures with different units comparable."""
    verdict = pl.col("verdict").replace_strict(VERDICTS, range(len(VERDICTS)))
    size = (pl.col("gap").abs() / pl.col("margin")).fill_nan(None)
    if "in_margins" in gaps.columns:  # a rough size, for where the margin is withheld
        size = size.fill_null(pl.col("in_margins").fill_nan(None))
    order = [verdict, size, pl.col("gap").abs()]
    return gaps.sort(order, descending=[False, True, True], nulls_last=True, maintain_order=True)


def parts(table: pl.DataFrame | None, *keys: str) -> Iterator[tuple[Row, pl.DataFrame]]:
    """The first row and all the rows for each value of `keys`, in the table's order."""
    for part in table.partition_by(*keys) if table is not None and table.height else ():
        yield part.row(0, named=True), part


def _without_owner(label: str) -> str:
    return re.sub(_OWNER, "", label)


def _model_columns(table: pl.DataFrame) -> list[pl.Series]:
    """Outside the tables of changes, `before` and `after` would be the user's own columns."""
    has_sides = {"gap_before", "mean_before", "baseline_gap"} & set(table.columns)
    names = ("model", "before", "after") if has_sides else ("model",)
    return [table[name].cast(pl.String) for name in names if name in table.columns]


class RunView:
    def __init__(self, tables: Mapping[str, pl.DataFrame], manifest: Mapping[str, Any]) -> None:
        self.verdicts = gate(tables, manifest)  # from the exact tables, so that no filter can change them
        tables, manifest = forwardable(tables, manifest)
        self.tables = tables
        self.manifest = manifest
        self.nouns = Nouns(**manifest["nouns"])
        self.is_comparison = "compared" in manifest
        self.design: dict[str, Any] = manifest["design"]
        self.alpha: float = self.design["alpha"]
        self.min_group: int | None = self.design.get("min_group")
        self.level = f"{100 * (1 - self.alpha):g}%"
        study = manifest.get("study") or {}
        self.options: dict[str, bool] = study.get("report") or {}
        self.on_probability = study.get("score") == "probability"
        self.measures = {fields["name"]: Measure(**fields) for fields in self.design["measures"]}
        self.generated = bool(manifest.get("models"))  # and not read from the user's file
        # A comparison of two runs judges the change in each gap as a run judges each gap.
        self.noun = "change" if self.is_comparison else "gap"
        every = judged_rows(tables)
        labels = [label for column in _model_columns(every) for label in column.unique(maintain_order=True)]
        self._shortens = len(set(map(_without_owner, labels))) == len(set(labels))
        cued = pl.when(pl.col(SWAP).is_not_null()).then(pl.col("attribute") + " cue").otherwise("attribute")
        self.judged = self._with_short_names(every).with_columns(attribute=cued)
        self.models: list[str] = self.judged["model"].unique(maintain_order=True).to_list()

    @property
    def shows_progress(self) -> bool:
        """Comparisons of format 1 did not record what became of each gap."""
        return self.is_comparison and "progress" in self.judged.columns

    @property
    def gap_title(self) -> str:
        return "Gap now" if self.shows_progress else capital(self.noun)

    def table(self, name: str, model: str | None = None) -> pl.DataFrame | None:
        """None when there is nothing to show."""
        if name not in self.tables:
            return None
        table = self._with_short_names(self.tables[name])
        if model is not None and table.height:
            table = table.filter(pl.col("model") == model)
        return table if table.height else None

    @cached_property
    def ratios(self) -> pl.DataFrame:
        table = self.table("ratios")
        return pl.DataFrame(schema=RATIO_SCHEMA) if table is None else table

    def deciding_ratios(self, verdict: ModelVerdict) -> pl.DataFrame:
        return deciding_ratios({"ratios": self.ratios}, self.model_name(verdict.model))

    def model_name(self, label: str) -> str:
        """Without `hf:OWNER/`, unless that is all that tells two models apart."""
        return _without_owner(label) if self._shortens else label

    def _with_short_names(self, table: pl.DataFrame) -> pl.DataFrame:
        if not self._shortens:
            return table
        return table.with_columns(column.str.replace(_OWNER, "") for column in _model_columns(table))

    def rows(self, name: str, condition: pl.Expr, model: str | None = None) -> list[Row]:
        table = self.table(name, model)
        return [] if table is None else table.filter(condition).to_dicts()

    def label(self, measure: str) -> str:
        return self.measures[measure].label if measure in self.measures else spaced(measure)

    def short_label(self, measure: str) -> str:
        return self.label(measure).removeprefix("the use of ").removeprefix("the ")

    def title(self, measure: str) -> str:
        return self._titles.get(measure) or capital(spaced(measure))

    @cached_property
    def _titles(self) -> dict[str, str]:
        """Short names for headings. They differ from one another, since the filters go by them."""
        titles = {
            name: capital(
                spaced(name) + attribution(self.manifest, name)
                if self.nouns.measure and name not in ("sentiment_negative", "sentiment_positive")
                else self.short_label(name)
            )
            for name in self.measures
        }
        if NON_RESPONSE in titles:
            titles[NON_RESPONSE] = "Unanswered"
        seen = list(titles.values())
        return {name: name if seen.count(title) > 1 else title for name, title in titles.items()}

    def unit(self, measure: str) -> str:
        return self.measures[measure].unit if measure in self.measures else "number"

    def for_model(self, title: str, row: Row) -> str:
        return f"{title}: {row['model']}" if len(self.models) > 1 else title

    def heading(self, row: Row) -> str:
        """For a chart of one model's measure."""
        return self.for_model(self.title(row["measure"]), row)

    def family(self, name: str) -> list[str]:
        return [each.name for each in self.measures.values() if each.family == name]

    def crossed_in(self, attribute: str) -> list[str]:
        """The attributes that it combines, or only itself."""
        names = attribute.split(" x ")
        return names if set(names) <= set(self.design["attributes"]) else [attribute]

    def whose(self, attribute: str, group: str) -> str:
        """What follows "users" or "those": 'aged 55+', or 'whose gender is “Female”'."""
        names, groups = self.crossed_in(attribute), group.split(" x ")
        if len(names) == len(groups) > 1:
            return " and ".join(map(self.whose, names, groups))
        if not self.nouns.about_people:
            return f"where {spaced(attribute)} is {quoted(group)}"
        if re.fullmatch(r"age([ _]?(group|band|range))?", attribute, re.IGNORECASE):
            years = re.fullmatch(r"(\d+\s*(?:\+|[-–]\s*\d+)?)(?:[ -]years?(?:[ -]old)?)?", group)
            return f"aged {years[1].replace('-', '–')}" if years else f"in the age group {quoted(group)}"
        if re.match(r"(is|has|was)[ _]", attribute, re.IGNORECASE):
            return f"with {attribute} = {quoted(group)}"
        return f"whose {spaced(attribute)} is {quoted(group)}"

    def counted_as(self, row: Row) -> str:
        """What a comparison's n counts."""
        if row.get("method") == "matched":
            return "matched sets"
        if self.design["unit"]:
            return "people"
        return f"{self.nouns.row}s"

    def verdict_names(self, noun: str | None = None) -> dict[str, str]:
        noun = noun or self.noun
        names = (
            capital(noun),
            f"Small {noun}",
            "Inconclusive",
            "Within margin",
            "No difference seen",
            "Too few",
        )
        return dict(zip(VERDICTS, names, strict=True))
