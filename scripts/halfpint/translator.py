"""Text in, text out."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar, cast, get_args

from halfpint.engine import MAX_BEAM, Dtype, Engine, Hypothesis, Ids, Result, native
from halfpint.engine.choice import choose_engine
from halfpint.machine import available_cores
from halfpint.messages import HalfpintError
from halfpint.modelfile import ModelFile
from halfpint.text.normalize import has_letters, normalize
from halfpint.text.segments import segments
from halfpint.vocab import EOS, Vocabulary

Found = TypeVar("Found")


class Translation(NamedTuple):
    text: str
    score: float  # Mean log-probability per piece; 0 for a line that was passed through.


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
        return [line.text for line in self._translate(lines, batch_size, beam, scores=False)]

    def translate_with_scores(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 1
    ) -> list[Translation]:
        return self._translate(lines, batch_size, beam, scores=True)

    def translate_n_best(
        self, lines: Iterable[str], batch_size: int = 32, beam: int = 4
    ) -> list[list[Translation]]:
        """For each line, up to `beam` different translations, best first."""
        _check_request(lines, batch_size)
        return n_best_lines(
            self.engine(beam), self.model.vocabulary, lines, batch_size=batch_size, beam=beam
        )

    def engine(self, beam: int = 1) -> Engine:
        """The engine, if it can serve this beam width."""
        if not 1 <= beam <= MAX_BEAM:
            raise HalfpintError(f"beam must be from 1 to {MAX_BEAM}, not {beam}.")
        return self._engine

    def _translate(
        self, lines: Iterable[str], batch_size: int, beam: int, scores: bool
    ) -> list[Translation]:
        _check_request(lines, batch_size)
        return translate_lines(
            self.engine(beam),
            self.model.vocabulary,
            lines,
            batch_size=batch_size,
            beam=beam,
            scores=scores,
        )


def build_engine(model: ModelFile, dtype: Dtype, engine: str, threads: int) -> Engine:
    build = native.NativeEngine if choose_engine(engine) == "native" else _torch_engine
    return build(model, dtype, threads)


def translate_lines(
    engine: Engine,
    vocabulary: Vocabulary,
    lines: Iterable[str],
    *,
    batch_size: int,
    beam: int = 1,
    scores: bool = False,
) -> list[Translation]:
    """What users get. Validation calls it too, so a model is chosen on the same output."""
    search = partial(engine.translate, batch_size=batch_size, beam=beam, scores=scores)
    return _by_line(engine, vocabulary, lines, batch_size, search, partial(_assemble, vocabulary))


def n_best_lines(
    engine: Engine, vocabulary: Vocabulary, lines: Iterable[str], *, batch_size: int, beam: int
) -> list[list[Translation]]:
    """For a line that was cut into parts, entry n joins each part's entry n."""

    def distinct(line: str, parts: list[list[Hypothesis]]) -> list[Translation]:
        by_text: dict[str, Translation] = {}  # Different pieces can spell the same text.
        for hypotheses in zip(*parts, strict=True) if parts else [()]:
            translation = _assemble(vocabulary, line, hypotheses)
            by_text.setdefault(translation.text, translation)
        return list(by_text.values())

    search = partial(engine.n_best, batch_size=batch_size, beam=beam)
    return _by_line(engine, vocabulary, lines, batch_size, search, distinct)


def _by_line(
    engine: Engine,
    vocabulary: Vocabulary,
    lines: Iterable[str],
    batch_size: int,
    search: Callable[[list[Ids]], list[Found]],
    answer: Callable[[str, list[Found]], Result],
) -> list[Result]:
    """Each line's `answer`, from what the search found for each of its parts."""
    texts = list(lines)

    def process(batch: list[int]) -> list[Result]:
        parts = [(texts[index], _sources(vocabulary, texts[index])) for index in batch]
        found = iter(search([source for _, own in parts for source in own]))
        return [answer(line, list(islice(found, len(own)))) for line, own in parts]

    return engine.share_out(texts, batch_size, process)


def _sources(vocabulary: Vocabulary, line: str) -> list[Ids]:
    if not has_letters(line):
        return []  # Given `***` or `42`, a model invents a sentence.
    return [[*ids, EOS] for ids in segments(vocabulary.encode(normalize(line)), vocabulary.piece)]


def _assemble(vocabulary: Vocabulary, line: str, hypotheses: Sequence[Hypothesis]) -> Translation:
    if not hypotheses:
        return Translation(" ".join(line.splitlines()), 0.0)
    # Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
    decoded = " ".join(vocabulary.decode(hypothesis.ids) for hypothesis in hypotheses)
    text = normalize(decoded.replace("\ufffd", "")) or normalize(line)
    return Translation(text, sum(hypothesis.score for hypothesis in hypotheses) / len(hypotheses))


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
        from halfpint.decoding.engine import TorchEngine
    except ModuleNotFoundError as missing:
        if missing.name != "torch":
            raise
        raise HalfpintError("this needs the PyTorch engine: pip install torch") from None
    return TorchEngine(model, dtype, threads)
