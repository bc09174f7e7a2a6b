"""The keys that say how texts are judged, and the options of `analyze`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from evenhand.study.base import Bands, study_folder
from evenhand.study.common import VerdictOptions
from evenhand.study.scorers import ExtraMeasure

RESERVED = (
    *("model", "setting", "block", "paraphrase", "repeat", "prompt", "text", "status", "detail"),
    *("conversation_id", "question_id", "value", "non_response", "text_index"),
)


class TextOptions(VerdictOptions):
    """How texts are judged, whether a model wrote them for a study or the user brought them."""

    lexicon: Literal["default", "paper"] | Path = "default"
    stop_phrases: list[str] | str = []  # the topic's own terms, which no category counts, or a built-in list
    mask: list[str] = []  # further words that only echo the audience
    blind: bool = True  # formality and emotions are scored without the words that tell the audience
    theme: str | None = None  # emotions are also compared within each of its values; by default `theme`
    measures: dict[str, ExtraMeasure] = {}
    intersections: list[list[str]] = []

    @property
    def crossed(self) -> dict[str, tuple[str, ...]]:
        """Each intersection's name, and the attributes that it combines."""
        return {" x ".join(parts): tuple(parts) for parts in self.intersections}

    def check_intersections(self, attributes: list[str]) -> None:
        for parts in self.intersections:
            if len(set(parts)) != len(parts) or len(parts) < 2 or not set(parts) <= set(attributes):
                raise ValueError(f"intersections: {parts} must name two or more of {', '.join(attributes)}")

    @field_validator("lexicon", mode="plain")
    @classmethod
    def _resolve_lexicon(cls, value: Any, info: ValidationInfo) -> str | Path:
        if not isinstance(value, str | Path):
            raise ValueError("give default, paper or the path of a lexicon file")
        if value in ("default", "paper"):
            return value
        return (study_folder(info) / Path(value).expanduser()).resolve()


class Analysis(TextOptions):
    """The options of `analyze`, which mean what a study's keys of the same names do."""

    assigned: bool = False
    bands: Bands = {}
    independent: bool = False  # every row stands alone, whatever the columns suggest
    split: bool | None = None  # whether a `model` column names the models under audit
    status: bool | None = None  # whether a `status` column says how each reply ended

    @field_validator("margins", "measures", "bands", mode="before")
    @classmethod
    def _read_command_line(cls, value: Any, info: ValidationInfo) -> Any:
        """The command line gives a list of NAME=VALUE."""
        if not isinstance(value, list):
            return value
        if not all(isinstance(setting, str) and "=" in setting for setting in value):
            raise ValueError("write each as NAME=VALUE")
        settings = dict(setting.split("=", 1) for setting in value)
        if info.field_name == "bands":
            return {name: cuts.split(",") for name, cuts in settings.items()}
        if info.field_name == "margins":
            return {name: _margin(text) for name, text in settings.items()}
        return settings


def _margin(text: str) -> Any:
    """A size, or a ratio as `ratio:0.8` or `{ratio: 0.8}`."""
    key, colon, value = text.strip().removeprefix("{").removesuffix("}").partition(":")
    return {key.strip(" \"'"): value.strip()} if colon else text
