"""Quantize each student to 8 or 4 bits, both after the fine-tune and without it.

The command is in `cli.binarize`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.formats.variants import FP32, GIVEN, PARENT8, Variant, variant_for, variants_for
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.train import StudentJob


@dataclass(frozen=True)
class Binarize(StudentJob):
    variant: Variant

    targets = ("binarize",)
    fixed_fields = ("variant",)
    is_costly = True  # It is quick, but it is the model that people use.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        variants = variants_for(["ptq", "int"], plan.config.quantize.bits)
        return [cls(plan, name, variant) for variant in variants for name in plan.config.students]

    @property
    def rule(self) -> str:
        return self.variant.rule

    @property
    def output(self) -> Path:
        return layout.model(self.student, self.variant)

    @property
    def model(self) -> Path:
        """Return the fp32 file that is quantized."""
        if self.variant.method == "ptq":
            return layout.model(self.student, FP32)
        bits = self.variant.bits or 8
        has_shortlist = self.config.shortlist_of(self.student, bits)
        variant = variant_for("shortlisted" if has_shortlist else "qat", bits)
        return layout.model(self.student, variant)

    @property
    def inputs(self) -> list[Path]:
        return [self.model]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        # An untrained model's shortlist says nothing of the real one's size, so it is left out.
        variant = FP32 if self.variant.method == "ptq" else variant_for("qat", self.variant.bits)
        files = ["--model", layout.model(self.student, variant), "--output", self.output]
        cost = measure_command("binarize", "--bits", self.variant.bits, *files, output=self.output)
        return cost._replace(model_bytes=round(cost.disk_bytes))


class RoundParent(Binarize):
    """This job quantizes a parent as it is, to show what pruning and training add to that."""

    is_costly = False

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        holders = dict.fromkeys(plan.parent_holders.values())
        return [
            cls(plan, name, PARENT8) for name in holders if not plan.parent_of(name).is_binarized
        ]

    @property
    def model(self) -> Path:
        return layout.model(self.student, GIVEN)

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation, of_parent=True)

    def estimate(self, sample: SampleRun) -> Cost:
        files = ["--model", self.model, "--output", self.output]
        cost = measure_command("binarize", "--bits", 8, *files, output=self.output)
        return cost._replace(model_bytes=round(cost.disk_bytes))


STAGE = Stage([Binarize, RoundParent], revision=1)
