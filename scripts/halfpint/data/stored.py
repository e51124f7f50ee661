"""A user's file as bytes, text or lines, whether it is plain, compressed or in a zip archive."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Self
from zipfile import BadZipFile, ZipFile

import webencodings
from xopen import xopen

from halfpint.text.lines import CHUNK_BYTES, MARK_ERRORS, split_lines
from halfpint.utils.errors import HalfpintError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
ZIP_ERRORS = (BadZipFile, NotImplementedError, ValueError, OSError)
_NO_CORPUS = re.compile(r"(^|/)(\.|__MACOSX/|~\$|(readme|licen[cs]e|_about)(\.\w+)?$)|/$", re.I)


@dataclass(frozen=True)
class Stored:
    path: Path
    encoding: str = "utf-8"
    member: str | None = None  # Of a zip archive.

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @property
    def name(self) -> PurePosixPath:
        """As it would be called once unpacked."""
        name = PurePosixPath(self.member or self.path.name)
        return name.with_suffix("") if name.suffix.lower() in COMPRESSED else name

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def members(self) -> list[Self]:
        """What an archive holds, less its notes. Any other file is its own only member."""
        if self.suffix != ".zip":
            return [self]
        try:
            with ZipFile(self.path) as archive:
                names = sorted(archive.namelist())
        except ZIP_ERRORS as error:
            raise self.unreadable(error) from None
        return [replace(self, member=name) for name in names if not _NO_CORPUS.search(name)]

    def declaring(self, declaration: re.Pattern[bytes]) -> Self:
        """With the encoding that the file itself names, unless the config named one."""
        named = declaration.search(next(self.chunks(), b""))
        found = named and webencodings.lookup(named[1].decode())
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        usable = found and self.encoding == "utf-8" and not found.name.startswith("utf-16")
        return replace(self, encoding=found.name) if found and usable else self

    def chunks(self, opened: IO[bytes] | None = None) -> Iterator[bytes]:
        try:
            with ExitStack() as stack:
                if self.member:
                    archive = stack.enter_context(ZipFile(opened or self.path))
                    opened = stack.enter_context(archive.open(self.member))
                # Through an external program, a truncated .zst can read without an error.
                stream = stack.enter_context(xopen(opened or self.path, "rb", threads=0))
                yield from iter(partial(stream.read, CHUNK_BYTES), b"")
        except Exception as error:  # Each decompressor has its own class.
            raise self.unreadable(error) from None

    def text(self) -> Iterator[str]:
        """In chunks, with UNDECODABLE for bad bytes."""
        chunks: Iterator[str] = webencodings.iter_decode(self.chunks(), self.encoding, MARK_ERRORS)[
            0
        ]
        first = next(chunks, "")
        if first.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
            raise HalfpintError(f"{self} is a web page, not a corpus. Download the file again.")
        return chain([first], chunks)

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(split_lines(self.text(), str(self)))

    def rows(self) -> Iterator[str]:
        """Its lines, which may all end in CR alone, as a Mac's spreadsheets can save them."""
        first = next(chunks := self.text())
        chunks = chain([first], chunks)
        if first.count("\r") > 2 * first.count("\n"):
            chunks = (chunk.replace("\r", "\n") for chunk in chunks)
        return chain.from_iterable(split_lines(chunks, str(self)))

    @contextmanager
    def unpacked(self, max_bytes: float) -> Iterator[Path]:
        """A plain file, for a library that cannot stream."""
        if not self.member and self.name.name == self.path.name:
            self.require_within(self.path.stat().st_size, max_bytes)
            yield self.path
            return
        with NamedTemporaryFile(suffix=self.suffix) as copy:
            for chunk in self.chunks():
                copy.write(chunk)
                self.require_within(copy.tell(), max_bytes)
            copy.flush()
            yield Path(copy.name)

    def require_within(self, size: int, max_bytes: float) -> None:
        if size > max_bytes:
            raise HalfpintError(
                f"{self} unpacks to over {max_bytes / 1e6:,.0f} MB, the limit for its format. "
                "Split it, or save it as TSV."
            )

    def unreadable(self, cause: object) -> HalfpintError:
        return HalfpintError(f"cannot read {self}: {cause}. Copy or download it again.")

    def wrongly_encoded(self, place: str, extent: str = "") -> HalfpintError:
        return HalfpintError(
            f"{self}, {place}: not valid {self.encoding}{extent}. Name the file's real `encoding` "
            "in the config, as in {path: …, encoding: latin1}, or to init, as --encoding latin1."
        )
