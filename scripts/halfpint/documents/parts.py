"""Define the parts of a document: text that is copied, and slots that take translations."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from halfpint.formats.model_file import MULTIPLE, UNDETERMINED
from halfpint.text.lines import MAX_LINE_CHARACTERS
from halfpint.text.normalize import has_letters

_MARKER = re.compile(r"(</?\d{1,9}/?>|\{\d{1,9}\})")


class Languages(NamedTuple):
    source: str
    target: str

    @property
    def knows_target(self) -> bool:
        return self.target not in (MULTIPLE, UNDETERMINED)

    def require_target(self, stated: str, line: int) -> None:
        """Raise if a document says that it is for another language than the model's."""
        from halfpint.utils.languages import base_language  # It loads slowly.

        stated = stated.partition("@")[0]  # As in gettext's `sr@latin`.
        if self.knows_target and base_language(stated) != base_language(self.target):
            raise MalformedError(
                line,
                f"it is for the language {stated}, and the model translates into {self.target}. "
                "Use another model, or correct that line.",
            )


class MalformedError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


class Slot(NamedTuple):
    """A `Slot` has some texts to translate, and writes its piece of the document from those."""

    texts: list[str]
    fill: Callable[[list[str]], str]


Part = str | Slot


def texts_of(parts: Iterable[Part]) -> list[str]:
    return [text for part in parts if isinstance(part, Slot) for text in part.texts]


def render(parts: Iterable[Part], translations: Iterator[str]) -> str:
    """Join the parts. This consumes one translation for each of their texts."""
    return "".join(
        part if isinstance(part, str) else part.fill(list(islice(translations, len(part.texts))))
        for part in parts
    )


def transform(parts: list[Part], finish: Callable[[str], str]) -> Slot:
    """Return a slot that renders the parts, and passes the result through `finish`."""
    return Slot(texts_of(parts), lambda translations: finish(render(parts, iter(translations))))


def splice(text: str, edits: Iterable[tuple[int, int, Part]]) -> list[Part]:
    """Return the text with each range replaced by its part. The ranges must not overlap."""
    parts: list[Part] = []
    done = 0
    for start, end, part in sorted(edits, key=lambda edit: edit[:2]):
        if len(max(texts_of([part]), key=len, default="")) > MAX_LINE_CHARACTERS:
            problem = f"a text has over {MAX_LINE_CHARACTERS:,} characters. Split it."
            raise MalformedError(line_at(text, start), problem)
        parts += [text[done:start], part]
        done = end
    return [*parts, text[done:]]


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


class _Code(NamedTuple):
    form: str
    number: int
    parts: list[Part]


class Segment:
    """A `Segment` is running text with inline codes. The model gets a short marker for each."""

    def __init__(self) -> None:
        self._pieces: list[str | _Code] = []
        self._open: dict[object, list[int]] = {}

    @property
    def has_prose(self) -> bool:
        return any(has_letters(piece) for piece in self._pieces if isinstance(piece, str))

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
        prose = "".join(piece for piece in self._pieces if isinstance(piece, str))
        # Numbering starts above any marker that the text happens to have.
        first = 1 + max((int(m.strip("</>{}")) for m in _MARKER.findall(prose)), default=-1)
        text, codes = "", {}
        for piece in self._pieces:
            if isinstance(piece, _Code):
                codes[marker := piece.form.format(first + piece.number)] = piece.parts
            text += piece if isinstance(piece, str) else marker
        if collapse:
            text = re.sub(r"(?<=\S)\s++(?=\S)", " ", text)

        def fill(translations: list[str]) -> str:
            inner = iter(translations[1:])
            unused = {marker: render(parts, inner) for marker, parts in codes.items()}
            pieces = _MARKER.split(translations[0])
            if sorted(piece for piece in pieces if piece in codes) != sorted(codes):
                # Only a memory's translation can lack one. The codes then keep their order.
                pieces = [*(piece for piece in pieces if piece not in codes), *codes]
            return "".join(unused[piece] if piece in codes else escape(piece) for piece in pieces)

        return Slot([text, *(t for parts in codes.values() for t in texts_of(parts))], fill)
