"""Time jobs in a sample run: a scratch run folder that is made from the start of each corpus."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel

from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import max_output_length
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.plan import Plan, settings_json
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_tsv, size_of, write_json
from halfpint.utils.hardware import max_rss_mb

STATS_FILE = Path("corpus_stats.json")
MIN_OUTPUT_LENGTH = 2  # One token, and end-of-sentence.
FORCING_BIAS = 1_000


class Cost(NamedTuple):
    """One job is measured or predicted to cost this much."""

    seconds: float
    memory_mb: float
    disk_bytes: float = 0
    model_bytes: int = 0  # The size of the job's output, if that is a model file.

    def scaled(self, factor: float) -> "Cost":
        """Return the cost of `factor` times the work. Starting the process takes as long."""
        startup = help_cost("corpus").seconds
        seconds = startup + max(0, self.seconds - startup) * factor
        return Cost(seconds, self.memory_mb, self.disk_bytes * factor)


class Trial(NamedTuple):
    """A trial is one process of `halfpint estimate`.

    It is named after a rule, so that a cluster profile gives it that rule's partition and GPUs.
    """

    rule: str
    subject: str = "run"  # A student, or a teacher's role.

    @property
    def result_file(self) -> Path:
        return Path(f"trials/{self.rule}/{self.subject}.json")


@dataclass(frozen=True, eq=False)
class SampleRun:
    """`Job.estimate` receives this. The sample run's folder is the working directory."""

    plan: Plan
    threads: int
    gpus: int  # How many will share the real job's work.

    @property
    def stats(self) -> CorpusStats:
        """Return the size of the whole corpus, as extrapolated from the sample."""
        return CorpusStats(**read_json(STATS_FILE))

    def save_stats(self, stats: CorpusStats) -> None:
        write_json(STATS_FILE, stats._asdict())

    def measure_sentence_length(self, vocabulary: Vocabulary | None = None) -> None:
        """Add the mean target length to the statistics, by default in the run's vocabulary."""
        vocabulary = vocabulary or Vocabulary(layout.VOCABULARY.read_bytes())
        pairs = list(read_tsv(layout.TRAIN_PAIRS))
        side = vocabulary.target if self.plan.config.data.train else vocabulary  # They are copies.
        ids = side.encode_batch([target for _, target in pairs])
        self.save_stats(self.stats._replace(sentence_tokens=fmean(map(len, ids)) + 1))  # And EOS.


def measure_command(*arguments: object, output: Path | None = None) -> Cost:
    """Run a halfpint command in a new process, and return what it and its `output` cost."""
    words = [
        settings_json(word) if isinstance(word, BaseModel) else str(word) for word in arguments
    ]
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "halfpint", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        log = "".join(process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise HalfpintError(log.rpartition("error: ")[2].strip() or f"`{words[0]}` was killed.")
    return Cost(time.perf_counter() - start, max_rss_mb(usage), size_of(output) if output else 0)


@cache
def help_cost(command: str) -> Cost:
    """Return the cost of starting a command that then does nothing."""
    return measure_command(command, "--help")


def validation_sources(*, reverse: bool = False) -> list[str]:
    return [source for source, _ in read_tsv(layout.VALID_PAIRS, reverse=reverse)]


def seconds_once_trained(
    model: ModelFile, time_decoding: Callable[[ModelFile], float], *, reverse: bool = False
) -> float:
    """Predict how long an untrained model will take to decode the validation set once trained.

    An untrained model ends sentences at random. So it is timed when forced to end at once, and
    when forced never to end, and the two times are interpolated at the references' length.
    """
    encoded = model.vocabulary.encode_pairs(list(read_tsv(layout.VALID_PAIRS, reverse=reverse)))
    pairs = [[[*ids, EOS] for ids in pair] for pair in encoded]
    reference_length = fmean(len(target) for _, target in pairs)
    max_length = fmean(max_output_length(source) for source, _ in pairs)
    share = (reference_length - MIN_OUTPUT_LENGTH) / (max_length - MIN_OUTPUT_LENGTH)
    short, long = (time_decoding(_with_eos_bias(model, sign * FORCING_BIAS)) for sign in (1, -1))
    return short + max(0, long - short) * min(1, share)


def _with_eos_bias(model: ModelFile, value: float) -> ModelFile:
    bias = model.tensors["embedding.bias"].copy()
    bias[EOS] = value
    return replace(model, tensors=model.tensors | {"embedding.bias": bias})
