"""Provide `Translator`, the public Python API, and build the engine that it runs on."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from halfpint.formats.model_file import ModelFile
from halfpint.inference import native
from halfpint.inference.engine import MAX_BEAM, Dtype, Engine
from halfpint.inference.line_translator import LineTranslator, Translation
from halfpint.inference.thread_pool import stopped_at_exit
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import available_cores


class Translator:
    """Translate text with any halfpint model file.

    `dtype` is fp32, bf16, int8, or auto: int8 for a binarized file and fp32 for others.
    `engine` is native, torch, or auto: native where it is built.
    `threads` defaults to the cores that this process may use.
    `shortlist=False` searches the whole vocabulary, even if the model has a shortlist.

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

    def translate(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1, to: str | None = None
    ) -> list[str]:
        """Return one translation per line, in order. `batch_size` counts sentences."""
        return [
            n_best[0].text for n_best in self._n_best(lines, batch_size, beam, to, scores=False)
        ]

    def translate_with_scores(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1, to: str | None = None
    ) -> list[Translation]:
        """Return one translation per line, with its mean log-probability per token."""
        return [n_best[0] for n_best in self._n_best(lines, batch_size, beam, to, scores=True)]

    def translate_n_best(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 4, to: str | None = None
    ) -> list[list[Translation]]:
        """Return up to `beam` distinct translations per line, best first."""
        return self._n_best(lines, batch_size, beam, to, scores=True)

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

    def _n_best(
        self, lines: Iterable[str], batch_size: int, beam: int, to: str | None, *, scores: bool
    ) -> list[list[Translation]]:
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines, not one string")
        if batch_size < 1:
            raise HalfpintError(f"the batch size must be at least 1 sentence, not {batch_size}.")
        engine, model = self.engine(beam), self.model_for(to)
        with stopped_at_exit():
            return LineTranslator(engine, model, batch_size, beam, scores).n_best(lines)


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
