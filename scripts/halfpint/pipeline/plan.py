"""Fix everything about a run before its first job: the config, the folder and the checksums."""

import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from halfpint.config import defaults
from halfpint.config.distillation import Augment
from halfpint.config.loading import load_config
from halfpint.config.preflight import Preflight, parent_key
from halfpint.config.schema import Config
from halfpint.config.training import StudentTraining
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.families import FAMILIES, Family
from halfpint.inference import native
from halfpint.pipeline import PLAN_VARIABLE, WORKFLOW
from halfpint.pipeline.corpus_stats import count_shards
from halfpint.pipeline.legacy import find_legacy_students
from halfpint.stages import load_stages
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sorted_json, write_bytes
from halfpint.utils.hardware import requested_device
from halfpint.utils.logging import info

DEMO_CONFIG = WORKFLOW / "config/config.yaml"
PLAN_FILE = "plan.json"


class GivenModel(BaseModel):
    """These are the facts about a model that the config names, so that no job need load it."""

    path: Path  # Of its halfpint file, which for another program's model is in the cache.
    architecture: Architecture
    is_binarized: bool
    guided_alignment: bool
    target_tag: str  # The one that a model of several targets gets.


class Plan(BaseModel):
    """A plan is a checked config, with the facts about its files that jobs depend on."""

    model_config = ConfigDict(frozen=True)

    config: Config
    folder: Path
    data_checksums: dict[str, str]  # By the config key that names the file.
    model_checksums: dict[str, str]
    models: dict[str, GivenModel]  # By that key too.
    user_files: dict[str, dict[str, str]]  # By that key too: each file's checksum, by its path.
    engine: str  # `evaluate.engine`, with auto resolved.
    shards: int  # How many jobs share the preparation of the corpus.
    legacy_students: list[str]  # These keep the defaults of the release that began them.

    @classmethod
    def make(
        cls, files: Sequence[Path], overrides: Mapping[str, Any], *, write_caches: bool = True
    ) -> Self:
        """Load the config, and run every stage's preflight check on it."""
        # The demo is a base for `--config seed=2`, but never for the user's data.
        if not files and not {"languages", "data"} <= overrides.keys():
            info("No config was given, so this is the demo.")
            files = [DEMO_CONFIG]
        config = load_config(files, overrides)
        try:
            engine = native.choose_engine(config.evaluate.engine)
        except HalfpintError as error:
            raise HalfpintError(f"evaluate.engine: {error}") from None
        # Refuse a mistyped environment variable now, not in the job that reads it.
        requested_device()
        if engine == "native":
            native.choose_kernel()

        if cache := os.environ.get("HALFPINT_CACHE"):  # Jobs start in the run's folder.
            os.environ["HALFPINT_CACHE"] = str(Path(cache).expanduser().absolute())

        folder = Path.cwd() / "results" / config.name
        preflight = Preflight(config, folder)
        for stage in load_stages().values():
            if stage.preflight:
                stage.preflight(preflight)
        if write_caches:
            preflight.checksums.save()
        return cls(
            config=config,
            folder=folder,
            data_checksums=preflight.data_checksums,
            model_checksums=preflight.model_checksums,
            models={
                key: GivenModel(
                    path=preflight.model_paths[key],
                    architecture=model.architecture,
                    is_binarized=model.is_binarized,
                    guided_alignment=model.guided_alignment,
                    target_tag=model.vocabulary.tag,
                )
                for key, model in preflight.models.items()
            },
            user_files=preflight.user_files,
            engine=engine,
            shards=count_shards(config.data),
            legacy_students=find_legacy_students(folder),
        )

    def parent_of(self, student: str) -> GivenModel:
        return self.models[parent_key(student)]

    def family_of(self, student: str) -> Family:
        if self.config.students[student].init_from:
            return self.parent_of(student).architecture.family
        return FAMILIES[self.config.students[student].model.type]

    def guided_alignment(self, student: str, training: StudentTraining) -> float:
        """Return the alignment loss's weight in a student's training, or in its baseline's."""
        if training.guided_alignment is not None:
            return training.guided_alignment
        if student in self.legacy_students:
            return 0
        if self.config.students[student].init_from:  # Adapting is too gentle to retrain a head.
            is_guided = self.parent_of(student).guided_alignment
        else:
            is_guided = "guided_alignment" not in self.family_of(student).unsupported
        return defaults.GUIDED_ALIGNMENT if is_guided else 0

    def augmentation(self, student: str) -> Augment | None:
        """Return a student's augmentation. Its `terms` is None only if it gets none."""
        if not (augment := self.config.students[student].augmentation):
            return None
        takes_default = augment.terms is None and student not in self.legacy_students
        terms = defaults.INLINE_TERMS if takes_default else augment.terms
        return augment.model_copy(update={"terms": terms or None})

    @property
    def teaching_parent(self) -> GivenModel | None:
        """Return the parent that is the run's teacher, if the teacher is of that kind."""
        return next(map(self.parent_of, self.config.parent_students), None)

    @property
    def parent_holders(self) -> dict[str, str]:
        """Return, for each student with a parent, the first student that has the same one.

        That student's folder holds the parent's translations and timings, for all of them.
        """
        names = [name for name, student in self.config.students.items() if student.init_from]
        checksums = [self.model_checksums[parent_key(name)] for name in names]
        return {
            name: names[checksums.index(sha)] for name, sha in zip(names, checksums, strict=True)
        }

    @property
    def weights_file(self) -> list[Path]:
        """Return the file that holds the corpora's weights, if they have any, as a rule's input."""
        return [layout.CLEANING] if self.config.data.weights else []

    def to_environment(self, parent: Path) -> Path:
        """Save the plan for child processes in a new folder, and return that.

        A queued job then never sees a config that was edited after it was submitted.
        """
        folder = parent.absolute() / uuid.uuid4().hex
        write_bytes(folder / PLAN_FILE, self.model_dump_json().encode())
        os.environ[PLAN_VARIABLE] = str(folder)
        return folder

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate_json(Path(os.environ[PLAN_VARIABLE], PLAN_FILE).read_bytes())


def settings_json(settings: BaseModel) -> str:
    """Serialize a job's settings without defaults, so that a newly added key reruns nothing."""
    return sorted_json(settings.model_dump(mode="json", exclude_defaults=True))
