"""Keep a string's layout: the spaces at its edges, its tabs and columns, and its line breaks."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from halfpint.text.icu import parse_message
from halfpint.text.normalize import has_letters
from halfpint.text.spans import find_declared_code

MIN_WRAPPED_SPACES = 2  # Shorter lines are a list.
FULL_LINE_CHARACTERS = 50
MAX_WRAPPED_LINES = 50

_GAP = re.compile(r"\s++")
_SPLITS = re.compile(r"[\t\n\r]|   ")
_ONE_BREAK = re.compile(r"[ \t]*+\r?\n[ \t]*+")


class Block(NamedTuple):
    """A `Block` is text that is translated as one, with the whitespace that follows it."""

    lines: list[str]  # There are several if a sentence is wrapped.
    breaks: list[str]  # What is between them.
    suffix: str

    @property
    def text(self) -> str:
        return " ".join(self.lines)

    def wrap(self, translation: str) -> str:
        """Return the translation with the block's line breaks, at about the same places."""
        code = find_declared_code(translation) if self.breaks else []
        spaces = [gap.start() for gap in re.finditer(" ", translation) if not _is_in(gap, code)]
        ends = accumulate(len(line) + 1 for line in self.lines)
        wrapped, start, ratio = "", 0, len(translation) / (len(self.text) or 1)
        first = 0  # The first space that is still to be had.
        for index, (line_break, end) in enumerate(zip(self.breaks, ends, strict=False)):
            if first == len(spaces):  # There are fewer words than lines.
                break
            last = max(
                len(spaces) - len(self.breaks) + index, first
            )  # Later breaks need spaces too.
            after = bisect(spaces, end * ratio, first, last)
            is_nearer = after > first and spaces[after - 1] + spaces[after] >= 2 * end * ratio
            cut = spaces[after - is_nearer]
            wrapped += translation[start:cut] + line_break
            start, first = cut + 1, after - is_nearer + 1
        return wrapped + translation[start:] + self.suffix


def has_layout(text: str) -> bool:
    return "\n" in text or "\t" in text or "\r" in text or "   " in text or text != text.strip()


def flatten(line: str) -> str:
    """Return a line with single spaces outside its code. One with no letters stays as it is."""
    if not has_layout(line) or not has_letters(line):
        return line
    code = find_declared_code(line)
    return _GAP.sub(lambda gap: gap[0] if _is_in(gap, code) else " ", line).strip()


def split_blocks(text: str) -> Iterator[Block]:
    """Yield the blocks. A single line break within a sentence only wraps it."""
    message = parse_message(text)  # No gap within code, or within an ICU choice, ends a block.
    choices = [(start, end) for start, end, _ in message.choices.values()] if message else []
    code, start = find_declared_code(text), 0
    lines: list[str] = []
    breaks: list[str] = []
    for gap in _GAP.finditer(text):
        is_edge = gap.start() == 0 or gap.end() == len(text)
        if not is_edge and (
            not _SPLITS.search(gap[0]) or _is_in(gap, code) or _is_in(gap, choices)
        ):
            continue
        lines.append(text[start : gap.start()])
        start = gap.end()
        if not is_edge and len(lines) < MAX_WRAPPED_LINES and _wraps(lines[-1], gap):
            breaks.append(gap[0])
        else:
            yield Block(lines, breaks, gap[0])
            lines, breaks = [], []
    if start < len(text):
        yield Block([*lines, text[start:]], breaks, "")


def _wraps(line: str, gap: re.Match[str]) -> bool:
    """Return whether a gap is a line break after which the same sentence goes on."""
    if line.count(" ") < MIN_WRAPPED_SPACES or not _ONE_BREAK.fullmatch(gap[0]):
        return False
    following = gap.string[gap.end() : gap.end() + 200].partition("\n")[0].rstrip()
    is_prose = len(line) >= FULL_LINE_CHARACTERS or following.endswith(tuple(".!?"))
    goes_on = following[0].islower() or (following[0].isalpha() and is_prose)
    return goes_on and (line[-1].isalnum() or line[-1] == ",")


def _is_in(gap: re.Match[str], ranges: list[tuple[int, int]]) -> bool:
    before = bisect(ranges, (gap.start(), 0))
    return before > 0 and gap.start() < ranges[before - 1][1]
