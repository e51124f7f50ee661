"""The forms in which a sentence with spans is given to a model, until one comes back sound."""

from halfpint.text.masking import Mask, masked
from halfpint.text.sentences import Sentence
from halfpint.text.spans import Kind
from halfpint.vocab import PLACEHOLDERS, Vocabulary

MAX_WRITTEN_CHARACTERS = 300  # Of all spans together. No model copies more.
MAX_OWN_DIGITS = 2


def attempts(sentence: Sentence, vocabulary: Vocabulary) -> list[Mask]:
    """No file says what its model learned. The last form asks nothing of it: see `placing`."""
    spans, forms = sentence.spans, []

    def with_pieces(*written: Kind) -> None:
        pieces = iter(PLACEHOLDERS)
        own = [span.text if span.kind in written else next(pieces, "") for span in spans]
        if vocabulary.has_placeholders and all(own) and _is_short(own):
            forms.append(own)

    if _is_short(as_written := [span.text for span in spans]):
        forms.append(as_written)
    with_pieces("number")
    with_pieces()
    # What a model cannot copy derails it, so it is left out. A small number shapes the grammar.
    last = [
        own.text if own.kind == "number" and len(own.text) <= MAX_OWN_DIGITS else ""
        for own in spans
    ]
    return [masked(sentence, own) for own in (*forms, last)]


def _is_short(stand_ins: list[str]) -> bool:
    return sum(map(len, stand_ins)) <= MAX_WRITTEN_CHARACTERS
