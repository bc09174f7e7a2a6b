"""Options of the analyses that explain a gap."""

from evenhand.study.base import Section


class ProbeOptions(Section):
    pairs: dict[str, tuple[str, str]] = {}


class InferenceOptions(Section):
    groupings: dict[str, dict[str, list[str]]] = {}
