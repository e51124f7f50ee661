"""A run, decided once: its config, its folder, and each rule's settings."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from halfpint.config.loading import load_config
from halfpint.config.schema import Config
from halfpint.config.stages import CorpusSettings, VocabSettings
from halfpint.formats import layout
from halfpint.inference import native
from halfpint.inference.native import choose_engine
from halfpint.pipeline import WORKFLOW, given
from halfpint.pipeline.checksums import Checksums
from halfpint.pipeline.volume import count_shards
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sorted_json
from halfpint.utils.hardware import requested_device
from halfpint.utils.logging import info

DEMO_CONFIG = WORKFLOW / "config/config.yaml"
PLAN_VARIABLE = "HALFPINT_PLAN"

# Raise a stage's number when a change to its code changes its results: runs then redo it.
REVISIONS = {
    "corpus": 1,
    "vocab": 1,
    "encode": 1,
    "teacher": 1,
    "distill": 1,
    "merge": 1,
    "mix": 1,
    "train": 1,
    "shortlist": 1,
    "binarize": 1,
    "export": 1,
    "translate": 2,
    "time": 2,
    "report": 1,
    "lookup": 1,
    "page": 1,
}


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    config: Config
    folder: Path
    checksums: dict[str, str]  # Of each data file, by its key in the config.
    models_given: dict[str, str]  # The same, of each model.
    engine: str
    shards: int = 1  # Of the data stages.

    @classmethod
    def make(
        cls, files: Sequence[Path], overrides: Mapping[str, Any], *, remember: bool = True
    ) -> Self:
        # The demo is a base for `--config seed=2`, but never for the user's own data.
        own = bool(files) or {"languages", "data"} <= overrides.keys()
        if not own:
            info("No config was given, so this is the demo.")
        config = load_config(files if own else [DEMO_CONFIG], overrides)
        try:
            engine = choose_engine(config.evaluate.engine)
        except HalfpintError as error:
            raise HalfpintError(f"evaluate.engine: {error}") from None
        # A mistyped variable must not wait for the job that reads it.
        requested_device()
        if engine == "native":
            native.choose_kernel()
        given.check_extras(config)
        folder = Path.cwd() / "results" / config.name
        known = Checksums(folder)
        checksums = given.data_checksums(config, known)
        models = given.model_checksums(config, folder, known)
        plan = cls(
            config=config,
            folder=folder,
            checksums=checksums,
            models_given=models,
            engine=engine,
            shards=count_shards(config.data, checksums, folder, remember=remember),
        )
        if remember:
            known.save()
        return plan

    def share(self) -> None:
        """Cluster jobs read the Snakefile again, perhaps after the config was edited."""
        os.environ[PLAN_VARIABLE] = self.model_dump_json()
        if cache := os.environ.get("HALFPINT_CACHE"):  # Jobs start in the run's folder.
            os.environ["HALFPINT_CACHE"] = str(Path(cache).expanduser().absolute())

    @classmethod
    def shared(cls) -> Self:
        return cls.model_validate_json(os.environ[PLAN_VARIABLE])

    @property
    def systems(self) -> list[tuple[str, str, str]]:
        """The student, stage and dtype of each row of the summary."""
        rounded = list(product(self.stages("ptq", "int"), self.config.evaluate.dtypes))
        return [
            (student, *row)
            for student, own in self.config.students.items()
            for row in [("baseline", "fp32"), ("fp32", "fp32"), *rounded]
            if own.baseline or row[0] != "baseline"
        ]

    def stages(self, *prefixes: str) -> list[str]:
        """Such as `int8` and `int4`, for the prefix `int`."""
        return [f"{prefix}{bits}" for bits in self.config.quantize.bits for prefix in prefixes]

    def models(self, *stages: str) -> list[Path]:
        return [
            layout.model(student, stage) for student in self.config.students for stage in stages
        ]

    def baselines(self) -> list[Path]:
        return [layout.model(*system[:2]) for system in self.systems if system[1] == "baseline"]

    def translations(self) -> list[Path]:
        tests = self.config.data.test_names
        return [layout.translation(*system, test) for system in self.systems for test in tests]

    def timings(self) -> list[Path]:
        return [layout.timing(*system) for system in self.systems]

    def corpus_settings(self) -> str:
        data = self.config.data
        languages = self.config.languages if data.depends_on_languages else None
        data = data.model_copy(update={"shards": self.shards if self.shards > 1 else None})
        return as_json(CorpusSettings(**dict(data), languages=languages))

    def in_shards(self, place: Callable[[int], Path]) -> list[Path]:
        return [place(shard) for shard in range(1, self.shards + 1)] if self.shards > 1 else []

    def weights(self) -> list[Path]:
        """An input for the stages that apply them."""
        return [layout.CLEANING] if self.config.data.weights else []

    def corpus_identity(self) -> str:
        """The corpus's settings with checksums for places, so that moving data reruns nothing."""

        def placeless(value: Any) -> Any:
            if isinstance(value, list):
                return [placeless(item) for item in value]
            if isinstance(value, dict):
                return {
                    key: placeless(item)
                    for key, item in value.items()
                    if not (key in ("path", "url", "sha256") and isinstance(item, str))
                }
            return value

        data = json.loads(self.corpus_settings())
        return sorted_json({"data": placeless(data), "checksums": self.checksums})

    def vocab_settings(self) -> str:
        return as_json(VocabSettings(seed=self.config.seed, vocab=self.config.vocab))

    def decoding_options(self) -> str:
        evaluate = self.config.evaluate
        return f"--engine {self.engine} --beam {evaluate.beam} --batch-size {evaluate.batch_size}"


def as_json(section: BaseModel) -> str:
    # Defaults are left out, so that a key added by a later release reruns nothing.
    return sorted_json(section.model_dump(mode="json", exclude_defaults=True))
