"""Align the words of tokenized pairs, for guided alignment. Run it in a run's folder.

example:
  halfpint align --data data/encoded
"""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from halfpint.cli.arguments import command_parser
from halfpint.data.dataset import ID_TYPE, EncodedCorpus
from halfpint.data.hmm_aligner import ITERATIONS, PAIRS_PER_PIECE, HmmAligner
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial, measure_command
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.stages.mix import MixCorpus, load_vocabulary
from halfpint.stages.vocab import vocab_size
from halfpint.utils.files import atomic_write
from halfpint.utils.logging import info

TABLE_BYTES = 1.5e9
SECONDS_PER_CELL = 1e-6  # A generous bound, for one source token with one target token.


class AlignJob(Job):
    """An align job writes the alignment beside the pairs that it is of."""

    @property
    @abstractmethod
    def data_folder(self) -> Path: ...

    @abstractmethod
    def pairs(self, stats: CorpusStats) -> float:
        """Predict how many pairs the folder holds."""

    @property
    def start(self) -> Path | None:
        """Return the model whose vocabulary replaces the run's."""
        return None

    @property
    def options(self) -> list[str | Path]:
        options: list[str | Path] = ["--data", self.data_folder]
        return [*options, "--start", self.start] if self.start else options

    @property
    def output(self) -> Path:
        return self.data_folder / layout.ALIGNMENT

    @property
    def inputs(self) -> list[Path]:
        data = [self.data_folder / name for name in layout.ENCODED_FILES]
        return [*data, self.start or layout.VOCABULARY]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        pairs = self.pairs(stats)
        cells = _pairs_visited(pairs, vocab_size(self.plan, stats)) * stats.sentence_tokens**2
        return Resources(BASE_BYTES + TABLE_BYTES + 30 * pairs, SECONDS_PER_CELL * cells)

    def estimate(self, sample: SampleRun) -> Cost:
        cost = measure_command("align", *self.options, output=self.output)
        pairs, sample_pairs = self.pairs(sample.stats), len(EncodedCorpus.open(self.data_folder))
        visited = _pairs_visited(pairs, vocab_size(self.plan, sample.stats))
        sample_visited = _pairs_visited(sample_pairs, len(load_vocabulary(self.start)))
        scaled = cost.scaled(visited / sample_visited)
        return scaled._replace(disk_bytes=cost.disk_bytes * pairs / sample_pairs)


class AlignCorpus(AlignJob):
    """This job serves all the students that learn from the plain corpus."""

    rule = "align_corpus"
    trial = DATA_TRIAL
    data_folder = layout.ENCODED

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        mixes = MixCorpus.candidates(plan)
        return [cls(plan)] if any(m.guided_alignment and not m.is_needed for m in mixes) else []

    def pairs(self, stats: CorpusStats) -> float:
        return stats.weighted_pairs


@dataclass(frozen=True)
class AlignMix(AlignJob):
    student: str
    stage: str

    rule = "align_mix"

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        mixes = MixCorpus.planned(plan)
        return [cls(plan, mix.student, mix.stage) for mix in mixes if mix.guided_alignment]

    @property
    def mix(self) -> MixCorpus:
        return MixCorpus(self.plan, self.student, self.stage)

    @property
    def data_folder(self) -> Path:
        return self.mix.output

    @property
    def start(self) -> Path | None:
        return self.mix.start

    @property
    def trial(self) -> Trial:
        return self.mix.trial

    def pairs(self, stats: CorpusStats) -> float:
        pairs, copies = self.mix.size(stats)
        return pairs * copies


def align_corpus(data: Path, vocabulary: Vocabulary) -> None:
    """Write each token's alignment group into the folder of the pairs."""
    corpus = EncodedCorpus.open(data)
    unlinked = 0
    with atomic_write(data / layout.ALIGNMENT) as file:
        for groups in HmmAligner(corpus, vocabulary).groups():
            file.write(groups.astype(ID_TYPE).tobytes())
            unlinked += int(np.count_nonzero(groups == 0))
    share = max(0, 1 - unlinked / corpus.target_tokens)  # An overlong pair counts on both sides.
    info(f"aligned {len(corpus):,} pairs; {share:.0%} of the target tokens have a link")


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument(
        "--data", type=Path, default=layout.ENCODED, metavar="DIR", help="tokenized pairs"
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="the model that tokenized them")
    args = parser.parse_args(argv)
    align_corpus(args.data, load_vocabulary(args.start))


def _pairs_visited(pairs: float, vocab_size: int) -> float:
    """Return the work in pairs: each iteration reads a sample, and the last pass all."""
    return pairs + ITERATIONS * min(pairs, PAIRS_PER_PIECE * vocab_size)


STAGE = Stage([AlignCorpus, AlignMix], revision=1)
