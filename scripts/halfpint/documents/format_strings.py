"""Keep a gettext message's format directives, so that `msgfmt --check` accepts its translation."""

import re
from collections import Counter

from halfpint.documents.parts import Slot
from halfpint.documents.segment import Segment
from halfpint.text.spans import MARKUP, find_spans

_PRINTF = (
    r"%(?:[%>]|<(?!\w+>)|\d+%|(?:\d+\$|\([^()]*\))?[-+ #0'I]*+"
    r"(?:\*(?:\d+\$)?|\d*+)(?:\.(?:\*(?:\d+\$)?|\d*+))?"
    r"(?:<\w+>|(?:hh|ll|[hlLqjztZ])?[A-Za-z@]))"
)
_BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*+\}"
# By the first word of a flag such as `python-brace-format`: its directives, and their signs.
_SYNTAXES = {
    "sh": (r"\$\{\w+\}|\$[A-Za-z_]\w*", "$"),
    **dict.fromkeys(("qt", "kde"), (r"%L?\d\d?|%L?n", "%")),
    **dict.fromkeys(("java", "csharp", "rust", "c++", "brace"), (_BRACES, "{}")),
    **dict.fromkeys(("lisp", "scheme"), (r"~[\d,:@]*+.", "~")),
}
_RARE_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9A-Fa-f]+|[^ntr\\\"])"
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\\": "\\", '\\"': '"'}
_ESCAPE_TABLE = str.maketrans({character: escaped for escaped, character in _ESCAPES.items()})
_NUMBERED = re.compile(r"%(?:\d+[$%]|\(|%|L?\d+\Z)|\$|\{[^:!}]|\}\}")


def message_slot(escaped: str, flags: list[str]) -> Slot:
    """Return the slot for a message, which is escaped as in a PO file.

    It gives "" in the rare case that the translation's directives are not the message's.
    """
    formats = [flag for flag in flags if flag.endswith("-format") and not flag.startswith("no-")]
    names = ["brace" if "brace" in flag else flag.partition("-")[0] for flag in formats]
    syntaxes = dict.fromkeys(_SYNTAXES.get(name, (_PRINTF, "%")) for name in names)
    directive = re.compile("|".join(pattern for pattern, _ in syntaxes) or "(?!)")
    signs = "".join(signs for _, signs in syntaxes)
    wanted, prose = directive.findall(escaped), directive.sub("", escaped)

    segment = Segment()
    markup = "\n".join({span.text for span in find_spans(escaped) if span.kind in MARKUP})
    pieces = re.split(rf"(\\[ntr\\\"]|{_RARE_ESCAPE}|{directive.pattern})", escaped)
    for index, piece in enumerate(pieces):
        # A model that learnt from catalogues does best with the directives that it knows.
        if index % 2 == 0 or piece in _ESCAPES or (piece in markup and piece[0] != "\\"):
            segment.add_text(_ESCAPES.get(piece, piece))
        else:
            segment.add_code("mark" if piece[0] == "\\" else "word", piece)
    slot = segment.to_slot(lambda text: text.translate(_ESCAPE_TABLE))

    def fill(translations: list[str]) -> str:
        missing = Counter(wanted)
        in_order = (text for text in wanted if not _NUMBERED.match(text))

        def repair(match: re.Match[str]) -> str:
            if not missing[match[0]]:  # The model wrote this sign.
                return match[0] if match[0] in prose else match[0].strip(signs)
            missing[match[0]] -= 1
            return match[0] if _NUMBERED.match(match[0]) else next(in_order)

        pattern = f"{directive.pattern}|[{re.escape(signs)}]" if signs else "(?!)"
        translation = re.sub(pattern, repair, slot.fill(translations))
        return translation if Counter(directive.findall(translation)) == Counter(wanted) else ""

    return Slot(slot.texts, fill)
