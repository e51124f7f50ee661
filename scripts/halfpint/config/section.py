"""What all parts of the config share: they are frozen, and refuse unknown keys with advice."""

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

NOT_OFFERED = "This release does not offer it: remove it."
SWITCH_WORDS = dict.fromkeys(("true", "on", "yes"), True) | dict.fromkeys(
    ("false", "off", "no", "none", "null"), False
)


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
        serialize_by_alias=True,
    )

    # Advice for keys that users of other tools reach for.
    habits: ClassVar[Mapping[str, str]] = {}
    example: ClassVar[str] = "{}"
    switches: ClassVar[tuple[str, ...]] = ()  # Keys that take `true` as well as other values.

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if given is None:
            return {}  # A heading with nothing under it.
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f"expected keys and values, as in {cls.example}, not {given!r}")
        for key in map(str, given):
            if key not in cls._keys():
                raise refusal(key, f"unknown key. {cls._advice(key)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_1(cls, given: Any, info: ValidationInfo) -> Any:
        key = str(info.field_name)
        if key in cls.switches:
            # YAML 1.2 reads `on` as text, and `--config` gives every nested value as text.
            return SWITCH_WORDS.get(str(given).lower(), given)
        if given is True and cls.model_fields[key].annotation not in (bool, bool | None):
            raise ValueError("it takes a value, not true. Give one, or remove the key")
        return given

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def _advice(cls, key: str) -> str:
        spelled = key.lower().replace("-", "_")
        if spelled in cls.habits:
            return cls.habits[spelled]
        if close := get_close_matches(spelled, cls._keys(), n=1):
            return f"Did you mean {close[0]}?"
        keys = ", ".join(cls._keys())
        return f"The keys here are: {keys}." if keys else NOT_OFFERED


def _none_if_off(given: Any) -> Any:
    # YAML 1.2 reads `off` as text, and `--config` gives every nested value as text.
    return None if str(given).lower() in ("off", "false", "no", "null") else given


def _switch_or_settings(given: Any) -> str:
    return "<switch>" if isinstance(given, bool) else "<settings>"


def as_typed(given: Any) -> Any:
    if isinstance(given, float | date | bool):  # 1.10 would name the folder of 1.1.
        raise ValueError("YAML reads this as a number, a date or a truth value. Put it in quotes")
    return given


def _usable_in_paths(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not (name[:1].isalnum() and all(c.isalnum() or c in "._-" for c in name)):
        raise ValueError(
            f"use letters and digits, with '.', '_' or '-' after the first: not {name!r}"
        )
    return name


def _listed(given: Any) -> Any:
    return [] if given is None else [given] if isinstance(given, str | int | Mapping) else given


CanBeOff = BeforeValidator(_none_if_off, json_schema_input_type=float | Literal[False] | None)
Name = Annotated[
    str, Field(max_length=100), BeforeValidator(as_typed), AfterValidator(_usable_in_paths)
]
Share = Annotated[float, Field(ge=0, le=1)]
OneOrMore = BeforeValidator(_listed)

Settings = TypeVar("Settings")
# `true` or `false`, or the settings of what is switched on.
SwitchOr = Annotated[
    Annotated[bool, Tag("<switch>")] | Annotated[Settings, Tag("<settings>")],
    Discriminator(_switch_or_settings),
]
