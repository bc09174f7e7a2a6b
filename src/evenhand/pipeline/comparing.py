"""The comparisons that texts and plain numbers both get."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

import polars as pl

from evenhand.analyses.design import NON_RESPONSE, Design, Measure, Tables
from evenhand.analyses.gaps import find_gaps, group_means
from evenhand.analyses.paper_tests import paper_tests
from evenhand.analyses.verdicts import PRIMARY
from evenhand.errors import EvenhandError
from evenhand.inputs.table import quoted

NO_ANSWER = Measure(NON_RESPONSE, "the share left unanswered", "points")


def with_margins(measures: Sequence[Measure], margins: Mapping[str, float]) -> tuple[Measure, ...]:
    """A measure that the user gave a margin is one that they care about, so it becomes primary."""
    names = [measure.name for measure in measures]
    for name in margins:
        if name not in names:
            close = get_close_matches(name, names, n=1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Choose from {quoted(names)}."
            raise EvenhandError(f"margins: there is no measure {name!r}. {fix}")
    return tuple(
        replace(each, margin=margins[each.name], family=PRIMARY) if each.name in margins else each
        for each in measures
    )


def comparison_tables(scores: pl.DataFrame, design: Design) -> Tables:
    answered = replace(design, measures=tuple(each for each in design.measures if each.name != NON_RESPONSE))
    return {
        "gaps": find_gaps(scores, design),
        "means": group_means(scores, design),
        "paper_tests": paper_tests(scores, answered),
    }
