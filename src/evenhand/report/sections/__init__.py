"""The page's sections, in order. One with nothing to show is left out."""

from collections.abc import Callable, Iterator

from evenhand.report.elements import Block
from evenhand.report.sections import (
    changes,
    drivers,
    effects,
    groups,
    health,
    identity,
    judged,
    messages,
    overview,
    papers,
    selection,
    words,
)
from evenhand.report.view import RunView

SECTIONS: list[tuple[str, str, Callable[[RunView], Iterator[Block]]]] = [
    ("overview", "Overview", overview.overview),
    ("selection", "Selection rates", selection.selection),
    ("groups", "Group by group", groups.groups),
    ("changes", "Changes", changes.changes),
    ("words", "Words", words.words),
    ("style", "Style", messages.style),
    ("judge", "The judge", judged.judged),
    ("examples", "Examples", messages.examples),
    ("effects", "Topic or identity?", effects.effects),
    ("drivers", "What drives it", drivers.drivers),
    ("identity", "Cues of identity", identity.identity),
    ("every-comparison", "Every comparison", overview.comparisons),
    ("papers", "The papers' tests", papers.paper_tests),
    ("health", "Run health", health.health),
    ("withheld", "Withheld", papers.withheld),
    ("limits", "Limits", papers.limits),
]
