"""Fill a gettext catalogue's untranslated entries, and mark them as fuzzy.

polib is not used for this, as it rewraps every entry that it writes.
"""

import gettext
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from halfpint.documents.format_strings import message_slot
from halfpint.documents.parts import (
    Languages,
    MalformedError,
    Part,
    Slot,
    render,
    require_language,
    splice,
    texts_of,
)

_TOKEN = re.compile(
    r"""(?P<comment>#[^\r\n]*+)|domain\s++"[^"\r\n]*+"|"(?P<string>(?:[^"\\\r\n]++|\\.)*+)"|"""
    r"""(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d{1,2}\])?)(?=\s*+")|(?P<error>\S)"""
)
_ORDER = re.compile(r"(msgctxt )?msgid (msgstr |msgid_plural (msgstr\[\d+\] )+)")
# Translators answer these messages with their own names and addresses.
_CREDITS = re.compile(
    r"translators?[-_ ]credits?\s*$|(_: )?(NAME|EMAIL|ROLES) OF TRANSLATORS", re.I
)


@dataclass
class _Field:
    start: int
    end: int
    strings: list[str]

    @property
    def escaped(self) -> str:
        return "".join(self.strings)


@dataclass
class _Entry:
    line: int = 0
    fields: dict[str, _Field] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    flags_place: int | None = None  # Where a flag goes, or a line of flags if it has none.

    def text(self, keyword: str) -> str:
        return self.fields[keyword].escaped if keyword in self.fields else ""

    @property
    def translations(self) -> dict[str, _Field]:
        return {key: value for key, value in self.fields.items() if key.startswith("msgstr")}


def parse(text: str, languages: Languages) -> list[Part]:
    newline = next((ending for ending in ("\r\n", "\n", "\r") if ending in text), "\n")
    entries = list(_entries(text))
    header = next((e for e in entries if not e.text("msgid") and "msgctxt" not in e.fields), None)
    old = header.text("msgstr") if header else ""
    has_plurals = any("msgid_plural" in entry.fields for entry in entries)
    new = _complete_header(old, languages, header.line if header else 1, has_plurals=has_plurals)
    edits: list[tuple[int, int, Part]] = []
    if not header:
        edits.append((0, 0, f'msgid ""{newline}{_write("msgstr", new, newline)}{newline * 2}'))
    elif new != old:
        place = header.fields["msgstr"]
        edits.append((place.start, place.end, _write("msgstr", new, newline)))

    counts = _counts_by_form(new)
    for entry in entries:
        is_credit = any(_CREDITS.match(entry.text(key)) for key in ("msgctxt", "msgid"))
        is_filled = all(form.escaped for form in entry.translations.values())
        if entry.text("msgid") and not (is_credit or is_filled):
            edits.append(_fill(text, entry, counts, newline))
    return splice(text, edits)


def _entries(text: str) -> Iterator[_Entry]:
    entry, line, done = _Entry(), 1, 0
    for token in _TOKEN.finditer(text):
        line, done = line + text.count("\n", done, token.start()), token.start()
        comment, keyword, string = token["comment"] or "", token["keyword"], token["string"]
        if entry.translations and (comment or keyword in ("msgctxt", "msgid")):
            yield _checked(entry)
            entry = _Entry()
        if token["error"] or keyword in entry.fields or (string is not None and not entry.fields):
            raise MalformedError(
                line, "not valid PO: a keyword or a quotation mark is wrong. Correct it."
            )
        if entry.flags_place is None and (keyword or comment.startswith("#|")):
            entry.flags_place = token.start()
        if keyword:
            entry.line = entry.line or line
            entry.fields[keyword] = _Field(*token.span(), [])
        elif string is not None:
            last = next(reversed(entry.fields.values()))
            last.end = token.end()
            last.strings.append(string)
        elif comment.startswith("#~") and not entry.fields:
            entry = _Entry()  # The comments so far were those of an obsolete entry.
        elif comment.startswith("#,") and not entry.fields:
            entry.flags += map(str.strip, comment[2:].split(","))
            entry.flags_place = token.start() + 2
    if entry.fields:
        yield _checked(entry)


def _checked(entry: _Entry) -> _Entry:
    if not _ORDER.fullmatch("".join(f"{keyword} " for keyword in entry.fields)):
        raise MalformedError(
            entry.line, "not valid PO: this entry lacks its msgid or msgstr. Correct it."
        )
    return entry


def _complete_header(header: str, languages: Languages, line: int, *, has_plurals: bool) -> str:
    """Return the header with UTF-8 as its charset, and with what a template leaves open."""

    def value(key: str) -> str:
        rows = (row.partition(":") for row in header.split("\\n"))
        return next((text.strip() for name, _, text in rows if name == key), "")

    changes = {}
    if "charset=utf-8" not in value("Content-Type").lower():
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    if value("Language"):
        require_language(value("Language"), languages.target, line)
    elif languages.knows_target:
        changes["Language"] = languages.target.replace("-", "_")
    if not _counts_by_form(header) and (has_plurals or value("Plural-Forms")):
        try:
            changes["Plural-Forms"] = get_plural(languages.target.replace("-", "_")).plural_forms
        except (ValueError, UnknownLocaleError):
            raise MalformedError(line, "the header has no valid Plural-Forms. Add them.") from None
    for key, new in changes.items():
        before, after = (*re.split(rf"(?:\A|(?<=\\n)){key}:.*?(?:\\n|\Z)", header, maxsplit=1), "")[
            :2
        ]
        before += "\\n" if before and not before.endswith("\\n") else ""
        header = f"{before}{key}: {new}\\n{after}"
    return header


def _counts_by_form(header: str) -> list[list[int]]:
    """Return some counts that take each plural form, or nothing if the header has no valid rule."""
    if not (rule := re.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;\\]{1,500})", header)):
        return []
    try:
        form_of: Callable[[int], int] = gettext.c2py(rule[2])
        return [[n for n in range(200) if form_of(n) == form] for form in range(int(rule[1]))]
    except (ValueError, ZeroDivisionError):
        return []


def _fill(text: str, entry: _Entry, counts: list[list[int]], newline: str) -> tuple[int, int, Part]:
    """Return the edit of an entry, from its flags to its end."""
    flags = entry.flags
    singular, plural = entry.text("msgid"), entry.text("msgid_plural")
    sources = {"msgstr": singular}
    if "msgid_plural" in entry.fields:
        # A form that other counts take too must be able to show the number.
        has_count = singular.count("%") + singular.count("{") >= plural.count("%") + plural.count(
            "{"
        )
        sources = {
            f"msgstr[{form}]": singular
            if ns == [1] or (1 in ns and has_count and counts[1:])
            else plural
            for form, ns in enumerate(counts)
        }
    forms = {key: entry.text(key) or message_slot(source, flags) for key, source in sources.items()}

    places = list(entry.translations.values())
    start = entry.flags_place or 0
    mark = "" if "fuzzy" in flags else " fuzzy," if entry.flags else f"#, fuzzy{newline}"

    def fill(translations: list[str]) -> str:
        remaining = iter(translations)
        filled = {key: render([form], remaining) for key, form in forms.items()}
        if not all(filled.values()):
            return text[start : places[-1].end]
        lines = (_write(key, escaped, newline) for key, escaped in filled.items())
        return mark + text[start : places[0].start] + newline.join(lines)

    return start, places[-1].end, Slot(texts_of(forms.values()), fill)


def _write(keyword: str, escaped: str, newline: str) -> str:
    """Write a field, with a line for each line of its text, as gettext does."""
    lines = re.findall(r"(?:[^\\]|\\[^n])*+\\n|.+", escaped)
    return f"{keyword} " + newline.join(
        f'"{line}"' for line in (["", *lines] if lines[1:] else lines)
    )
