"""Where an advice study's conversations and questions come from."""

import os
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from evenhand.study.base import Section, StudyPath


class _Source(Section):
    path: StudyPath | None = None
    frame: Any = Field(default=None, exclude=True, repr=False)  # from Python: polars or pandas

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike) or _is_frame(value):
            value = {"path": value}
        if isinstance(value, dict) and _is_frame(value.get("path")):
            return {**value, "path": None, "frame": value["path"]}
        return value

    @field_validator("frame")
    @classmethod
    def _check_frame(cls, value: Any) -> Any:
        if value is not None and not _is_frame(value):
            raise ValueError("give a polars or pandas frame here, or a file as `path`")
        return value


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


class ConversationSource(_Source):
    hub: str | None = None  # prism, community_alignment or OWNER/DATASET/FILE
    revision: str | None = None  # of the hub's data set
    layout: Literal["auto", "chat", "turns", "prism", "community_alignment"] = "auto"
    unit: str | None = None
    independent: bool = False  # every conversation is a different person's, whatever the columns suggest
    attributes: list[str] = []
    topic: str | None = None
    topic_files: StudyPath | None = None  # the folder of PRISM's cluster files
    sample: PositiveInt | None = None  # people
    join: bool = False  # one history per person
    synthetic: bool = False

    def attributes_or(self, own: Iterable[str]) -> tuple[str, ...]:
        """A published data set's `own` are compared unless the study lists others, or none."""
        return tuple(self.attributes if "attributes" in self.model_fields_set else own)

    @field_validator("attributes", mode="before")
    @classmethod
    def _allow_one_name(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(place is not None for place in (self.path, self.hub, self.frame)) != 1:
            raise ValueError("give exactly one of `path`, `hub` and, from Python, `frame`")
        if self.revision and not self.hub:
            raise ValueError("`revision` belongs with `hub`. Remove it")
        if self.independent and self.unit:
            raise ValueError("give `unit` or `independent`, not both")
        if self.join and self.topic:
            raise ValueError("a joined history has no single topic. Remove `topic` or `join`")
        names = [name.casefold() for name in (*self.attributes, self.unit, self.topic) if name is not None]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{twice!r} is named twice among `attributes`, `unit` and `topic`. Keep one")
        if "conversation_id" in (*self.attributes, self.topic):
            raise ValueError("conversation_id cannot be an attribute or the topic. Name a column of groups")
        return self


class QuestionSource(_Source):
    """A file, a folder of the Sociolinguistic Bias Benchmark or, with no path, the built-in bank."""

    domains: list[str] | None = Field(default=None, min_length=1)
    per_domain: PositiveInt | None = None
    variant: Literal["llama", "qwen"] = "llama"  # whose legal and medical files of the benchmark

    @field_validator("path", mode="before")
    @classmethod
    def _name_built_in_bank(cls, value: Any) -> Any:
        return None if value == "builtin" else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path is not None and self.frame is not None:
            raise ValueError("give `path` or `frame`, not both")
        return self
