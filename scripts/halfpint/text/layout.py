"""Keep a string's layout: the spaces at its edges, its tabs and columns, and its line breaks."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from halfpint.text.normalize import has_letters
from halfpint.text.spans import find_declared_code

MIN_WRAPPED_SPACES = 2  # Shorter lines are a list.
MAX_WRAPPED_LINES = 50

_HAS_LAYOUT = re.compile(r"[\t\n\r]|   |\A\s|\s\Z")
_GAP = re.compile(r"\s++")
_SPLITS = re.compile(r"[\t\n\r]|   ")
_ONE_BREAK = re.compile(r"[ \t]*\r?\n[ \t]*")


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
        for index, (line_break, end) in enumerate(zip(self.breaks, ends, strict=False)):
            later_breaks = len(self.breaks) - index - 1
            choices = [space for space in spaces if space >= start]
            choices = choices[: max(len(choices) - later_breaks, 1)]
            cut = min((abs(space - end * ratio), space) for space in choices)[1] if choices else -1
            if cut < 0:  # There are fewer words than lines.
                break
            wrapped, start = wrapped + translation[start:cut] + line_break, cut + 1
        return wrapped + translation[start:] + self.suffix


def has_layout(text: str) -> bool:
    return bool(_HAS_LAYOUT.search(text))


def flatten(line: str) -> str:
    """Return a line with single spaces outside its code. One with no letters stays as it is."""
    if not has_layout(line) or not has_letters(line):
        return line
    code = find_declared_code(line)
    return _GAP.sub(lambda gap: gap[0] if _is_in(gap, code) else " ", line).strip()


def split_blocks(text: str) -> Iterator[Block]:
    """Yield the blocks. A single line break within a sentence only wraps it."""
    code, start = find_declared_code(text), 0
    lines: list[str] = []
    breaks: list[str] = []
    for gap in _GAP.finditer(text):
        is_edge = gap.start() == 0 or gap.end() == len(text)
        if not is_edge and (not _SPLITS.search(gap[0]) or _is_in(gap, code)):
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
    goes_on = gap.string[gap.end()].islower() and (line[-1].isalnum() or line[-1] == ",")
    return goes_on and line.count(" ") >= MIN_WRAPPED_SPACES and bool(_ONE_BREAK.fullmatch(gap[0]))


def _is_in(gap: re.Match[str], ranges: list[tuple[int, int]]) -> bool:
    before = bisect(ranges, (gap.start(), 0))
    return before > 0 and gap.start() < ranges[before - 1][1]
