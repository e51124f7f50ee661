"""Text in capitals is unknown pieces to a model, so each word gets the case that it usually has."""

import re

from halfpint.text.sentences import Sentence
from halfpint.text.spans import LETTER
from halfpint.vocab import Vocabulary

MIN_SHOUTED_LETTERS = 5  # Fewer may be an abbreviation.
MIN_TITLE_WORDS = 4  # Fewer may be a name.
# In nats. A common word owes its capital to the starts of sentences. A rare one may be a name.
COMMON_WORD_BONUS, NAME_DOUBT = 3, 3

_WORD = re.compile(rf"{LETTER}+(?:['’]{LETTER}+)?")
_SMALL_WORD = re.compile(r"(?:^| )[a-z]")


def recased(sentence: Sentence, vocabulary: Vocabulary) -> Sentence:
    """Of the same length, so its spans stay where they are."""
    if not sentence.spans and _SMALL_WORD.search(sentence.text):
        return sentence
    prose = sentence.prose
    words = _WORD.findall(prose)
    shouted = prose.isupper() and (len(words) > 1 or len("".join(words)) >= MIN_SHOUTED_LETTERS)
    titled = len(words) >= MIN_TITLE_WORDS and all(word[0].isupper() for word in words)
    if not (shouted or titled):
        return sentence
    first = _WORD.search(sentence.text)

    def usual(word: re.Match[str]) -> str:
        if any(span.start < word.end() and word.start() < span.end for span in sentence.spans):
            return word[0]
        best = _usual_form(word[0], vocabulary, doubt=0 if shouted else NAME_DOUBT)
        opens = first and word.start() == first.start() and len(best[0].upper()) == 1
        return best[0].upper() + best[1:] if opens else best

    return sentence._replace(text=_WORD.sub(usual, sentence.text))


def _usual_form(word: str, vocabulary: Vocabulary, doubt: float) -> str:
    small = word.lower()
    odds = {form: vocabulary.likelihood(form) for form in (small, word.capitalize(), word)}
    if len(vocabulary.encode(small)) == 1:
        odds[small] += COMMON_WORD_BONUS
    else:
        odds[word] += doubt
    return max((form for form in odds if len(form) == len(word)), key=odds.__getitem__)
