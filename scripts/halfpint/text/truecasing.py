"""Truecase text in all caps or title case, which a model would see as rare tokens."""

import re

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.sentences import Sentence
from halfpint.text.spans import LETTER, find_spans

MIN_ALL_CAPS_LETTERS = 5  # A shorter word may be an abbreviation.
MIN_TITLE_WORDS = 4  # Fewer capitalized words may be a name.
MAX_LABEL_CHARACTERS = 60
MAX_COMMON_WORD_TOKENS = 2  # A word with more tokens is rare.
LOWERCASE_BONUS = 3  # In nats. A common word owes its capitalized form to sentence starts.
NAME_BONUS = 3  # In nats. A rare word in a title may be a name.

_WORD = re.compile(rf"{LETTER}+(?:['’]{LETTER}+)?")
_WORD_IN_ANY_SCRIPT = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_LOWERCASE_WORD = re.compile(r"(?:^| )[a-z]")
_TURKISH_LOWERCASE = str.maketrans("Iİ", "ıi")


def truecase(sentence: Sentence, vocabulary: Vocabulary) -> Sentence:
    """Give each word its likeliest case, if the sentence is in all caps or title case."""
    if not sentence.spans and _LOWERCASE_WORD.search(sentence.text):
        return sentence
    words = _WORD_IN_ANY_SCRIPT.findall(sentence.prose)
    letters = "".join(words)
    is_all_caps = all(map(str.isupper, filter(str.isalpha, letters)))
    is_title_case = len(words) >= MIN_TITLE_WORDS and all(word[0].isupper() for word in words)
    may_be_abbreviation = len(words) <= 1 and len(letters) < MIN_ALL_CAPS_LETTERS
    if may_be_abbreviation or not (is_all_caps or is_title_case):
        return sentence
    if is_all_caps and len(vocabulary.encode(" ".join(words))) <= len(words) + 1:
        return sentence  # The corpus has these words in all caps.

    def recase(word: re.Match[str]) -> str:
        if not is_all_caps and len(word[0]) > 1 and word[0].isupper():
            return word[0]  # It is an abbreviation in a title.
        return _likeliest_case(word[0], vocabulary, name_bonus=0 if is_all_caps else NAME_BONUS)

    recased = sentence.map_prose(lambda gap: _WORD.sub(recase, gap))
    first = sentence.text[:1]  # The sentence keeps its capital, if the vocabulary has that.
    if vocabulary.unknown_characters(first):
        return recased
    return recased._replace(text=first + recased.text[1:])


def lowercase_label(text: str, vocabulary: Vocabulary) -> str:
    """Lowercase a short label's words that the vocabulary knows better so, as in `Red Car`."""

    def recase(word: re.Match[str]) -> str:
        lower = word[0].lower()
        tokens = len(vocabulary.encode(lower))
        is_common = tokens <= MAX_COMMON_WORD_TOKENS and tokens < len(vocabulary.encode(word[0]))
        return lower if len(lower) > 1 and word[0].istitle() and is_common else word[0]

    spaces = text.count(" ")
    is_sentence = spaces >= MIN_TITLE_WORDS - 1 or (spaces and text.endswith(tuple(".!?")))
    if is_sentence or len(text) > MAX_LABEL_CHARACTERS:
        return text
    return Sentence(text, find_spans(text)).map_prose(lambda gap: _WORD.sub(recase, gap)).text


def restore_capital(translation: str, label: str, lowercased: str) -> str:
    """Give a translation the capital that `lowercase_label` took from its label's start."""
    if label == lowercased or (first := _first_prose_offset(label)) is None:
        return translation
    if label[first] == lowercased[first] or (at := _first_prose_offset(translation)) is None:
        return translation
    return translation[:at] + translation[at].upper() + translation[at + 1 :]


def _first_prose_offset(text: str) -> int | None:
    """Return where the text starts after any tags, or None if another span or nothing follows."""
    offset = 0
    for span in find_spans(text):
        if text[offset : span.start].strip():
            break
        if span.kind != "tag":
            return None
        offset = span.end
    rest = text[offset:].lstrip()
    return len(text) - len(rest) if rest else None


def lowercase_oov_capitals(line: str, vocabulary: Vocabulary) -> str:
    """Lowercase common words whose capitals the vocabulary lacks, or they would become spans."""

    def recase(word: re.Match[str]) -> str:
        lower = word[0].lower()
        if not vocabulary.unknown_characters(word[0]) or vocabulary.unknown_characters(lower):
            return word[0]
        return lower if len(vocabulary.encode(lower)) <= MAX_COMMON_WORD_TOKENS else word[0]

    truecased = truecase(Sentence(line, find_spans(line)), vocabulary)
    if all(
        character == character.lower()
        for character in vocabulary.unknown_characters(truecased.text)
    ):
        return truecased.text
    return truecased.map_prose(lambda gap: _WORD.sub(recase, gap)).text


def _likeliest_case(word: str, vocabulary: Vocabulary, name_bonus: float) -> str:
    """Return the lowercase, capitalized or unchanged word, by unigram log-probability."""
    turkish_lower = word.translate(_TURKISH_LOWERCASE).lower()
    lower = max(word.lower(), turkish_lower, key=vocabulary.log_likelihood)
    scores = {form: vocabulary.log_likelihood(form) for form in (lower, word[0] + lower[1:], word)}
    if len(vocabulary.encode(lower)) == 1:
        scores[lower] += LOWERCASE_BONUS
    else:
        scores[word] += name_bonus
    return max((form for form in scores if len(form) == len(word)), key=scores.__getitem__)
