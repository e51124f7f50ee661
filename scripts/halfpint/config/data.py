"""The `languages`, `data` and `vocab` sections."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import webencodings
from pydantic import (
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    Tag,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema

from halfpint.architecture import LIMITS
from halfpint.config.section import CanBeOff, Name, OneOrMore, Section, Share, refusal

HELD_OUT_TEST = "heldout"
MAX_SHARDS = 100
MAX_WEIGHT_RATIO = 100


class Languages(Section):
    """Any codes will do. The target's picks the BLEU tokenizer."""

    example = "{source: en, target: de}"

    source: Name
    target: Name

    def swapped(self) -> "Languages":
        return Languages(source=self.target, target=self.source)


class TextFile(Section):
    """One sentence a line, plain or compressed. A bare string is a path."""

    example = "{path: a.en}"

    path: Path | None = None
    """Relative to the config's folder."""
    url: str | None = Field(default=None, pattern=r"^https?://")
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


class ParallelFiles(Section):
    """Two files whose lines translate each other. An `encoding` here applies to both."""

    example = "{source: a.en, target: a.de}"
    habits = {"file": "Give two plain-text files, as {source: …, target: …}."}

    source: TextFile
    target: TextFile
    encoding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _share_encoding(cls, given: Any) -> Any:
        if not (isinstance(given, Mapping) and given.get("encoding")):
            return given
        shared = dict(given)
        for side in given.keys() & {"source", "target"}:
            file = given[side] if isinstance(given[side], Mapping) else {"path": given[side]}
            shared[side] = {"encoding": given["encoding"], **file}
        return shared


class Weighted(Section):
    weight: float = Field(default=1, gt=0)
    """How often its pairs are trained on, relative to those of the other corpora."""


class TrainingFiles(Weighted, ParallelFiles):
    """Two files whose lines translate each other. An `encoding` here applies to both."""


class GeneratedCorpus(Weighted):
    """Pairs from the demo's grammar."""

    generated: Literal["en-de"]
    pairs: int = Field(default=20_000, ge=1, le=10_000_000)


def _corpus_kind(given: Any) -> str:
    generated = isinstance(given, GeneratedCorpus) or (
        isinstance(given, Mapping) and "generated" in given
    )
    return "<generated>" if generated else "<files>"


Corpus = Annotated[
    Annotated[TrainingFiles, Tag("<files>")] | Annotated[GeneratedCorpus, Tag("<generated>")],
    Discriminator(_corpus_kind),
]


class Monolingual(Section):
    """Text in one language. A teacher translates `source`, and back-translation `target`."""

    example = "{source: [more.en]}"

    source: Annotated[list[TextFile], OneOrMore] = []
    target: Annotated[list[TextFile], OneOrMore] = []


class Cleaning(Section):
    """`false` switches any of these off."""

    example = "{max_ratio: false}"
    switches = ("language_filter",)

    max_words: Annotated[Annotated[int, Field(ge=1)] | None, CanBeOff] = 150
    """Drop a pair with a longer side."""
    max_ratio: Annotated[Annotated[float, Field(ge=1)] | None, CanBeOff] = 3.0
    """Drop a pair if (longer side's words + 1) / (shorter side's + 1) is higher."""
    min_letter_share: Annotated[Annotated[float, Field(ge=0, le=1)] | None, CanBeOff] = 0.5
    """Drop a pair if letters and marks are a smaller share of a side, spaces aside."""
    drop_copies: bool = True
    """Drop a pair whose sides are the same but for case."""
    deduplicate: bool = True
    unescape_entities: bool = True
    """Turn `&amp;` and its like into characters."""
    language_filter: Literal[False, True, "mono"] = False
    """Drop text in another language: everywhere, or in the monolingual files alone."""


class Data(Section):
    example = "{train: [{source: a.en, target: a.de}]}"
    habits = {"dev": "Did you mean valid?", "validation": "Did you mean valid?"}

    train: Annotated[list[Corpus], OneOrMore, Field(min_length=1)]
    valid: ParallelFiles | None = None
    """Held out of the training data if not given."""
    test: dict[Name, ParallelFiles] = {}
    """By name. If none is given, one is held out, and named `heldout`."""
    mono: Monolingual = Monolingual()
    clean: Cleaning = Cleaning()
    shards: int | None = Field(default=None, ge=1, le=MAX_SHARDS)
    """How many jobs share cleaning and encoding. By default it follows the files' size."""

    @model_validator(mode="after")
    def _weights_fit_on_a_disk(self) -> Self:
        if max(self.weights, default=1) > MAX_WEIGHT_RATIO:
            raise refusal(
                "train",
                f"one weight is over {MAX_WEIGHT_RATIO} times another, and its pairs would be "
                "stored that often. Bring them closer, or give a part of the lighter corpus",
            )
        return self

    @field_validator("test", mode="before")
    @classmethod
    def _named_test_sets(cls, given: Any) -> Any:
        unnamed = isinstance(given, Mapping) and isinstance(given.get("source"), str)
        if unnamed or (given and not isinstance(given, Mapping)):
            raise ValueError("test sets have names. Write test: {NAME: {source: …, target: …}}")
        return given or {}

    @property
    def weights(self) -> list[float]:
        """With the lightest corpus at 1, so that no pair is left out. Empty if all are equal."""
        given = [corpus.weight for corpus in self.train]
        return [round(weight / min(given), 6) for weight in given] if len(set(given)) > 1 else []

    @property
    def test_names(self) -> list[str]:
        return sorted(self.test) or [HELD_OUT_TEST]

    def files(self) -> Iterator[tuple[str, TextFile]]:
        """Every file, with the key that names it."""
        corpora = {f"train[{index}]": corpus for index, corpus in enumerate(self.train)}
        tests = {f"test.{name}": corpus for name, corpus in self.test.items()}
        for side in ("source", "target"):
            for key, corpus in {**corpora, "valid": self.valid, **tests}.items():
                if isinstance(corpus, ParallelFiles):
                    yield f"data.{key}.{side}", getattr(corpus, side)
            for index, file in enumerate(getattr(self.mono, side)):
                yield f"data.mono.{side}[{index}]", file


class Vocab(Section):
    example = "{size: 8000}"

    from_model: Path | None = Field(default=None, alias="from")
    """A model file, whose vocabulary is taken in place of learning one."""
    size: int | None = Field(default=None, ge=300, le=LIMITS["vocab_size"])
    """Pieces, rounded down to a multiple of 8. By default it follows the corpus's size."""
    sample_lines: int = Field(default=1_000_000, ge=100)
    """How many lines, drawn from the whole corpus, the vocabulary is learned from."""
    upper_case: Share = 0
    """The share of source lines that it sees in upper case, so that such words get pieces too."""

    @model_validator(mode="after")
    def _taken_or_learned(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        if given.pop("from", None) and given:
            raise ValueError(f"a vocabulary from a model is taken as it is. Remove {min(given)}")
        return self
