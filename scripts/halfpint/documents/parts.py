"""Define the parts of a document: text that is copied, and slots that take translations."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from halfpint.formats.model_file import MULTIPLE, UNDETERMINED
from halfpint.text.lines import MAX_LINE_CHARACTERS


class Languages(NamedTuple):
    source: str
    target: str

    @property
    def knows_target(self) -> bool:
        return self.target not in (MULTIPLE, UNDETERMINED)


def require_language(stated: str, served: str, line: int) -> None:
    """Raise if a document has the code of another language than the model's."""
    from halfpint.utils.languages import base_language  # It loads slowly.

    code = re.match(r"[A-Za-z]{2,3}(?![A-Za-z])", stated)  # Also in `sr@latin` or `de_DE.UTF-8`.
    is_known = code and not {code[0], served} & {MULTIPLE, UNDETERMINED}
    if code and is_known and base_language(code[0]) != base_language(served):
        problem = f"it has the language {stated[:35]}, where the model has {served}"
        raise MalformedError(line, f"{problem}. Use another model, or correct that line.")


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
