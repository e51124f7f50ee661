"""Turn a user's line into sentences that look like the model's training data."""

import re
from functools import partial

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.normalize import has_letters, normalize
from halfpint.text.sentences import Sentence, split_sentences
from halfpint.text.spans import is_plain, unescape_letters
from halfpint.text.truecasing import lowercase_oov_capitals, truecase

MAX_SENTENCE_TOKENS = 200
MAX_TOKENS_PER_CHARACTER = 5  # Four byte pieces, and the word-boundary piece.
APOSTROPHE = "’"  # If the vocabulary lacks it, it becomes `'`: as a span it would split its word.

# Plain ASCII words, one space apart, of which one starts in lower case.
_READY = re.compile(r"""(?=(?:.*? )??[a-z])(?:[A-Za-z,'"()-]++ )*+[A-Za-z,'"()-]++[.!?:]?""")


def is_ready(line: str, vocabulary: Vocabulary) -> bool:
    """Return whether `preprocess_line` would clearly leave the line as it is. Most lines are so."""
    is_short = len(line) < MAX_SENTENCE_TOKENS
    return is_short and bool(_READY.fullmatch(line)) and not vocabulary.unknown_characters(line)


def preprocess_line(line: str, language: str, vocabulary: Vocabulary) -> list[Sentence]:
    """Normalize a line, split it into sentences, find their spans, and truecase them."""
    if not has_letters(line):
        return []  # From `***` or `42`, a model hallucinates a sentence.
    line = unescape_letters(normalize(line))
    if vocabulary.unknown_characters(line):
        line = lowercase_oov_capitals(line, vocabulary)
    elif is_plain(line) and not _is_too_long(line, vocabulary):
        return [truecase(Sentence(line, []), vocabulary)]
    is_too_long = partial(_is_too_long, vocabulary=vocabulary)
    sentences = split_sentences(line, language, oov_characters(line, vocabulary), is_too_long)
    if APOSTROPHE in vocabulary.unknown_characters(line):
        sentences = [part.map_prose(lambda gap: gap.replace(APOSTROPHE, "'")) for part in sentences]
    return [truecase(sentence, vocabulary) for sentence in sentences]


def oov_characters(text: str, vocabulary: Vocabulary) -> set[str]:
    """Return the text's out-of-vocabulary (OOV) characters, which become spans and are copied."""
    return vocabulary.unknown_characters(text) - {APOSTROPHE}


def _is_too_long(text: str, vocabulary: Vocabulary) -> bool:
    max_tokens = len(text) + 1 if text.isascii() else MAX_TOKENS_PER_CHARACTER * len(text)
    return max_tokens > MAX_SENTENCE_TOKENS and len(vocabulary.encode(text)) > MAX_SENTENCE_TOKENS
