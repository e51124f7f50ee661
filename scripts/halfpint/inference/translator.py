"""Text in, text out."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from halfpint.formats.model_file import ModelFile
from halfpint.inference import native
from halfpint.inference.engine import MAX_BEAM, Dtype, Engine
from halfpint.inference.line_translator import LineTranslator, Translation
from halfpint.inference.native import choose_engine
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import available_cores


class Translator:
    """Translates with any halfpint model file.

    `dtype` is fp32, bf16, int8, or auto: int8 for a binarized file and fp32 for others.
    `engine` is native, torch, or auto: native where it is built.
    `threads` defaults to the cores that this process may use.
    `shortlist=False` searches the whole vocabulary, even if the model has a shortlist.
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
        _check_dtype(dtype)
        if engine not in ("auto", "native", "torch"):
            raise HalfpintError(f"unknown engine {engine!r}. Use auto, native or torch.")
        if threads is not None and threads < 1:
            raise HalfpintError(f"threads must be at least 1, not {threads}.")
        self.model = ModelFile.load(Path(path))
        stored: Dtype = "int8" if self.model.is_binarized else "fp32"
        self.dtype = stored if dtype == "auto" else cast(Dtype, dtype)
        self.threads = threads or available_cores()
        running = self.model if shortlist else replace(self.model, shortlist=None)
        self._engine = build_engine(running, self.dtype, engine, self.threads)

    def translate(self, lines: Iterable[str], batch_size: int = 32, beam: int = 1) -> list[str]:
        """One translation for each line, in order. `batch_size` counts sentences."""
        return [own[0].text for own in self._n_best(lines, batch_size, beam, scores=False)]

    def translate_with_scores(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1
    ) -> list[Translation]:
        return [own[0] for own in self._n_best(lines, batch_size, beam, scores=True)]

    def translate_n_best(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 4
    ) -> list[list[Translation]]:
        """For each line, up to `beam` different translations, best first."""
        return self._n_best(lines, batch_size, beam, scores=True)

    def engine(self, beam: int = 1) -> Engine:
        """The engine, if it can serve this beam width."""
        if not 1 <= beam <= MAX_BEAM:
            raise HalfpintError(f"beam must be from 1 to {MAX_BEAM}, not {beam}.")
        return self._engine

    def _n_best(
        self, lines: Iterable[str], batch_size: int, beam: int, *, scores: bool
    ) -> list[list[Translation]]:
        _check_request(lines, batch_size)
        return LineTranslator(self.engine(beam), self.model, batch_size, beam, scores).n_best(lines)


def build_engine(model: ModelFile, dtype: Dtype, engine: str, threads: int) -> Engine:
    build = native.NativeEngine if choose_engine(engine) == "native" else _torch_engine
    return build(model, dtype, threads)


def _check_request(lines: Iterable[str], batch_size: int) -> None:
    if isinstance(lines, str):
        raise TypeError("translate takes a list of lines, not one string")
    if batch_size < 1:
        raise HalfpintError(f"the batch size must be at least 1 sentence, not {batch_size}.")


def _check_dtype(dtype: str) -> None:
    if dtype not in ("auto", *get_args(Dtype)):
        slow = dtype in ("float16", "fp16", "half")
        reason = "overflows easily, and CPUs are slow at it" if slow else "is unknown"
        raise HalfpintError(f"dtype {dtype!r} {reason}. Use bf16, int8, fp32 or auto.")


def _torch_engine(model: ModelFile, dtype: Dtype, threads: int) -> Engine:
    try:
        from halfpint.inference.torch_engine import TorchEngine
    except ModuleNotFoundError as missing:
        if missing.name != "torch":
            raise
        if native.is_built():
            raise HalfpintError("this needs the PyTorch engine: pip install torch") from None
        raise HalfpintError(
            "there is no engine. Either install a C++17 compiler and then halfpint again, for "
            "the native one, or run `pip install torch`."
        ) from None
    return TorchEngine(model, dtype, threads)
