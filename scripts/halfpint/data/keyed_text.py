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
        entries = _resource_strings(parse_json(file, text, 1), file)
    else:
        entries = _sgml_segments(text, file)
    texts: dict[str, str] = {}
    for key, value in entries:
        texts.setdefault(key, normalize(value))  # Of several references, the first is taken.
    return texts


def pair_by_key(first: InputFile, second: InputFile, warnings: list[str]) -> Iterator[Pair]:
    """Yield the texts of equal keys. A test set must have all of them, and an app's files some."""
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
    return ((text, targets[key]) for key, text in sources.items() if key in targets)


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


def _resource_strings(value: Any, file: InputFile, *path: str) -> Iterator[tuple[str, str]]:
    """Yield each string by its dotted path, without the notes of ARB and of browser extensions."""
    if len(path) > MAX_DEPTH:
        raise HalfpintError(f"{file} is nested over {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, dict) and path:
        is_annotated = value.keys() <= {"message", "defaultMessage", "description", "placeholders"}
        value = value.get("message", value.get("defaultMessage", value)) if is_annotated else value
    if isinstance(value, str):
        yield ".".join(path), value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not str(key).startswith("@"):
                yield from _resource_strings(item, file, *path, str(key))
