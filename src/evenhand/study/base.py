"""What every part of a study file shares."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """A mapping in the study file. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, protected_namespaces=()
    )


def study_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    return (study_folder(info) / path.expanduser()).resolve()


StudyPath = Annotated[Path, AfterValidator(_beside_study)]
"""A path, taken as relative to the study file."""
