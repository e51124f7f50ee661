"""The table of model variants: the files that a run makes of each student, from fp32 to int4."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Bits = Literal[8, 4]
Method = Literal[
    "given", "parent", "pruned", "fp32", "baseline", "qat", "shortlisted", "ptq", "int"
]


@dataclass(frozen=True)
class Variant:
    """A `Variant` is one of a student's model files. Wildcards and JSON call it a `stage`."""

    name: str  # As in model.NAME.safetensors.
    method: Method
    bits: Bits | None  # What it is quantized to, or prepared for.
    rule: str  # The rule that writes it.

    def __str__(self) -> str:
        return self.name


GIVEN = Variant("given", "given", None, "copy_start")  # A copy of `init_from`.
PARENT8 = Variant("parent8", "parent", 8, "round_parent")  # The same, quantized for the report.
PRUNED = Variant("pruned", "pruned", None, "prune_student")  # Cut down, and not yet healed.
FP32 = Variant("fp32", "fp32", None, "train_student")
BASELINE = Variant("baseline", "baseline", None, "train_baseline")  # Trained with no teacher.
# After the quantization-aware fine-tune. The weights are still stored in fp32.
QAT8 = Variant("qat8", "qat", 8, "finetune_student")
QAT4 = Variant("qat4", "qat", 4, "finetune_student_4bit")
# The same with a lexical shortlist, if the config asks for one.
SHORTLISTED8 = Variant("shortlisted", "shortlisted", 8, "shortlist_student")
SHORTLISTED4 = Variant("shortlisted4", "shortlisted", 4, "shortlist_student_4bit")
# Post-training quantization of the fp32 student, which shows what the fine-tune is worth.
PTQ8 = Variant("ptq8", "ptq", 8, "round_student")
PTQ4 = Variant("ptq4", "ptq", 4, "round_student_4bit")
# The fine-tuned model, binarized: the file to ship.
INT8 = Variant("int8", "int", 8, "binarize_student")
INT4 = Variant("int4", "int", 4, "binarize_student_4bit")

PARENT_STAGES = (GIVEN.name, PARENT8.name)  # In the summary, both are of the stage `parent`.
VARIANTS = {row.name: row for row in list(globals().values()) if isinstance(row, Variant)}


def variant_for(method: Method, bits: int | None) -> Variant:
    return next(row for row in VARIANTS.values() if (row.method, row.bits) == (method, bits))


def variants_for(methods: Sequence[Method], all_bits: Sequence[int]) -> list[Variant]:
    return [variant_for(method, bits) for bits in all_bits for method in methods]
