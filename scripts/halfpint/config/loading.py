"""From YAML files to a checked `Config`, or to one message that says what to mend.

Snakemake's own reading of the files is ignored: in its YAML 1.1, Norwegian's `no` is false,
`3e-4` is text, and the second of two equal keys wins silently.
"""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from re import findall
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from halfpint.config.paths import anchor_paths
from halfpint.config.schema import Config
from halfpint.config.section import NOT_OFFERED
from halfpint.utils.errors import HalfpintError

MARIAN_HABITS = {
    "quantize_bits": (
        "a model quantized from scratch trains worse, or to NaN. halfpint trains in fp32 and then "
        "fine-tunes for 8 bits: remove this key, and keep quantize: {bits: [8]}."
    ),
    "quantize_biases": (
        "biases stay fp32 in the 8-bit file, so rounding them saves nothing, and an all-zero bias "
        "turns the loss to NaN. Remove this key: the fine-tune rounds weights and inputs only."
    ),
}


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Config:
    """Later files change earlier ones, and `--config` overrides change them all."""
    layers = [anchor_paths(read_yaml(file), file.absolute().parent) for file in files]
    origins = [str(file) for file in files]
    if overrides:
        layers.append(anchor_paths(dict(overrides), Path.cwd()))
        origins.append("--config")
    given: dict[str, Any] = {}
    for layer in layers:
        given = _merged(given, layer)

    problem = _marian_habit(given)
    if problem is None:
        try:
            return Config.model_validate(given)
        except ValidationError as invalid:
            problem = "\n  ".join(map(explain, invalid.errors()))
    raise HalfpintError(f"{' + '.join(origins)}: {problem}")


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        document = YAML(typ="safe", pure=True).load(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HalfpintError(f"cannot read the config {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise HalfpintError(f"{file} is not UTF-8. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        twice = isinstance(error, DuplicateKeyError)
        problem = str(error.problem).partition(" with value")[0]
        remedy = (
            "Keep one of the two." if twice else "Check quotes, and use plain spaces, not tabs."
        )
        raise HalfpintError(
            f"{file}, line {error.problem_mark.line + 1}: {problem}. {remedy}"
        ) from None
    except (YAMLError, ValueError) as error:
        raise HalfpintError(f"{file} is not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(document, dict):
        raise HalfpintError(f"{file} must hold keys: at least languages and data.")
    return document


def _merged(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), dict)
        # A teacher of another kind has other keys.
        alike = nested and value.get("kind") in (None, base[key].get("kind"))
        merged[key] = _merged(base[key], value) if alike else value
    return merged


def _marian_habit(section: Mapping[str, Any], prefix: str = "") -> str | None:
    for key, value in section.items():
        if reason := MARIAN_HABITS.get(str(key).replace("-", "_")):
            return f"{prefix}{key}: {reason}"
        if isinstance(value, Mapping) and (found := _marian_habit(value, f"{prefix}{key}.")):
            return found
    return None


def explain(error: ErrorDetails) -> str:
    context, given = error.get("ctx", {}), error["input"]
    parts = [*error["loc"], *([context["key"]] if "key" in context else [])]
    key = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}"
        for part in parts
        if not str(part).startswith(("<", "["))  # pydantic's own labels
    ).removeprefix(".")
    match error["type"]:
        case "missing":
            reason = "is required. Add it"
        case "refused":
            reason = context["reason"]
        case "value_error":
            reason = str(context["error"])
        case "dict_type":
            reason = f"expected names, each with its settings, as in {{NAME: …}}, not {given!r}"
        case "none_required" | "too_long" if not context.get("max_length"):
            reason = NOT_OFFERED
        case "literal_error":
            close = get_close_matches(
                str(given).lower(), findall("'(.*?)'", context["expected"]), n=1
            )
            reason = f"must be {context['expected']}, not {given!r}"
            reason += f". Did you mean {close[0]}?" if close else ""
        case _:
            reason = f"{error['msg'][0].lower()}{error['msg'][1:]}; got {given!r}"
    return f"{key}: {reason}{'' if reason.endswith(('.', '?')) else '.'}"
