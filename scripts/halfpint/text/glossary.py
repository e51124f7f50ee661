"""Find a glossary's source terms in a text, the longest match first."""

import re
from collections.abc import Iterable

from halfpint.text.spans import UNSPACED, Span

# A term starts and ends with one of these: a word, or a character of a script that has no spaces.
_UNIT = re.compile(rf"[^\W{UNSPACED}]+|\S")


class Glossary:
    """A `Glossary` maps source terms to target terms. One in lower case matches in any case."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self._targets = {_fold(source): target for source, target in entries}
        lengths: dict[str, set[int]] = {}
        for source in self._targets:
            units = _UNIT.findall(source)
            lengths.setdefault(units[0].lower(), set()).add(len(units))
        self._lengths_by_first_unit = lengths

    def find_terms(self, text: str) -> list[Span]:
        """Return the terms in a normalized text, in order. Of two that overlap, the longer wins."""
        original, text = text, _fold(text)
        if self._lengths_by_first_unit.keys().isdisjoint(_UNIT.findall(text.lower())):
            return []
        units, matches = list(_UNIT.finditer(text)), []
        for index, first in enumerate(units):
            for length in self._lengths_by_first_unit.get(first[0].lower(), ()):
                if index + length <= len(units):
                    start, end = first.start(), units[index + length - 1].end()
                    source = text[start:end]
                    if target := self._targets.get(source) or self._targets.get(source.lower()):
                        matches.append(Span(start, end, original[start:end], "term", target))
        terms, is_taken = [], bytearray(len(text))
        for match in sorted(matches, key=lambda span: -len(span.text)):
            if not any(is_taken[match.start : match.end]):
                is_taken[match.start : match.end] = b"\1" * len(match.text)
                terms.append(match)
        return sorted(terms)


def _fold(text: str) -> str:
    return text.replace("’", "'")
