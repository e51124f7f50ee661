"""Fail if report/verdict.json has a gate that was not passed. Run it in a run's folder.

example:
  halfpint gates
"""

from dataclasses import replace
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import command_parser
from halfpint.config import defaults
from halfpint.config.preflight import Preflight
from halfpint.config.schema import Gates
from halfpint.formats import layout
from halfpint.formats.model_file import weight_bytes
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, help_cost
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, size_of, write_lines
from halfpint.utils.logging import warn

MIN_VOCAB_SIZE = 280  # The bytes and the special pieces, which every vocabulary has.
TEXT_BYTES_PER_PIECE = 500  # Real text fills a vocabulary several times as fast.


class CheckGates(Job):
    """This job is separate from the page's, because Snakemake deletes a failed job's outputs."""

    rule = "check_gates"
    targets = ("evaluate", "all")
    output = layout.GATES_PASSED
    trial = DATA_TRIAL

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if plan.config.gates != Gates() else []

    @property
    def inputs(self) -> list[Path]:
        return [layout.VERDICT]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES)

    def estimate(self, sample: SampleRun) -> Cost:
        return help_cost("gates")


def preflight(preflight: Preflight) -> None:
    """Refuse a student whose smallest file is sure to be over `max_bytes`. Warn if it is likely."""
    config = preflight.config
    if not (limit := config.gates.max_bytes):
        return
    stats, bits = CorpusStats.guess(config.data, preflight.run_folder), min(config.quantize.bits)
    planned_size = config.vocab.size or defaults.vocab_size(stats.pairs)
    # A small corpus fills fewer pieces than were asked for, and a generated one has few words.
    files = [size_of(file.path) for _, file in config.data.files() if file.path]
    sure_size = min(planned_size, max(MIN_VOCAB_SIZE, sum(files) // TEXT_BYTES_PER_PIECE))
    if model := preflight.models.get("vocab.from"):
        planned_size = sure_size = len(model.vocabulary)
    for name, student in config.students.items():
        remedy = f"Make students.{name}.model or vocab.size smaller, "
        if not (planned := preflight.inherited_architecture(name)):
            smallest = student.model.architecture(sure_size, "micro")
            planned = student.model.architecture(planned_size, defaults.preset(stats.pairs))
        elif student.prune:  # Its text may use fewer pieces than it is allowed.
            smallest = replace(planned, vocab_size=min(planned.vocab_size, MIN_VOCAB_SIZE))
            remedy = f"Cut more with students.{name}.prune, "
        else:
            smallest, remedy = planned, f"Cut it down with students.{name}.prune, "
        sure, likely = weight_bytes(smallest, bits), weight_bytes(planned, bits)
        remedy += f"{'add 4 to quantize.bits, ' if bits == 8 else ''}or raise the limit."
        problem = f"gates.max_bytes is {limit:,}, but at {bits} bits the weights of student {name}"
        if sure > limit:
            raise HalfpintError(f"{problem} take at least {sure:,} bytes. {remedy}")
        if likely > limit:
            warn(f"{problem} take {likely:,} bytes, if the corpus fills its vocabulary. {remedy}")


def main(argv: list[str]) -> None:
    command_parser(__name__, __doc__).parse_args(argv)
    checks = read_json(layout.VERDICT)["gates"]
    findings = [(f"{check['gate']}: {check['finding']}", check["passed"]) for check in checks]
    if failures := [f"gates.{finding}." for finding, passed in findings if not passed]:
        raise HalfpintError("\n  ".join([*failures, f"The report is in {layout.PAGE.absolute()}."]))
    write_lines(layout.GATES_PASSED, (finding for finding, _ in findings))


STAGE = Stage([CheckGates], preflight=preflight)
