"""Download, describe, fine-tune, check, test or time a teacher. Run it in a run's folder.

`describe` must come before the last three.

example:
  halfpint teacher describe --settings '{"languages": {"source": "en", "target": "de"},
      "teacher": {"kind": "huggingface", "name": "google-t5/t5-small"}}'
"""

import time
from abc import abstractmethod
from argparse import ArgumentParser
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.preflight import Preflight
from halfpint.config.pretraining import pretraining_name
from halfpint.config.teachers import TeacherSettings
from halfpint.config.training import Model, TrainSettings
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import GivenModel, Plan
from halfpint.pipeline.resources import TORCH_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import (
    Cost,
    SampleRun,
    Trial,
    seconds_once_trained,
    validation_sources,
)
from halfpint.stages import train
from halfpint.teachers.base import Teacher, TeacherKind
from halfpint.teachers.check import TRIAL_LINES, check_teacher
from halfpint.teachers.halfpint_model import HalfpintModel, TrainedKind
from halfpint.teachers.huggingface import TRAINING_BYTES_PER_PARAMETER, HuggingFaceKind
from halfpint.teachers.journal import predates_checks
from halfpint.teachers.kinds import configured_teachers, teacher_kind
from halfpint.teachers.speed import Speed, probe_speed, time_teacher
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import (
    read_lines,
    read_tsv,
    sorted_json,
    write_json,
    write_lines,
)
from halfpint.utils.hardware import peak_memory_mb
from halfpint.utils.logging import info, warn
from halfpint.utils.preemption import STOPPED, stopping_on_sigterm
from halfpint.utils.timing import seconds_of

if TYPE_CHECKING:
    from halfpint.teachers.huggingface.training import TeacherTraining

DECODING_THREADS = 4
MEMBER_SEED_STRIDE = 1_000_003


@dataclass(frozen=True)
class TeacherJob(Job):
    """A teacher job works with the teacher or with the back-translation model."""

    role: Role

    @property
    def kind(self) -> TeacherKind[Any]:
        return configured_teachers(self.config)[self.role]

    @property
    def teacher_settings(self) -> TeacherSettings:
        return self.kind.settings

    @property
    def model_file(self) -> Path | None:
        return self.kind.model_file

    @property
    def teacher_files(self) -> list[Path]:
        """Return the files to wait for. The card stands for a fine-tuned model's folder."""
        return [
            layout.teacher_card(self.role),
            *filter(None, [self.model_file]),
            *self.kind.other_members,
        ]

    @property
    def downloads(self) -> list[Path]:
        return [layout.teacher_download(self.role)] if self.kind.needs_download else []

    @property
    def user_files(self) -> dict[str, str]:
        """Return the files of a Hugging Face folder, which is not copied into the run."""
        return self.plan.user_files.get(f"{self.role}.name", {})

    @property
    def decoding(self) -> str:
        engine = self.plan.engine if self.model_file else "auto"
        return f"--engine {engine} --beam {self.config.beam(self.role)}"

    @property
    def identity(self) -> str:
        """Return what the teacher's card depends on, with checksums in place of paths."""
        return self.identity_without()

    def identity_without(self, *keys: str) -> str:
        settings = self.kind.identity(self.plan.model_checksums)
        teacher = {key: value for key, value in settings.items() if key not in keys}
        seed = self.config.seed if isinstance(self, HuggingFaceTraining) else None
        return sorted_json([teacher, self.config.languages.pair.model_dump(), seed, self.revision])

    @property
    def pretrained(self) -> list[Path]:
        """Return the folder that its continued pre-training writes, if it has any."""
        role = self.kind.pretrained_role
        return [layout.pretrained_teacher(role)] if role else []

    @property
    def trial(self) -> Trial:
        return Trial("translate_shard", self.role)  # One trial loads the teacher for all its jobs.

    def decoding_resources(
        self, lines: float, stats: CorpusStats, allocation: Allocation
    ) -> Resources:
        """Return what it takes to load the teacher and translate so many lines."""
        if self.role == "teacher" and (parent := self.plan.teaching_parent):
            parameters = parent.architecture.parameters
        elif isinstance(self.kind, TrainedKind):
            architecture = TrainTeacher(self.plan, self.kind.owning_role).architecture(stats)
            parameters = architecture.parameters * self.kind.config.ensemble
        else:
            parameters = self.kind.parameters()
        operations = 2 * parameters * self.config.beam(self.role) * lines * stats.sentence_tokens
        memory = TORCH_BYTES + 15 * parameters + 100 * lines
        return Resources(memory, allocation.seconds_for(operations))


@dataclass(frozen=True)
class TrainTeacher(train.TrainingJob):
    """This job trains a teacher, or adapts a parent, with the train stage's command."""

    role: Role

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [cls(plan, role) for role, kind in teachers.items() if kind.is_trained]

    @property
    def rule(self) -> str:
        return f"train_{self.role}"

    @property
    def output(self) -> Path:
        return layout.trained_teacher(self.role)

    @property
    def checkpoint(self) -> Path:
        return layout.teacher_checkpoint(self.role)

    @property
    def parent(self) -> GivenModel | None:
        return self.plan.teaching_parent if self.role == "teacher" else None

    @property
    def start(self) -> Path | None:
        if pretraining := pretraining_name(self.config, self.role):
            return layout.pretrained(pretraining)
        return layout.copied_teacher(self.role) if self.parent else None

    @property
    def data_folder(self) -> Path:
        if self.config.teacher_goes_both_ways:
            return layout.ENCODED_BOTH_WAYS
        return layout.ENCODED_FOR_PARENT if self.parent else layout.ENCODED

    @property
    def vocabulary(self) -> Path:
        return self.start or layout.VOCABULARY

    @property
    def inputs(self) -> list[Path]:
        return [*self.data, self.vocabulary, layout.VALID_PAIRS]

    @property
    def name(self) -> str:
        return self.rule

    @property
    def trial(self) -> Trial:
        return Trial(self.rule, self.role)

    @property
    def settings(self) -> TrainSettings:
        teacher = configured_teachers(self.config)[self.role].config
        return TrainSettings(
            revision=train.STAGE.revision,
            seed=self.config.seed,
            role=self.role,
            languages=self.config.languages_of(self.role),
            model=Model() if self.parent else teacher.model,
            train=teacher.training if self.parent else teacher.train,
            both_directions=self.config.teacher_goes_both_ways,
            pretrained=bool(pretraining_name(self.config, self.role)),
            adapting=bool(self.parent),
        )

    def data_size(self, stats: CorpusStats) -> tuple[float, int]:
        return stats.weighted_pairs * (2 if self.config.teacher_goes_both_ways else 1), 1

    def architecture(self, stats: CorpusStats) -> Architecture:
        return self.parent.architecture if self.parent else super().architecture(stats)


@dataclass(frozen=True)
class TrainEnsembleMember(TrainTeacher):
    """This job trains an ensemble's second or later model, which differs only in its seed."""

    member: int

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [
            cls(plan, role, number)
            for role, kind in teachers.items()
            for number, _ in enumerate(kind.other_members, start=2)
            if kind.is_trained
        ]

    @property
    def rule(self) -> str:
        return "train_ensemble_member"

    @property
    def output(self) -> Path:
        return layout.ensemble_member(self.role, self.member)

    @property
    def checkpoint(self) -> Path:
        return layout.member_checkpoint(self.role, self.member)

    @property
    def name(self) -> str:
        return f"train_{self.role}.member{self.member}"

    @property
    def trial(self) -> Trial:
        return TrainTeacher(self.plan, self.role).trial

    @property
    def settings(self) -> TrainSettings:
        # Runs with neighbouring seeds then share no member.
        seed = self.config.seed + MEMBER_SEED_STRIDE * (int(self.member) - 1)
        return super().settings.model_copy(update={"seed": seed})


class DownloadTeacher(TeacherJob):
    """This job fetches a teacher where Snakemake runs, as a cluster's nodes may be offline."""

    rule = "download_teacher"
    identified_by = ("identity",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [cls(plan, role) for role, kind in teachers.items() if kind.needs_download]

    @property
    def output(self) -> Path:
        return layout.teacher_download(self.role)

    @property
    def inputs(self) -> list[Path]:
        return []

    @property
    def name(self) -> str:
        return f"download_{self.role}"

    @property
    def identity(self) -> str:
        keys = self.kind.identity(self.plan.model_checksums)
        return sorted_json({self.role: {key: keys.get(key) for key in ("name", "revision")}})

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(TORCH_BYTES)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)  # This downloads it, once and for all.
        return Cost(profile.startup_seconds, profile.memory_mb)


class DescribeTeacher(TeacherJob):
    """This job loads a teacher early, so that a wrong name or language shows at once."""

    rule = "describe_teacher"
    targets = ("teacher",)
    identified_by = ("identity",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [cls(plan, role) for role, kind in teachers.items() if not kind.is_finetuned]

    @classmethod
    def is_local(cls, plan: Plan) -> bool:
        return all(kind.describes_quickly for kind in configured_teachers(plan.config).values())

    @property
    def output(self) -> Path:
        return layout.teacher_card(self.role)

    @property
    def inputs(self) -> list[Path]:
        return [*filter(None, [self.model_file]), *self.kind.other_members, *self.pretrained]

    @property
    def name(self) -> str:
        return f"describe_{self.role}"

    @property
    def checks(self) -> list[Path]:
        return self.downloads

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(0, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)
        return Cost(profile.startup_seconds, profile.memory_mb)


class HuggingFaceTraining(TeacherJob):
    """Such a job trains a Hugging Face teacher further."""

    threads, uses_gpu = train.THREADS, True
    identified_by = ("identity",)
    is_costly = True

    @property
    @abstractmethod
    def checkpoint(self) -> Path: ...

    @abstractmethod
    def sentences(self, stats: CorpusStats) -> float:
        """Return the number of pairs or lines in an epoch."""

    @property
    def trial(self) -> Trial:
        return Trial(self.rule, self.role)

    @property
    def kept_files(self) -> list[Path]:
        return [layout.metrics(self.checkpoint)]

    @property
    def checks(self) -> list[Path]:
        return self.downloads

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        parameters = self.kind.parameters()
        operations = 12 * parameters * self.sentences(stats) * stats.sentence_tokens
        memory = (TORCH_BYTES + TRAINING_BYTES_PER_PARAMETER * parameters) * allocation.processes
        return Resources(memory, allocation.seconds_for(operations))

    def estimate_training(self, sample: SampleRun, task: "type[TeacherTraining]") -> Cost:
        from halfpint.training.distributed import DistributedContext
        from halfpint.training.timing import extrapolate_training, trial_training

        training = task(HuggingFaceKind(self.teacher_settings), Path(), sample.threads)
        model, corpus, startup_seconds = training.model, training.data.corpus, time.process_time()
        tokens = corpus.target_tokens / len(corpus) * self.sentences(sample.stats)
        recipe = training.recipe(training.section, round(tokens))
        validation_seconds = training.validation_seconds(sample.stats.valid_lines)
        parameters = model.inner.num_parameters()
        section = trial_training(recipe, parameters, model.inner.device, model.threads)
        seconds, checkpoint_bytes = extrapolate_training(
            training.trainer(section, self.checkpoint, DistributedContext()),
            recipe,
            validation_seconds=validation_seconds,
            validates_start=True,
            gpus=sample.gpus,
            budget_seconds=train.trial_seconds(self.plan),
        )
        if self.output in self.pretrained:  # The later trials start from it.
            training.save(self.output, selected_update=0)
        return Cost(startup_seconds + seconds, peak_memory_mb(), checkpoint_bytes + 4 * parameters)


class FinetuneTeacher(HuggingFaceTraining):
    """This job fine-tunes a pretrained teacher on the parallel corpus, and describes the result."""

    rule = "finetune_teacher"
    targets = ("teacher",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        teachers = configured_teachers(plan.config)
        return [cls(plan, role) for role, kind in teachers.items() if kind.is_finetuned]

    @property
    def output(self) -> Path:
        return layout.teacher_card(self.role)

    @property
    def checkpoint(self) -> Path:
        return layout.teacher_checkpoint(self.role)

    @property
    def inputs(self) -> list[Path]:
        return [layout.TRAIN_PAIRS, layout.VALID_PAIRS, *self.plan.weights_file, *self.pretrained]

    @property
    def outputs(self) -> list[Path]:
        return [self.output, layout.finetuned_teacher(self.role)]

    @property
    def name(self) -> str:
        return f"finetune_{self.role}"

    def sentences(self, stats: CorpusStats) -> float:
        return stats.weighted_pairs

    def estimate(self, sample: SampleRun) -> Cost:
        from halfpint.teachers.huggingface.finetuning import Finetuning

        return self.estimate_training(sample, Finetuning)


class CheckTeacher(TeacherJob):
    """This job has a teacher translate a few validation lines, before it is given the corpus."""

    rule = "check_teacher"
    identified_by = ("decoding",)
    threads, uses_gpu = DECODING_THREADS, True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        jobs = (cls(plan, role) for role in plan.config.distilled_roles)
        return [job for job in jobs if job.kind.config.check]

    @property
    def output(self) -> Path:
        return layout.teacher_check(self.role)

    @property
    def lines(self) -> Path:
        """Return the validation set, or its sources if the teacher is to write its references."""
        has_references = layout.VALID_SOURCES not in self.config.data.missing_references
        return layout.VALID_PAIRS if has_references else layout.VALID_SOURCES

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, self.lines]

    @property
    def name(self) -> str:
        return f"check_{self.role}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(TRIAL_LINES, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)
        seconds = profile.speed.seconds_for(TRIAL_LINES, TRIAL_LINES)
        return Cost(profile.startup_seconds + seconds, profile.memory_mb)


class TeacherProfile(NamedTuple):
    startup_seconds: float  # Mostly imports, which every job pays for.
    speed: Speed
    threads: int
    memory_mb: float


@cache
def profile_teacher(sample: SampleRun, role: Role) -> TeacherProfile:
    """Load a teacher in the sample run, and measure how fast it translates."""
    config = sample.plan.config
    kind, beam, reverse = configured_teachers(config)[role], config.beam(role), role != "teacher"
    kind.describe(Path()).save(Path(), role)
    teacher = kind.load(Path(), sample.threads, gpu=True)
    startup_seconds, lines = time.process_time(), validation_sources(reverse=reverse)

    def time_decoding(model: ModelFile) -> float:
        others = [model] * len(kind.other_members)
        untrained = HalfpintModel(model, "auto", sample.threads, gpu=True, others=others)
        return seconds_of(lambda: untrained.n_best(lines, beam))

    if isinstance(kind, TrainedKind):
        model = ModelFile.load(kind.model_file)
        per_line = seconds_once_trained(model, time_decoding, reverse=reverse) / len(lines)
        # A single line uses one thread, and shares its batch with no other.
        speed = Speed(2 * sample.threads * per_line, per_line)
    else:
        speed = probe_speed(teacher, lines, beam)
    return TeacherProfile(startup_seconds, speed, teacher.threads, teacher.peak_memory_mb())


def preflight(preflight: Preflight) -> None:
    for kind in configured_teachers(preflight.config).values():
        kind.preflight(preflight)


@stopping_on_sigterm(lambda: HalfpintError(STOPPED))
def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    kind = teacher_kind(args.settings)
    if args.action == "download":
        kind.download(Path())
    elif args.action == "describe":
        card = kind.prepare(Path(), args.threads)
        card.save(Path(), kind.role)
        info(f"{kind.role}: {card.name}")
    elif args.action == "check":
        teacher = kind.load(Path(), args.threads, gpu=True, engine=args.engine)
        _check(kind, teacher, args.input, args.beam)
    elif args.action == "translate":
        teacher = kind.load(Path(), args.threads, gpu=True, engine=args.engine)
        write_lines(args.output, kind.translate(teacher, read_lines(args.input), args.beam))
    else:
        teacher = kind.load(Path(), 1, gpu=False, engine=args.engine)
        lines = list(islice(filter(None, chain(*map(read_lines, args.input))), kind.timed_lines))
        latency_sentences = min(args.latency_sentences, kind.timed_lines // 4)
        write_json(args.output, time_teacher(teacher, lines, args.beam, latency_sentences))


def _check(kind: TeacherKind[Any], teacher: Teacher, lines: Path, beam: int) -> None:
    pairs = read_tsv(lines, reverse=kind.role == "back_translation")
    try:
        trial = check_teacher(
            teacher, pairs, kind.role, beam, states_languages=bool(kind.model_file)
        )
    except HalfpintError as error:
        if not predates_checks(Path().glob(str(layout.shard_journal(kind.role, "*")))):
            raise
        # An older run keeps the translations that it has. A shard that needs more raises this.
        write_json(layout.teacher_check(kind.role), {"error": str(error)})
        warn(f"only this teacher's existing translations can be used. {error}")
    else:
        write_json(layout.teacher_check(kind.role), {"lines": [line._asdict() for line in trial]})
        info(f"it translated {len(trial)} validation lines, as in: {trial[0].translation[:60]}")


def _parser() -> ArgumentParser:
    parser = command_parser(__name__, __doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    download = actions.add_parser("download", help="fetch it from the hub")
    describe = actions.add_parser("describe", help="fine-tune it if asked, and write its card")
    check = actions.add_parser("check", help="fail unless it translates a few validation lines")
    check.add_argument(
        "--input", type=Path, default=layout.VALID_PAIRS, metavar="FILE", help="pairs, or sources"
    )
    translate = actions.add_parser("translate", help="translate a test set")
    translate.add_argument("--input", type=Path, required=True, metavar="FILE")
    measure = actions.add_parser("time", help="measure throughput and latency on one CPU thread")
    measure.add_argument("--input", type=Path, nargs="+", required=True, metavar="FILE")
    measure.add_argument("--latency-sentences", type=positive, default=200, metavar="N")
    for action in (download, describe, check, translate, measure):
        add_settings(action, TeacherSettings)
    for action in (describe, check, translate):
        action.add_argument("--threads", type=positive, default=1, metavar="N")
    for action in (check, translate, measure):
        action.add_argument("--engine", default="auto", help="for a halfpint model")
        action.add_argument("--beam", type=positive, default=1, metavar="N")
    for action in (translate, measure):
        action.add_argument("--output", type=Path, required=True, metavar="FILE")
    return parser


STAGE = Stage(
    [
        TrainTeacher,
        TrainEnsembleMember,
        DownloadTeacher,
        FinetuneTeacher,
        DescribeTeacher,
        CheckTeacher,
    ],
    revision=1,
    preflight=preflight,
)
