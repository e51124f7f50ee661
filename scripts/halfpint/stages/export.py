"""Write each student for the engines that the config lists under `export`.

The command is in `cli.export`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.config.preflight import Preflight
from halfpint.config.pruning import Prune
from halfpint.converters import NO_TARGET_TAGS, ONE_WAY_TARGETS, incompatibilities
from halfpint.formats import layout
from halfpint.formats.architecture import VOCAB_SIZE_MULTIPLE
from halfpint.formats.layout import ExportTarget
from halfpint.formats.variants import FP32, INT8
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.train import StudentJob
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra

EXPORTED_VARIANT = {"bergamot": INT8, "ctranslate2": INT8, "huggingface": FP32, "marian": FP32}


@dataclass(frozen=True)
class ExportStudent(StudentJob):
    target: ExportTarget

    rule = "export_student"
    targets = ("export",)
    is_costly = True  # People ship this folder.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, student, target) for student, target in plan.config.exports]

    @property
    def output(self) -> Path:
        return layout.exported(self.student, self.target)

    @property
    def open_folders(self) -> list[Path]:
        return [self.output]

    @property
    def model(self) -> Path:
        return layout.model(self.student, EXPORTED_VARIANT[self.target])

    @property
    def inputs(self) -> list[Path]:
        return [self.model, layout.VALID_PAIRS]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        options = ["--to", self.target, "--model", self.model, "--calibration", layout.VALID_PAIRS]
        return measure_command("export", *options, "--output", self.output, output=self.output)


def preflight(preflight: Preflight) -> None:
    """Refuse a student that could not be exported, before any time is spent on training it."""
    config, models, problems = preflight.config, preflight.models, []
    vocab_size = (
        len(models["vocab.from"].vocabulary) if "vocab.from" in models else VOCAB_SIZE_MULTIPLE
    )
    for name, target in config.exports:
        if target == "ctranslate2":
            require_extra("export", "ctranslate2", "ctranslate2")
        if EXPORTED_VARIANT[target] == INT8 and 8 not in config.quantize.bits:
            problems.append(f"quantize.bits: {target} takes the 8-bit file. Add 8 to this list.")
        if config.languages.both_directions and target in ONE_WAY_TARGETS:
            problems.append(
                f"languages.both_directions: {NO_TARGET_TAGS}. Remove {target} from export."
            )
        student, inherited = config.students[name], preflight.inherited_architecture(name)
        # The presets that the corpus's size can select all fit the same engines.
        architecture = inherited or student.model.architecture(vocab_size, "micro")
        for field, reason in incompatibilities(architecture, target):
            key = "vocab.from" if field == "vocab_size" else f"students.{name}.model.{field}"
            if inherited:
                is_cut = student.prune and field in (*Prune.model_fields, "width")
                key = f"students.{name}.{'prune' if is_cut else 'init_from'}"
            problems.append(f"{key}: {reason}. Change it, or remove {target} from export.")
    if problems:
        raise HalfpintError("\n  ".join(dict.fromkeys(problems)))


STAGE = Stage([ExportStudent], revision=1, preflight=preflight)
