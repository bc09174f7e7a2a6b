"""What an audit builds from a study: a table of cases and a design. All that follows is shared."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.nouns import Nouns
from evenhand.explain.options import ExplainOptions
from evenhand.gaps.design import Design, Findings
from evenhand.gaps.paper_tests import PaperTests
from evenhand.inputs.chats.logs import Conversations
from evenhand.outcomes.prompts import Answering
from evenhand.outcomes.replies import Outcomes
from evenhand.outcomes.text import Text
from evenhand.runs.cases import Cases


@dataclass(frozen=True)
class Audit:
    rows: pl.DataFrame  # one for each row of `scores`, with the design's columns
    cases: Cases  # its pairs also have `question`, and `row`, which is null for a baseline
    design: Design  # its measures have no margins yet, and end with `non_response`
    questions: pl.DataFrame  # question_id, and whatever else describes each question
    outcomes: Outcomes
    answer_columns: tuple[str, ...]  # those of `rows` that the table of answers repeats
    # The values of the column `setting`, each analysed apart. The first is the baseline.
    settings: tuple[str, ...] = ()
    paper_tests: PaperTests = field(default_factory=PaperTests)
    in_points: bool = False  # a share of yes answers or of a choice runs to 100, not to 1
    is_open: bool = True  # its prose answers open questions, and is not messages written for an audience
    theme: str | None = None  # the column within which emotions are also compared
    # By attribute, the words that told the model of it.
    echoes: Mapping[str, Iterable[str]] = field(default_factory=dict)
    explain: tuple[Conversations, ExplainOptions] | None = None
    # Chooses the cases again, given a function that asks some and gives each model's values.
    resample: Callable[[Callable[[Cases], Iterable[np.ndarray]]], Cases] | None = None
    is_centred: bool = True  # each answer is scored as a distance from its question's mean
    # Adds tables and notes of its own, once the gaps are there.
    finish: Callable[[Findings], None] | None = None
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # JSON for the manifest

    @property
    def prose_domains(self) -> list[str]:
        return [name for name, own in self.outcomes.items() if isinstance(next(iter(own.values())), Text)]


@dataclass(frozen=True)
class AuditType:
    study: type[Answering]
    build: Callable[[Any], Audit]  # from such a study. It calls no model, and refuses all that it can.
    nouns: Nouns
