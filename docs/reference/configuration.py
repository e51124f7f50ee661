"""Print configuration.md from config/schema.json. `make schema` runs it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT: Schema = json.loads((Path(__file__).parents[2] / "config/schema.json").read_bytes())
SECTIONS: dict[str, Schema] = {"Config": ROOT, **ROOT["$defs"]}
TYPE_NAMES = {"string": "text", "integer": "integer", "boolean": "`true`, `false`"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

OPENING = """\
<!-- `make schema` writes this page from the docstrings in scripts/halfpint/config/. -->
# Configuration

`halfpint init` writes a first config. A config is UTF-8 YAML 1.2, so `no` is the code for Norwegian
and `3e-4` is a number. An unknown key or an invalid value stops the run before the first job, with
the key and a suggestion. Paths are relative to the config's folder.
[The JSON schema](../../config/schema.json) gives editors completion.

[The guides](../README.md#guides) explain how the keys work together, and
[Training a student](../guides/training.md) has the defaults that depend on the corpus."""


def title(section: str) -> str:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", section).capitalize()
    return words.replace("face", "Face")


def find_sections(schema: Schema, path: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the key path of each section that can occur at or below `path`."""
    if section := schema.get("$ref", "").rpartition("/")[2]:
        yield section, path
        schema = SECTIONS[section]
    for option in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from find_sections(option, path)
    for key, field in schema.get("properties", {}).items():
        yield from find_sections(field, f"{path}.{key}".lstrip("."))
    for key, step in (("items", "[N]"), ("additionalProperties", ".NAME")):
        if isinstance(schema.get(key), dict):
            yield from find_sections(schema[key], path + step)


def allowed_values(schema: Schema) -> str:
    """Describe the values that a key accepts, with links to the sections among them."""
    if section := schema.get("$ref", "").rpartition("/")[2]:
        return f"[{title(section)}](#{title(section).lower().replace(' ', '-')})"
    if options := schema.get("anyOf") or schema.get("oneOf"):
        not_null = [option for option in options if option.get("type") != "null"]
        return ", ".join(dict.fromkeys(map(allowed_values, not_null)))
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(map(literal, choices))
    if "prefixItems" in schema:
        return f"two of: {allowed_values(schema['prefixItems'][0])}"
    if inner := schema.get("items") or schema.get("additionalProperties"):
        return f"{'list of' if 'items' in schema else 'map from name to'} {allowed_values(inner)}"
    bounds = [f"{sign} {schema[key]:,}" for key, sign in BOUNDS.items() if key in schema]
    is_path = schema.get("format") == "path"
    kind = "path" if is_path else TYPE_NAMES.get(schema["type"], schema["type"])
    return " ".join([kind, " and ".join(bounds)]).strip()


def literal(value: object) -> str:
    return f"`{json.dumps(value).replace(chr(34), '')}`"


def row(key: str, schema: Schema, required: bool) -> str:
    default = schema.get("default")
    plain = default not in (None, []) and not isinstance(default, dict)
    shown = "required" if required else literal(default) if plain else ""
    return f"| `{key}` | {allowed_values(schema)} | {shown} | {schema.get('description', '')} |"


def page_lines() -> Iterator[str]:
    """Yield the page: a heading and a table of keys for each section of the config."""
    yield OPENING
    key_paths, documented = {"Config": list[str]()}, dict[str, Schema]()
    for section, path in find_sections(ROOT, ""):
        key_paths.setdefault(section, []).append(f"`{path}`")
    for section, paths in key_paths.items():
        schema = SECTIONS[section]
        schema = schema["anyOf"][-1] if "anyOf" in schema else schema
        properties = schema["properties"]
        under = f"This section goes under {', '.join(paths)}. " if 0 < len(paths) < 7 else ""
        yield f"\n## {title(section)}\n\n{under}{schema['description']}\n"
        supersets = [
            name for name, keys in documented.items() if properties.items() <= keys.items()
        ]
        if supersets and section != "Training":
            yield f"It has the keys of {allowed_values({'$ref': supersets[0]})}, except `weight`."
            continue
        documented[section] = properties
        if section in ("StudentTraining", "Pretraining"):
            yield f"It has the keys of {allowed_values({'$ref': 'Training'})}, and these:\n"
            shared = SECTIONS["Training"]["properties"]
            properties = {key: field for key, field in properties.items() if key not in shared}
        yield "| Key | Values | Default | Meaning |\n|---|---|---|---|"
        yield from (
            row(key, field, key in schema.get("required", [])) for key, field in properties.items()
        )


if __name__ == "__main__":
    print(*page_lines(), sep="\n")
