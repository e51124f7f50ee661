"""A small model repeats itself on text that is unlike its corpus."""

import re
from collections.abc import Iterator

from halfpint.text.spans import LETTER

TERSE_WORDS = 2
STEM_LETTERS = 4

# These double words on purpose, as Turkish does in `güle güle`, and French in `nous nous`.
DOUBLING = frozenset("az bn fr hi id ko ms sw ta tl tr ur vi".split())  # noqa: SIM905

# Words three times in a row, or short words and syllables four times: `die, die die` is German.
_LOOP = re.compile(
    r"\b([^\W\d_][^\d<>{}%⟦]{3,80}?)(?:[ ,-]+\1\b){2,}|([^\W\d_]{2,12}?)(?:[ ,-]*\2){3,}"
)
_REPEAT = re.compile(r"([^\W\d_].{0,80}?)(?:[ ,-]*\1){2}")
_WORD = re.compile(rf"(?<![\w-]){LETTER}{{{STEM_LETTERS},}}(?![\w-])")


def has_loop(translation: str, source: str) -> bool:
    return bool(_LOOP.search(translation)) and not _REPEAT.search(source.lower())


def without_loops(translation: str, source: str, language: str) -> str:
    """A source that repeats itself may have a translation that does."""
    if has_loop(translation, source):
        translation = _LOOP.sub(lambda loop: loop[1] or loop[2], translation)
    if is_terse(source) and language not in DOUBLING and not next(_doublings(source), None):
        while doubling := next(_doublings(translation), None):
            translation = translation[: doubling[0]] + translation[doubling[1] :]
    return translation


def is_terse(source: str) -> bool:
    return source.count(" ") < TERSE_WORDS and len(source) < 20 * TERSE_WORDS


def _doublings(text: str) -> Iterator[tuple[int, int]]:
    """What follows a word, up to its last echo. One distant echo is idiom: `nach und nach`."""
    words = list(_WORD.finditer(text))
    for index, word in enumerate(words):
        stem = word[0].lower()
        echoes = [
            own
            for own in words[index + 1 :]
            if own[0].lower().startswith(stem) and len(own[0]) <= len(stem) + 2
        ]
        if len(echoes) > 1 or (echoes and echoes[0].start() == word.end() + 1):
            yield word.end(), echoes[-1].end()
