"""Give running text with inline codes to the model, and put the codes into its translation."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from halfpint.documents.parts import Part, Slot, render, texts_of, transform
from halfpint.text.normalize import has_letters

MAX_DEPTH = 10  # Of the elements between which a segment is cut.

_MARKER = re.compile(r"(</?\d{1,30}/?>|\{\d{1,30}\})")


class _Code(NamedTuple):
    form: str
    number: int
    parts: list[Part]


_Piece = str | _Code


class Segment:
    """A `Segment` is running text with inline codes. The model gets a short marker for each."""

    def __init__(self) -> None:
        self._pieces: list[_Piece] = []
        self._open: dict[object, list[int]] = {}

    @property
    def has_prose(self) -> bool:
        return _has_prose(self._pieces)

    def add_text(self, text: str) -> None:
        self._pieces.append(text)

    def add_code(
        self, role: Literal["open", "close", "mark", "word"], *parts: Part, pair: object = None
    ) -> None:
        """Append a code. Two of one `pair` enclose words, and a `word` stands for one."""
        number = len(self._pieces)
        if role == "open":
            self._open.setdefault(pair, []).append(number)
        elif role == "close" and self._open.get(pair):
            number = self._open[pair].pop()
        form = {"open": "<{}>", "close": "</{}>", "mark": "<{}/>", "word": "{{{}}}"}[role]
        self._pieces.append(_Code(form, number, list(parts)))

    def to_slot(self, escape: Callable[[str], str], *, collapse: bool = False) -> Slot:
        """Return the slot whose output is all escaped, except for the codes.

        With `collapse`, whitespace within the text means no more than a space does.
        """
        parts: list[Part] = []
        for pieces in _independent_runs(self._pieces):
            if _has_prose(pieces):
                parts.append(_run_to_slot(pieces, escape, collapse=collapse))
                continue
            for piece in pieces:
                parts += [escape(piece)] if isinstance(piece, str) else piece.parts
        return transform(parts, str)


def _has_prose(pieces: Iterable[_Piece]) -> bool:
    return any(has_letters(piece) for piece in pieces if isinstance(piece, str))


def _independent_runs(pieces: list[_Piece], depth: int = 0) -> Iterator[list[_Piece]]:
    """Cut a segment between its elements, if no word stands outside them, as in a menu of links."""
    ends = {piece.number: i for i, piece in enumerate(pieces) if isinstance(piece, _Code)}
    elements: list[list[_Piece]] = []
    start = 0
    while start < len(pieces):
        piece = pieces[start]
        end = (ends[piece.number] if isinstance(piece, _Code) else start) + 1
        elements.append(pieces[start:end])
        start = end
    if depth > MAX_DEPTH or not _has_prose(pieces) or _has_prose(first for first, *_ in elements):
        yield pieces
        return
    for first, *rest in elements:
        yield [first]
        yield from _independent_runs(rest[:-1], depth + 1)
        yield rest[-1:]


def _run_to_slot(pieces: list[_Piece], escape: Callable[[str], str], *, collapse: bool) -> Slot:
    prose = "".join(piece for piece in pieces if isinstance(piece, str))
    # Numbering starts above any marker that the text happens to have.
    first = 1 + max(
        (int(marker.strip("</>{}")) for marker in _MARKER.findall(prose) if len(marker) < 20),
        default=-1,
    )
    text, codes = "", {}
    for piece in pieces:
        if isinstance(piece, _Code):
            codes[marker := piece.form.format(first + piece.number)] = piece.parts
        text += piece if isinstance(piece, str) else marker
    if collapse:
        text = re.sub(r"(?<=\S)\s++(?=\S)", " ", text)

    def fill(translations: list[str]) -> str:
        inner = iter(translations[1:])
        rendered = {marker: render(parts, inner) for marker, parts in codes.items()}
        chunks = _MARKER.split(translations[0])
        if sorted(chunk for chunk in chunks if chunk in codes) != sorted(codes):
            # Only a memory's translation can lack one. The codes then keep their order.
            chunks = [*(chunk for chunk in chunks if chunk not in codes), *codes]
        return "".join(rendered[chunk] if chunk in codes else escape(chunk) for chunk in chunks)

    return Slot([text, *(t for parts in codes.values() for t in texts_of(parts))], fill)
