"""Tokenize the training pairs into data/encoded/. Run it in a run's folder.

With --shards, call it with --shard N for each, and then once without, to join them.

example:
  halfpint encode
"""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import command_parser, positive
from halfpint.data.block_gzip import BLOCK_LINES, read_blocks
from halfpint.data.dataset import EncodedCorpus, write_encoded
from halfpint.data.weights import read_weight_runs, repeat_by_weight
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.corpus import DATA_TRIAL, CleanCorpus, reading_seconds
from halfpint.stages.teacher import TrainTeacher
from halfpint.stages.train import TrainStudent
from halfpint.utils.files import atomic_folder, atomic_write, read_json, read_lines
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info

TOKENIZER_BATCH_PAIRS = 1_000
LENGTHS_BYTES_PER_PAIR = 8  # On disk: two 32-bit lengths.


class EncodeJob(Job):
    trial = DATA_TRIAL

    def encoding_seconds(self, stats: CorpusStats) -> float:
        return reading_seconds(self.plan) * stats.weighted_pairs / stats.pairs / self.plan.shards


@dataclass(frozen=True)
class EncodeShard(EncodeJob):
    shard: int

    rule = "encode_shard"
    identified_by = ("identity",)
    is_temporary = True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        is_sharded = plan.shards > 1 and _is_trained_on(plan)
        return [cls(plan, shard + 1) for shard in range(plan.shards) if is_sharded]

    @property
    def output(self) -> Path:
        return layout.encoded_shard(self.shard)

    @property
    def identity(self) -> str:
        """Return what stands for the corpus, which every shard's job would otherwise hash."""
        return CleanCorpus(self.plan).identity

    @property
    def inputs(self) -> list[Path]:
        return [layout.CLEANING, layout.VOCABULARY]

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.shard}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES, self.encoding_seconds(stats))

    def estimate(self, sample: SampleRun) -> Cost:
        return _estimate_encoding(sample).scaled(1 / self.plan.shards)


class EncodeCorpus(EncodeJob):
    """This job tokenizes a small corpus whole, or joins a large one's shards."""

    rule = "encode_corpus"
    output = layout.ENCODED / layout.IDS

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if _is_trained_on(plan) else []

    @property
    def shards(self) -> list[Path]:
        return [layout.encoded_shard(shard + 1) for shard in range(self.plan.shards)]

    @property
    def inputs(self) -> list[Path]:
        if self.plan.shards > 1:
            return [layout.TRAIN_PAIRS, *self.shards]
        return [layout.TRAIN_PAIRS, layout.VOCABULARY, *self.plan.weights_file]

    @property
    def outputs(self) -> list[Path]:
        return [layout.ENCODED / name for name in layout.ENCODED_FILES]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES + 30 * stats.weighted_pairs, self.encoding_seconds(stats))

    def estimate(self, sample: SampleRun) -> Cost:
        cost = _estimate_encoding(sample)
        return cost._replace(seconds=cost.scaled(0).seconds) if self.plan.shards > 1 else cost


def encode_corpus(folder: Path) -> None:
    _encode(folder, read_lines(folder / layout.TRAIN_PAIRS), 0, folder / layout.ENCODED)
    _log_size(folder)


def encode_shard(folder: Path, shard: int, shards: int) -> None:
    """Tokenize this shard's share of the corpus's gzip blocks."""
    offsets = read_json(folder / layout.CLEANING)["block_offsets"]
    start, end = ((len(offsets) - 1) * number // shards for number in (shard - 1, shard))
    lines = read_blocks(folder / layout.TRAIN_PAIRS, offsets[start : end + 1])
    with atomic_folder(folder / layout.encoded_shard(shard)) as output:
        _encode(folder, lines, start * BLOCK_LINES, output)


def join_encoded(folder: Path, shards: int) -> None:
    for name in layout.ENCODED_FILES:
        with atomic_write(folder / layout.ENCODED / name) as joined:
            for shard in range(1, shards + 1):
                with (folder / layout.encoded_shard(shard) / name).open("rb") as part:
                    shutil.copyfileobj(part, joined)
    _log_size(folder)


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--shards", type=positive, default=1, metavar="N")
    parser.add_argument("--shard", type=positive, metavar="N")
    args = parser.parse_args(argv)
    if args.shard:
        encode_shard(Path(), args.shard, args.shards)
    elif args.shards > 1:
        join_encoded(Path(), args.shards)
    else:
        encode_corpus(Path())


def _is_trained_on(plan: Plan) -> bool:
    """Return whether any training reads the plain corpus. The others read their own mix."""
    trainings = [*TrainTeacher.planned(plan), *TrainStudent.planned(plan)]
    return any(job.data_folder == layout.ENCODED for job in trainings)


def _encode(folder: Path, lines: Iterable[str], first_line: int, output: Path) -> None:
    """Tokenize lines of the corpus, and write each pair as often as its weight says."""
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    batches = batched((line.split("\t") for line in lines), TOKENIZER_BATCH_PAIRS)
    pairs = chain.from_iterable(map(vocabulary.encode_pairs, batches))
    weight_runs = read_weight_runs(folder / layout.CLEANING)
    write_encoded(output, repeat_by_weight(pairs, weight_runs, first_line))


def _log_size(folder: Path) -> None:
    pairs = (folder / layout.ENCODED / layout.LENGTHS).stat().st_size // LENGTHS_BYTES_PER_PAIR
    tokens = (folder / layout.ENCODED / layout.IDS).stat().st_size // 2
    info(f"encoded {pairs:,} pairs, with {tokens:,} tokens")


@cache
def _estimate_encoding(sample: SampleRun) -> Cost:
    cost = measure_command("encode", output=layout.ENCODED)
    return cost.scaled(sample.stats.weighted_pairs / len(EncodedCorpus.open(layout.ENCODED)))


STAGE = Stage([EncodeShard, EncodeCorpus], revision=1)
