"""Find the closest training pair for each test sentence. Run it in a run's folder.

The report scores these matches as a translation-memory baseline.

example:
  halfpint lookup --tests heldout
"""

from pathlib import Path

from halfpint.cli.arguments import command_parser, positive
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.corpus import DATA_TRIAL, reading_seconds, sample_pairs

COMPARISONS_PER_SECOND = 5e6


class LookUpTests(Job):
    rule = "look_up_tests"
    trial = DATA_TRIAL
    identified_by = ("tests",)

    @property
    def output(self) -> Path:
        return layout.tm_matches(self.config.data.test_names[0])

    @property
    def tests(self) -> list[str]:
        return self.config.scored_tests

    @property
    def pairs(self) -> Path:
        return layout.TRAIN_PAIRS if self.config.data.train else layout.distilled("teacher")

    @property
    def inputs(self) -> list[Path]:
        return [self.pairs, *self.sources]

    @property
    def sources(self) -> list[Path]:
        return list(map(layout.test_source, self.tests))

    @property
    def outputs(self) -> list[Path]:
        return list(map(layout.tm_matches, self.tests))

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        comparisons = stats.test_lines * len(self.tests) * stats.pairs
        seconds = 2 * reading_seconds(self.plan) + comparisons / COMPARISONS_PER_SECOND
        return Resources(BASE_BYTES, seconds)

    def estimate(self, sample: SampleRun) -> Cost:
        cost = measure_command("lookup", "--tests", *self.tests)
        return cost.scaled(sample.stats.pairs / sample_pairs())


def main(argv: list[str]) -> None:
    from halfpint.metrics.tm_baseline import write_matches

    parser = command_parser(__name__, __doc__)
    parser.add_argument("--tests", nargs="+", required=True, metavar="NAME")
    parser.add_argument("--pairs", type=Path, default=layout.TRAIN_PAIRS, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = parser.parse_args(argv)
    write_matches(args.tests, Path(), args.threads, args.pairs)


STAGE = Stage([LookUpTests], revision=1)
