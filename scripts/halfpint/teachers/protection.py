"""Protect tags, placeholders and numbers around a teacher that knows nothing of them.

As around a student, a line is tried in several maskings until the teacher keeps every mask:

    Delete {count} of 417 files?    unchanged, if the teacher can spell it
    Delete X1 of 417 files?         with codes, which any model has learned to copy
    Delete X1 of X2 files?          with codes for the numbers too

A line that fails them all keeps its first translation, which the merge then drops and counts.
"""

from collections.abc import Callable, Sequence, Set
from itertools import count

from halfpint.teachers.base import Teacher
from halfpint.teachers.filtering import has_unknown_token
from halfpint.text.masking import MaskedSentence, mask_spans
from halfpint.text.numbers import keeps_numbers
from halfpint.text.sentences import Sentence, join_sentences, strip_outer_tags
from halfpint.text.spans import Span, find_spans
from halfpint.text.unmasking import is_valid, locate_masks, restore_spans

# A teacher that lacks one of these gets its plain form. As a span, it would split its word.
PLAIN_PUNCTUATION = {"…": "..."} | dict(zip("‘’‚“”„«»–—", "'''" + '"""""' + "--", strict=True))


class ProtectedTeacher(Teacher):
    """This teacher adds masking to another, which is asked once more for each masking needed."""

    def __init__(self, teacher: Teacher) -> None:
        self.inner = teacher
        self.engine, self.kernel, self.threads = teacher.engine, teacher.kernel, teacher.threads
        self.dtype = teacher.dtype

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        oov = self.inner.unknown_characters("".join(lines))
        plain = str.maketrans(
            {mark: text for mark, text in PLAIN_PUNCTUATION.items() if mark in oov}
        )
        untried = {index: _maskings(line.translate(plain), oov) for index, line in enumerate(lines)}
        n_best_lists: dict[int, list[str]] = {}
        while untried:
            texts = [maskings[0].text for maskings in untried.values()]
            outputs = self.inner.n_best(texts, beam)
            to_retry = {}
            for (index, (masked, *later)), n_best in zip(untried.items(), outputs, strict=True):
                if unmasked := _unmask(masked, n_best, oov & set(masked.sentence.text)):
                    n_best_lists[index] = unmasked
                    continue
                n_best_lists.setdefault(index, n_best[:1])
                if later:
                    to_retry[index] = later
            untried = to_retry
        return [n_best_lists[index] for index in range(len(lines))]

    def peak_memory_mb(self) -> float:
        return self.inner.peak_memory_mb()


def _maskings(line: str, oov: Set[str]) -> list[MaskedSentence]:
    """Return the distinct maskings to try, in order."""
    spans = [span for span in find_spans(line, oov & set(line)) if not span.may_be_percentage]
    unchanged = mask_spans(Sentence(line, spans), [span.text for span in spans])
    if not spans:
        return [unchanged]
    sentence = strip_outer_tags(line, spans)

    def with_codes(keep: Callable[[Span], bool]) -> MaskedSentence:
        codes = (f"X{number}" for number in count(1) if f"X{number}" not in line)
        # A code would merge with the word that a tag touches, so spaces go around it.
        spaced = sentence.map_prose(lambda gap: f" {gap} ")
        masks = [span.text if keep(span) else next(codes) for span in sentence.spans]
        masked = mask_spans(spaced, masks)
        text = " ".join(masked.text.split())
        for mark in ".,;:!?":
            text = text if f" {mark}" in line else text.replace(f" {mark}", mark)
        return MaskedSentence(sentence, text, masked.masks)

    maskings = [unchanged] if oov.isdisjoint(line) else []
    maskings += [with_codes(lambda span: span.kind == "number"), with_codes(lambda span: False)]
    return list({masked.text: masked for masked in reversed(maskings)}.values())[::-1]


def _unmask(masked: MaskedSentence, n_best: list[str], oov: Set[str]) -> list[str]:
    """Return the hypotheses that kept their masks, with the source's spans in place."""
    sentence = masked.sentence
    # A lower hypothesis avoids an unknown token only by leaving a word out, or misspelling it.
    if has_unknown_token(n_best[0], masked.text):
        return []
    texts = [text for text in n_best if not has_unknown_token(text, masked.text)]
    # The teacher's own way to write a number, such as 2,5 for 2.5, is part of its translation.
    is_plain = masked.text == sentence.text and {span.kind for span in sentence.spans} == {"number"}
    if is_plain and (faithful := [text for text in texts if keeps_numbers(sentence.text, text)]):
        return faithful
    if sentence.spans:
        located = (locate_masks(masked, text, oov) for text in texts)
        texts = [restore_spans(sentence, found) for found in located if is_valid(sentence, found)]
    return [join_sentences([sentence], [text]) for text in texts]
