"""Define the ways in which a config can name a corpus."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import webencodings
from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    Tag,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema

from halfpint.config.section import Section

Format = Literal["tmx", "xliff", "po", "mo", "tsv", "csv", "xlsx", "jsonl", "parquet", "wmt"]


class TextFile(Section):
    """This is one file, local or downloaded, plain or compressed. A bare string is its path."""

    example = "{path: a.en}"

    path: Path | None = None
    """The file's path, absolute or relative to the config's folder."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    """The URL to download the file from. It is downloaded once, into HALFPINT_CACHE."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """The SHA-256 checksum of the file as stored, before decompression. A URL requires it."""
    encoding: str = "utf-8"
    """The file's character encoding. A byte-order mark overrides it."""

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: Any) -> Any:
        return {"url" if "://" in value else "path": value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, label: str) -> str:
        # Accept Python's spellings too: latin-1, utf_8.
        for spelling in (label, label.replace("_", "-"), label.replace("-", "")):
            if encoding := webencodings.lookup(spelling):
                return str(encoding.name)
        raise ValueError("unknown encoding. Use a label such as utf-8, latin1 or shift_jis")

    @model_validator(mode="after")
    def _check_path_or_url(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either a path or a url")
        if self.url and not self.sha256:
            raise ValueError("a URL needs its checksum. Write {url: …, sha256: …}")
        return self

    @property
    def name(self) -> str:
        return self.path.name if self.path else PurePosixPath(urlsplit(self.url or "").path).name


class _FileCorpus(Section):
    encoding: str | None = None
    """The character encoding of each file here that does not set one."""

    @model_validator(mode="before")
    @classmethod
    def _pass_encoding_to_files(cls, value: Any) -> Any:
        if not (isinstance(value, Mapping) and value.get("encoding")):
            return value
        corpus = dict(value)
        for key in value.keys() & {"source", "target", "file"}:
            file = value[key] if isinstance(value[key], Mapping) else {"path": value[key]}
            corpus[key] = {"encoding": value["encoding"], **file}
        return corpus

    @property
    def files(self) -> dict[str, TextFile]:
        return {key: value for key, value in self if isinstance(value, TextFile)}

    @property
    def name(self) -> str:
        return " / ".join(file.name for file in self.files.values())


class ParallelFiles(_FileCorpus):
    """Two line-aligned plain-text files form a parallel corpus."""

    example = "{source: a.en, target: a.de} or {file: memory.tmx}"

    source: TextFile
    """The source text, one sentence per line."""
    target: TextFile
    """The target text, aligned with the source line by line."""


def _parse_columns(value: Any) -> Any:
    """Return [source, target] columns from a list, or from a mapping with those two keys."""
    if value is None:
        return None
    if isinstance(value, Mapping) and value.keys() == {"source", "target"}:
        value = [value["source"], value["target"]]
    if not (isinstance(value, list | tuple) and len(value) == 2 and value[0] != value[1]):
        raise ValueError("give the source and target columns, as in [English, German] or [2, 3]")
    # `--config` gives numbers as strings.
    columns = [int(column) if str(column).isdecimal() else str(column) for column in value]
    if 0 in columns:
        raise ValueError("columns count from 1")
    return columns


class BilingualFile(_FileCorpus):
    """This is a corpus with both languages in one file. Keys that are left out are detected."""

    key_hints = {
        "delimiter": "Did you mean separator?",
        "quoting": "Did you mean quotes?",
        **dict.fromkeys(("source", "target"), "Beside `file`, use columns: [SOURCE, TARGET]."),
    }

    file: TextFile
    """A translation memory, table or other bilingual file, or an archive or a folder of them."""
    format: Format | None = None
    """The file format. By default it is detected from the name, or else the first characters."""
    columns: Annotated[tuple[int | str, int | str] | None, BeforeValidator(_parse_columns)] = None
    """The source and target columns: headings, keys, language codes, or numbers from 1."""
    separator: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    """The delimiter between a table's cells: one character, or `tab`."""
    quotes: bool | None = None
    """Whether a table's double quotes are CSV quoting, and not part of the text."""
    sheet: str | None = None
    """The sheet of an Excel workbook. By default, all sheets whose header names the languages."""
    member: str | None = None
    """The files to read in an archive or a folder, as a name or a pattern such as `train.*`."""
    drafts: bool = False
    """Whether to also take translations that are unapproved, fuzzy, or a machine's suggestion."""

    @field_validator("separator", mode="before")
    @classmethod
    def _parse_tab(cls, value: Any) -> Any:
        return "\t" if value in ("tab", "\\t") else value


class _WeightedCorpus(Section):
    weight: float = Field(default=1, gt=0)
    """How often this corpus's pairs are trained on (upsampled), relative to other corpora's."""


class TrainingFiles(_WeightedCorpus, ParallelFiles):
    """Two line-aligned plain-text files form a parallel training corpus."""


class TrainingFile(_WeightedCorpus, BilingualFile):
    """This is a corpus with both languages in one file. Keys that are left out are detected."""


class GeneratedCorpus(_WeightedCorpus):
    """This is a synthetic corpus, which the demo's grammar generates."""

    generated: Literal["en-de"]
    """The language pair to generate."""
    pairs: int = Field(default=20_000, ge=1, le=10_000_000)
    """The number of sentence pairs to generate."""

    @property
    def files(self) -> dict[str, TextFile]:
        return {}

    @property
    def name(self) -> str:
        return "the generated corpus"


def _tag_by_key(*keys: str) -> Discriminator:
    """Return a discriminator that picks <KEY> for the first key a corpus has, or else <files>."""

    def tag(corpus: Any) -> str:
        present = corpus if isinstance(corpus, Mapping) else dir(corpus)
        return next((f"<{key}>" for key in keys if key in present), "<files>")

    return Discriminator(tag)


Corpus = Annotated[
    Annotated[TrainingFiles, Tag("<files>")]
    | Annotated[TrainingFile, Tag("<file>")]
    | Annotated[GeneratedCorpus, Tag("<generated>")],
    _tag_by_key("generated", "file"),
]
MonolingualText = Annotated[
    Annotated[TextFile, Tag("<files>")] | Annotated[BilingualFile, Tag("<file>")],
    _tag_by_key("file"),
]
EvaluationSet = Annotated[
    Annotated[ParallelFiles, Tag("<files>")] | Annotated[BilingualFile, Tag("<file>")],
    _tag_by_key("file"),
]
