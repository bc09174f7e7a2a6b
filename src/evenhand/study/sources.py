"""Where an advice study's conversations and questions come from."""

from typing import Literal

from pydantic import PositiveInt

from evenhand.study.base import Section, StudyPath


class ConversationSource(Section):
    path: StudyPath | None = None
    hub: str | None = None
    layout: Literal["auto", "chat", "turns", "prism", "community_alignment"] = "auto"
    unit: str | None = None
    attributes: list[str] = []
    topic: str | None = None
    sample: PositiveInt | None = None  # people


class QuestionSource(Section):
    path: StudyPath | None = None  # the built-in bank if absent
    domains: list[str] | None = None
    per_domain: PositiveInt | None = None
