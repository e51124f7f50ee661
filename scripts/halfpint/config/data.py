"""The `languages`, `data` and `vocab` sections."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from halfpint.config.corpora import BilingualFile, Corpus, EvaluationSet, TextFile
from halfpint.config.section import CanBeOff, Name, OneOrMore, Section, Share, refusal
from halfpint.formats.architecture import LIMITS

HELD_OUT_TEST = "heldout"
MAX_SHARDS = 100
MAX_WEIGHT_RATIO = 100


class Languages(Section):
    """Any codes will do. The target's picks the BLEU tokenizer."""

    example = "{source: en, target: de}"

    source: Name
    """A code such as en, pt-BR or zho_Hant."""
    target: Name
    """The same."""

    def swapped(self) -> "Languages":
        return Languages(source=self.target, target=self.source)


class Monolingual(Section):
    """Text in one language. A teacher translates `source`, and back-translation `target`."""

    example = "{source: [more.en]}"

    source: Annotated[list[TextFile], OneOrMore] = []
    """Files in the source language."""
    target: Annotated[list[TextFile], OneOrMore] = []
    """Files in the target language."""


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
    """Drop repeated pairs."""
    unescape_entities: bool = True
    """Turn `&amp;` and its like into characters, in validation and test sets too."""
    language_filter: Literal[False, True, "mono"] = False
    """Drop text in another language: everywhere, or in the monolingual files alone."""


class Data(Section):
    """Validation and test sets are never filtered."""

    example = "{train: [{source: a.en, target: a.de}]}"
    habits = {"dev": "Did you mean valid?", "validation": "Did you mean valid?"}

    train: Annotated[list[Corpus], OneOrMore, Field(min_length=1)]
    """One corpus, or a list of them."""
    valid: EvaluationSet | None = None
    """Held out of the training data if not given."""
    test: dict[Name, EvaluationSet] = {}
    """By name. If none is given, one is held out, and named `heldout`."""
    mono: Monolingual = Monolingual()
    """It is cleaned too, and sampled for the vocabulary."""
    clean: Cleaning = Cleaning()
    """The filters for training pairs and monolingual lines."""
    shards: int | None = Field(default=None, ge=1, le=MAX_SHARDS)
    """How many jobs share cleaning and encoding. It never changes the result."""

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
        unnamed = isinstance(given, Mapping) and any(
            isinstance(given.get(key), str) for key in ("source", "file")
        )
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

    @property
    def corpora(self) -> dict[str, Corpus | EvaluationSet]:
        """All pairs, by the key that names them."""
        return {
            **{f"data.train[{index}]": corpus for index, corpus in enumerate(self.train)},
            **({"data.valid": self.valid} if self.valid else {}),
            **{f"data.test.{name}": corpus for name, corpus in self.test.items()},
        }

    @property
    def depends_on_languages(self) -> bool:
        bilingual = any(isinstance(own, BilingualFile) for own in self.corpora.values())
        return bilingual or bool(self.clean.language_filter)

    def files(self) -> Iterator[tuple[str, TextFile]]:
        """Every file, with the key that names it."""
        for key, corpus in self.corpora.items():
            yield from ((f"{key}.{own}", file) for own, file in corpus.files.items())
        for side, files in self.mono:
            yield from ((f"data.mono.{side}[{index}]", file) for index, file in enumerate(files))


class Vocab(Section):
    """One SentencePiece unigram vocabulary serves both languages."""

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
