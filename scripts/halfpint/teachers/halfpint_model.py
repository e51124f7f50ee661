"""A halfpint model as teacher: one that the run trained (`train`), or was given (`halfpint`)."""

from collections.abc import Sequence
from pathlib import Path

from halfpint.config.teachers import HalfpintTeacher, TeacherSettings
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import Translator
from halfpint.metrics.latency import MAX_LINES
from halfpint.teachers import Card
from halfpint.utils.files import sha256_of
from halfpint.utils.hardware import requested_device

BATCH_SIZE = {"cpu": 32, "cuda": 256}


def describe(settings: TeacherSettings, folder: Path) -> Card:
    given = settings.teacher.path if isinstance(settings.teacher, HalfpintTeacher) else None
    path = (layout.copied_teacher if given else layout.trained_teacher)(settings.role)
    model = ModelFile.load(folder / path)
    return Card(
        kind=settings.teacher.kind,
        name=(given or path).name,
        sha256=sha256_of(folder / path),
        dtype="int8" if model.is_binarized else "fp32",
        model=str(path),
        parameters=model.architecture.parameters,
        bytes=(folder / path).stat().st_size,
        selected_update=model.selected_update,
    )


class OwnModel:
    chunk_lines = 5_000
    timed_lines = MAX_LINES
    runs_apart = False

    def __init__(self, path: Path, engine: str, threads: int, *, gpu: bool) -> None:
        translator = Translator(path, engine=engine, threads=threads)
        self._model = translator.model
        on_gpu = _gpu_engine(translator) if gpu and requested_device() != "cpu" else None
        self._engine = on_gpu or translator.engine()
        self._batch_size = BATCH_SIZE["cuda" if on_gpu else "cpu"]
        self.engine, self.kernel = self._engine.name, self._engine.kernel

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        lists = LineTranslator(self._engine, self._model, self._batch_size, beam).n_best(lines)
        return [[translation.text for translation in own] for own in lists]


def _gpu_engine(translator: Translator) -> Engine | None:
    from halfpint.inference.torch_engine import TorchEngine
    from halfpint.training.devices import choose_device

    if choose_device().type != "cuda":
        return None
    return TorchEngine(translator.model, translator.dtype, translator.threads, "cuda")
