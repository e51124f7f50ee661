"""Train a model, or fine-tune one for quantization to 8 or 4 bits. Run it in a run's folder.

example:
  halfpint train --settings '{"languages": {"source": "en", "target": "de"}}' \\
      --checkpoint checkpoints/trial.safetensors --output trial.safetensors
"""

import time
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.families import check_families
from halfpint.config.preflight import Preflight, parent_key
from halfpint.config.pretraining import pretraining_name, pretrainings
from halfpint.config.training import Model, Training, TrainSettings
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.variants import BASELINE, FP32, QAT4, QAT8, Variant, variants_for
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, TORCH_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import (
    Cost,
    SampleRun,
    Trial,
    seconds_once_trained,
    validation_sources,
)
from halfpint.stages.mix import MixCorpus
from halfpint.stages.vocab import vocab_size
from halfpint.teachers.kinds import configured_teachers
from halfpint.training.kernels import choose_kernel, preferred_tokens
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import size_of
from halfpint.utils.hardware import peak_memory_mb
from halfpint.utils.timing import seconds_of

THREADS = 8
SHUFFLE_BYTES_PER_PAIR = 90
SELF_DISTILLATION_WEIGHT = 0.5  # Of the fp32 student's distributions, in the 4-bit fine-tune.
ALL_TRIALS_SECONDS = 16  # `halfpint estimate` spends this long on all trainings' timed updates.


class TrainingJob(Job):
    """A training job runs this stage's command. By default it starts from random weights."""

    threads, uses_gpu = THREADS, True
    identified_by = ("settings",)
    is_costly = True

    @property
    @abstractmethod
    def settings(self) -> TrainSettings: ...

    @property
    @abstractmethod
    def checkpoint(self) -> Path: ...

    @property
    def kept_files(self) -> list[Path]:
        return [layout.metrics(self.checkpoint)]

    @property
    def data_folder(self) -> Path:
        return layout.ENCODED

    @property
    def start(self) -> Path | None:
        """Return the model whose weights the training starts from."""
        return None

    @property
    def teacher(self) -> Path | None:
        """Return the model for word-level distillation."""
        return None

    @property
    def data(self) -> list[Path]:
        names = layout.ENCODED_FILES if self.data_folder == layout.ENCODED else layout.MIXED_FILES
        return [self.data_folder / name for name in names]

    @property
    def options(self) -> list[str | Path]:
        data = None if self.data_folder == layout.ENCODED else self.data_folder
        paths = {"--start": self.start, "--data": data, "--teacher": self.teacher}
        return [word for option, path in paths.items() if path for word in (option, path)]

    def data_size(self, stats: CorpusStats) -> tuple[float, int]:
        """Predict the pairs in one copy of the training data, and the number of copies."""
        return stats.weighted_pairs, 1

    def architecture(self, stats: CorpusStats) -> Architecture:
        return defaults.architecture_for(self.settings, vocab_size(self.plan, stats), stats.pairs)

    def recipe(self, stats: CorpusStats) -> Recipe:
        target_tokens = round(self.data_size(stats)[0] * stats.sentence_tokens)
        return defaults.recipe_for(self.settings, self.architecture(stats), target_tokens)

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        architecture, recipe = self.architecture(stats), self.recipe(stats)
        pairs, copies = self.data_size(stats)
        memory = (
            TORCH_BYTES
            + 60 * architecture.parameters
            + _thread_bytes(architecture) * allocation.threads / allocation.processes
            + SHUFFLE_BYTES_PER_PAIR * pairs * copies
            + _activation_bytes(architecture, recipe, 2 * recipe.batch_tokens)
        )
        passes = (2 if recipe.r_drop or recipe.glancing else 1) * architecture.decoder_rows
        operations = 6 * passes * architecture.parameters * recipe.updates * recipe.batch_tokens
        return Resources(memory * allocation.processes, allocation.seconds_for(operations))

    def estimate(self, sample: SampleRun) -> Cost:
        from halfpint.training import devices
        from halfpint.training.distributed import DistributedContext
        from halfpint.training.run import build_trainer
        from halfpint.training.timing import extrapolate_training, trial_training

        startup_seconds, stats, device = time.process_time(), sample.stats, devices.choose_device()
        threads = devices.configure_process(device, sample.threads)
        architecture, recipe = self.architecture(stats), self.recipe(stats)
        # The real run's shape and recipe are pinned, as the sample's size would give others.
        shape = {k: v for k, v in architecture.to_header().items() if k in Model.model_fields}
        training = trial_training(recipe, architecture.parameters, device, threads)
        finetune = self.settings.finetune and training
        pretrain = self.settings.pretrain and self.settings.pretrain.model_copy(
            update=dict(training)
        )
        settings = self.settings.model_copy(
            update={
                "model": Model(**shape),
                "train": training,
                "finetune": finetune,
                "pretrain": pretrain,
            }
        )
        started = time.perf_counter()
        files = Path(), self.start, Path("unused"), self.data_folder, self.teacher
        model, trainer = build_trainer(
            settings, *files, device=device, threads=threads, ranks=DistributedContext()
        )
        startup_seconds += time.perf_counter() - started
        model.save(self.output)

        validation_seconds = seconds_once_trained(
            model,
            lambda model: seconds_of(lambda: trainer.validator(model.tensors)),
            reverse=settings.role == "back_translation",
        )
        seconds, checkpoint_bytes = extrapolate_training(
            trainer,
            recipe,
            validation_seconds=validation_seconds * stats.valid_lines / len(validation_sources()),
            validates_start=self.start is not None and settings.start_translates,
            gpus=sample.gpus,
            budget_seconds=trial_seconds(self.plan),
        )
        pairs, copies = self.data_size(stats)
        backend = trainer.train_step.backend
        max_tokens = backend.replicas * (backend.preferred_tokens or recipe.batch_tokens)
        unmeasured_bytes = (
            SHUFFLE_BYTES_PER_PAIR * pairs * copies
            + _activation_bytes(architecture, recipe, min(max_tokens, recipe.batch_tokens))
            - _activation_bytes(architecture, recipe, min(max_tokens, trainer.recipe.batch_tokens))
        )
        return Cost(
            seconds=startup_seconds + seconds,
            memory_mb=peak_memory_mb() + unmeasured_bytes / 1e6,
            disk_bytes=checkpoint_bytes + size_of(self.output),
            model_bytes=size_of(self.output),
        )


@dataclass(frozen=True)
class TrainStudent(TrainingJob):
    """This job trains a student in fp32, or its baseline, which learns from no teacher."""

    student: str
    variant: Variant = FP32

    targets = ("student",)
    fixed_fields = ("variant",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        students = plan.config.students
        baselines = [cls(plan, name, BASELINE) for name in students if students[name].baseline]
        return [cls(plan, name) for name in students] + baselines

    @property
    def rule(self) -> str:
        return self.variant.rule

    @property
    def output(self) -> Path:
        return layout.model(self.student, self.variant)

    @property
    def checkpoint(self) -> Path:
        return layout.checkpoint(self.student, self.variant)

    @property
    def trial(self) -> Trial:
        return Trial(self.rule, self.student)

    @property
    def mix(self) -> MixCorpus:
        """Return the job that would mix this training's data. Fine-tunes share the fp32 one's."""
        return MixCorpus(
            self.plan, self.student, str(BASELINE if self.variant == BASELINE else FP32)
        )

    @property
    def data_folder(self) -> Path:
        return self.mix.output if self.mix.is_needed else layout.ENCODED

    @property
    def data(self) -> list[Path]:
        alignment = [self.data_folder / layout.ALIGNMENT] if self.mix.guided_alignment else []
        return super().data + alignment

    @property
    def vocabulary(self) -> Path:
        return self.mix.vocabulary

    @property
    def pretrained(self) -> Path | None:
        name = pretraining_name(self.config, f"students.{self.student}")
        return layout.pretrained(name) if name else None

    @property
    def start(self) -> Path | None:
        return self.pretrained or self.mix.start

    @property
    def teacher(self) -> Path | None:
        if not self.settings.word_level:
            return None
        return configured_teachers(self.config)["teacher"].model_file

    @property
    def settings(self) -> TrainSettings:
        student, is_baseline = self.config.students[self.student], self.variant == BASELINE
        augment, guided_alignment = self.mix.settings.augment, self.mix.guided_alignment
        return TrainSettings(
            revision=STAGE.revision,
            seed=self.config.seed,
            languages=self.config.languages.pair,
            both_directions=self.config.languages.both_directions,
            pretrained=bool(student.pretrain),
            model=student.model,
            train=Training(**self.mix.training.model_dump(exclude={"guided_alignment"})),
            adapting=bool(student.init_from and not student.prune),
            healing=bool(student.prune),
            word_level=0 if is_baseline else self.config.distill.word_level,
            guided_alignment=guided_alignment,
            # Only a model with an alignment gets a single masking, and so needs to record this.
            placeholders=bool(guided_alignment and augment and augment.placeholders),
        )

    @property
    def inputs(self) -> list[Path]:
        models = filter(None, [self.vocabulary, self.start, self.teacher])
        return [*self.data, layout.VALID_PAIRS, *dict.fromkeys(models)]

    def data_size(self, stats: CorpusStats) -> tuple[float, int]:
        return self.mix.size(stats)

    def architecture(self, stats: CorpusStats) -> Architecture:
        if (student := self.config.students[self.student]).init_from:
            return student.architecture_from(self.plan.parent_of(self.student).architecture)
        return super().architecture(stats)


class FinetuneStudent(TrainStudent):
    """This job continues the fp32 student's training with fake quantization."""

    targets = ("finetune",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        variants = variants_for(["qat"], plan.config.quantize.bits)
        return [cls(plan, name, variant) for variant in variants for name in plan.config.students]

    @property
    def start(self) -> Path:
        return layout.model(self.student, FP32)

    @property
    def distils_itself(self) -> bool:
        family = self.plan.family_of(self.student)
        return self.variant == QAT4 and "word_level" not in family.unsupported

    @property
    def teacher(self) -> Path | None:
        return self.start if self.distils_itself else super().teacher

    @property
    def settings(self) -> TrainSettings:
        changes: dict[str, object] = {"adapting": False, "finetune": self.config.finetune}
        if self.variant == QAT4:
            changes["bits"] = 4
        if self.distils_itself:
            changes["word_level"] = SELF_DISTILLATION_WEIGHT
        if self.variant == QAT8 and "bergamot" in self.config.targets_of(self.student):
            changes["scales"] = "tensor"
        return super().settings.model_copy(update=changes)


@dataclass(frozen=True)
class StudentJob(Job):
    """A student job reads a trained student. The later stages' jobs derive from this."""

    student: str

    @property
    def trial(self) -> Trial:
        return Trial("translate_test_set", self.student)  # One trial times them all.

    def decoding_resources(
        self, stats: CorpusStats, allocation: Allocation, *, of_parent: bool = False
    ) -> Resources:
        """Return what it takes to load the student and translate a test set a few times."""
        if of_parent:
            parameters = self.plan.parent_of(self.student).architecture.parameters
        else:
            parameters = TrainStudent(self.plan, self.student).architecture(stats).parameters
        lines = 4 * max(stats.test_lines, 1_000)
        operations = 2 * parameters * self.config.evaluate.beam * lines * stats.sentence_tokens
        return Resources(2 * BASE_BYTES + 30 * parameters, allocation.seconds_for(operations))


def training_checkpoints(plan: Plan) -> list[Path]:
    """Return the checkpoint of every training in the run: pre-training, teachers, then students."""
    students = plan.config.students
    teachers = configured_teachers(plan.config)
    checkpoints = list(map(layout.pretraining_checkpoint, pretrainings(plan.config)))
    for role, kind in teachers.items():
        if kind.pretrained_role == role:
            checkpoints.append(layout.teacher_pretraining_checkpoint(role))
        if kind.is_trained or kind.is_finetuned:
            members = range(2, 2 + len(kind.other_members))
            checkpoints.append(layout.teacher_checkpoint(role))
            checkpoints += (layout.member_checkpoint(role, number) for number in members)
    variants = [FP32, *variants_for(["qat"], plan.config.quantize.bits), BASELINE]
    return checkpoints + [
        layout.checkpoint(name, variant)
        for name, student in students.items()
        for variant in variants
        if student.baseline or variant != BASELINE
    ]


def trial_seconds(plan: Plan) -> float:
    """Return how long `halfpint estimate` may time one training's updates."""
    return ALL_TRIALS_SECONDS / len(training_checkpoints(plan))


def preflight(preflight: Preflight) -> None:
    choose_kernel("auto")  # It refuses a mistyped HALFPINT_TRAINING_KERNEL.
    check_families(preflight)
    if preflight.config.distill.word_level:
        _check_shared_vocabulary(preflight)


def _check_shared_vocabulary(preflight: Preflight) -> None:
    """Check that word-level distillation has one vocabulary for the teacher and each student."""
    vocabularies = {key: model.vocabulary.sha256 for key, model in preflight.models.items()}
    run_vocabulary = vocabularies.get("vocab.from", "learned")
    teacher_key = next(map(parent_key, preflight.config.parent_students), "teacher.path")
    teacher_vocabulary = vocabularies.get(teacher_key, run_vocabulary)
    for name, student in preflight.config.students.items():
        if vocabularies.get(parent_key(name), run_vocabulary) == teacher_vocabulary:
            continue
        if student.init_from:
            origin = "keeps the vocabulary of its init_from"
            remedy = "Use a teacher with that vocabulary (one of kind train follows vocab.from)"
        else:
            origin, remedy = "has the run's vocabulary", "Point vocab.from at the teacher's file"
        raise HalfpintError(
            "distill.word_level: it compares distributions over one vocabulary, but student "
            f"{name} {origin}, and the teacher has another. {remedy}, or remove this key."
        )


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, TrainSettings)
    parser.add_argument("--start", type=Path, metavar="FILE", help="default: random weights")
    parser.add_argument(
        "--data", type=Path, default=layout.ENCODED, metavar="DIR", help="tokenized pairs"
    )
    parser.add_argument("--teacher", type=Path, metavar="FILE", help="for word-level distillation")
    parser.add_argument("--checkpoint", type=Path, required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = parser.parse_args(argv)
    from halfpint.training.run import train  # Snakemake imports this module, and needs no torch.

    train(folder=Path(), **vars(args))


def _activation_floats(architecture: Architecture) -> int:
    """Return how many floats the layers save of each token, for the backward pass."""
    layers = (
        architecture.encoder_layers + 2 * architecture.decoder_layers * architecture.decoder_rows
    )
    return layers * (16 * architecture.width + 2 * architecture.feed_forward)


def _activation_bytes(architecture: Architecture, recipe: Recipe, batch_tokens: int) -> int:
    """Return the memory of one micro-batch's activations."""
    passes = 2 if recipe.r_drop else 1
    return (
        4 * passes * min(batch_tokens, recipe.micro_batch_tokens) * _activation_floats(architecture)
    )


def _thread_bytes(architecture: Architecture) -> int:
    """Return what each thread of the C++ backend holds: a gradient, and a micro-batch's tensors."""
    floats_per_token = (
        _activation_floats(architecture) + 3 * architecture.vocab_size * architecture.decoder_rows
    )
    return 4 * (architecture.parameters + preferred_tokens(architecture) * floats_per_token)


STAGE = Stage([TrainStudent, FinetuneStudent], revision=1, preflight=preflight)
