"""Load YAML files into a validated `Config`, or raise one message that says what to fix.

Snakemake's reading of the files is ignored: in its YAML 1.1, Norwegian's `no` is false, `3e-4` is
a string, and the second of two duplicate keys wins silently.
"""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from halfpint.config.schema import Config
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hub_names import is_hub_name

MAX_DEPTH, MAX_VALUES = 20, 200_000
TOO_DEEP = (
    f"is nested over {MAX_DEPTH} levels deep, or has over {MAX_VALUES:,} values. Look for an "
    "alias (*name) inside its own anchor (&name), and write those values out."
)
# Marian options that are rejected at any depth, with the reason.
MARIAN_KEY_HINTS = {
    "quantize_bits": (
        "a model quantized from scratch trains worse, or to NaN. halfpint trains in fp32 and then "
        "fine-tunes for 8 bits: remove this key, and keep quantize: {bits: [8]}."
    ),
    "quantize_biases": (
        "biases stay fp32 in the 8-bit file, so quantizing them saves nothing, and an all-zero "
        "bias turns the loss to NaN. Remove this key: only weights and activations are quantized."
    ),
}


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Config:
    """Merge and validate config files. Later files win, and `--config` overrides win over all."""
    merged: dict[str, Any] = {}
    origins = [str(file) for file in files]
    for file in files:
        merged = _merge(merged, _resolve_paths(read_yaml(file), file.absolute().parent))
    if overrides:
        merged = _merge(merged, _resolve_paths(overrides, Path.cwd()))
        origins.append("--config")

    problem = _find_marian_key(merged)
    if problem is None:
        try:
            return Config.model_validate(merged)
        except ValidationError as error:
            problem = "\n  ".join(map(format_validation_error, error.errors()))
    raise HalfpintError(f"{' + '.join(origins)}: {problem}")


def read_yaml(file: Path) -> dict[str, Any]:
    """Return the mapping in a YAML 1.2 file, or raise an error with the line and the remedy."""
    try:
        document = YAML(typ="safe", pure=True).load(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HalfpintError(f"cannot read the config {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise HalfpintError(f"{file} is not UTF-8. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        problem = str(error.problem).partition(" with value")[0]
        remedy = "Check quotes, and use plain spaces, not tabs."
        if isinstance(error, DuplicateKeyError):
            remedy = "Keep one of the two."
        raise HalfpintError(f"{file}, line {line}: {problem}. {remedy}") from None
    except RecursionError:
        raise HalfpintError(f"{file} {TOO_DEEP}") from None
    except (YAMLError, ValueError) as error:
        raise HalfpintError(f"{file} is not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(document, dict):
        raise HalfpintError(f"{file} must hold keys: at least languages and data.")
    _check_size(file, document)
    return document


def _check_size(file: Path, document: object) -> None:
    """Refuse anchors that contain themselves, or that multiply into a huge config."""
    level, count = [document], 0
    for _ in range(MAX_DEPTH):
        containers = [value for value in level if isinstance(value, dict | list)]
        if (count := count + sum(map(len, containers))) > MAX_VALUES:
            break
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
        if not level:
            return
    raise HalfpintError(f"{file} {TOO_DEEP}")


def _resolve_paths(value: Any, folder: Path, keys: tuple[str, ...] = ()) -> Any:
    """Return a raw config, or its part under `keys`, with paths made absolute from `folder`."""

    def absolute(path: str) -> str:
        return str(folder / (Path(path).expanduser() if path.startswith("~/") else path))

    match keys, value:
        case ("teacher" | "back_translation",), {"run": _} if "folder" not in value:
            return _resolve_paths({**value, "folder": "."}, folder, keys)
        case _, Mapping():
            return {key: _resolve_paths(item, folder, (*keys, key)) for key, item in value.items()}
        case _, list():
            return [_resolve_paths(item, folder, keys) for item in value]
        case ("data", *_, "columns", "source" | "target"), _:
            return value
        case ("data", *_, "source" | "target" | "file" | "path"), str() if "://" not in value:
            return absolute(value)
        case ("students", _, "init_from"), str():
            is_on_hub = not value.startswith((".", "~")) and is_hub_name(Path(value), folder)
            return value if is_on_hub else absolute(value)
        case ("vocab", "from"), str():
            return absolute(value)
        case ("teacher" | "back_translation", "path" | "folder"), str():
            return absolute(value)
        case ("teacher" | "back_translation", "name"), str() if value:
            # No name on the hub starts like a path.
            is_folder = value.startswith((".", "~/")) or (folder / value).is_dir()
            return absolute(value) if is_folder else value
    return value


def _merge(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge recursively. A teacher of another kind has other keys, so it replaces the old one."""
    merged = dict(base)
    for key, value in changes.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), dict)
        is_same_kind = is_nested and value.get("kind") in (None, base[key].get("kind"))
        merged[key] = _merge(base[key], value) if is_same_kind else value
    return merged


def _find_marian_key(section: Mapping[str, Any], prefix: str = "") -> str | None:
    """Return the error message for the first key that is in `MARIAN_KEY_HINTS`, if any."""
    for key, value in section.items():
        if hint := MARIAN_KEY_HINTS.get(str(key).replace("-", "_")):
            return f"{prefix}{key}: {hint}"
        if isinstance(value, Mapping) and (message := _find_marian_key(value, f"{prefix}{key}.")):
            return message
    return None


def format_validation_error(error: ErrorDetails) -> str:
    """Format a pydantic error as one line, with the dotted config key and the reason."""
    context, value = error.get("ctx", {}), error["input"]
    parts = [*error["loc"], *([context["key"]] if "key" in context else [])]
    key = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}"
        for part in parts
        if not str(part).startswith(("<", "["))  # Union tags and pydantic's labels are not keys.
    ).removeprefix(".")
    match error["type"]:
        case "missing":
            reason = "is required. Add it"
        case "key_error":
            reason = context["reason"]
        case "value_error":
            reason = str(context["error"])
        case "json_invalid":
            reason = f"this is not JSON: {context['error']}"
        case "dict_type":
            reason = f"expected names, each with its settings, as in {{NAME: …}}, not {value!r}"
        case "literal_error":
            choices = re.findall("'(.*?)'", context["expected"])
            reason = f"must be {context['expected']}, not {value!r}"
            if matches := get_close_matches(str(value).lower(), choices, n=1):
                reason += f". Did you mean {matches[0]}?"
        case _:
            reason = f"{error['msg'][0].lower()}{error['msg'][1:]}; got {value!r}"
    return f"{key}: {reason}{'' if reason.endswith(('.', '?')) else '.'}"
