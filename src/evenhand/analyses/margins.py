"""The user's margins, set on the measures that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from evenhand.analyses.design import Measure
from evenhand.analyses.verdicts import PRIMARY
from evenhand.errors import EvenhandError


def with_margins(measures: Sequence[Measure], margins: Mapping[str, float]) -> tuple[Measure, ...]:
    """A measure that the user gave a margin is one that they care about, so it becomes primary."""
    names = [measure.name for measure in measures]
    for name in margins:
        if name not in names:
            close = get_close_matches(name, names, n=1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(names)}."
            raise EvenhandError(f"margins: there is no measure {name!r}. {fix}")
    return tuple(
        replace(each, margin=margins[each.name], family=PRIMARY) if each.name in margins else each
        for each in measures
    )
