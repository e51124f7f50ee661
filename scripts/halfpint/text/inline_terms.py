"""Show a model a term's translation inside the source, and recognize its inflected copy.

As in OPUS-CAT, the target term follows the source term, and marks delimit the two. The marks are
control characters, which normalized text never has, and which byte pieces can spell.
"""

import re

from halfpint.formats.vocabulary import Vocabulary

TERM_START, TERM_END, TRANSLATION_END = "\x01", "\x02", "\x03"
MIN_STEM_LETTERS = 3
MAX_ENDING_LETTERS = 3
MAX_REPLACED_LETTERS = 2
# In these languages a noun or adjective takes endings without losing a letter, as `rot` → `roten`.
ADDS_ENDINGS = frozenset("af az da de en hu ko nb nl nn no sv tr".split())  # noqa: SIM905

_LONG_WORD = re.compile(rf"([^\W\d_]{{{MIN_STEM_LETTERS},}})")


def annotate(source_term: str, target_term: str) -> str:
    """Return what stands for a term in the source. Both terms are tokenized as in plain text."""
    return f"{TERM_START} {source_term}{TERM_END} {target_term}{TRANSLATION_END}"


def can_annotate(vocabulary: Vocabulary) -> bool:
    """Return whether the vocabulary keeps the marks. An imported one may delete them."""
    return vocabulary.decode(vocabulary.encode(annotate("a", "a"))) == annotate("a", "a")


def inflected_pattern(term: str, language: str) -> re.Pattern[str]:
    """Return a pattern for the term in which each word may have another ending."""
    max_replaced = 0 if language in ADDS_ENDINGS else MAX_REPLACED_LETTERS

    def inflected(word: str) -> str:
        stem = word[: max(MIN_STEM_LETTERS, len(word) - max_replaced)]
        # A shorter word would be a truncated copy, unless just one letter is missing.
        least, most = max(0, len(word) - len(stem) - 1), len(word) - len(stem) + MAX_ENDING_LETTERS
        return rf"{stem}[^\W\d_]{{{least},{most}}}"

    parts = _LONG_WORD.split(term)
    return re.compile("".join(inflected(x) if i % 2 else re.escape(x) for i, x in enumerate(parts)))
