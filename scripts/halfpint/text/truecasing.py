"""Text in capitals is unknown pieces to a model, so each word gets the case that it usually has."""

import re

from halfpint.formats.vocabulary import Vocabulary
from halfpint.text.sentences import Sentence
from halfpint.text.spans import LETTER, find_spans

MIN_SHOUTED_LETTERS = 5  # Fewer may be an abbreviation.
MIN_TITLE_WORDS = 4  # Fewer may be a name.
COMMON_PIECES = 2  # A word of more is rare.
# In nats. A common word owes its capital to the starts of sentences. A rare one may be a name.
COMMON_WORD_BONUS, NAME_DOUBT = 3, 3

_WORD = re.compile(rf"{LETTER}+(?:['’]{LETTER}+)?")
_ANY_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_SMALL_WORD = re.compile(r"(?:^| )[a-z]")
_TURKISH = str.maketrans("Iİ", "ıi")


def recased(sentence: Sentence, vocabulary: Vocabulary) -> Sentence:
    if not sentence.spans and _SMALL_WORD.search(sentence.text):
        return sentence
    words = _ANY_WORD.findall(sentence.prose)
    letters = "".join(words)
    shouted = all(map(str.isupper, filter(str.isalpha, letters)))
    titled = len(words) >= MIN_TITLE_WORDS and all(word[0].isupper() for word in words)
    if not (titled or (shouted and (len(words) > 1 or len(letters) >= MIN_SHOUTED_LETTERS))):
        return sentence
    if shouted and len(vocabulary.encode(" ".join(words))) <= len(words) + 1:
        return sentence  # The corpus has these words in capitals.

    def usual(word: re.Match[str]) -> str:
        if not shouted and len(word[0]) > 1 and word[0].isupper():
            return word[0]
        return _usual_form(word[0], vocabulary, doubt=0 if shouted else NAME_DOUBT)

    changed = sentence.with_prose(lambda prose: _WORD.sub(usual, prose))
    first = sentence.text[:1]
    return changed if vocabulary.unseen(first) else changed._replace(text=first + changed.text[1:])


def with_known_capitals(line: str, vocabulary: Vocabulary) -> str:
    """A common word is not to be kept as a name, just because the corpus lacked its capital."""

    def known(word: re.Match[str]) -> str:
        small = word[0].lower()
        mends = vocabulary.unseen(word[0]) and not vocabulary.unseen(small)
        return small if mends and len(vocabulary.encode(small)) <= COMMON_PIECES else word[0]

    whole = recased(Sentence(line, find_spans(line)), vocabulary)
    return whole.with_prose(lambda prose: _WORD.sub(known, prose)).text


def _usual_form(word: str, vocabulary: Vocabulary, doubt: float) -> str:
    small = max(word.lower(), word.translate(_TURKISH).lower(), key=vocabulary.likelihood)
    odds = {form: vocabulary.likelihood(form) for form in (small, word[0] + small[1:], word)}
    if len(vocabulary.encode(small)) == 1:
        odds[small] += COMMON_WORD_BONUS
    else:
        odds[word] += doubt
    return max((form for form in odds if len(form) == len(word)), key=odds.__getitem__)
