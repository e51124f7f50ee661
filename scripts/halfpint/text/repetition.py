"""Detect and remove the repetitions that a small model produces on out-of-domain text."""

import re

from halfpint.text.spans import LETTER

MAX_SHORT_WORDS = 2
MAX_SHORT_CHARACTERS = 39  # For scripts with no spaces, in which a whole sentence is one word.
MIN_STEM_LETTERS = 4
MAX_ENDING_LETTERS = 2  # `Hunde` repeats the stem `Hund`, but `Hundehütte` does not.
# These languages double words on purpose, as in Turkish `güle güle` and French `nous nous`.
REDUPLICATING = frozenset("az bn fr hi id ko ms sw ta tl tr ur vi".split())  # noqa: SIM905

# A phrase must occur three times in a row, a short word or syllable four: `die, die die` is German.
_REPETITION = re.compile(
    r"\b([^\W\d_][^\d<>{}%⟦]{3,80}?)(?:[ ,-]+\1\b){2,}|([^\W\d_]{2,12}?)(?:[ ,-]*\2){3,}"
)
_SOURCE_REPETITION = re.compile(r"([^\W\d_].{0,80}?)(?:[ ,-]*\1){2}")
_RUN = re.compile(r"([\x00-\x7f])\1{2,}")
_WORD = re.compile(rf"(?<![\w-]){LETTER}{{{MIN_STEM_LETTERS},}}(?![\w-])")


def has_repetition(hypothesis: str, source: str) -> bool:
    """Return whether the hypothesis repeats itself although the source does not."""
    if not _REPETITION.search(hypothesis):
        return False
    # A run of three letters, as in `VIII` or `www`, excuses no loop.
    source = _RUN.sub(lambda run: run[0][:2] if len(run[0]) == 3 else run[0], source.lower())
    return not _SOURCE_REPETITION.search(source)


def remove_repetitions(hypothesis: str, source: str, language: str) -> str:
    """Collapse repeated phrases, and for a very short source also repeated word stems."""
    if has_repetition(hypothesis, source):
        hypothesis = _REPETITION.sub(lambda match: match[1] or match[2], hypothesis)
    if is_very_short(source) and language not in REDUPLICATING and not _find_repeated_stem(source):
        while excess := _find_repeated_stem(hypothesis):
            hypothesis = hypothesis[: excess[0]] + hypothesis[excess[1] :]
    return hypothesis


def is_very_short(source: str) -> bool:
    return source.count(" ") < MAX_SHORT_WORDS and len(source) <= MAX_SHORT_CHARACTERS


def has_repeated_tokens(ids: list[int]) -> bool:
    """Return whether an n-gram starts a third time in a row. It spares the slow test on text."""
    if len(ids) - len(set(ids)) < 2:
        return False
    last_seen: dict[int, int] = {}
    for index, token in enumerate(ids):
        start = last_seen.get(token)
        if start is not None and ids[start : index + 1] == ids[index : 2 * index - start + 1]:
            return True
        last_seen[token] = index
    return False


def _find_repeated_stem(text: str) -> tuple[int, int] | None:
    """Return the range from the end of the first repeated word to the end of its last repeat."""
    words = list(_WORD.finditer(text))
    for index, word in enumerate(words):
        stem = word[0].lower()
        same_stem = (later for later in words[index + 1 :] if later[0].lower().startswith(stem))
        repeats = [later for later in same_stem if len(later[0]) - len(stem) <= MAX_ENDING_LETTERS]
        # A single repeat must be adjacent, because `nach und nach` is an idiom.
        if len(repeats) > 1 or (repeats and repeats[0].start() == word.end() + 1):
            return word.end(), repeats[-1].end()
    return None
