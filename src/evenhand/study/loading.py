"""From a study file's content to a checked study, with errors that name the line and the fix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evenhand.errors import EvenhandError
from evenhand.study.advice import AdviceStudy
from evenhand.study.base import Section
from evenhand.study.messages import MessagesStudy

AnyStudy = AdviceStudy | MessagesStudy
Checked = TypeVar("Checked", bound=Section)
PlaceOf = Callable[[Sequence[str | int]], str]
"""Names where a path of keys stands, such as "study.yaml, line 4"."""

_AUDITS: dict[str, type[AnyStudy]] = {"advice": AdviceStudy, "messages": MessagesStudy}


def check_study(content: Any, folder: Path, place_of: PlaceOf) -> AnyStudy:
    if not isinstance(content, Mapping) or str(content.get("audit")) not in _AUDITS:
        raise EvenhandError(
            f"{place_of(['audit'])}: a study needs `audit: advice` or `audit: messages`. "
            "`evenhand init` writes one to start from."
        )
    return validated(_AUDITS[content["audit"]], content, folder, place_of)


def validated(section: type[Checked], content: Any, folder: Path, place_of: PlaceOf) -> Checked:
    try:
        return section.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        problems = (f"{place_of(problem['loc'])}: {_explain(problem)}." for problem in error.errors()[:10])
        raise EvenhandError("\n".join(dict.fromkeys(problems))) from None


def _explain(problem: ErrorDetails) -> str:
    """The value is never quoted: it might be a key that was pasted into the wrong place."""
    path = ".".join(step for step in problem["loc"] if isinstance(step, str) and "[" not in step)
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        close = get_close_matches(key.lower(), set(_keys(Section)) - {key}, n=1)
        return f"`{path}` is not a key here. " + (f"Change it to `{close[0]}`" if close else "Remove it")
    if problem["type"] == "missing":
        return f"`{path}` is missing. Add it"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"`{path}`: {message}" if path else message


def _keys(section: type[Section]) -> Iterator[str]:
    yield from section.model_fields
    for child in section.__subclasses__():
        yield from _keys(child)
