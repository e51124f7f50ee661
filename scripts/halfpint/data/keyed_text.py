"""Read files of one language whose texts have keys: SGML test sets, and JSON resource files."""

import re
from collections.abc import Iterator
from typing import Any

from halfpint.data.file_formats import is_sgml
from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair
from halfpint.data.readers.json_text import parse_json
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError

RESOURCE_SUFFIXES = (".json", ".arb")
# In an object that has one of the first keys, the others are notes for translators.
MESSAGE_KEYS = ("message", "defaultMessage", "string", "translation")
NOTE_KEYS = {"id", "description", "placeholders", "context", "developer_comment", "character_limit"}
MAX_BYTES = 200e6
MAX_DEPTH = 50
MIN_SHARED_KEYS = 0.8  # Fewer of the source's keys in the target give a warning.

_SGML_TAG = re.compile(r"<(/?)(srcset|refset|tstset|doc|seg)\b([^<>]*)>", re.I)
_ATTRIBUTE = re.compile(r"""\b(\w{1,20})\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")


def is_keyed(file: InputFile) -> bool:
    return file.suffix in RESOURCE_SUFFIXES or is_sgml(file)


def read_texts(file: InputFile) -> dict[str, str]:
    """Return the normalized texts by key, in the file's order."""
    text = file.read_whole(MAX_BYTES)
    if file.suffix in RESOURCE_SUFFIXES:
        entries = _resource_strings(_without_locale(parse_json(file, text, 1), file), file)
    else:
        entries = _sgml_segments(text, file)
    texts: dict[str, str] = {}
    for key, value in entries:
        texts.setdefault(key, normalize(value))  # Of several references, the first is taken.
    return texts


def pair_by_key(first: InputFile, second: InputFile, warnings: list[str]) -> dict[str, Pair]:
    """Return the texts of equal keys. A test set must have all of them, and an app's files some."""
    sources, targets = read_texts(first), read_texts(second)
    missing = [key for key in sources if key not in targets]
    if is_sgml(first) and (odd := missing or [key for key in targets if key not in sources]):
        raise HalfpintError(
            f"{first} and {second} are not one test set: only one of them has {odd[0]}. "
            "Give the source and the reference of the same set."
        )
    if len(missing) == len(sources):
        raise HalfpintError(f"{first} and {second} share no key. Give one file in two languages.")
    if len(missing) > (1 - MIN_SHARED_KEYS) * len(sources):
        warnings.append(f"{second} lacks {len(missing):,} of the {len(sources):,} keys in {first}.")
    return {key: (text, targets[key]) for key, text in sources.items() if key in targets}


def _sgml_segments(text: str, file: InputFile) -> Iterator[tuple[str, str]]:
    """Yield each segment by its document and id. These files are seldom valid XML."""
    document, number, opening = "", 0, None
    for tag in _SGML_TAG.finditer(text):
        name, is_closing = tag[2].lower(), bool(tag[1])
        if opening and not (name == "seg" and is_closing):
            break
        if opening:
            key = _attributes(opening[3]).get("id", number := number + 1)
            yield f"segment {key} of document {document!r}", text[opening.end() : tag.start()]
            opening = None
        elif name == "doc" and not is_closing:
            document, number = _attributes(tag[3]).get("docid", ""), 0
        elif name == "seg" and not is_closing and not tag[3].endswith("/"):
            opening = tag
    if opening:
        line = text.count("\n", 0, opening.start()) + 1
        raise HalfpintError(f"{file}, line {line}: <seg> is never closed. Download the file again.")


def _attributes(text: str) -> dict[str, str]:
    return {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(text)}


def _without_locale(document: Any, file: InputFile) -> Any:
    """Return what `de.json` holds under its only key, `de`, or else the document."""
    keys = list(document) if isinstance(document, dict) else []
    is_wrapped = len(keys) == 1 and keys[0] in (*file.name.stem.split("."), file.name.parent.name)
    return document[keys[0]] if is_wrapped and isinstance(document[keys[0]], dict) else document


def _resource_strings(value: Any, file: InputFile, *path: str) -> Iterator[tuple[str, str]]:
    """Yield each string by its dotted path, without the notes that tools keep beside it."""
    if len(path) > MAX_DEPTH:
        raise HalfpintError(f"{file} is nested over {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, dict) and path and len(texts := value.keys() - NOTE_KEYS) == 1:
        value = value[key] if (key := texts.pop()) in MESSAGE_KEYS else value
    if isinstance(value, list):
        if all(isinstance(item, dict) and "id" in item for item in value):
            value = {item["id"]: item for item in value if isinstance(item["id"], str | int)}
        else:  # Positions correspond only in lists of equal length.
            value = {f"{n} of {len(value)}": item for n, item in enumerate(value, start=1)}
    if isinstance(value, str):
        yield ".".join(path), value
    elif isinstance(value, dict):
        for key, item in value.items():
            if not (str(key).startswith("@") or (key == "id" and str(item) in path[-1:])):
                yield from _resource_strings(item, file, *path, str(key))
