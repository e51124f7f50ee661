"""Translate Markdown: CommonMark, with GitHub's tables. markdown-it finds its blocks."""

import re
from collections.abc import Container
from contextlib import suppress
from functools import partial
from html import unescape
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from halfpint.documents import html
from halfpint.documents.parts import Languages, MalformedError, Part, splice, transform
from halfpint.documents.segment import Segment
from halfpint.text.code import DECLARED_CODE
from halfpint.text.layout import Block

MAX_LABEL = 1_000  # CommonMark allows fewer characters.

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*+[\r\n].*?(?<=[\r\n])(?:\1|\.\.\.)[ \t]*+(?![^\r\n])", re.S
)
# These lines are alerts and directives, which are no part of the paragraph that they touch.
_OWN_LINE = re.compile(r"\[![A-Z]++\]\Z|:::|!!! ")
_TARGET = r"\((?:[^()]|\([^()]{0,200}+\)){0,2000}+\)|\[[^\[\]]{0,200}+\]"
_INLINE = re.compile(
    r"(?P<escape>\\[!-/:-@\[-`{-~]|&#?\w{1,32};)"
    rf"|(?P<word>{'|'.join(DECLARED_CODE)}|{html.TEMPLATE}|<[\w.+-]++[:@][^\s<>]++>"
    r"|https?://(?:[^\s<>()\[\]]|\([^\s<>()]{0,200}+\))*(?<=[\w/)])|\[\[[^\[\]]{1,200}+\]\]|\[TOC\]"
    r"|\$\$.{1,2000}?\$\$|\$(?=[^\s\d])[^$]{1,500}+(?<=\S)\$(?!\d))"
    r"|(?P<mark><!--.{0,2000}?-->|\[\^[^\s\[\]]++\]|\A\[[ xX]\] )"
    r"|(?P<html></?(?P<tag>[A-Za-z][\w-]*+)(?:\s[^<>]{0,2000}+)?/?>)"
    rf"|(?P<open>!?\[)|(?P<close>\](?P<target>{_TARGET})?)"
    r"|(?P<delimiter>\*++|_++|~~)",
    re.DOTALL,
)
_HARD_BREAK = re.compile(r"(?:  |(?<!\\)\\)\Z")
_SPECIAL = re.compile(r"[\\`*\[\]<|]|(?<![^\W_])_|_(?![^\W_])|~(?=~)|&(?=#?\w+;)|!\Z")
_STARTS_BLOCK = re.compile(r"\A(?:\d{1,9}(?=[.)](?:\s|\Z))|(?=[#>=+-]))")
_WRAP = "\0"  # While a paragraph is wrapped, this stands for a space that must stay one.
_OPENS, _CLOSES = "\x03{}\x01", "\x03{}\x02"  # These hold a delimiter, until its form is chosen.
_EMPHASIS = re.compile(r"\x03([*_~]++)([\x01\x02])")
_INLINE_PARSER = MarkdownIt("commonmark").enable("strikethrough")


def parse(text: str, languages: Languages) -> list[Part]:
    front_matter = _FRONT_MATTER.match(text)
    offset = front_matter.end() if front_matter else 0
    newlines = re.finditer(r"\r\n?|\n", text[offset:])
    line_starts = [offset, *(offset + newline.end() for newline in newlines), len(text)]
    environment: dict[str, dict[str, object]] = {"references": {}}
    # With its inline rules off, a block's content stays as it is written.
    parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])

    edits: list[tuple[int, int, Part]] = []
    for token in parser.parse(text[offset:], environment):
        if token.type not in ("inline", "html_block") or not token.map:
            continue
        start, end = (line_starts[line] for line in token.map)
        if token.type == "html_block" and token.level == 0:
            with suppress(MalformedError):  # Markdown may go on inside a tag that it leaves open.
                edits.append((start, end, transform(html.parse(text[start:end], languages), str)))
        elif token.type == "inline":
            for lines in _locate(text, token.content, max(start, offset), end):
                if part := _paragraph(text, lines, environment["references"]):
                    edits.append((lines[0][0], lines[-1][1], part))
                offset = lines[-1][1]
    return splice(text, edits)


def _locate(text: str, content: str, start: int, end: int) -> list[list[tuple[int, int]]]:
    """Return the ranges of a block's lines, without their containers, grouped by hard breaks."""
    groups: list[list[tuple[int, int]]] = [[]]
    for line in content.split("\n"):
        bare = _HARD_BREAK.sub("", line).strip()
        if text.find(bare, start, end) < 0:
            bare = bare.replace("|", "\\|")  # In a table, the parser has unescaped these.
        if (start := text.find(bare, start, end)) < 0:
            return []
        start += len(bare)
        if not _OWN_LINE.match(bare):
            groups[-1].append((start - len(bare), start))
        if _HARD_BREAK.search(line) or _OWN_LINE.match(bare):
            groups.append([])
    return [group for group in groups if group]


def _paragraph(text: str, ranges: list[tuple[int, int]], labels: Container[str]) -> Part | None:
    lines = [text[start:end] for start, end in ranges]
    breaks = [text[end:start] for (_, end), (start, _) in pairwise(ranges)]
    segment = _to_segment(" ".join(lines), labels)
    if not segment.has_prose:
        return None

    def wrap(translation: str) -> str:
        translation = _write_emphasis(translation, " ".join(lines))
        wrapped = Block(lines, ["\n"] * len(breaks), "").wrap(translation).replace(_WRAP, " ")
        new_lines = [_STARTS_BLOCK.sub(r"\g<0>\\", line) for line in wrapped.split("\n")]
        return "".join(gap + line for gap, line in zip(["", *breaks], new_lines, strict=False))

    return transform([segment.to_slot(partial(_SPECIAL.sub, r"\\\g<0>"), collapse=True)], wrap)


def _write_emphasis(translation: str, source: str) -> str:
    """Write emphasis with its delimiters, or as HTML if they have moved to where they fail."""

    def elements(text: str) -> list[str]:
        return sorted(
            token.type
            for token in _INLINE_PARSER.parseInline(text)[0].children or ()
            if token.nesting
        )

    def to_html(match: re.Match[str]) -> str:
        tag = "del" if match[1] == "~~" else "em" if len(match[1]) == 1 else "strong"
        return f"<{tag}>" if match[0] == _OPENS.format(match[1]) else f"</{tag}>"

    plain = _EMPHASIS.sub(r"\1", translation)
    is_sound = plain == translation or elements(plain.replace(_WRAP, " ")) == elements(source)
    return plain if is_sound else _EMPHASIS.sub(to_html, translation)


def _to_segment(content: str, labels: Container[str]) -> Segment:
    tokens = list(_INLINE.finditer(content))
    closers = _pair_tokens(tokens, labels)
    openers = {closer: opener for opener, closer in closers.items()}
    segment, done = Segment(), 0
    for index, token in enumerate(tokens):
        segment.add_text(content[done : token.start()])
        done, code = token.end(), token[0].replace(" ", _WRAP)
        if index in closers:
            segment.add_code(
                "open", _OPENS.format(code) if token["delimiter"] else code, pair=index
            )
        elif index in openers:
            if token["close"] and token["target"] in (None, "[]"):  # Its text was its label too.
                label = content[tokens[openers[index]].end() : token.start()]
                code = f"][{label}]".replace(" ", _WRAP)
            code = _CLOSES.format(code) if token["delimiter"] else code
            segment.add_code("close", code, pair=openers[index])
        elif token["html"]:
            segment.add_code("close" if code[1] == "/" else "open", code, pair=token["tag"])
        elif token["word"] or token["mark"] or _may_delimit(token):
            segment.add_code("word" if token["word"] else "mark", code)
        else:
            segment.add_text(unescape(token[0]).removeprefix("\\") if token["escape"] else token[0])
    segment.add_text(content[done:])
    return segment


def _may_delimit(token: re.Match[str]) -> bool:
    """Return whether a token is asterisks at a word's edge, which may be half of `***`."""
    sides = (
        token.string[token.start() - 1 : token.start()]
        + token.string[token.end() : token.end() + 1]
    )
    return token[0][0] == "*" and bool(sides.strip())


def _pair_tokens(tokens: list[re.Match[str]], labels: Container[str]) -> dict[int, int]:
    """Map the index of each token that opens a link or an emphasis to that of its closer."""
    closers = {}
    opened: dict[str, list[int]] = {}
    for index, token in enumerate(tokens):
        content = token.string
        if token["open"]:
            opened.setdefault("[", []).append(index)
        elif token["close"] and opened.get("["):
            opener, target = opened["["].pop(), token["target"] or "[]"
            label = (
                target[1:-1]
                or content[(start := tokens[opener].end()) : min(token.start(), start + MAX_LABEL)]
            )
            if target[0] == "(" or normalizeReference(label) in labels:
                closers[opener] = index
        elif run := token["delimiter"]:
            before, after = (
                content[token.start() - 1 : token.start()],
                content[token.end() : token.end() + 1],
            )
            if run[0] == "_" and before.isalnum() and after.isalnum():
                continue
            if before.strip() and opened.get(run):
                closers[opened[run].pop()] = index
            elif after.strip():
                opened.setdefault(run, []).append(index)
    return closers
