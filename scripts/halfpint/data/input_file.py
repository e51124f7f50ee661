"""Read a user's file as bytes, text or lines, whether it is plain, compressed or archived."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Self
from zipfile import BadZipFile

import webencodings
from xopen import xopen

from halfpint.data import archives
from halfpint.text.lines import (
    CHUNK_BYTES,
    COMPRESSED_SUFFIXES,
    MARK_ERRORS,
    UNDECODABLE,
    split_lines,
    with_lf,
)
from halfpint.utils.errors import HalfpintError

MAX_INVALID_SHARE = 0.01  # Of a training file's lines.
ZIP_ERRORS = (BadZipFile, NotImplementedError, ValueError, OSError)
_WEB_PAGE = re.compile(r"\s*<(!doctype )?html", re.I)
_NOT_A_CORPUS = re.compile(r"(^|/)(\.|__MACOSX/|~\$|(readme|licen[cs]e|_about)(\.\w+)?$)|/$", re.I)


@dataclass(frozen=True)
class InputFile:
    """An `InputFile` is a file, or one `member` of an archive or folder, with its encoding."""

    path: Path
    encoding: str = "utf-8"
    member: str | None = None

    def __str__(self) -> str:
        if self.member and self.path.is_dir():
            return str(self.path / self.member)
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @property
    def name(self) -> PurePosixPath:
        """Return the file's or member's name, without a compression suffix."""
        name = PurePosixPath(self.member or self.path.name)
        return name.with_suffix("") if name.suffix.lower() in COMPRESSED_SUFFIXES else name

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def members(self) -> list[Self]:
        """Return an archive's files, except READMEs and the like. Otherwise return `[self]`."""
        if self.member or not archives.is_archive(self.path):
            return [self]
        try:
            names = archives.member_names(self.path)
        except Exception as error:  # Each decompressor raises a different class.
            raise self.read_error(error) from None
        return [replace(self, member=name) for name in names if not _NOT_A_CORPUS.search(name)]

    def with_declared_encoding(self, declaration: re.Pattern[bytes]) -> Self:
        """Return the file with the encoding that its header names, unless the config named one."""
        match = declaration.search(next(self.byte_chunks(), b""))
        declared = match and webencodings.lookup(match[1].decode())
        # A declaration that could be read as ASCII is not in UTF-16, whatever it claims.
        if declared and self.encoding == "utf-8" and not declared.name.startswith("utf-16"):
            return replace(self, encoding=declared.name)
        return self

    def byte_chunks(self, raw: IO[bytes] | None = None) -> Iterator[bytes]:
        """Yield the decompressed content. `raw` is `path`, if the caller has opened it already."""
        try:
            with ExitStack() as stack:
                if self.member:
                    raw = stack.enter_context(archives.open_member(self.path, self.member, raw))
                # With threads, xopen runs an external program, which can miss a truncated .zst.
                stream = stack.enter_context(xopen(raw or self.path, "rb", threads=0))
                yield from iter(partial(stream.read, CHUNK_BYTES), b"")
        except Exception as error:  # Each decompressor raises a different class.
            raise self.read_error(error) from None

    def text_chunks(self) -> Iterator[str]:
        """Return the decoded content, with UNDECODABLE for invalid bytes. Reject a web page."""
        chunks, _ = webencodings.iter_decode(self.byte_chunks(), self.encoding, MARK_ERRORS)
        first = next(chunks, "")
        if _WEB_PAGE.match(first):
            raise HalfpintError(f"{self} is a web page, not a corpus. Download the file again.")
        return chain([first], chunks)

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(split_lines(with_lf(self.text_chunks()), str(self)))

    def read_whole(self, max_bytes: float) -> str:
        """Return all the text, for a format that cannot be streamed. Raise on an invalid byte."""
        chunks, size = [], 0
        for chunk in self.text_chunks():
            chunks.append(chunk)
            self.check_size(size := size + len(chunk), max_bytes)
        text, invalid, _ = "".join(chunks).partition(UNDECODABLE)
        if invalid:
            raise self.encoding_error(text.count("\n") + 1)
        return text

    def check_encoding(self, lines: Iterator[str], *, strict: bool) -> Iterator[str]:
        """Yield `lines`, and raise if too many have invalid bytes, or if any does and `strict`."""
        number = invalid_count = first_invalid = 0
        for number, line in enumerate(lines, start=1):
            if UNDECODABLE in line:
                if strict:
                    raise self.encoding_error(number)
                invalid_count += 1
                first_invalid = first_invalid or number
            yield line
        if invalid_count > MAX_INVALID_SHARE * number:
            extent = f" ({invalid_count:,} of {number:,} lines are not)"
            raise self.encoding_error(first_invalid, extent)

    @contextmanager
    def as_plain_file(self, max_bytes: float) -> Iterator[Path]:
        """Yield the path of the decompressed content, for a library that cannot stream."""
        if not self.member and self.name.name == self.path.name:
            self.check_size(self.path.stat().st_size, max_bytes)
            yield self.path
            return
        with NamedTemporaryFile(suffix=self.suffix) as copy:
            for chunk in self.byte_chunks():
                copy.write(chunk)
                self.check_size(copy.tell(), max_bytes)
            copy.flush()
            yield Path(copy.name)

    def check_size(self, size: int, max_bytes: float) -> None:
        if size > max_bytes:
            raise HalfpintError(
                f"{self} unpacks to over {max_bytes / 1e6:,.0f} MB, the limit for its format. "
                "Split it, or save it as TSV."
            )

    def read_error(self, cause: object) -> HalfpintError:
        return HalfpintError(f"cannot read {self}: {cause}. Copy or download it again.")

    def encoding_error(self, line: int, extent: str = "") -> HalfpintError:
        return HalfpintError(
            f"{self}, line {line}: not valid {self.encoding}{extent}. Name the file's real "
            "`encoding` in the config, as in {path: …, encoding: latin1}, or to init, as "
            "--encoding latin1."
        )
