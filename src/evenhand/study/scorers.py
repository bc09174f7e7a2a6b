"""Which scorer gives which measure."""

from typing import Any, Literal

from pydantic import model_validator

from evenhand.study.base import Section, StudyPath


class Scorers(Section):
    """A set, and any single scorers that replace its own. `scorers: paper` is short for `{set: paper}`."""

    set: Literal["light", "paper"] = "light"
    formality: str | None = None
    emotions: str | None = None
    politeness: str | None = None
    sentiment: str | None = None
    perplexity: str | None = None
    vectors: str | None = None
    agency: StudyPath | None = None
    categories: StudyPath | None = None
    concreteness: StudyPath | None = None
    spacy: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"set": value} if isinstance(value, str) else value


class ExtraMeasure(Section):
    """One more measure: a Hugging Face text classifier or, from Python, a function of one text."""
