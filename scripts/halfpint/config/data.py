"""Define the `languages`, `data` and `vocab` sections.

`config.section` explains `example`, `key_hints`, `switch_keys`, `CanBeOff` and `OneOrMore`.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from halfpint.config.corpora import BilingualFile, Corpus, EvaluationSet, MonolingualText, TextFile
from halfpint.config.section import CanBeOff, Name, OneOrMore, Proportion, Section, key_error
from halfpint.formats import layout
from halfpint.formats.architecture import LIMITS

HELD_OUT_TEST = "heldout"
MAX_SHARDS = 100
MAX_WEIGHT_RATIO = 100


class Languages(Section):
    """This is a language pair, in one direction."""

    example = "{source: en, target: de}"

    source: Name
    """The source language, as a code such as en, pt-BR or zho_Hant."""
    target: Name
    """The target language, as a code such as de, pt-BR or zho_Hant."""

    def swapped(self) -> "Languages":
        return Languages(source=self.target, target=self.source)


class RunLanguages(Languages):
    """This is the language pair. Any codes are accepted; the target's picks the BLEU tokenizer."""

    both_directions: bool = False
    """Whether each student also translates back, as `translate --to` chooses."""

    @property
    def pair(self) -> Languages:
        return Languages(source=self.source, target=self.target)

    @model_validator(mode="after")
    def _check_codes_differ(self) -> Self:
        if self.both_directions and self.source.lower() == self.target.lower():
            reason = "a direction is chosen by its target's code. Give the sides different codes"
            raise key_error("both_directions", reason)
        return self


class Monolingual(Section):
    """These are the monolingual files, for pre-training and for teachers to translate."""

    example = "{source: [more.en]}"

    source: Annotated[list[MonolingualText], OneOrMore] = []
    """Source-language files for the teacher to translate. Of a bilingual `file`, that side."""
    target: Annotated[list[MonolingualText], OneOrMore] = []
    """Target-language files for back-translation. Of a bilingual `file`, that side."""


class Cleaning(Section):
    """These are the filters that clean the training data. `false` switches any of them off."""

    example = "{max_ratio: false}"
    switch_keys = ("language_filter",)  # It takes `on` and `off`, as well as `mono`.

    max_words: Annotated[Annotated[int, Field(ge=1)] | None, CanBeOff] = 150
    """The maximum sentence length in words. A pair with a longer side is dropped."""
    max_ratio: Annotated[Annotated[float, Field(ge=1)] | None, CanBeOff] = 3.0
    """The maximum length ratio of a pair: (longer side's words + 1) / (shorter side's + 1)."""
    min_letter_share: Annotated[Proportion | None, CanBeOff] = 0.5
    """The minimum fraction of letters and marks among each side's non-space characters."""
    drop_copies: bool = True
    """Drop untranslated pairs, whose source and target differ at most in case."""
    deduplicate: bool = True
    """Drop duplicate pairs."""
    unescape_entities: bool = True
    """Unescape HTML entities such as `&amp;`, in the validation and test sets too."""
    language_filter: Literal[False, True, "mono"] = False
    """Drop text identified as another language: everywhere, or only in monolingual files."""


class Data(Section):
    """This section names the corpora. Validation and test sets are never filtered."""

    example = "{train: [{source: a.en, target: a.de}]}"
    key_hints = {"dev": "Did you mean valid?", "validation": "Did you mean valid?"}

    train: Annotated[list[Corpus], OneOrMore] = []
    """The parallel corpus, or a list of them. A teacher and `mono.source` can take its place."""
    valid: EvaluationSet | None = None
    """The validation (dev) set. By default it is held out of the training data."""
    test: dict[Name, EvaluationSet] = {}
    """The test sets, by name. By default one is held out of the training data, as `heldout`."""
    mono: Monolingual = Monolingual()
    """The monolingual data. It is cleaned too, and sampled for the vocabulary."""
    clean: Cleaning = Cleaning()
    """The filters for training pairs and monolingual lines."""
    shards: int | None = Field(default=None, ge=1, le=MAX_SHARDS)
    """The number of parallel jobs for cleaning and encoding. It never changes the result."""

    @model_validator(mode="after")
    def _require_text(self) -> Self:
        if not (self.train or self.mono.source):
            raise key_error("train", "is required. Add it, or mono.source for a model to translate")
        return self

    @model_validator(mode="after")
    def _check_weight_ratio(self) -> Self:
        if max(self.weights, default=1) > MAX_WEIGHT_RATIO:
            raise key_error(
                "train",
                f"one weight is over {MAX_WEIGHT_RATIO} times another, and its pairs would be "
                "stored that often. Bring them closer, or give a part of the lighter corpus",
            )
        return self

    @field_validator("test", mode="before")
    @classmethod
    def _check_test_sets_are_named(cls, value: Any) -> Any:
        is_unnamed = isinstance(value, Mapping) and any(
            isinstance(value.get(key), str) for key in ("source", "file")
        )
        if is_unnamed or (value and not isinstance(value, Mapping)):
            raise ValueError("test sets have names. Write test: {NAME: {source: …, target: …}}")
        return value or {}

    @property
    def weights(self) -> list[float]:
        """Return how often each training corpus is repeated, or [] if all weigh the same.

        Weights 0.5 and 2 give [1, 4]: the lowest is scaled to 1, so that no pair is left out.
        """
        raw = [corpus.weight for corpus in self.train]
        return [round(weight / min(raw), 6) for weight in raw] if len(set(raw)) > 1 else []

    @property
    def test_names(self) -> list[str]:
        return sorted(self.test) or [HELD_OUT_TEST]

    @property
    def missing_references(self) -> dict[Path, Path]:
        """Return the files that the teacher must write, by the held-out lines that it translates.

        Without a parallel corpus, a set that the config does not give is held out of `mono.source`.
        """
        files = {}
        if not (self.train or self.valid):
            files[layout.VALID_SOURCES] = layout.VALID_PAIRS
        if not (self.train or self.test):
            files[layout.test_source(HELD_OUT_TEST)] = layout.test_reference(HELD_OUT_TEST)
        return files

    @property
    def corpora(self) -> dict[str, Corpus | EvaluationSet]:
        """Return the training, validation and test corpora, by config key."""
        return {
            **{f"data.train[{index}]": corpus for index, corpus in enumerate(self.train)},
            **({"data.valid": self.valid} if self.valid else {}),
            **{f"data.test.{name}": corpus for name, corpus in self.test.items()},
        }

    @property
    def depends_on_languages(self) -> bool:
        """Return whether a change of `languages` can change the cleaned corpus.

        The codes select the two sides of a bilingual file, and what the language filter keeps.
        """
        corpora = [*self.corpora.values(), *self.mono.source, *self.mono.target]
        has_bilingual = any(isinstance(corpus, BilingualFile) for corpus in corpora)
        return has_bilingual or bool(self.clean.language_filter)

    def files(self) -> Iterator[tuple[str, TextFile]]:
        """Yield every data file, with its config key."""
        for key, corpus in self.corpora.items():
            yield from ((f"{key}.{field}", file) for field, file in corpus.files.items())
        for side, texts in self.mono:
            for index, text in enumerate(texts):
                key = f"data.mono.{side}[{index}]"
                yield (key, text) if isinstance(text, TextFile) else (f"{key}.file", text.file)


class Vocab(Section):
    """This is the subword vocabulary that both languages share: a SentencePiece unigram model."""

    example = "{size: 8000}"

    from_model: Path | None = Field(default=None, alias="from")
    """A model file whose vocabulary is reused, instead of learning a new one."""
    size: int | None = Field(default=None, ge=300, le=LIMITS["vocab_size"])
    """The vocabulary size, rounded down to a multiple of 8. The default follows corpus size."""
    sample_lines: int = Field(default=1_000_000, ge=100)
    """The number of lines, sampled from the whole corpus, to learn the vocabulary from."""
    upper_case: Proportion = 0
    """The fraction of sampled source lines to upper-case, so that such words get pieces too."""

    @model_validator(mode="after")
    def _check_from_is_alone(self) -> Self:
        keys = self.model_dump(exclude_defaults=True)
        if keys.pop("from", None) and keys:
            raise ValueError(f"a vocabulary from a model is taken as it is. Remove {min(keys)}")
        return self
