"""Have the teacher translate held-out lines, to stand in for references. Run it in a run's folder.

With source text alone, BLEU on these sets measures a student's agreement with its teacher.

example:
  halfpint references --valid --tests heldout \\
      --settings '{"languages": {"source": "en", "target": "de"}, "teacher": {"kind": "parent"}}'
"""

from itertools import chain
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.teachers import TeacherSettings
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun
from halfpint.stages.teacher import DECODING_THREADS, TeacherJob, profile_teacher
from halfpint.teachers.kinds import teacher_kind
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_lines, write_lines, write_tsv
from halfpint.utils.logging import info
from halfpint.utils.preemption import STOPPED, stopping_on_sigterm


class TranslateReferences(TeacherJob):
    rule = "translate_references"
    threads, uses_gpu = DECODING_THREADS, True
    fixed_fields = ("role",)
    identified_by = ("decoding",)
    is_costly = True  # A GPU or another CPU may translate otherwise, and so repeat the training.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        job = cls(plan, "teacher")
        return [job] if job.outputs else []

    @property
    def output(self) -> Path:
        return self.outputs[0]

    @property
    def outputs(self) -> list[Path]:
        return list(self.config.data.missing_references.values())

    @property
    def sources(self) -> list[Path]:
        return list(self.config.data.missing_references)

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, *self.sources]

    @property
    def checks(self) -> list[Path]:
        return [layout.teacher_check(self.role)] if self.kind.config.check else []

    @property
    def sets(self) -> list[str]:
        data = self.config.data
        return ["--valid"] * (not data.valid) + ["--tests", *data.test_names] * (not data.test)

    def line_count(self, stats: CorpusStats) -> int:
        return stats.valid_lines * len(self.sources)  # Held-out sets are of one size.

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(self.line_count(stats), stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)
        seconds = profile.speed.seconds_for(self.line_count(sample.stats), self.kind.chunk_lines)
        return Cost(profile.startup_seconds + seconds, profile.memory_mb)


@stopping_on_sigterm(lambda: HalfpintError(STOPPED))
def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, TeacherSettings)
    parser.add_argument("--valid", action="store_true", help="translate the validation lines")
    parser.add_argument("--tests", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--engine", default="auto", help="for a halfpint model")
    parser.add_argument("--beam", type=positive, default=1, metavar="N")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = parser.parse_args(argv)
    kind = teacher_kind(args.settings)
    translate = kind.reference_translator(Path(), args.threads, args.engine, args.beam)
    if args.valid:
        sources = list(read_lines(layout.VALID_SOURCES))
        write_tsv(layout.VALID_PAIRS, zip(sources, translate(sources), strict=True))
    for test in args.tests:
        sources = list(read_lines(layout.test_source(test)))
        write_lines(layout.test_reference(test), translate(sources))
    sets = " and ".join(chain(["validation"] * args.valid, args.tests))
    info(f"there are no references, so BLEU on {sets} measures agreement with the teacher")


STAGE = Stage([TranslateReferences], revision=1)
