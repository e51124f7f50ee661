"""Pre-train a model by denoising all of the run's text. Run it in a run's folder.

`encode` must come before `model`. `teacher` continues a Hugging Face model's pre-training.

example:
  halfpint pretrain model --settings '{"languages": {"source": "en", "target": "de"},
      "pretrain": {}}' --checkpoint checkpoints/trial.safetensors --output trial.safetensors
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.preflight import Preflight
from halfpint.config.pretraining import DEFAULT_TEACHER, pretrainings
from halfpint.config.teachers import TeacherSettings
from halfpint.config.training import TrainSettings
from halfpint.data.dataset import write_encoded
from halfpint.data.denoising import SIDES, TEXT_FILES, balanced_sizes, training_lines
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial, measure_command
from halfpint.stages.corpus import DATA_TRIAL, reading_seconds, sample_pairs
from halfpint.stages.encode import TOKENIZER_BATCH_PAIRS
from halfpint.stages.teacher import HuggingFaceTraining
from halfpint.stages.train import TrainingJob
from halfpint.teachers.huggingface import HuggingFaceKind
from halfpint.teachers.kinds import configured_teachers
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import write_json
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info, warn


class EncodeText(Job):
    rule = "encode_text"
    output = layout.ENCODED_TEXT

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if pretrainings(plan.config) else []

    @property
    def trial(self) -> Trial:
        return DATA_TRIAL

    @property
    def inputs(self) -> list[Path]:
        return [*TEXT_FILES, layout.VOCABULARY]

    @property
    def outputs(self) -> list[Path]:
        return [self.output / name for name in layout.TEXT_FILES]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES, 2 * reading_seconds(self.plan))

    def estimate(self, sample: SampleRun) -> Cost:
        cost = measure_command("pretrain", "encode", output=self.output)
        return cost.scaled(sum(sample.stats.lines_by_language) / (2 * sample_pairs()))


@dataclass(frozen=True)
class PretrainModel(TrainingJob):
    """This job pre-trains one shape, for all the teachers and students that have it."""

    shape: str

    rule = "pretrain_model"
    targets = ("pretrain",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, name) for name in pretrainings(plan.config)]

    @property
    def output(self) -> Path:
        return layout.pretrained(self.shape)

    @property
    def checkpoint(self) -> Path:
        return layout.pretraining_checkpoint(self.shape)

    @property
    def trial(self) -> Trial:
        return Trial(self.rule, self.shape)

    @property
    def data_folder(self) -> Path:
        return layout.ENCODED_TEXT

    @property
    def data(self) -> list[Path]:
        return EncodeText(self.plan).outputs

    @property
    def inputs(self) -> list[Path]:
        return [*self.data, layout.VOCABULARY, layout.VALID_PAIRS]

    @property
    def settings(self) -> TrainSettings:
        shape, model, pretrain = pretrainings(self.config)[self.shape]
        return TrainSettings(
            revision=STAGE.revision,
            seed=self.config.seed,
            role="teacher" if shape == DEFAULT_TEACHER else "student",
            languages=self.config.languages.pair,
            model=model,
            pretrain=pretrain,
        )

    def data_size(self, stats: CorpusStats) -> tuple[float, int]:
        temperature = pretrainings(self.config)[self.shape].settings.temperature
        return sum(balanced_sizes(stats.lines_by_language, temperature)), 1


class PretrainTeacher(HuggingFaceTraining):
    """This job continues a Hugging Face teacher's own pre-training, before any fine-tune."""

    rule = "pretrain_teacher"
    targets = ("pretrain",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [cls(plan, role) for role, kind in teachers.items() if kind.pretrained_role == role]

    @property
    def output(self) -> Path:
        return layout.pretrained_teacher(self.role)

    @property
    def checkpoint(self) -> Path:
        return layout.teacher_pretraining_checkpoint(self.role)

    @property
    def name(self) -> str:
        return f"pretrain_{self.role}"

    @property
    def inputs(self) -> list[Path]:
        return [*TEXT_FILES, layout.VALID_PAIRS]

    @property
    def identity(self) -> str:
        return self.identity_without("train", "prefix", "engine")

    def sentences(self, stats: CorpusStats) -> float:
        pretrain = self.kind.config.pretraining
        return sum(balanced_sizes(stats.lines_by_language, pretrain.temperature))

    def estimate(self, sample: SampleRun) -> Cost:
        from halfpint.teachers.huggingface.pretraining import Denoising

        return self.estimate_training(sample, Denoising)


def encode_text(folder: Path) -> None:
    """Tokenize the source language's lines, and then the target language's."""
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    counts = Counter(dict.fromkeys(SIDES, 0))

    def lines() -> Iterator[list[list[int]]]:
        for side in SIDES:
            for batch in batched(training_lines(folder, side), TOKENIZER_BATCH_PAIRS):
                counts[side] += len(batch)
                yield from ([ids] for ids in vocabulary.encode_batch(batch))

    write_encoded(folder / layout.ENCODED_TEXT, lines())
    write_json(folder / layout.ENCODED_TEXT / layout.LINE_COUNTS, counts)
    info(f"encoded {counts['source']:,} source and {counts['target']:,} target lines")


def preflight(preflight: Preflight) -> None:
    config = preflight.config
    if not pretrainings(config):
        return
    if (model := preflight.models.get("vocab.from")) and not model.vocabulary.is_joint:
        raise HalfpintError(
            "vocab.from: it has a vocabulary for each side, and pretrain needs one for both. "
            "Remove one of the two keys."
        )
    if not (config.data.mono.source or config.data.mono.target):
        warn("pretrain has only the parallel corpus to learn from. Add text as data.mono.")


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("encode", help="tokenize the text of both languages")
    model = actions.add_parser("model", help="pre-train one of halfpint's models")
    add_settings(model, TrainSettings)
    model.add_argument("--checkpoint", type=Path, required=True, metavar="FILE")
    model.add_argument("--output", type=Path, required=True, metavar="FILE")
    teacher = actions.add_parser("teacher", help="go on pre-training a BART, mBART or T5 model")
    add_settings(teacher, TeacherSettings)
    for action in (model, teacher):
        action.add_argument("--threads", type=positive, default=1, metavar="N")
    args = vars(parser.parse_args(argv))

    if (action := args.pop("action")) == "encode":
        encode_text(Path())
    elif action == "teacher":
        from halfpint.teachers.huggingface.pretraining import pretrain

        pretrain(HuggingFaceKind(args["settings"]), Path(), args["threads"])
    else:
        from halfpint.training.run import train

        train(folder=Path(), start=None, data=layout.ENCODED_TEXT, **args)


STAGE = Stage([EncodeText, PretrainModel, PretrainTeacher], revision=1, preflight=preflight)
