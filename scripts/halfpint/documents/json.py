"""Translate the string values of a JSON resource file, such as i18next's, ARB or Chrome's."""

import json
import re
from functools import partial

from halfpint.documents.parts import Languages, MalformedError, Part, Slot, splice
from halfpint.text.normalize import has_letters

CHROME_KEYS = {"message", "description", "placeholders"}

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|[{}\[\]]')


def parse(text: str, languages: Languages) -> list[Part]:
    try:
        content = json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise MalformedError(error.lineno, f"not valid JSON: {error.msg}. Correct it.") from None
    except RecursionError:
        raise MalformedError(1, "its values are nested too deeply. Flatten it.") from None
    entries = content.values() if isinstance(content, dict) else [None]
    is_for_chrome = all(
        isinstance(entry, dict) and "message" in entry and entry.keys() <= CHROME_KEYS
        for entry in entries
    )

    edits: list[tuple[int, int, Part]] = []
    keys = [""]  # The latest in each container that is open.
    for token in _TOKEN.finditer(text):
        if token[0] in ("{", "["):
            keys.append("")
        elif not token["string"]:
            keys.pop()
        elif token["colon"]:
            keys[-1] = json.loads(token["string"])
        elif keys[1:] == ["@@locale"] and languages.knows_target:
            edits.append((*token.span(), json.dumps(languages.target)))
        else:
            is_metadata = any(key.startswith("@") or key == "$schema" for key in keys)
            is_note = is_for_chrome and keys[2:] != ["message"]
            if has_letters(value := json.loads(token[0])) and not (is_metadata or is_note):
                edits.append((*token.span(), Slot([value], partial(_quote, token[0]))))
    return splice(text, edits)


def _quote(original: str, translations: list[str]) -> str:
    """Write a string with escapes for all but ASCII, if the original has such escapes."""
    return json.dumps(translations[0], ensure_ascii=original.isascii() and "\\u" in original)
