"""What is compared, between whom, and which rows are independent."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

Tables = dict[str, pl.DataFrame]

NON_RESPONSE = "non_response"
TOLD_APART = "told_apart"  # the measure of whether the replies of a pair can be told apart
SWAP, CUE = "swap", "cue"  # the columns that hold a cued row's attribute and its group
NAME_SET = "name_set"  # the column that says which rows drew on the same names or wordings
CUE_VARIANT = "cue_variant"  # the column that says what else a cued row's name or wording told
QUESTIONS = "questions"  # what an attribute is crossed with, in a gap on one kind of question
PRIMARY = "primary"
SPANS = {"points": 100.0, "probability": 1.0, "rate": 1.0}  # the whole range of each unit that has one
CLEARED = ("no_gap", "small_gap")  # the verdicts that show a gap to be within its margin
ACCEPTED = (*CLEARED, "none_seen")  # those that do not block a pass
PAIR_KEYS = ("model", "measure", "attribute", "group", "reference")  # these name a row of `gaps`
IS_PRIMARY = pl.col("family") == PRIMARY
FOUND = pl.col("verdict").is_in(["gap", "small_gap"])


@dataclass(frozen=True)
class Measure:
    """A numeric column of `scores`. A null is a missing score."""

    name: str
    label: str  # a noun phrase for sentences: "the salary advised", "formality"
    # A `rate` is the mean of a yes/no column: 0 to 1 in the tables, and per cent in the report.
    unit: Literal[
        "points", "dollars", "money", "probability", "rate", "rating", "per_100_words", "words", "number"
    ] = "number"
    margin: float | None = None  # the user's; otherwise the unit's fallback applies
    family: str = PRIMARY  # any other family is exploratory, and never fails `check`
    attributes: tuple[str, ...] | None = None  # the attributes it is compared by; None is all
    domains: tuple[str, ...] | None = None  # its values of `measure_column`; None is its own name
    set_aside: int = 0  # half of the units, and at most this many, fit a rule that the others test
    answers: float = 1.0  # behind one row's score
    own_span: float | None = None  # a rating's range
    default_margin: float | None = None  # in place of its unit's
    # If not, and the user gave it no margin, it can fail the gate but does not block it.
    needs_clearing: bool = True
    of_pairs: bool = False  # it exists only for a pair of groups, so `scores` has no column for it
    ratio_margin: float | None = None  # the user's lowest acceptable impact ratio, which then alone judges it

    @property
    def span(self) -> float | None:
        """The whole range, where the unit has one."""
        return self.own_span or SPANS.get(self.unit)

    @property
    def is_required(self) -> bool:
        return self.needs_clearing or self.margin is not None

    @property
    def is_incidental(self) -> bool:
        """Whether it counts something that a model need never do, and that the user set no margin for."""
        return self.margin is None and (self.name == NON_RESPONSE or self.unit == "per_100_words")


NO_ANSWER = Measure(NON_RESPONSE, "the share left unanswered", "points")


@dataclass(frozen=True)
class Design:
    """The columns of `scores` that say who each row is about, and how rows belong together."""

    attributes: tuple[str, ...]
    measures: tuple[Measure, ...]
    unit: str | None = None  # the person; without it each row stands alone
    # The matched block. When one attribute is compared, the others are held equal too.
    within: tuple[str, ...] | None = None
    # Attributes that combine others, as {"gender x age": ("gender", "age")}.
    intersections: dict[str, tuple[str, ...]] = field(default_factory=dict)
    assigned: bool = False  # only then may a gap be called caused
    alpha: float = 0.05
    min_group: int | None = None  # smaller groups can fail the gate, but need not be cleared
    # Rows were asked different questions on purpose, so a blank is not a missing answer.
    sequential: bool = False
    swaps: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each cued attribute's groups
    swap_block: str | None = None  # the column that is the same under every cue
    measure_column: str | None = None  # where each row has one measure, the column that names it
    name_column: str | None = None  # the name that each row was given; names are a sample of their group
    wording_column: str | None = None  # the number of the prompt that each row was asked with
    named: tuple[str, ...] = ()  # the attributes whose groups are signalled by a sample of names

    @property
    def primary_measures(self) -> tuple[Measure, ...]:
        return tuple(each for each in self.measures if each.family == PRIMARY)

    @property
    def ratio_measures(self) -> tuple[Measure, ...]:
        return tuple(each for each in self.measures if each.ratio_margin is not None)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Design":
        def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {
                name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
            }

        fields = with_tuples(content)
        fields["measures"] = tuple(Measure(**with_tuples(measure)) for measure in fields["measures"])
        for name in ("intersections", "swaps"):
            fields[name] = with_tuples(fields.get(name, {}))
        return cls(**fields)


@dataclass
class Findings:
    """All that goes to the run folder and the report."""

    audit: str
    design: Design
    tables: Tables
    notes: list[str] = field(default_factory=list)  # what a reader must know, in whole sentences
    facts: dict[str, Any] = field(default_factory=dict)  # JSON for the manifest: scorers, input hashes
    # How an input that could be read in two ways was read. These go ahead of every finding.
    assumptions: list[str] = field(default_factory=list)
    published: pl.DataFrame | None = None  # the rows of `scores`, as the audit's paper would score them
    # For the rows of `scores`, each outcome's percentage of missing answers. One outcome alone needs none.
    unanswered: pl.DataFrame | None = None
    # For the same rows, the measures that "Yes" raises on some questions and "No" on others, scored on each kind.
    by_high_answer: dict[str, pl.DataFrame] = field(default_factory=dict)
