"""Provide `Translator`, the public Python API, and build the engine that it runs on."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast, get_args

from halfpint import documents
from halfpint.documents.parts import Languages, render, texts_of
from halfpint.formats.model_file import MULTIPLE, ModelFile
from halfpint.inference import native
from halfpint.inference.engine import MAX_BEAM, Dtype, Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.thread_pool import stopped_at_exit
from halfpint.inference.translation import AlignedTranslation, NBest, Translation, join_n_bests
from halfpint.text.layout import Block, has_layout, split_blocks
from halfpint.text.lines import MAX_LINE_CHARACTERS
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import available_cores


class Translator:
    """Translate text with any halfpint model file.

    `dtype` is fp32, bf16, int8, or auto: int8 for a binarized file and fp32 for others.
    `engine` is native, torch, or auto: native where it is built.
    `threads` defaults to the cores that this process may use.
    `shortlist=False` searches the whole vocabulary, even if the model has a shortlist.
    `glossary` is a file of terms, which come out as it says.
    `memory` is a translation memory, whose sentences come back as it has them.

    A model with several target languages needs `to`, such as `to="de"`, in each call.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        dtype: str = "auto",
        engine: str = "auto",
        threads: int | None = None,
        *,
        shortlist: bool = True,
        glossary: str | os.PathLike[str] | None = None,
        memory: str | os.PathLike[str] | None = None,
    ) -> None:
        if dtype not in ("auto", *get_args(Dtype)):
            is_fp16 = dtype in ("float16", "fp16", "half")
            reason = "overflows easily, and CPUs are slow at it" if is_fp16 else "is unknown"
            raise HalfpintError(f"dtype {dtype!r} {reason}. Use bf16, int8, fp32 or auto.")
        if engine not in ("auto", "native", "torch"):
            raise HalfpintError(f"unknown engine {engine!r}. Use auto, native or torch.")
        if threads is not None and threads < 1:
            raise HalfpintError(f"threads must be at least 1, not {threads}.")
        self.path, self.model = Path(path), ModelFile.load(Path(path))
        self._models_by_target: dict[str | None, ModelFile] = {}
        file_dtype: Dtype = "int8" if self.model.is_binarized else "fp32"
        self.dtype = file_dtype if dtype == "auto" else cast(Dtype, dtype)
        self.threads = threads or available_cores()
        model = self.model if shortlist else replace(self.model, shortlist=None)
        self._engine = build_engine(model, self.dtype, engine, self.threads)
        self._files = {"glossary": glossary, "memory": memory}
        self._resources_by_target: dict[str | None, dict[str, Any]] = {}
        if self.model.target_language != MULTIPLE:
            self.resources_for(None)  # A bad file is refused now.
        files = {name: file and Path(file).absolute() for name, file in self._files.items()}
        self._reopen = partial(
            type(self), self.path.absolute(), dtype, engine, threads, shortlist=shortlist, **files
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the arguments, so that another process opens the same files."""
        return self._reopen, ()

    def translate(
        self,
        lines: Iterable[str],
        batch_size: int = 32,
        beam: int = 1,
        to: str | None = None,
        format: str = "text",
    ) -> list[str]:
        """Return one translation per item, in order. `batch_size` counts sentences.

        With a `format` other than text, such as html, each item is a document.
        """
        if format != "text":
            texts = {f"lines[{i}]": text for i, text in enumerate(_check_texts(lines, math.inf))}
            return self.translate_documents(texts, format, batch_size, beam, to)
        n_bests = self._n_best(lines, batch_size, beam, to, scores=False)
        return [n_best[0].text for n_best in n_bests]

    def translate_documents(
        self, texts: Mapping[Any, str], format: str, batch_size: int, beam: int, to: str | None
    ) -> list[str]:
        """Translate documents of one format. Their keys name them in errors."""
        model = self.model_for(to)
        languages = Languages(model.source_language, model.target_language)
        parsed = [documents.parse(text, format, languages, name) for name, text in texts.items()]
        segments = [text for parts in parsed for text in texts_of(parts)]
        n_bests = self._n_best(segments, batch_size, beam, to, scores=False, in_document=True)
        translations = (n_best[0].text for n_best in n_bests)
        return [render(parts, translations) for parts in parsed]

    def translate_with_scores(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1, to: str | None = None
    ) -> list[Translation]:
        """Return one translation per line, with its mean log-probability per token."""
        n_bests = self._n_best(lines, batch_size, beam, to, scores=True)
        return [n_best[0].to_translation() for n_best in n_bests]

    def translate_n_best(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 4, to: str | None = None
    ) -> list[list[Translation]]:
        """Return up to `beam` distinct translations per line, best first."""
        n_bests = self._n_best(lines, batch_size, beam, to, scores=True)
        return [[candidate.to_translation() for candidate in n_best] for n_best in n_bests]

    def translate_with_alignment(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1, to: str | None = None
    ) -> list[AlignedTranslation]:
        """Return one translation per line, with each word's confidence and the word alignment."""
        return [n_best[0] for n_best in self.align_n_best(lines, batch_size, beam, to)]

    def align_n_best(
        self,
        lines: Iterable[str],
        batch_size: int,
        beam: int,
        to: str | None,
        prepare: Callable[[str], str] = str,
    ) -> list[list[AlignedTranslation]]:
        """Translate each line as `prepare` returns it, and align its n-best list to the line."""
        texts, has_links = _check_texts(lines), self.model.guided_alignment
        n_bests = self._n_best(map(prepare, texts), batch_size, beam, to, scores=True, words=True)
        return [
            [candidate.to_aligned(text, has_links=has_links) for candidate in n_best]
            for text, n_best in zip(texts, n_bests, strict=True)
        ]

    def engine(self, beam: int = 1) -> Engine:
        """Return the engine, or raise `HalfpintError` if it does not support this beam size."""
        if not 1 <= beam <= MAX_BEAM:
            raise HalfpintError(f"beam must be from 1 to {MAX_BEAM}, not {beam}.")
        return self._engine

    def model_for(self, to: str | None) -> ModelFile:
        """Return the model set to this target language, or raise `HalfpintError` if it lacks it."""
        if to not in self._models_by_target:
            try:
                self._models_by_target[to] = self.model.for_target(to)
            except HalfpintError as error:
                remedy = (
                    "Choose its target with `translate --to`, in Python with `to`, or at import"
                )
                raise HalfpintError(f"{self.path} {error}. {remedy}.") from None
        return self._models_by_target[to]

    def resources_for(self, to: str | None) -> dict[str, Any]:
        """Return the glossary and the memory, if there are any, read for this target language."""
        if to not in self._resources_by_target:
            model = self.model_for(to)
            languages = model.source_language, model.target_language
            self._resources_by_target[to] = {
                # The readers load slowly, and an install that only translates lacks them.
                name: resolve_name(f"halfpint.data.terminology:read_{name}")(Path(file), languages)
                for name, file in self._files.items()
                if file
            }
        return self._resources_by_target[to]

    def _n_best(
        self, lines: Iterable[str], batch_size: int, beam: int, to: str | None, **options: Any
    ) -> list[NBest]:
        if batch_size < 1:
            raise HalfpintError(f"the batch size must be at least 1 sentence, not {batch_size}.")
        texts = _check_texts(lines)
        engine, model = self.engine(beam), self.model_for(to)
        translator = LineTranslator(
            engine, model, batch_size, beam, **options, **self.resources_for(to)
        )
        with stopped_at_exit():
            if not any(map(has_layout, texts)):
                return translator.n_best(texts)
            recalled = list(map(translator.recall_with_layout, texts))
            layouts = [
                [] if known else list(split_blocks(text))
                for text, known in zip(texts, recalled, strict=True)
            ]
            n_bests = iter(translator.n_best(block.text for blocks in layouts for block in blocks))
        return [
            known or join_n_bests([next(n_bests) for _ in blocks], partial(_lay_out, blocks))
            for known, blocks in zip(recalled, layouts, strict=True)
        ]


def _check_texts(lines: Iterable[str], max_characters: float = MAX_LINE_CHARACTERS) -> list[str]:
    if isinstance(lines, str):
        raise TypeError("translate takes a list of lines, not one string")
    texts = list(lines)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"lines[{index}] is {type(text).__name__}, and must be str")
        if len(text) > max_characters:
            raise HalfpintError(
                f"lines[{index}] is longer than {MAX_LINE_CHARACTERS:,} characters. Give one "
                "sentence or paragraph an item."
            )
    return texts


def _lay_out(blocks: list[Block], translations: list[str]) -> str:
    return "".join(map(Block.wrap, blocks, translations))


def build_engine(
    model: ModelFile,
    dtype: Dtype,
    engine: str,
    threads: int,
    others: Sequence[ModelFile] = (),
    device: str = "cpu",
) -> Engine:
    """Build the native or the PyTorch engine. Only the latter imports torch, or runs on a GPU."""
    family = model.architecture.family
    if device == "cpu" and native.choose_engine(engine) == "native":
        return cast(Engine, family.load("native")(model, dtype, threads, others))
    try:
        torch_engine = family.load("torch")
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        if native.is_built():
            raise HalfpintError("this needs the PyTorch engine: pip install torch") from None
        raise HalfpintError(
            "there is no engine. Either install a C++17 compiler and then halfpint again, for "
            "the native one, or run `pip install torch`."
        ) from None
    return cast(Engine, torch_engine(model, dtype, threads, device, others))
