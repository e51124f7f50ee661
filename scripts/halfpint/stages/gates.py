"""Fail if report/verdict.json has a gate that was not passed. Run it in a run's folder.

example:
  halfpint gates
"""

from pathlib import Path
from typing import Self

from halfpint.cli.arguments import command_parser
from halfpint.config.schema import Gates
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, help_cost
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_lines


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


def main(argv: list[str]) -> None:
    command_parser(__name__, __doc__).parse_args(argv)
    checks = read_json(layout.VERDICT)["gates"]
    findings = [(f"{check['gate']}: {check['finding']}", check["passed"]) for check in checks]
    if failures := [f"gates.{finding}." for finding, passed in findings if not passed]:
        raise HalfpintError("\n  ".join([*failures, f"The report is in {layout.PAGE.absolute()}."]))
    write_lines(layout.GATES_PASSED, (finding for finding, _ in findings))


STAGE = Stage([CheckGates])
