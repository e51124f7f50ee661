"""Cutting a line that is too long for a model into parts that are not."""

from collections.abc import Callable, Iterator

MAX_SEGMENT_PIECES = 200

_WORD_START = "▁"
_SENTENCE_ENDS = tuple(".!?。！？।؟")


def segments(ids: list[int], piece: Callable[[int], str]) -> Iterator[list[int]]:
    """Cut after a sentence if possible, else between words, else between characters."""

    def merit(cut: int) -> tuple[bool, bool, bool, int]:
        before, after = piece(ids[cut - 1]), piece(ids[cut])
        between_words = after.startswith(_WORD_START)
        ends_sentence = before.endswith(_SENTENCE_ENDS) and (
            between_words or not before[-1].isascii()
        )
        inside_character = "<0x80>" <= after <= "<0xBF>"  # A continuation byte of UTF-8.
        return ends_sentence, between_words, not inside_character, cut

    start = 0
    while len(ids) - start > MAX_SEGMENT_PIECES:
        cut = max(range(start + MAX_SEGMENT_PIECES // 4, start + MAX_SEGMENT_PIECES + 1), key=merit)
        yield ids[start:cut]
        start = cut
    yield ids[start:]
