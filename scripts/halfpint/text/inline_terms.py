"""Show a model a term's translation inside the source, and recognize its inflected copy.

As in OPUS-CAT, the target term follows the source term, and marks delimit the two. The marks are
control characters, which normalized text never has, and which byte pieces can spell.
"""

import re
import unicodedata
from collections.abc import Sequence

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.spans import Span

TERM_START, TERM_END, TRANSLATION_END = MARKS = "\x01", "\x02", "\x03"
MIN_STEM_LETTERS = 3
# In these languages a noun or adjective takes endings without losing a letter, as `rot` → `roten`.
ADDS_ENDINGS = frozenset("af az da de en hu ko nb nl nn no sv tr".split())  # noqa: SIM905

Endings = Sequence[tuple[str, str]]  # Each is a base form's last letters, and what replaces them.


def annotate(source_term: str, target_term: str) -> str:
    """Return what stands for a term in the source. Both terms are tokenized as in plain text."""
    return f"{TERM_START} {source_term}{TERM_END} {target_term}{TRANSLATION_END}"


def remove_marks(text: str) -> str:
    return text if text.isprintable() else text.translate(dict.fromkeys(map(ord, MARKS)))


def can_annotate(vocabulary: Vocabulary) -> bool:
    """Return whether the vocabulary keeps the marks. An imported one may delete them."""
    return vocabulary.decode(vocabulary.encode(annotate("a", "a"))) == annotate("a", "a")


def can_inline(source_term: str, target_term: str) -> bool:
    """Return whether a term is of ordinary words. A name, such as `iPad`, derails a small model."""
    words = re.split("[ -]", target_term)
    return source_term.lower() != target_term.lower() and all(map(is_ordinary_word, words))


def is_ordinary_word(word: str) -> bool:
    """Return whether it has only letters and combining marks, and no capital after the first."""
    has_only_letters = word.isalpha() or all(unicodedata.category(c)[0] in "LM" for c in word)
    return bool(word) and has_only_letters and word[1:] == word[1:].lower()


def capitalize_opening_term(translation: str, span: Span) -> str:
    """Give a capital to an ordinary term that opens the translation, if it opens the source."""
    has_capital = span.start == 0 and span.text[0].isupper() and can_inline(span.text, span.target)
    if has_capital and translation.startswith(span.target[:MIN_STEM_LETTERS]):
        return translation[0].upper() + translation[1:]
    return translation


def endings_to_accept(endings: Endings, language: str) -> Endings:
    """Return those of the endings that a model was taught which it may give a glossary's term."""
    return [(old, new) for old, new in endings if not old] if language in ADDS_ENDINGS else endings


def inflected_pattern(term: str, endings: Endings) -> re.Pattern[str]:
    """Return a pattern for the term in which each word may have another of the endings."""

    def forms(word: str) -> str:
        stems = [(word.removesuffix(old), new) for old, new in endings if word.endswith(old)]
        inflected = [stem + new for stem, new in stems if len(stem) >= MIN_STEM_LETTERS]
        return "|".join(map(re.escape, sorted([word, *inflected], key=len, reverse=True)))

    return re.compile(" ".join(f"(?:{forms(word)})" for word in term.split(" ")))
