"""From a user's line to sentences in the form that a model knows."""

from functools import partial

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.normalize import has_letters, normalize
from halfpint.text.sentences import Sentence, split_sentences
from halfpint.text.spans import is_plain, with_letters_unescaped
from halfpint.text.truecasing import recased, with_known_capitals

MAX_SENTENCE_PIECES = 200
MAX_PIECES_A_CHARACTER = 5  # Its four bytes, and the start of a word.
APOSTROPHE = "’"  # If it is unseen, it must not tear its word apart, so it becomes a plain one.


def sentences_of(line: str, language: str, vocabulary: Vocabulary) -> list[Sentence]:
    if not has_letters(line):
        return []  # Given `***` or `42`, a model invents a sentence.
    line = with_letters_unescaped(normalize(line))
    if vocabulary.unseen(line):
        line = with_known_capitals(line, vocabulary)
    elif is_plain(line) and not _is_too_long(line, vocabulary):
        return [recased(Sentence(line, []), vocabulary)]
    too_long = partial(_is_too_long, vocabulary=vocabulary)
    sentences = split_sentences(line, language, protected_characters(line, vocabulary), too_long)
    if APOSTROPHE in vocabulary.unseen(line):
        sentences = [
            own.with_prose(lambda text: text.replace(APOSTROPHE, "'")) for own in sentences
        ]
    return [recased(sentence, vocabulary) for sentence in sentences]


def protected_characters(text: str, vocabulary: Vocabulary) -> set[str]:
    return vocabulary.unseen(text) - {APOSTROPHE}


def _is_too_long(text: str, vocabulary: Vocabulary) -> bool:
    most = len(text) + 1 if text.isascii() else MAX_PIECES_A_CHARACTER * len(text)
    if most <= MAX_SENTENCE_PIECES:
        return False
    return len(vocabulary.encode(text)) > MAX_SENTENCE_PIECES
