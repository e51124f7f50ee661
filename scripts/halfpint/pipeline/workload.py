"""How much each stage will have to do, known before it runs: for resources, and for estimates."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.stages import MixSettings
from halfpint.config.teachers import HalfpintTeacher, TrainedTeacher
from halfpint.config.training import TrainSettings
from halfpint.data.vocabulary import SIZE_MULTIPLE
from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.pipeline.lessons import Lessons
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.teaching import Teaching
from halfpint.pipeline.volume import Volume
from halfpint.stages.mix import repeats_for

STUDENT_STAGES = {
    "train_student": "fp32",
    "train_baseline": "baseline",
    "finetune_student": "qat8",
    "finetune_student_4bit": "qat4",
}
TEACHER_ROLES: dict[str, Role] = {
    "train_teacher": "teacher",
    "train_back_translation": "back_translation",
}
# Bytes of memory for each record of a stream, and for each pair that a training can draw.
SIFTING_BYTES = 70
DEALING_BYTES = 90


class Course(NamedTuple):
    """One training."""

    settings: TrainSettings
    shape: Architecture
    recipe: Recipe
    pairs: float

    def activation_bytes(self, tokens: int) -> int:
        shape = self.shape
        layers = shape.encoder_layers + 2 * shape.decoder_layers
        return 4 * tokens * layers * (16 * shape.width + 2 * shape.feed_forward)


@dataclass(frozen=True)
class Workload:
    plan: Plan
    volume: Volume

    @property
    def vocab_size(self) -> int:
        vocab = self.plan.config.vocab
        if vocab.from_model:
            return _shape_of(vocab.from_model).vocab_size
        size = self.volume.vocab_size or vocab.size or defaults.vocab_size(self.volume.pairs)
        return size - size % SIZE_MULTIPLE

    def course(self, rule: str, student: str = "") -> Course:
        if rule in TEACHER_ROLES:
            stated = Teaching(self.plan).train_settings(TEACHER_ROLES[rule])
            pairs, copies, start = self.volume.weighted_pairs, 1, None
        else:
            stated = Lessons(self.plan).settings(student, STUDENT_STAGES[rule])
            pairs, copies = self.mix(student, STUDENT_STAGES[rule])
            start = self.plan.config.students[student].init_from
        settings = TrainSettings.model_validate_json(stated)
        shape = (
            _shape_of(start)
            if start
            else defaults.architecture_for(settings, self.vocab_size, self.volume.pairs)
        )
        recipe = defaults.recipe_for(settings, shape.width, round(pairs * self.volume.tokens))
        return Course(settings, shape, recipe, pairs * copies)

    def mix(self, student: str, stage: str) -> tuple[float, int]:
        """The pairs in one copy of a student's data, and the number of copies."""
        volume = self.volume
        settings = MixSettings.model_validate_json(Lessons(self.plan).mix_settings(student, stage))
        parts = {
            "references": volume.weighted_pairs,
            "teacher": volume.weighted_pairs + volume.source_lines,
            "back_translation": volume.target_lines,
        }
        # The counts may be from before a part was added to the config.
        sizes = {part: max(1, parts[part]) for part in ("references", *settings.roles)}
        pairs = sum(sizes[part] * own for part, own in repeats_for(sizes, settings.shares).items())
        augment = settings.augment
        return pairs, augment.copies or defaults.copies(pairs) if augment else 1

    def lines_to_translate(self, role: Role) -> int:
        volume = self.volume
        return volume.pairs + volume.source_lines if role == "teacher" else volume.target_lines

    def teacher_shape(self, role: Role) -> Architecture | None:
        """If it is a halfpint model."""
        match self.plan.config.teachers[role]:
            case TrainedTeacher():
                return self.course(f"train_{role}").shape
            case HalfpintTeacher(path=path):
                return _shape_of(path)
        return None


@cache
def _shape_of(model: Path) -> Architecture:
    return ModelFile.load(model).architecture
