"""Turn a user's line into sentences that look like the model's training data."""

import re
from collections.abc import Sequence, Set
from functools import partial

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.normalize import has_letters, normalize
from halfpint.text.numbers import UNIT
from halfpint.text.sentences import Sentence, split_sentences
from halfpint.text.spans import SOFT_HYPHEN, Span, add_terms, find_spans, is_plain, unescape_letters
from halfpint.text.truecasing import lowercase_oov_capitals, truecase

MAX_SENTENCE_TOKENS = 200
MAX_TOKENS_PER_CHARACTER = 5  # Four byte pieces, and the word-boundary piece.
APOSTROPHES = "‘’"  # If the vocabulary lacks one, they become `'`: a span would split its word.
CURLY_QUOTES = "“”„«»"  # If it lacks one, all become `"`, so that they stay in pairs.
# These only say where a line may break. A vocabulary for Khmer may have the second.
INVISIBLE = SOFT_HYPHEN + "\u200b\u2060"

_WORD = r"[A-Za-z][a-z'-]*+"
# This is four or more plain ASCII words, one space apart, of which one starts in lower case.
_READY = re.compile(rf"(?=(?:.*? )??[a-z])(?:{_WORD},? ){{3,}}+{_WORD}[.!?:]?")
_UNIT = re.compile(rf"(?<=\d) ?({UNIT})")


def is_ready(line: str, vocabulary: Vocabulary) -> bool:
    """Return whether `preprocess_line` would clearly leave the line as it is. Most lines are so."""
    is_short = len(line) < MAX_SENTENCE_TOKENS
    return is_short and bool(_READY.fullmatch(line)) and not vocabulary.unknown_characters(line)


def clean_line(line: str, vocabulary: Vocabulary) -> str:
    """Normalize a line, and remove the entities and invisible characters that split its words."""
    line = unescape_letters(normalize(line))
    if not line.isprintable():
        for character in INVISIBLE:
            if character == SOFT_HYPHEN or vocabulary.unknown_characters(character):
                line = line.replace(character, "")
        line = normalize(line)
    return line


def preprocess_line(
    line: str, language: str, vocabulary: Vocabulary, terms: Sequence[Span] = ()
) -> list[Sentence]:
    """Split a clean line into sentences, find their spans, and truecase them.

    `terms` are the glossary's, in this line.
    """
    if not has_letters(line):
        return []  # From `***` or `42`, a model hallucinates a sentence.
    if unknown := vocabulary.unknown_characters(line):
        lowered = lowercase_oov_capitals(line, vocabulary)
        line = lowered if len(lowered) == len(line) else line  # The terms keep their offsets.
    elif not terms and is_plain(line) and not _is_too_long(line, vocabulary):
        return [truecase(Sentence(line, []), vocabulary)]
    spans = find_spans(line, oov_characters(line, vocabulary))
    if terms:
        spans = add_terms(
            spans, [term._replace(text=line[term.start : term.end]) for term in terms]
        )
    sentences = split_sentences(line, language, spans, partial(_is_too_long, vocabulary=vocabulary))
    if plain := _plain_punctuation(unknown, vocabulary):
        table = str.maketrans(plain)
        sentences = [part.map_prose(lambda gap: gap.translate(table)) for part in sentences]
    return [truecase(sentence, vocabulary) for sentence in sentences]


def oov_characters(text: str, vocabulary: Vocabulary) -> set[str]:
    """Return the text's out-of-vocabulary (OOV) characters and units, which are copied as spans."""
    unknown = vocabulary.unknown_characters(text)
    if not unknown.isdisjoint(CURLY_QUOTES):
        unknown.update(CURLY_QUOTES)
    units = {unit for unit in set(_UNIT.findall(text)) if len(vocabulary.encode(unit)) > 1}
    return (unknown - _plain_punctuation(unknown, vocabulary).keys()) | units


def _plain_punctuation(unknown: Set[str], vocabulary: Vocabulary) -> dict[str, str]:
    """Return the ASCII marks that replace those which the vocabulary lacks."""
    plain = dict.fromkeys(APOSTROPHES, "'") if not unknown.isdisjoint(APOSTROPHES) else {}
    if not unknown.isdisjoint(CURLY_QUOTES) and not vocabulary.unknown_characters('"'):
        plain |= dict.fromkeys(CURLY_QUOTES, '"')
    return plain


def _is_too_long(text: str, vocabulary: Vocabulary) -> bool:
    max_tokens = len(text) + 1 if text.isascii() else MAX_TOKENS_PER_CHARACTER * len(text)
    return max_tokens > MAX_SENTENCE_TOKENS and len(vocabulary.encode(text)) > MAX_SENTENCE_TOKENS
