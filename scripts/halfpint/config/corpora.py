"""The ways in which a config names a corpus."""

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

Format = Literal["tmx", "xliff", "po", "tsv", "csv", "xlsx", "jsonl", "parquet"]


class TextFile(Section):
    """A file, plain or compressed. A bare string is a path."""

    example = "{path: a.en}"

    path: Path | None = None
    """Relative to the config's folder."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    """It is downloaded once, into HALFPINT_CACHE."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """Of the file as it is stored. A URL needs it."""
    encoding: str = "utf-8"
    """A byte-order mark overrides it."""

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"url" if "://" in given else "path": given}
        return given

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, label: str) -> str:
        # Python's spellings too: latin-1, utf_8.
        for spelling in (label, label.replace("_", "-"), label.replace("-", "")):
            if found := webencodings.lookup(spelling):
                return str(found.name)
        raise ValueError("unknown encoding. Use a label such as utf-8, latin1 or shift_jis")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either a path or a url")
        if self.url and not self.sha256:
            raise ValueError("a URL needs its checksum. Write {url: …, sha256: …}")
        return self

    @property
    def name(self) -> str:
        return self.path.name if self.path else PurePosixPath(urlsplit(self.url or "").path).name


class _Files(Section):
    encoding: str | None = None
    """Of each file here, unless it has its own."""

    @model_validator(mode="before")
    @classmethod
    def _share_encoding(cls, given: Any) -> Any:
        if not (isinstance(given, Mapping) and given.get("encoding")):
            return given
        shared = dict(given)
        for key in given.keys() & {"source", "target", "file"}:
            file = given[key] if isinstance(given[key], Mapping) else {"path": given[key]}
            shared[key] = {"encoding": given["encoding"], **file}
        return shared

    @property
    def files(self) -> dict[str, TextFile]:
        return {key: value for key, value in self if isinstance(value, TextFile)}

    @property
    def name(self) -> str:
        return " / ".join(file.name for file in self.files.values())


class ParallelFiles(_Files):
    """Two plain-text files whose lines translate each other."""

    example = "{source: a.en, target: a.de} or {file: memory.tmx}"

    source: TextFile
    """One sentence a line."""
    target: TextFile
    """Its translation, line for line."""


def _source_then_target(given: Any) -> Any:
    if isinstance(given, Mapping) and given.keys() == {"source", "target"}:
        given = [given["source"], given["target"]]
    if given is None:
        return None
    if not (isinstance(given, list | tuple) and len(given) == 2 and given[0] != given[1]):
        raise ValueError("give the source's and the target's, as in [English, German] or [2, 3]")
    # `--config` gives numbers as text.
    columns = [int(own) if str(own).isdecimal() else str(own) for own in given]
    if 0 in columns:
        raise ValueError("columns count from 1")
    return columns


class BilingualFile(_Files):
    """One file that holds both languages. What is left out here is told from the file."""

    habits = {
        "delimiter": "Did you mean separator?",
        "quoting": "Did you mean quotes?",
        **dict.fromkeys(("source", "target"), "Beside `file`, use columns: [SOURCE, TARGET]."),
    }

    file: TextFile
    """It may be a zip archive of such files."""
    format: Format | None = None
    """By default its name tells, or else its first characters."""
    columns: Annotated[tuple[int | str, int | str] | None, BeforeValidator(_source_then_target)] = (
        None
    )
    """The source's and the target's: headings, keys, language codes, or numbers from 1."""
    separator: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    """The character between a table's cells."""
    quotes: bool | None = None
    """Whether a table's double quotes are CSV syntax, and not text."""
    sheet: str | None = None
    """Of a workbook. By default, all whose header names the languages."""
    member: str | None = None
    """The files to read in a zip archive, as a name or a pattern such as `train.*`."""

    @field_validator("separator", mode="before")
    @classmethod
    def _tab_by_name(cls, given: Any) -> Any:
        return "\t" if given in ("tab", "\\t") else given


class Weighted(Section):
    weight: float = Field(default=1, gt=0)
    """How often its pairs are trained on, relative to those of the other corpora."""


class TrainingFiles(Weighted, ParallelFiles):
    """Two plain-text files whose lines translate each other."""


class TrainingFile(Weighted, BilingualFile):
    """One file that holds both languages. What is left out here is told from the file."""


class GeneratedCorpus(Weighted):
    """Pairs from the demo's grammar."""

    generated: Literal["en-de"]
    """Its languages."""
    pairs: int = Field(default=20_000, ge=1, le=10_000_000)
    """How many."""

    @property
    def files(self) -> dict[str, TextFile]:
        return {}

    @property
    def name(self) -> str:
        return "the generated corpus"


def _has(given: Any, key: str) -> bool:
    return key in given if isinstance(given, Mapping) else hasattr(given, key)


def _kind_of_files(given: Any) -> str:
    return "<file>" if _has(given, "file") else "<files>"


Corpus = Annotated[
    Annotated[TrainingFiles, Tag("<files>")]
    | Annotated[TrainingFile, Tag("<file>")]
    | Annotated[GeneratedCorpus, Tag("<generated>")],
    Discriminator(
        lambda given: "<generated>" if _has(given, "generated") else _kind_of_files(given)
    ),
]
EvaluationSet = Annotated[
    Annotated[ParallelFiles, Tag("<files>")] | Annotated[BilingualFile, Tag("<file>")],
    Discriminator(_kind_of_files),
]
