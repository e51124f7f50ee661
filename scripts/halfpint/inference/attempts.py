"""The forms in which a sentence with spans is given to a model, until one comes back sound."""

from collections.abc import Callable

from halfpint.formats.vocabulary import PLACEHOLDERS, Vocabulary
from halfpint.text.masking import Mask, masked
from halfpint.text.sentences import Sentence
from halfpint.text.spans import WORDLESS, Span

MAX_WRITTEN_CHARACTERS = 300  # Of all spans together. No model copies more.
ENCLOSURES = ('""', "''", "`'", "``", "“”", "‘’", "„“", "«»", "»«", "()", "[]", "<>")


def attempts(sentence: Sentence, vocabulary: Vocabulary) -> list[Mask]:
    """No file says what its model learned. The last form asks nothing of it: see `placing`."""
    forms = [[span.text for span in sentence.spans]]
    if vocabulary.has_placeholders:
        forms += [
            _with_pieces(sentence, written=lambda span: span.kind == "number"),
            _with_pieces(sentence, written=_is_small_number),
        ]
    usable = (own for own in forms if all(own) and sum(map(len, own)) <= MAX_WRITTEN_CHARACTERS)
    # What a model cannot copy derails it, so it is left out.
    whole = _with_enclosures(sentence)
    last = [span.text if _is_small_number(span) else "" for span in whole.spans]
    earlier = dict.fromkeys(tuple(own) for own in usable if own != last)
    return [*(masked(sentence, own) for own in earlier), masked(whole, last)]


def _is_small_number(span: Span) -> bool:
    """It shapes the grammar, so the model always sees it."""
    return span.text.isdigit() and len(span.text) <= 2


def _with_pieces(sentence: Sentence, written: Callable[[Span], bool]) -> list[str]:
    pieces = iter(PLACEHOLDERS)
    return [span.text if written(span) else next(pieces, "") for span in sentence.spans]


def _with_enclosures(sentence: Sentence) -> Sentence:
    """Each span takes along the quotes or brackets that hold nothing else."""
    text, gaps, spans = sentence.text, sentence.gaps, list[Span]()
    for span, before, after in zip(sentence.spans, gaps, gaps[1:], strict=False):
        start = span.start - (len(before) - len(before.rstrip())) - 1
        end = span.end + (len(after) - len(after.lstrip())) + 1
        enclosed = before.rstrip()[-1:] + after.lstrip()[:1] in ENCLOSURES
        if enclosed and span.kind not in WORDLESS and (not spans or spans[-1].end <= start):
            spans.append(Span(start, end, text[start:end], span.kind))
        else:
            spans.append(span)
    return sentence._replace(spans=spans)
