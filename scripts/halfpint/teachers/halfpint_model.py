"""Use a halfpint model as a teacher: an existing file, a parent, or one that is trained here."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from halfpint.config.preflight import Preflight, language_mismatch
from halfpint.config.teachers import HalfpintTeacher, ParentTeacher, TrainedTeacher
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Dtype, Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import Translator
from halfpint.metrics.latency import MAX_TIMED_LINES
from halfpint.teachers.base import Card, Teacher, TeacherConfig, TeacherKind
from halfpint.teachers.batching import TokenBatcher
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sha256_of
from halfpint.utils.hardware import requested_device

CPU_BATCH_SENTENCES = 32
GPU_BATCH_TOKENS = 32_768  # Padded source tokens, times the beam size.


class _ModelFileKind(TeacherKind[TeacherConfig]):
    chunk_lines = 5_000
    timed_lines = MAX_TIMED_LINES

    def describe(self, folder: Path) -> Card:
        path = folder / str(self.model_file)
        model = ModelFile.load(path)
        return Card(
            kind=self.settings.teacher.kind,
            name=getattr(self.config, "path", path).name,  # A copied file keeps the user's name.
            sha256=sha256_of(path),
            licence=model.licence,
            dtype="int8" if model.is_binarized else "fp32",
            model=str(self.model_file),
            parameters=model.architecture.parameters,
            bytes=path.stat().st_size,
            selected_update=model.selected_update,
        )

    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        return HalfpintModel(folder / str(self.model_file), engine, threads, gpu=gpu)


class TrainedKind(_ModelFileKind[TrainedTeacher]):
    @property
    def is_trained(self) -> bool:
        return True

    @property
    def model_file(self) -> Path:
        return layout.trained_teacher(self.role)

    def preflight(self, preflight: Preflight) -> None:
        """Do nothing: this teacher has no file before it is trained."""


class HalfpintKind(_ModelFileKind[HalfpintTeacher]):
    @property
    def model_file(self) -> Path:
        return layout.copied_teacher(self.role)

    def parameters(self) -> int:
        return ModelFile.load(self.config.path).architecture.parameters

    def preflight(self, preflight: Preflight) -> None:
        key, path = f"{self.role}.path", self.config.path
        model = preflight.load_model(key, path, self.settings.languages)
        if mismatch := language_mismatch(model, self.settings.languages):
            raise HalfpintError(f"{key}: {path} {mismatch}. Choose another model.")


class ParentKind(_ModelFileKind[ParentTeacher]):
    """This teacher is the students' parent, after its adaptation if the run has a corpus for it."""

    @property
    def is_trained(self) -> bool:
        return self.settings.adapts

    @property
    def model_file(self) -> Path:
        return (layout.trained_teacher if self.is_trained else layout.copied_teacher)(self.role)

    def preflight(self, preflight: Preflight) -> None:
        """Do nothing: the copy stage has checked each student's parent."""

    def describe(self, folder: Path) -> Card:
        return super().describe(folder).model_copy(update={"name": self.settings.parent_name})

    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        # A parent is large, and is not worth distilling at a third of the speed in fp32.
        return HalfpintModel(folder / self.model_file, engine, threads, gpu=gpu, cpu_dtype="int8")

    def reference_translator(
        self, folder: Path, threads: int, engine: str, beam: int
    ) -> Callable[[list[str]], Iterable[str]]:
        """Return what `halfpint translate` does by default, so that the parent scores 100."""
        return Translator(folder / self.model_file, engine=engine, threads=threads).translate


class HalfpintModel(Teacher):
    """This teacher decodes with PyTorch on a GPU if there is one, and else as `Translator` does."""

    def __init__(
        self, path: Path, engine: str, threads: int, *, gpu: bool, cpu_dtype: Dtype | None = None
    ) -> None:
        translator = Translator(path, engine=engine, threads=threads)
        gpu_engine = _gpu_engine(translator) if gpu and requested_device() != "cpu" else None
        if cpu_dtype and not gpu_engine:
            translator, self.dtype = Translator(path, cpu_dtype, engine, threads=threads), cpu_dtype
        self._model, self._engine = translator.model, gpu_engine or translator.engine()
        self._batcher = TokenBatcher(GPU_BATCH_TOKENS) if gpu_engine else None
        self.engine, self.kernel, self.threads = self._engine.name, self._engine.kernel, threads

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        def translate(batch: Sequence[str], batch_size: int) -> list[list[str]]:
            translator = LineTranslator(self._engine, self._model, batch_size, beam)
            return [[text for text, _ in n_best] for n_best in translator.n_best(batch)]

        if not self._batcher:
            return translate(lines, CPU_BATCH_SENTENCES)
        lengths = [beam * len(ids) for ids in self._model.vocabulary.encode_batch(list(lines))]
        return self._batcher.map(
            lengths, lambda batch: translate([lines[i] for i in batch], len(batch))
        )


def _gpu_engine(translator: Translator) -> Engine | None:
    from halfpint.inference.torch_engine import TorchEngine
    from halfpint.training import devices

    if (device := devices.choose_device()).type == "cpu":
        return None
    threads = devices.configure_process(device, translator.threads)
    devices.allow_tf32(device)
    return TorchEngine(translator.model, translator.dtype, threads, device)
