"""Translate ICU's choices branch by branch, as in `{n, plural, one {# dog} other {# dogs}}`."""

import re
from typing import NamedTuple

from halfpint.text.framing import match_ending

MAX_DEPTH = 12  # Of braces. A deeper message is left as it is.

_CHOICE = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,")
_BRACE = re.compile(r"[{}]")


class Branch(NamedTuple):
    start: int
    end: int
    text: str  # For the model.
    number: str  # What stands for `#` in it, if anything.

    def restore(self, translation: str) -> str:
        translation = match_ending(translation, self.text)
        if not self.number:
            return translation
        count = re.escape(self.number)
        restored, found = re.subn(rf"(?<![\d{{]){count}(?!\d)", "#", translation, count=1)
        return restored if found else f"# {translation}"


class Message(NamedTuple):
    """A `Message` is a line with choices. `outer` has a placeholder for each of them."""

    line: str
    outer: str
    choices: dict[str, tuple[int, int, list[Branch]]]  # By placeholder, with their ranges.

    @property
    def parts(self) -> list[str]:
        """Return the texts to translate."""
        branches = (branch for *_, branches in self.choices.values() for branch in branches)
        return [self.outer, *(branch.text for branch in branches)]

    def join(self, translated_parts: list[str]) -> str:
        translations = iter(translated_parts)
        text = next(translations)
        for placeholder, (position, end, branches) in self.choices.items():
            choice = ""
            for branch in branches:
                choice += self.line[position : branch.start] + branch.restore(next(translations))
                position = branch.end
            text = text.replace(placeholder, choice + self.line[position:end])
        return text


def parse_message(line: str) -> Message | None:
    """Return the line as a message, if it has a choice and its braces are in pairs."""
    if not _CHOICE.search(line):
        return None
    outer, done = "", 0
    choices: dict[str, tuple[int, int, list[Branch]]] = {}
    opened: list[int] = []
    branches: list[tuple[int, int]] = []
    for brace in _BRACE.finditer(line):
        if brace[0] == "{":
            opened.append(brace.start())
        if not 0 < len(opened) <= MAX_DEPTH:
            return None
        if brace[0] == "{":
            continue
        start = opened.pop()
        if len(opened) == 1:
            branches.append((start + 1, brace.start()))
        elif not opened:
            if choice := _CHOICE.match(line, start):
                placeholder = f"{{choice_{len(choices)}}}"
                has_count = choice[1] != "select"
                parsed = [_branch(line, *offsets, has_count) for offsets in branches]
                choices[placeholder] = start, brace.end(), parsed
                outer, done = outer + line[done:start] + placeholder, brace.end()
            branches = []
    is_sound = choices and not opened and "{choice_" not in line
    return Message(line, outer + line[done:], choices) if is_sound else None


def _branch(line: str, start: int, end: int, has_count: bool) -> Branch:
    """Return a branch without its outer spaces. A number for `#` gives its words their form."""
    text = line[start:end].strip()
    start = line.index(text, start)
    end = start + len(text)
    if not has_count or "#" not in text or _CHOICE.search(text):
        return Branch(start, end, text, "")
    is_singular = line[max(0, start - 20) : start].rstrip("{ ").endswith(("one", "=1"))
    count = "1" if is_singular else "7"
    count = "{count_}" if count in text else count
    return Branch(start, end, text.replace("#", count, 1), count)
