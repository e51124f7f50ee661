"""Take from a line what would mislead a model, and give it back to the translation.

That is a list's marker and a keyboard accelerator. Marks that come in pairs are mended too.
"""

import re
from typing import NamedTuple

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.sentences import DOTTED_ORDINALS, Sentence, short_language_code
from halfpint.text.spans import LETTER, UNSPACED, find_spans

MAX_ACCELERATED_WORDS = 10  # Only labels have accelerators.
QUOTES = '"“”„«»'

_BULLET = (
    r"[-–—*+•◦▪·>]|#{1,6}(?! of )|\[[ xX]\]|\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)"
    r"|[a-z]\.(?! \w{1,3}\.)"  # `z. B.` is an abbreviation.
)
_MARKER = re.compile(rf"(?:(?:{_BULLET}) )++")
_MARKER_OR_NUMBER = re.compile(rf"(?:(?:{_BULLET}|(?:\d{{1,3}}\.)++) )++")
_ACCELERATED = re.compile(rf"(?<![^\s(\"'])({LETTER}*+)([_&~])({LETTER}++)(?![\w;=(]|[-./]\w)")
_UNSPACED = f"[{UNSPACED}가-힣]"
_ENDING = re.compile(r"[\s.…:!?。：！？]*\Z")


class Frame(NamedTuple):
    """A `Frame` is a line's `text` for the model, and what its translation gets back."""

    text: str
    marker: str = ""
    accelerator: str = ""  # The sign and its letter, as in `&S`.

    def restore(self, translation: str) -> str:
        if self.accelerator:
            translation = _add_accelerator(translation, *self.accelerator)
        return self.marker + translation


def unframe(line: str, language: str, vocabulary: Vocabulary) -> Frame:
    """Split a normalized line into the text to translate and its frame."""
    writes_ordinals = line[:1].isdigit() and short_language_code(language) in DOTTED_ORDINALS
    match = (_MARKER if writes_ordinals else _MARKER_OR_NUMBER).match(line)
    marker = match[0] if match else ""
    text, accelerator = _remove_accelerator(line[len(marker) :], vocabulary)
    return Frame(text, marker, accelerator)


def _remove_accelerator(text: str, vocabulary: Vocabulary) -> tuple[str, str]:
    """Return a label without its accelerator, and that. `R&D` and `max_size` stay as they are."""
    if text.count(" ") >= MAX_ACCELERATED_WORDS or not (match := _ACCELERATED.search(text)):
        return text, ""
    before, sign, after = match.groups()
    is_inside_markup = any(
        span.start <= match.start(2) < span.end and span.kind != "name" for span in find_spans(text)
    )
    if text.count(sign) > 1 or is_inside_markup or (before[-1:].isupper() and after[0].isupper()):
        return text, ""
    tokens = len(vocabulary.encode((before + after).lower()))
    if before:  # Without the sign there must be one word, and not two that were joined.
        starts_label = match.start() == 0 and before.istitle() and len(before) <= 2
        is_word = after.islower() and (tokens == 1 or starts_label)
    else:
        is_word = sign != "_" or after[0].isupper() or tokens <= 2
    if not is_word or (text.endswith(".") and not text.endswith("..") and sign == "_"):
        return text, ""
    return text[: match.start(2)] + text[match.end(2) :], sign + after[0]


def _add_accelerator(text: str, sign: str, key: str) -> str:
    """Put the sign before the same key, at best at a word's start, or else before any letter."""
    sentence = Sentence(text, find_spans(text)).map_prose(lambda gap: gap.replace(sign, ""))
    text = sentence.text
    letters = [
        index
        for index, character in enumerate(text)
        if character.isalpha() and not re.match(_UNSPACED, character)
        if not any(span.start <= index < span.end for span in sentence.spans)
    ]
    if not letters:  # Such scripts append the key, as in `印刷(&P)...`.
        return _ENDING.sub(lambda ending: f"({sign}{key.upper()}){ending[0]}", text, count=1)
    index = min(letters, key=lambda i: (text[i].lower() != key.lower(), text[i - 1 : i].isalpha()))
    return text[:index] + sign + text[index:]


def pair_marks(translation: str, source: str) -> str:
    """Leave no quotation mark or parenthesis without its partner, unless the source does."""
    if _count_quotes(translation) % 2 and not _count_quotes(source) % 2:
        translation = _pair_quotes(translation, source)
    excess = translation.count("(") - translation.count(")")
    if excess and source.count("(") == source.count(")"):
        sentence = Sentence(translation, find_spans(translation))
        if sentence.prose.count(mark := "(" if excess > 0 else ")") == abs(excess):
            translation = (
                " ".join(sentence.map_prose(lambda gap: gap.replace(mark, "")).text.split())
                or translation
            )
    return translation


def _count_quotes(text: str) -> int:
    return sum(map(text.count, QUOTES))


def _pair_quotes(translation: str, source: str) -> str:
    """Close the last quotation if the source ends in one, or else delete the last such mark."""
    spans = find_spans(translation)
    marks = [
        index
        for index, character in enumerate(translation)
        if character in QUOTES and not any(span.start <= index < span.end for span in spans)
    ]
    if len(marks) % 2 == 0:
        return translation
    before, mark, after = (
        translation[: marks[-1]],
        translation[marks[-1]],
        translation[marks[-1] + 1 :],
    )
    opens = after[:1].isalnum() and not before[-1:].isalnum()
    if opens and source.rstrip(".!?").endswith(tuple(QUOTES)):
        quoted, closer = (
            after.rstrip(".!?"),
            {"„": "“", "“": "”", "«": "»", "»": "«"}.get(mark, mark),
        )
        return before + mark + quoted + closer + after[len(quoted) :]
    return " ".join((before + after).split()) or translation


def match_ending(translation: str, source: str) -> str:
    """Drop the full stop that a model adds to a fragment, as it has seen only whole sentences."""
    is_fragment = not source.rstrip().endswith((*".!?…。", *QUOTES, ")"))
    has_full_stop = translation.endswith((".", "。")) and not translation.endswith("..")
    return translation[:-1] if is_fragment and has_full_stop and translation[:-1] else translation
