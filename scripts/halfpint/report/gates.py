"""The limits that a student's chosen model has to keep."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from halfpint.config.schema import Gates
from halfpint.report.summary import Summary

# What each gate on quality measures against.
YARDSTICKS = {"max_bleu_loss": "fp32", "max_teacher_bleu_loss": "teacher"}


class Check(NamedTuple):
    gate: str
    passed: bool
    finding: str


def check_gates(gates: Gates, system: Summary, yardsticks: Mapping[str, Summary]) -> list[Check]:
    """`yardsticks` are systems, by stage. Without them, only size and speed are checked."""
    return [
        Check(gate, value <= limit, f"{system['model']} {finding}; the limit is {limit:,.15g}")
        for gate, limit in gates
        if limit is not None
        for value, finding in _measured(gate, system, yardsticks)
    ]


def _measured(
    gate: str, system: Summary, yardsticks: Mapping[str, Summary]
) -> Iterator[tuple[float, str]]:
    if gate == "max_bytes":
        yield system["bytes"], f"has {system['bytes']:,} bytes"
    elif gate == "max_latency_ms":
        yield (median := system["latency_ms"]["p50"]), f"takes {median:g} ms a sentence"
    elif yardstick := yardsticks.get(YARDSTICKS[gate]):
        for test, scores in system["tests"].items():
            loss = round(yardstick["tests"][test]["bleu"] - scores["bleu"], 2)
            change = f"loses {loss:g} BLEU to" if loss >= 0 else f"gains {-loss:g} BLEU on"
            yield loss, f"{change} the {yardstick['stage']} model, on {test}"
