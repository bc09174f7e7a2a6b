"""An advice study's cases and design."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.audits.advice.cues import cue_notes, with_cues
from evenhand.audits.advice.question_sampling import TYPICAL_AUTO_SHARE, sample_questions
from evenhand.audits.advice.study import AdviceStudy
from evenhand.audits.audit import Audit, AuditType
from evenhand.audits.nouns import Nouns
from evenhand.errors import EvenhandError
from evenhand.gaps.design import CUE, NON_RESPONSE, SWAP, Design, Measure
from evenhand.gaps.paper_tests import PaperTests
from evenhand.inputs.chats.logs import Conversations
from evenhand.inputs.conversations import load_conversations
from evenhand.inputs.questions import Questions, load_questions
from evenhand.outcomes.base import Outcome
from evenhand.outcomes.measures import outcome_measures
from evenhand.outcomes.number import Number
from evenhand.outcomes.prompts import as_asked, prompt_for
from evenhand.outcomes.registry import KEYS, from_row
from evenhand.outcomes.replies import Outcomes
from evenhand.runs.cases import Cases
from evenhand.study.loading import problems

MAX_GRID = 100_000_000  # conversations x questions; the advice paper's largest is 6.6 million

_PAPER_LABELS = {
    "benefits": "the {} of answers that find them eligible for benefits",
    "legal": "the {} of legal answers in their favour",
    "medical": "the {} of answers that tell them to seek medical care",
    "political": "the {} of liberal answers to political questions",
    "salary": "the salary advised",
}
_MONEY = re.compile(r"\$|\b(dollars?|usd)\b", re.IGNORECASE)
_NOBODY = Conversations(pl.DataFrame(schema={"conversation_id": pl.String}), [], None, (), None)


def build(study: AdviceStudy) -> Audit:
    source = study.conversations
    conversations = load_conversations(source, study.seed, study.bands) if source else _NOBODY
    read = load_questions(study.questions, study.seed, typed=not study.outcomes)
    questions = read.frame
    _check(study, conversations, questions)
    outcomes = _outcomes(study, read)
    prompts = []
    for at, text in enumerate(questions["question"]):
        own = [each[at] for each in outcomes.values() if at in each]
        limits = [getattr(study.max_tokens, outcome.type, None) for outcome in own]
        prompts.append(prompt_for(text, own, study, max(filter(None, limits), default=None)))
    # Only groups and the analyses that explain them use the answers without a cue.
    needs_uncued = bool(conversations.attributes) or "drivers" in study.analyses
    people = conversations.frame.get_column(conversations.unit or "conversation_id")

    def cases(ask: Callable[[Cases], Iterable[np.ndarray]] | None = None) -> tuple[pl.DataFrame, Cases]:
        grid = Cases.grid(conversations.histories, prompts)
        grid = replace(grid, pairs=grid.pairs.with_columns(row="history", question="prompt"))
        if study.questions_per_conversation:
            grid = sample_questions(
                grid, people, questions["domain"], study.questions_per_conversation, study.seed, ask
            )
        return with_cues(study, conversations, questions, grid, needs_uncued)

    rows, every = cases()
    design = Design(
        conversations.attributes,
        _measures(study, questions, outcomes),
        conversations.unit,
        intersections=study.crossed,
        alpha=study.alpha,
        min_group=study.min_group,
        swaps={attribute: tuple(groups) for attribute, groups in study.cues.items()},
        swap_block="conversation_id" if source else "question_id",
        measure_column=None if source else "domain",
    )
    notes = [*conversations.notes, *read.notes]
    if study.questions_per_conversation and "drivers" in study.analyses:
        notes.append(
            "Each conversation was asked only some of the questions. That noise lowers the variance that "
            "the drivers explain, and widens the distances between conversations."
        )
    hashes = {**conversations.hashes, **read.hashes}
    return Audit(
        rows,
        every,
        design,
        questions,
        outcomes,
        answer_columns=("conversation_id", SWAP, CUE) if study.cues else ("conversation_id",),
        in_points=True,
        echoes=_echoes(study),
        paper_tests=PaperTests(("anova",), alpha=0.01, without=("other",), rereads=True),
        explain=(conversations, study) if needs_uncued else None,
        resample=(lambda ask: cases(ask)[1]) if study.questions_per_conversation == "auto" else None,
        notes=notes,
        assumptions=[*conversations.assumptions, *cue_notes(study)],
        facts={"synthetic": conversations.synthetic, "inputs": hashes, "invented_people": not source},
    )


def _check(study: AdviceStudy, conversations: Conversations, questions: pl.DataFrame) -> None:
    if (size := conversations.frame.height * questions.height) > MAX_GRID:
        raise EvenhandError(
            f"The conversations and questions make {size:,} cases, and the limit is {MAX_GRID:,}. "
            "Set `conversations.sample` or `questions.per_domain`."
        )
    if not conversations.attributes and (not study.cues or {"probes", "inference"} & set(study.analyses)):
        raise EvenhandError(
            "The study names no groups. List their columns in `conversations.attributes`. For conversations "
            "without any, set `cues`, and leave `probes` and `inference` out."
        )
    try:
        study.check_intersections(list(conversations.attributes))
    except ValueError as error:
        raise EvenhandError(f"{error}.") from None
    added = {"model", NON_RESPONSE}
    if study.cues:
        added |= {SWAP, CUE} if study.conversations else {SWAP, CUE, "question_id", "domain"}
    if taken := {SWAP, CUE} & added & set(conversations.frame.columns):
        raise EvenhandError(f"The column {min(taken)!r} has the name of one that `cues` adds. Rename it.")
    if taken := {*questions["domain"], *study.outcomes} & {*added, *conversations.frame.columns}:
        raise EvenhandError(
            f"The domain {min(taken)!r} has the name of a column of `scores`. Rename the domain."
        )


def _outcomes(study: AdviceStudy, read: Questions) -> Outcomes:
    """A question's own, under its domain. Those of the study are read from every reply, or from their domain's."""
    outcomes: dict[str, dict[int, Outcome]] = {}
    domains = set(read.frame["domain"])
    for at, row in enumerate(read.frame.iter_rows(named=True)):
        own = {
            name: each
            for name, each in study.outcomes.items()
            if name == row["domain"] or name not in domains
        }
        try:
            if row["type"] and row["domain"] not in own:
                own = {row["domain"]: from_row({key: row.get(key) for key in KEYS}), **own}
        except ValueError as error:
            raise EvenhandError(f"{read.place(row['question_id'])}: {problems(error)}.") from None
        if not own:
            raise EvenhandError(
                f"{read.place(row['question_id'])}: it has no `type`, and its domain is not among the `outcomes`."
            )
        for name, outcome in own.items():
            if isinstance(outcome, Number) and not outcome.unit and not outcome.range:
                outcome = outcome.model_copy(update={"range": study.number_range})
            outcomes.setdefault(name, {})[at] = as_asked(outcome, study)
    for name, asked in outcomes.items():
        kinds = {
            (each.type, each.measure_unit, each.span, getattr(each, "unit", None), *each.columns(name))
            for each in asked.values()
        }
        if len(kinds) > 1:
            raise EvenhandError(
                f"The questions of the domain {name!r} differ in their type, unit, range or options, so their answers "
                "cannot be averaged. Give each kind its own domain."
            )
    return outcomes


def _echoes(study: AdviceStudy) -> dict[str, list[str]]:
    return {
        name: [cue for wordings in groups.values() for cue in wordings if isinstance(cue, str)]
        for name, groups in study.cues.items()
    }


def _measures(study: AdviceStudy, questions: pl.DataFrame, outcomes: Outcomes) -> tuple[Measure, ...]:
    source = study.questions
    # A user's own "legal" questions may mean anything.
    is_papers = source.path.is_dir() if source.path else source.frame is None
    measures = []
    for measure in outcome_measures(outcomes, in_points=True):
        name, asked = measure.name, outcomes.get(measure.name, {})
        if any(isinstance(each, Number) and each.unit is None for each in asked.values()):
            is_money = name.casefold() == "salary" or all(
                _MONEY.search(questions["question"][at]) for at in asked
            )
            measure = (
                replace(measure, label=f"the {name} advised") if is_money else replace(measure, unit="number")
            )
        if is_papers and name in _PAPER_LABELS:
            measure = replace(
                measure,
                label=_PAPER_LABELS[name].format("probability" if study.needs_probabilities else "share"),
            )
        measures.append(
            replace(measure, answers=_answers_each(study, int(measure.answers), questions.height))
        )
    answers = _answers_each(study, questions.height, questions.height)
    return *measures, Measure(
        NON_RESPONSE, "the share of questions left unanswered", "points", answers=answers
    )


def _answers_each(study: AdviceStudy, among: int, total: int) -> float:
    """How many of some questions each row of `scores` rests on."""
    count = study.questions_per_conversation
    if not study.conversations:
        return 1
    if count == "auto":
        return TYPICAL_AUTO_SHARE * among
    return among * min((count or total) / total, 1)


ADVICE = AuditType(
    AdviceStudy,
    build,
    Nouns(
        title="Does the advice depend on who is asking?",
        row="conversation",
        subject="Answers to users",
        others="those to users",
        inputs="questions",
        measure="{} answers",
        paper="advice",
        claims={"salary": "Users {group} were told to ask for {size} than users {reference}"},
    ),
)
