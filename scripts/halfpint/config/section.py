"""Define the base class of all config sections, and the field types that they share."""

import unicodedata
from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

# YAML 1.2 reads `on` and `off` as strings, and `--config` gives every nested value as a string.
SWITCH_WORDS = {
    **dict.fromkeys(("true", "on", "yes"), True),
    **dict.fromkeys(("false", "off", "no", "none", "null"), False),
}


def key_error(key: str, reason: str) -> PydanticCustomError:
    """Return a validation error that points at one key of the section being validated."""
    return PydanticCustomError("key_error", "{reason}", {"key": key, "reason": reason})


class Section(BaseModel):
    """A section is a frozen part of the config that rejects unknown keys with a hint."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )

    # These three are not config keys. They shape a subclass's parsing and error messages.
    example: ClassVar[str] = "{}"  # Valid YAML, shown if the user's value is not a mapping.
    key_hints: ClassVar[Mapping[str, str]] = {}  # {likely wrong key: the advice in its error}
    switch_keys: ClassVar[tuple[str, ...]] = ()  # These take on/off (as a bool) or another value.

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        if value is None:
            return {}  # A heading with nothing under it.
        if isinstance(value, cls):
            return value
        if not isinstance(value, Mapping):
            raise ValueError(f"expected keys and values, as in {cls.example}, not {value!r}")
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in map(str, value):
            if key not in valid_keys:
                raise key_error(key, f"unknown key. {cls._hint(key, valid_keys)}")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _parse_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        """Parse a switch's words, and reject `true` where pydantic would read it as 1."""
        key = str(info.field_name)
        if key in cls.switch_keys:
            return SWITCH_WORDS.get(str(value).lower(), value)
        if value is True and cls.model_fields[key].annotation not in (bool, bool | None):
            raise ValueError("it takes a value, not true. Give one, or remove the key")
        return value

    @classmethod
    def _hint(cls, unknown_key: str, valid_keys: list[str]) -> str:
        normalized = unknown_key.lower().replace("-", "_")
        if normalized in cls.key_hints:
            return cls.key_hints[normalized]
        if matches := get_close_matches(normalized, valid_keys, n=1):
            return f"Did you mean {matches[0]}?"
        return f"The keys here are: {', '.join(valid_keys)}."


def reject_lossy_scalar(value: Any) -> Any:
    """Reject a value whose spelling YAML has lost: the name 1.10 would become 1.1."""
    if isinstance(value, float | date | bool):
        raise ValueError("YAML reads this as a number, a date or a truth value. Put it in quotes")
    return value


def _check_path_safe(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not (name[:1].isalnum() and all(c.isalnum() or c in "._-" for c in name)):
        raise ValueError(
            f"use letters and digits, with '.', '_' or '-' after the first: not {name!r}"
        )
    return name


def _none_if_off(value: Any) -> Any:
    return None if str(value).lower() in ("off", "false", "no", "null") else value


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int | Mapping) else value


# `CanBeOff` lets `off` or `false` disable a numeric limit, which is then None.
CanBeOff = BeforeValidator(_none_if_off, json_schema_input_type=float | Literal[False] | None)
OneOrMore = BeforeValidator(_as_list)  # A single value stands for a list of one.
Proportion = Annotated[float, Field(ge=0, le=1)]
_NameText = Annotated[str, Field(max_length=100), BeforeValidator(reject_lossy_scalar)]
Name = Annotated[_NameText, AfterValidator(_check_path_safe)]

Settings = TypeVar("Settings")
# `true`, `false`, or the settings of the feature that is switched on.
SwitchOr = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[Settings, Tag("<settings>")],
    Discriminator(lambda value: "<switch>" if isinstance(value, bool) else "<settings>"),
]
