"""Prints configuration.md from config/schema.json. `make schema` runs it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT: Schema = json.loads((Path(__file__).parent.parent / "config/schema.json").read_bytes())
SECTIONS: dict[str, Schema] = {"Config": ROOT, **ROOT["$defs"]}
WORDS = {"string": "text", "integer": "whole number", "boolean": "`true`, `false`"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

OPENING = """\
<!-- `make schema` writes this page from the docstrings in scripts/halfpint/config/. -->
# The config

`halfpint init` writes a first one. It is UTF-8 YAML 1.2, so `no` is Norwegian and `3e-4` is a
number. An unknown key or a bad value stops the run before any job, with the key and a suggestion.
Paths start at the config's folder. [The schema](../config/schema.json) gives editors completion.

[Your own data](data.md), [Training](training.md), [Teachers](teachers.md),
[Distillation](distillation.md) and [The report](report.md) explain how the keys work together."""


def title(section: str) -> str:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", section).capitalize()
    return words.replace("face", "Face")


def places(schema: Schema, path: str) -> Iterator[tuple[str, str]]:
    """Each section that can stand here or below, and its key."""
    if section := schema.get("$ref", "").rpartition("/")[2]:
        yield section, path
        schema = SECTIONS[section]
    for option in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from places(option, path)
    for key, own in schema.get("properties", {}).items():
        yield from places(own, f"{path}.{key}".lstrip("."))
    for key, step in (("items", "[N]"), ("additionalProperties", ".NAME")):
        if isinstance(schema.get(key), dict):
            yield from places(schema[key], path + step)


def values(schema: Schema) -> str:
    if section := schema.get("$ref", "").rpartition("/")[2]:
        return f"[{title(section)}](#{title(section).lower().replace(' ', '-')})"
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return ", ".join(dict.fromkeys(values(own) for own in options if own.get("type") != "null"))
    if listed := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(map(literal, listed))
    if "prefixItems" in schema:
        return f"two of: {values(schema['prefixItems'][0])}"
    if inner := schema.get("items") or schema.get("additionalProperties"):
        return f"{'list of' if 'items' in schema else 'by name:'} {values(inner)}"
    bounds = [f"{sign} {schema[key]:,}" for key, sign in BOUNDS.items() if key in schema]
    kind = "path" if schema.get("format") == "path" else WORDS.get(schema["type"], schema["type"])
    return " ".join([kind, " and ".join(bounds)]).strip()


def literal(value: object) -> str:
    return f"`{json.dumps(value).replace(chr(34), '')}`"


def row(key: str, schema: Schema, required: bool) -> str:
    default = schema.get("default")
    plain = default not in (None, []) and not isinstance(default, dict)
    shown = "required" if required else literal(default) if plain else ""
    return f"| `{key}` | {values(schema)} | {shown} | {schema.get('description', '')} |"


def lines() -> Iterator[str]:
    yield OPENING
    keys, shown = {"Config": list[str]()}, dict[str, Schema]()
    for section, path in places(ROOT, ""):
        keys.setdefault(section, []).append(f"`{path}`")
    for section, paths in keys.items():
        schema = SECTIONS[section]
        schema = schema["anyOf"][-1] if "anyOf" in schema else schema
        properties = schema["properties"]
        under = f"Under {', '.join(paths)}. " if 0 < len(paths) < 7 else ""
        yield f"\n## {title(section)}\n\n{under}{schema['description']}\n"
        if wider := [name for name, own in shown.items() if properties.items() <= own.items()]:
            yield f"It has the keys of {values({'$ref': wider[0]})}, but for `weight`."
            continue
        shown[section] = properties
        yield "| Key | Values | Default | Meaning |\n|---|---|---|---|"
        yield from (
            row(key, own, key in schema.get("required", [])) for key, own in properties.items()
        )


if __name__ == "__main__":
    print(*lines(), sep="\n")
