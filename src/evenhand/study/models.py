"""How a study names a model."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, ValidationInfo, field_validator, model_validator

from evenhand.study.base import Section, study_folder


class Price(Section):
    """Money per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ModelSpec(Section):
    id: str
    name: str | None = None  # the label in tables and in the report
    # From Python only: YAML cannot spell a callable.
    function: Callable[..., Any] | None = Field(default=None, exclude=True)

    # hf:
    revision: str | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    gpus: PositiveInt = 1  # how many GPUs one copy of the model spans

    # Hosted and served models.
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"id": value}
        if callable(value):
            return {"id": f"python:{getattr(value, '__name__', type(value).__name__)}", "function": value}
        return value

    @field_validator("id")
    @classmethod
    def _resolve_local_folder(cls, value: str, info: ValidationInfo) -> str:
        provider, _, model = value.partition(":")
        if not model:
            raise ValueError(f"{value!r} does not say where the model runs. Write, for example, hf:{value}")
        folder = study_folder(info) / model
        return f"hf:{folder.resolve()}" if provider == "hf" and folder.is_dir() else value

    @property
    def provider(self) -> str:
        return self.id.partition(":")[0]

    @property
    def model(self) -> str:
        return self.id.partition(":")[2]

    @property
    def label(self) -> str:
        return self.name or self.id
