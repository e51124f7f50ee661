"""Use a halfpint model as a teacher: an existing file, a parent, or one that is trained here."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from halfpint.config.preflight import Preflight, for_languages, language_mismatch
from halfpint.config.teachers import HalfpintTeacher, ParentTeacher, TrainedTeacher
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Dtype, Engine
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import Translator, build_engine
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
    cpu_dtype: Dtype | None = None  # By default, its file's.

    def describe(self, folder: Path) -> Card:
        path = folder / str(self.model_file)
        model, files = ModelFile.load(path), [path, *(folder / x for x in self.other_members)]
        return Card(
            kind=self.settings.teacher.kind,
            name=getattr(self.config, "path", path).name,  # A copied file keeps the user's name.
            sha256=",".join(map(sha256_of, files)),
            licence=model.licence,
            dtype="int8" if model.is_binarized else "fp32",
            model=str(self.model_file),
            parameters=model.architecture.parameters * len(files),
            bytes=sum(file.stat().st_size for file in files),
            ensemble=len(files),
            selected_update=model.selected_update,
        )

    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        paths = [folder / str(path) for path in (self.model_file, *self.other_members)]
        model, *others = map(ModelFile.load, paths)
        model = for_languages(model, self.settings.languages)
        return HalfpintModel(
            model, engine, threads, gpu=gpu, others=others, cpu_dtype=self.cpu_dtype
        )


class TrainedKind(_ModelFileKind[TrainedTeacher]):
    @property
    def is_trained(self) -> bool:
        return self.role == self.owning_role

    @property
    def model_file(self) -> Path:
        return layout.trained_teacher(self.owning_role)

    @property
    def other_members(self) -> list[Path]:
        numbers = range(2, self.config.ensemble + 1)
        return [layout.ensemble_member(self.owning_role, number) for number in numbers]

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
            remedy = "Choose another model"
            if self.role != self.owning_role:
                remedy = "With both_directions, choose a bidirectional one, or add back_translation"
            raise HalfpintError(f"{self.owning_role}.path: {path} {mismatch}. {remedy}.")


class ParentKind(_ModelFileKind[ParentTeacher]):
    """This teacher is the students' parent, after its adaptation if the run has a corpus for it."""

    cpu_dtype = (
        "int8"  # A parent is large, and not worth distilling at a third of the speed in fp32.
    )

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

    def reference_translator(
        self, folder: Path, threads: int, engine: str, beam: int
    ) -> Callable[[list[str]], Iterable[str]]:
        """Return what `halfpint translate` does by default, so that the parent scores 100."""
        return Translator(folder / self.model_file, engine=engine, threads=threads).translate


class HalfpintModel(Teacher):
    """This teacher decodes with PyTorch on a GPU if there is one, and else as `Translator` does."""

    def __init__(
        self,
        model: ModelFile,
        engine: str,
        threads: int,
        *,
        gpu: bool,
        others: Sequence[ModelFile] = (),
        cpu_dtype: Dtype | None = None,
    ) -> None:
        dtype: Dtype = "int8" if model.is_binarized else "fp32"
        tries_gpu = gpu and requested_device() != "cpu"
        gpu_engine = _gpu_engine(model, dtype, threads, others) if tries_gpu else None
        if not gpu_engine:
            self.dtype = cpu_dtype
        self._model = model
        self._engine = gpu_engine or build_engine(
            model, cpu_dtype or dtype, engine, threads, others
        )
        self._batcher = TokenBatcher(GPU_BATCH_TOKENS) if gpu_engine else None
        self.engine, self.kernel, self.threads = self._engine.name, self._engine.kernel, threads

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        def translate(batch: Sequence[str], batch_size: int) -> list[list[str]]:
            translator = LineTranslator(self._engine, self._model, batch_size, beam)
            return [[entry.text for entry in n_best] for n_best in translator.n_best(batch)]

        if not self._batcher:
            return translate(lines, CPU_BATCH_SENTENCES)
        lengths = [beam * len(ids) for ids in self._model.vocabulary.encode_batch(list(lines))]
        return self._batcher.map(
            lengths, lambda batch: translate([lines[i] for i in batch], len(batch))
        )


def _gpu_engine(
    model: ModelFile, dtype: Dtype, threads: int, others: Sequence[ModelFile]
) -> Engine | None:
    from halfpint.training import devices

    if (device := devices.choose_device()).type == "cpu":
        return None
    threads = devices.configure_process(device, threads)
    devices.allow_tf32(device)
    return build_engine(model, dtype, "torch", threads, others, str(device))
