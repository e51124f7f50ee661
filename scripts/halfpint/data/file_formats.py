"""Tell a file's format by its name or its first characters, and name those that are not read."""

import re
from typing import NamedTuple

from halfpint.config.corpora import Format
from halfpint.data.input_file import InputFile
from halfpint.utils.errors import HalfpintError

SUFFIXES: dict[Format, tuple[str, ...]] = {
    "tmx": (".tmx",),
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "po": (".po", ".pot"),
    "mo": (".mo", ".gmo"),
    "tsv": (".tsv", ".tab"),
    "csv": (".csv",),
    "xlsx": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json", ".arb"),
    "parquet": (".parquet",),
}
_PROLOGUE = r"\s*(?:<[?!][^>]*>\s*)*"
SIGNATURES: dict[Format, re.Pattern[str]] = {
    "tmx": re.compile(rf"{_PROLOGUE}<tmx\b"),
    "xliff": re.compile(rf"{_PROLOGUE}<(?:\w+:)?xliff\b"),
    "wmt": re.compile(rf"{_PROLOGUE}<dataset\b"),
    "jsonl": re.compile(r'[\s\[]*\{\s*"'),
    "po": re.compile(r'(?:#.*\n|\r?\n)*msgid "'),
}
SGML_SIGNATURE = re.compile(
    rf"{_PROLOGUE}<(?:(?:mteval|srcset|refset|tstset)\b|doc\b[^>]*>\s*(?:<\w+>\s*)*<seg\b)", re.I
)
MO_SIGNATURES = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")


class Unsupported(NamedTuple):
    """This is a kind of file that people try as a corpus, and that is not read."""

    description: str
    remedy: str
    suffixes: str
    signature: bytes | None = None  # A pattern for its first bytes.


_ALIGN = "Align its text with its translation, and save that as TMX or TSV"
_EXPORT = "Export its translations as TMX, XLIFF or TSV"
UNSUPPORTED = [
    Unsupported(
        "a document",
        _ALIGN,
        ".docx .doc .odt .rtf .pdf .pptx .ppt .odp .epub .idml",
        rb"%PDF-|\{\\rtf",
    ),
    Unsupported(
        "a file of subtitles",
        _ALIGN,
        ".srt .vtt .ass .ssa .sbv",
        rb"WEBVTT|\d+\r?\n[\d:,]{12} --> ",
    ),
    Unsupported(
        "a CAT tool's own file",
        _EXPORT,
        ".sdltm .sdlppx .mqxlz .ttx .txml .tbx",
        rb"SQLite format 3",
    ),
    Unsupported(
        "a program's file of strings",
        _EXPORT,
        ".properties .resx .resw .strings .xcstrings .qm .ftl .yml .yaml .ini .php .toml",
    ),
    Unsupported("an archive of another kind", "Unpack it", ".7z .rar", rb"7z\xbc\xaf|Rar!\x1a"),
    Unsupported(
        "a binary table", "Save it as Parquet or TSV", ".arrow .feather .pkl .numbers", rb"ARROW1"
    ),
    Unsupported(
        "a zip file by another name", "If it holds a corpus, name it .zip", "", rb"PK\x03\x04"
    ),
    Unsupported("XML of an unknown kind", _EXPORT, "", rb"\s*<(\?xml|resources>|!DOCTYPE TS)"),
]


def detect_format(file: InputFile) -> Format | None:
    """Return the format that the suffix or the first characters show, or None for other text."""
    for name, suffixes in SUFFIXES.items():
        if file.suffix in suffixes and name != "mo":  # `.mo` is also Moldavian's old code.
            return name
    if next(file.byte_chunks(), b"").startswith(MO_SIGNATURES):
        return "mo"
    head = next(file.text_chunks())
    return next((name for name, pattern in SIGNATURES.items() if pattern.match(head)), None)


def is_sgml(file: InputFile) -> bool:
    """Return whether this is one side of a test set, as WMT and IWSLT publish them."""
    return bool(SGML_SIGNATURE.match(next(file.text_chunks())))


def refuse_unsupported(file: InputFile) -> None:
    """Raise if a file of none of the known formats is no plain text either."""
    head = next(file.byte_chunks(), b"").removeprefix(b"\xef\xbb\xbf")
    for kind, remedy, suffixes, signature in UNSUPPORTED:
        if file.suffix in suffixes.split() or (signature and re.match(signature, head)):
            raise HalfpintError(f"{file} is {kind}, which is unsupported. {remedy}.")
    if file.suffix in SUFFIXES["mo"] and b"\0" in head[:100]:
        raise HalfpintError(f"{file} is not a valid MO file. Give the PO file that it came from.")
