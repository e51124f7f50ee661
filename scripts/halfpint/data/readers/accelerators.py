"""Remove keyboard accelerators from a program's messages: `Datei ö_ffnen` is `Datei öffnen`."""

import re

from halfpint.data.readers import Pair

MARKERS = "_&~"  # GTK's, Qt's and LibreOffice's.
MAX_WORDS = 10  # Only labels have accelerators.

# Scripts without Latin letters append the key, as in `印刷(&P)...`.
_APPENDED = re.compile(rf" ?[(（][{MARKERS}][A-Za-z0-9][)）]")
_ENTITY = re.compile(r"&#?\w+;")


def strip_accelerators(source: str, target: str) -> Pair:
    """Return both messages without their accelerators. `R&D` and `max_size` stay as they are."""
    if source.count(" ") >= MAX_WORDS or not any(marker in source + target for marker in MARKERS):
        return source, target
    target, appended_count = _APPENDED.subn("", target, count=1)
    for marker in MARKERS:
        words = [_marked_word(text, marker) for text in (source, target)]
        if any(
            marker in text and not word for text, word in zip((source, target), words, strict=True)
        ):
            continue  # It occurs as something else.
        if not appended_count and _is_identifier(source, words[0], words[1], marker):
            continue
        source, target = source.replace(marker, ""), target.replace(marker, "")
    return source, target


def _marked_word(text: str, marker: str) -> str | None:
    """Return the word that holds the text's only marker, if that stands before a letter."""
    if text.count(marker) != 1 or _ENTITY.search(text):
        return None
    match = re.search(
        rf"(?<![\w%${{/=?.])(?<!(?<!\w)-)(\w*){marker}([^\W\d_])\w*(?![\w}}=(]|\.\w)", text
    )
    if not match:
        return None
    is_abbreviation = match[1][-1:].isupper() and match[2].isupper()
    is_name = match[1][-1:].isdigit()  # As in `krb5_principal` or `0~beta`.
    return None if is_abbreviation or is_name else match[0]


def _is_identifier(source: str, word: str | None, target_word: str | None, marker: str) -> bool:
    """Return whether an underscore belongs to a name from the program, such as `max_size`."""
    if marker != "_":
        return False
    if not word:
        return not source[:1].isupper()
    is_lower_case = word.islower() and (word == target_word or not source.lstrip("_")[:1].isupper())
    return is_lower_case or not (target_word or word.startswith("_") or word[0].isupper())
