"""Split a stream of text into lines. LF ends a line, and a CR before it is dropped."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from halfpint.utils.errors import HalfpintError

MAX_LINE_CHARACTERS = 1_000_000
CHUNK_BYTES = 1 << 17
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

# `errors=MARK_ERRORS` decodes invalid bytes as UNDECODABLE, which valid text never contains.
UNDECODABLE = "\udcff"
MARK_ERRORS = "halfpint-mark"
codecs.register_error(MARK_ERRORS, lambda error: (UNDECODABLE, error.end))


def split_lines(chunks: Iterable[str], origin: str) -> Iterator[list[str]]:
    """Yield the lines that each chunk completes, so that no line waits for more input."""
    unfinished, line_count = "", 0
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split("\n")
        # Chunks are shorter than the limit, so only a line that began earlier can exceed it.
        if len(lines[0] if lines else unfinished) > MAX_LINE_CHARACTERS:
            raise HalfpintError(
                f"{origin}, line {line_count + 1}: longer than {MAX_LINE_CHARACTERS:,} characters. "
                "Give one sentence or paragraph a line, ended by LF or CRLF."
            )
        line_count += len(lines)
        yield [line.removesuffix("\r") for line in lines]
    if unfinished:
        yield [unfinished.removesuffix("\r")]


def with_lf(chunks: Iterator[str]) -> Iterator[str]:
    """Turn CR into LF, if most lines of the first chunk end in CR alone, as old Macs save them."""
    first = next(chunks, "")
    ends_in_cr = first.replace("\r\n", "\n")[:-1].count("\r") > 2 * first.count("\n")
    for chunk in chain([first], chunks):
        yield chunk.replace("\r", "\n") if ends_in_cr else chunk


def stream_lines(chunks: Iterable[bytes], origin: str) -> Iterator[list[str]]:
    """Yield the UTF-8 lines that each chunk completes, up to the first invalid byte."""
    line_count = 0
    for lines in split_lines(with_lf(codecs.iterdecode(chunks, "utf-8-sig", MARK_ERRORS)), origin):
        valid_count = next((i for i, line in enumerate(lines) if UNDECODABLE in line), len(lines))
        yield lines[:valid_count]
        line_count += valid_count
        if valid_count < len(lines):
            raise HalfpintError(
                f"{origin}, line {line_count + 1}: not valid UTF-8. Convert the text first, "
                "as with `iconv -f latin1 -t utf-8`."
            )
