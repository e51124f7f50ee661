"""Mix, augment and tokenize one student's training data. Run it in a run's folder.

example:
  halfpint mix --settings '{"roles": ["teacher"], "augment": {}}' --output data/mixed/trial
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, starmap
from pathlib import Path
from random import Random
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config import defaults
from halfpint.config.distillation import Augment
from halfpint.config.section import Section
from halfpint.config.training import StudentTraining
from halfpint.data.augmentation import Augmenter
from halfpint.data.dataset import write_encoded
from halfpint.data.filters import Record
from halfpint.data.weights import pair_weights, read_weight_runs, sampling_factors, weighted_size
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import BASELINE, FP32, GIVEN, PRUNED
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial, measure_command
from halfpint.stages.corpus import DATA_TRIAL, reading_seconds, sample_pairs
from halfpint.utils.files import read_json, read_tsv, write_bytes, write_json
from halfpint.utils.iterables import reservoir_sample
from halfpint.utils.logging import info

ALIGNMENT_PAIRS = 50_000  # Augmentation learns its word alignment from a sample of this size.


class MixSettings(Section):
    seed: int = 1
    roles: list[Role] = []
    """These teachers' translations join the references."""
    shares: dict[str, float] = {}
    """The share of `references` or of a role in the mix. A part without one occurs once."""
    augment: Augment | None = None
    both_directions: bool = False
    """Whether the reverse direction gets a mix too. Each source then starts with a target tag."""


@dataclass(frozen=True)
class MixCorpus(Job):
    student: str
    stage: str  # The variant that trains on it. A baseline's mix has no teacher's output.

    rule = "mix_corpus"
    identified_by = ("settings",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [job for job in cls.candidates(plan) if job.is_needed]

    @classmethod
    def candidates(cls, plan: Plan) -> list[Self]:
        """Return a job for each student and baseline, whether or not it needs a mix."""
        return [
            cls(plan, name, variant.name)
            for name, student in plan.config.students.items()
            for variant in ([FP32, BASELINE] if student.baseline else [FP32])
        ]

    @property
    def training(self) -> StudentTraining:
        student = self.config.students[self.student]
        return student.baseline_training if self.stage == BASELINE.name else student.train

    @property
    def guided_alignment(self) -> float:
        return self.plan.guided_alignment(self.student, self.training)

    @property
    def is_needed(self) -> bool:
        """Return whether the student's data differs from the run's encoded corpus."""
        student = self.config.students[self.student]
        has_tags = self.config.languages.both_directions
        return bool(student.augment or student.init_from or self.has_teachers or has_tags)

    @property
    def has_teachers(self) -> bool:
        return bool(self.config.teachers) and self.stage != BASELINE.name

    @property
    def output(self) -> Path:
        return layout.mixed(self.student, self.stage)

    @property
    def start(self) -> Path | None:
        """Return the run's copy of the student's `init_from`, or what pruning left of that."""
        student = self.config.students[self.student]
        return student.init_from and layout.model(self.student, PRUNED if student.prune else GIVEN)

    @property
    def trial(self) -> Trial:
        is_pruned = self.config.students[self.student].prune
        return Trial(PRUNED.rule, self.student) if is_pruned else DATA_TRIAL

    @property
    def start_option(self) -> list[str | Path]:
        return ["--start", self.start] if self.start else []

    @property
    def vocabulary(self) -> Path:
        return self.start or layout.VOCABULARY

    @property
    def translations(self) -> list[Path]:
        files = layout.distilled, layout.distilled_counts
        return [file(role) for role in self.settings.roles for file in files]

    @property
    def settings(self) -> MixSettings:
        return MixSettings(
            seed=self.config.seed,
            roles=self.config.distilled_roles if self.has_teachers else [],
            shares=self.config.distill.shares if self.has_teachers else {},
            augment=self.plan.augmentation(self.student),
            both_directions=self.config.languages.both_directions,
        )

    @property
    def inputs(self) -> list[Path]:
        return [layout.TRAIN_PAIRS, layout.CLEANING, self.vocabulary, *self.translations]

    @property
    def outputs(self) -> list[Path]:
        return [self.output / name for name in layout.MIXED_FILES]

    def size(self, stats: CorpusStats) -> tuple[float, int]:
        """Predict the pairs in one copy of the mix, and the number of augmented copies."""
        settings = self.settings
        all_sizes = {
            "references": stats.weighted_pairs,
            "teacher": stats.weighted_pairs + stats.source_lines,
            "back_translation": stats.weighted_pairs * settings.both_directions
            + stats.target_lines,
        }
        # A part has no pairs if `stats` dates from before it was added to the config.
        sizes = {part: max(1, all_sizes[part]) for part in ("references", *settings.roles)}
        if not self.config.data.train:
            del sizes["references"]
        return _pairs_and_copies(sizes, settings)

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        pairs, copies = self.size(stats)
        seconds = 2 * reading_seconds(self.plan) * pairs * copies / stats.pairs
        return Resources(2 * BASE_BYTES + 2 * pairs * copies, seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        augment = self.settings.augment
        one_copy = MixSettings(
            augment=augment and augment.model_copy(update={"copies": 1}),
            both_directions=self.settings.both_directions,
        )
        options = ["--settings", one_copy, *self.start_option, "--output", self.output]
        cost = measure_command("mix", *options, output=self.output)
        pairs, copies = self.size(sample.stats)
        mixed_pairs = read_json(self.output / layout.MIX)["pairs"]["references"]
        return cost.scaled(pairs * copies / mixed_pairs)


class EncodeForTeacher(Job):
    """Such a job tokenizes the parallel corpus otherwise than the encode stage, for a teacher."""

    trial = DATA_TRIAL
    identified_by = ("settings",)
    start: Path | None = None  # The model whose vocabulary replaces the run's.

    @property
    def settings(self) -> MixSettings:
        return MixSettings(
            seed=self.config.seed, both_directions=self.config.languages.both_directions
        )

    @property
    def start_option(self) -> list[str | Path]:
        return ["--start", self.start] if self.start else []

    @property
    def inputs(self) -> list[Path]:
        return [layout.TRAIN_PAIRS, layout.CLEANING, self.start or layout.VOCABULARY]

    @property
    def outputs(self) -> list[Path]:
        return [self.output / name for name in layout.MIXED_FILES]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        pairs, _ = _pairs_and_copies({"references": stats.weighted_pairs}, self.settings)
        seconds = 2 * reading_seconds(self.plan) * pairs / stats.pairs
        return Resources(2 * BASE_BYTES + 2 * pairs, seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        options = ["--settings", self.settings, *self.start_option, "--output", self.output]
        cost = measure_command("mix", *options, output=self.output)
        return cost.scaled(sample.stats.pairs / sample_pairs())


class EncodeForParent(EncodeForTeacher):
    """This job uses the parent's vocabulary, for the parent to be adapted on the corpus."""

    rule = "encode_for_parent"
    output = layout.ENCODED_FOR_PARENT
    start = layout.copied_teacher("teacher")

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if plan.config.adapts_parent else []


class EncodeBothWays(EncodeForTeacher):
    """This job writes each pair in both directions, for a bidirectional teacher."""

    rule = "encode_both_ways"
    output = layout.ENCODED_BOTH_WAYS

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        config = plan.config
        return (
            [cls(plan)] if config.teacher_goes_both_ways and config.teacher.kind == "train" else []
        )


def mix_corpus(settings: MixSettings, vocabulary: Vocabulary, folder: Path, output: Path) -> None:
    """Write the references and the teachers' translations, in their shares, as token ids."""
    files = {"references": folder / layout.TRAIN_PAIRS}
    weight_runs = {"references": read_weight_runs(folder / layout.CLEANING)}
    for role in settings.roles:
        files[role] = folder / layout.distilled(role)
        weight_runs[role] = read_weight_runs(folder / layout.distilled_counts(role))
    sizes = {part: weighted_size(runs) for part, runs in weight_runs.items()}
    _, copies = _pairs_and_copies(sizes, settings)
    random = Random(f"mix {settings.seed}")
    term_endings: list[list[tuple[str, str]] | None] = []  # For each direction.
    counts, is_augmented = Counter(dict.fromkeys(files, 0)), bytearray()

    def one_copy(reverse: bool) -> Iterator[tuple[str, Record]]:
        for part, factor in _factors(sizes, settings.shares, reverse=reverse).items():
            weights = pair_weights(weight_runs[part])
            for pair, weight in zip(read_tsv(files[part], reverse=reverse), weights, strict=True):
                for _ in range(int(factor * weight + random.random())):  # Stochastic rounding.
                    yield part, pair

    def encoded_pairs(
        vocabulary: Vocabulary, reverse: bool
    ) -> Iterator[tuple[list[int], list[int]]]:
        augmenter = None
        if settings.augment:
            pairs = (pair for _, pair in one_copy(reverse))
            sample = reservoir_sample(pairs, ALIGNMENT_PAIRS, settings.seed)
            augmenter = Augmenter(settings.augment, vocabulary, sample, settings.seed)
        for part, pair in (entry for _ in range(copies) for entry in one_copy(reverse)):
            text = augmenter.augment_text(pair) if augmenter else pair
            source, target = vocabulary.encode(text[0]), vocabulary.target.encode(text[1])
            resegmented = augmenter.sample_subwords(source) if augmenter else source
            counts[part] += 1
            is_augmented.append(text != pair or resegmented != source)
            yield vocabulary.source_prefix + resegmented, target
        term_endings.append(augmenter.term_endings if augmenter else None)

    directions = [(vocabulary, False)]
    if settings.both_directions:
        to_source, to_target = map(vocabulary.with_tag, vocabulary.target_tags().values())
        directions = [(to_target, False), (to_source, True)]
    write_encoded(output, chain.from_iterable(starmap(encoded_pairs, directions)))
    write_bytes(output / layout.AUGMENTED, bytes(is_augmented))
    facts: dict[str, object] = {"copies": copies, "pairs": counts}
    if None not in term_endings:
        facts["term_endings"] = sorted(set(chain.from_iterable(filter(None, term_endings))))
    elif settings.augment and settings.augment.terms:
        info("too few pairs got an inline term, so the student will not inflect a glossary's terms")
    write_json(output / layout.MIX, facts)
    parts = ", ".join(f"{part} {count:,}" for part, count in counts.items())
    augmented = f"copies: {copies}; augmented: {sum(is_augmented):,}"
    info(f"encoded {counts.total():,} pairs ({parts}); {augmented}")


def load_vocabulary(start: Path | None) -> Vocabulary:
    """Return the vocabulary of the model that a training starts from, or else the run's."""
    return ModelFile.load(start).vocabulary if start else Vocabulary(layout.VOCABULARY.read_bytes())


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, MixSettings)
    parser.add_argument(
        "--start", type=Path, metavar="FILE", help="a model whose vocabulary replaces the run's"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(argv)
    mix_corpus(args.settings, load_vocabulary(args.start), Path(), args.output)


def _factors(
    sizes: Mapping[str, float], shares: Mapping[str, float], *, reverse: bool
) -> dict[str, float]:
    """Return one direction's factors. In reverse, the teacher's are the back-translations."""
    if reverse:
        shares = {
            "teacher" if part == "back_translation" else part: x for part, x in shares.items()
        }
    return sampling_factors(sizes, shares)


def _pairs_and_copies(sizes: Mapping[str, float], settings: MixSettings) -> tuple[float, int]:
    pairs = sum(
        factor * sizes[part]
        for reverse in ([False, True] if settings.both_directions else [False])
        for part, factor in _factors(sizes, settings.shares, reverse=reverse).items()
    )
    if not settings.augment:
        return pairs, 1
    return pairs, settings.augment.copies or defaults.augmentation_copies(pairs)


STAGE = Stage([EncodeForParent, EncodeBothWays, MixCorpus], revision=1)
