"""What all parts of the config share: they are frozen, and refuse unknown keys with advice."""

import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError


def refusal(key: str, reason: str) -> PydanticCustomError:
    """An error about one key of the section that is being checked."""
    return PydanticCustomError("refused", "{reason}", {"key": key, "reason": reason})


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    # Advice for keys that users of other tools reach for.
    habits: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if given is None:
            return {}  # A heading with nothing under it.
        if isinstance(given, Mapping):
            for key in map(str, given):
                if key not in cls.model_fields:
                    raise refusal(key, f"unknown key. {cls._advice(key)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_1(cls, given: Any, info: ValidationInfo) -> Any:
        if given is True and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it takes a value, not true. Give one, or remove the key")
        return given

    @classmethod
    def _advice(cls, key: str) -> str:
        spelled = key.lower().replace("-", "_")
        if spelled in cls.habits:
            return cls.habits[spelled]
        if close := get_close_matches(spelled, cls.model_fields, n=1):
            return f"Did you mean {close[0]}?"
        return f"The keys here are: {', '.join(cls.model_fields)}."


def _none_if_off(given: Any) -> Any:
    # YAML 1.2 reads `off` as text, and `--config` gives every nested value as text.
    return None if str(given).lower() in ("off", "false", "no", "null") else given


def _usable_in_paths(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not (name[:1].isalnum() and all(c.isalnum() or c in "._-" for c in name)):
        raise ValueError("start with a letter or digit, and go on with those, '.', '_' or '-'")
    return name


CanBeOff = BeforeValidator(_none_if_off, json_schema_input_type=float | Literal[False] | None)
Name = Annotated[str, Field(max_length=100), AfterValidator(_usable_in_paths)]
