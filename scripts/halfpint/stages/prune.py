"""Cut a parent down to a student, which training then heals. Run it in a run's folder.

example:
  halfpint prune --settings '{"prune": {"vocab_size": 8000, "decoder_layers": 2}}' \\
      --parent parent.safetensors --pairs data/distilled/teacher.tsv.gz --output pruned.safetensors
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from pathlib import Path
from random import Random
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser, positive, protect_model
from halfpint.config.preflight import Preflight
from halfpint.config.pruning import Prune
from halfpint.config.section import Section
from halfpint.data.filters import Record
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import GIVEN, PRUNED
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import TORCH_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial
from halfpint.pruning.slicing import slice_model
from halfpint.pruning.vocabulary import count_pieces, min_vocab_size, trim_vocabulary
from halfpint.stages.corpus import reading_seconds, sample_pairs
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_tsv, size_of
from halfpint.utils.hardware import peak_memory_mb
from halfpint.utils.iterables import reservoir_sample
from halfpint.utils.logging import info
from halfpint.utils.memory import explaining_out_of_memory

SAMPLE_TOKENS = 8_000  # Importance is measured on this many target tokens,
TRIAL_TOKENS = 600  # and `halfpint estimate` times it on this many.
MAX_SENTENCE_TOKENS = 128


class PruneSettings(Section):
    seed: int = 1
    prune: Prune = Prune()
    is_healed: bool = True


@dataclass(frozen=True)
class PruneStudent(Job):
    student: str

    rule = PRUNED.rule
    targets = ("prune",)
    threads = 4
    identified_by = ("settings",)
    is_costly = True  # On another CPU it may choose otherwise, and so repeat the training.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, name) for name, student in plan.config.students.items() if student.prune]

    @property
    def output(self) -> Path:
        return layout.model(self.student, PRUNED)

    @property
    def trial(self) -> Trial:
        return Trial(self.rule, self.student)

    @property
    def settings(self) -> PruneSettings:
        student = self.config.students[self.student]
        return PruneSettings(
            seed=self.config.seed,
            prune=student.pruning or Prune(),
            is_healed=student.train.updates != 0,
        )

    @property
    def parent(self) -> Path:
        """Return the model to cut: the teacher if that is the parent, as it may be adapted."""
        if self.config.adapts_parent:
            return layout.trained_teacher("teacher")
        if self.config.parent_students:
            return layout.copied_teacher("teacher")
        return layout.model(self.student, GIVEN)

    @property
    def pairs(self) -> list[Path]:
        """Return the files of the pairs that the student will be trained on."""
        return [layout.TRAIN_PAIRS, *map(layout.distilled, self.config.distilled_roles)]

    @property
    def inputs(self) -> list[Path]:
        return [self.parent, *self.pairs]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        parent = self.plan.parent_of(self.student).architecture
        passes = 3 + parent.encoder_layers**2 + parent.decoder_layers**2
        seconds = allocation.seconds_for(parent.parameters * SAMPLE_TOKENS * passes)
        return Resources(
            TORCH_BYTES + 30 * parent.parameters, seconds + 4 * reading_seconds(self.plan)
        )

    def estimate(self, sample: SampleRun) -> Cost:
        import torch

        torch.set_num_threads(sample.threads)
        parent, pairs = ModelFile.load(self.parent).as_fp32(), [layout.TRAIN_PAIRS]
        startup_seconds, started = time.process_time(), time.perf_counter()
        trimmed = _trim(parent, self.settings.prune, pairs)
        trimming_seconds = time.perf_counter() - started
        _cut(trimmed, self.settings, pairs, TRIAL_TOKENS).save(self.output)
        cutting_seconds = time.perf_counter() - started - trimming_seconds
        lines = sample.stats.lines_to_translate("teacher")
        seconds = trimming_seconds * lines / sample_pairs()
        seconds += cutting_seconds * SAMPLE_TOKENS / TRIAL_TOKENS
        return Cost(startup_seconds + seconds, peak_memory_mb(), size_of(self.output))


def prune_model(parent: ModelFile, settings: PruneSettings, pairs: Sequence[Path]) -> ModelFile:
    """Return the parts of the parent that matter most to the pairs in these files."""
    if settings.is_healed:  # It learns one target, and engines that take raw text add no tag.
        parent = replace(parent, vocabulary=parent.vocabulary.with_tag(""))
    trimmed = _trim(parent.as_fp32(), settings.prune, pairs)
    student = _cut(trimmed, settings, pairs, SAMPLE_TOKENS)
    kept, before = student.architecture.parameters, parent.architecture.parameters
    info(f"kept {kept:,} of {before:,} parameters, with {len(student.vocabulary):,} pieces")
    return student


def _trim(parent: ModelFile, prune: Prune, pairs: Sequence[Path]) -> ModelFile:
    counts = count_pieces(parent.vocabulary, _read_pairs(pairs))
    if not counts.any():
        raise HalfpintError(
            f"there are no pairs to prune for, in {' or '.join(map(str, pairs))}. "
            "If every translation was dropped, look at the teacher's output."
        )
    info(f"the text uses {counts.any(axis=0).sum():,} of {len(parent.vocabulary):,} pieces")
    return trim_vocabulary(parent, counts, prune.vocab_size)


def _cut(
    parent: ModelFile, settings: PruneSettings, pairs: Sequence[Path], tokens: int
) -> ModelFile:
    """Cut layers, units and heads, by their importance on a sample of so many target tokens."""
    from halfpint.pruning.importance import ImportanceMeter  # Planning needs no torch.

    shape = replace(
        settings.prune.architecture(parent.architecture), vocab_size=len(parent.vocabulary)
    )
    if shape == parent.architecture:
        return replace(parent, selected_update=0)
    meter = ImportanceMeter(parent, _sample(parent.vocabulary, pairs, tokens, settings.seed))
    layers = {}
    for stack, count in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        layers[stack] = meter.choose_layers(stack, count)
        info(f"of the {stack}, it keeps layers {', '.join(str(i + 1) for i in layers[stack])}")
    return slice_model(parent, shape, layers, meter.taylor_scores())


def _sample(
    vocabulary: Vocabulary, files: Sequence[Path], tokens: int, seed: int
) -> list[tuple[list[int], list[int]]]:
    """Return the ids of random pairs that have about so many target tokens in all."""
    pairs = reservoir_sample(_read_pairs(files), tokens // 2, seed)
    Random(seed).shuffle(pairs)
    encoded = [
        (source[:MAX_SENTENCE_TOKENS], target[:MAX_SENTENCE_TOKENS])
        for source, target in vocabulary.encode_pairs(pairs)
    ]
    starts = accumulate((len(target) + 1 for _, target in encoded), initial=0)
    return [pair for pair, start in zip(encoded, starts, strict=False) if start < tokens]


def _read_pairs(files: Sequence[Path]) -> Iterator[Record]:
    return chain.from_iterable(map(read_tsv, files))


def pruned_architecture(prune: Prune, parent: ModelFile) -> Architecture:
    """Return the student's architecture, or raise `ValueError` if the parent cannot give it."""
    architecture, minimum = prune.architecture(parent.architecture), min_vocab_size(parent)
    if prune.vocab_size and prune.vocab_size < minimum:
        raise ValueError(
            f"vocab_size: the parent's characters and special pieces take {minimum:,}, and the "
            "student needs them to spell what the parent can. Give at least that"
        )
    return architecture


def preflight(preflight: Preflight) -> None:
    """Refuse a shape that its parent cannot be cut to."""
    for name, student in preflight.config.students.items():
        if student.pruning:
            family = preflight.parent_of(name).architecture.family
            family.require("prune", f"students.{name}.prune", "Remove this key")
            try:
                pruned_architecture(student.pruning, preflight.parent_of(name))
            except ValueError as error:
                raise HalfpintError(f"students.{name}.prune.{error}.") from None


@explaining_out_of_memory("pruning")
def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, PruneSettings)
    parser.add_argument("--parent", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--pairs", type=Path, nargs="+", required=True, metavar="FILE", help="a run's TSV files"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = parser.parse_args(argv)
    parent = ModelFile.load(args.parent)
    parent.architecture.family.require("prune", args.parent, "Choose another parent")
    protect_model(args.parent, args.output)
    try:
        pruned_architecture(args.settings.prune, parent)
    except ValueError as error:
        raise HalfpintError(f"--settings: prune.{error}.") from None
    import torch

    torch.set_num_threads(args.threads)
    prune_model(parent, args.settings, args.pairs).save(args.output)


STAGE = Stage([PruneStudent], revision=1, preflight=preflight)
