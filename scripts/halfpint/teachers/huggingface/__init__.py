"""Use a Hugging Face sequence-to-sequence model as a teacher.

The other modules here import torch and transformers, an extra, so they are imported on demand.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from halfpint.config.preflight import Preflight
from halfpint.config.teachers import HuggingFaceTeacher
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.teachers.base import Card, Teacher, TeacherKind
from halfpint.teachers.protection import ProtectedTeacher
from halfpint.utils.extras import require_extra
from halfpint.utils.files import sha256_of_folder, write_json

# The weights, the gradient and AdamW's two moments take 16. The rest is in the CPU's memory: the
# starting and the best weights, and a checkpoint while it is written. This fits bart-base's peak.
TRAINING_BYTES_PER_PARAMETER = 56


class HuggingFaceKind(TeacherKind[HuggingFaceTeacher]):
    chunk_lines = 256
    timed_lines = 32
    describes_quickly = False  # It loads the weights.

    @property
    def is_finetuned(self) -> bool:
        return self.config.train is not None

    @property
    def pretrained_role(self) -> Role | None:
        return self.owning_role if self.config.pretrain else None

    @property
    def needs_download(self) -> bool:
        return self.config.folder is None

    def identity(self, checksums: Mapping[str, str]) -> dict[str, Any]:
        name = checksums.get(f"{self.role}.name", self.config.name)
        return super().identity(checksums) | {"name": name}

    def preflight(self, preflight: Preflight) -> None:
        require_extra(f"{self.role}.kind", "transformers", "huggingface")
        if folder := self.config.folder:
            key = f"{self.role}.name"
            preflight.require_file(key, folder / "config.json")
            preflight.require_outside_run(key, folder)
            preflight.model_checksums[key] = sha256_of_folder(
                folder, partial(preflight.checksum, key)
            )
        if self.role == self.owning_role and (self.config.pretrain or self.config.new_languages):
            from halfpint.teachers.huggingface.preflight import check_before_training

            check_before_training(self, preflight.run_folder)

    def download(self, folder: Path) -> None:
        from halfpint.teachers.huggingface.model import download

        facts = download(self.config, self.settings.languages)
        write_json(folder / layout.teacher_download(self.role), facts)

    def describe(self, folder: Path) -> Card:
        from halfpint.teachers.huggingface.model import load_before_finetuning

        return load_before_finetuning(self, folder)[1]

    def prepare(self, folder: Path, threads: int) -> Card:
        if not self.is_finetuned:
            return self.describe(folder)
        from halfpint.teachers.huggingface.finetuning import finetune

        return finetune(self, folder, threads)

    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        from halfpint.teachers.huggingface.model import PretrainedModel
        from halfpint.training.devices import allow_tf32

        card = Card.load(folder, self.role)
        if card.model:  # It was trained further.
            name, revision = str((folder / card.model).absolute()), None
        else:
            name, revision = self.config.name, card.revision
        model = PretrainedModel(self.config, self.settings.languages, name, revision)
        allow_tf32(device := model.to_device(threads, gpu=gpu).inner.device)
        if device.type == "cpu" and self.config.engine == "auto":
            model.switch_to_int8()
        return ProtectedTeacher(model)
