"""Check a system against the gates: the config's limits on quality, size and latency."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from halfpint.config.schema import Gates
from halfpint.report.summary import Summary

# Each BLEU gate compares with the system's first ancestor of these stages: a model it came from.
ANCESTORS_OF_GATE = {"max_bleu_loss": ["fp32"], "max_teacher_bleu_loss": ["teacher", "parent"]}


class GateCheck(NamedTuple):
    """This is the result of checking one measurement against its limit. `finding` states both."""

    gate: str
    passed: bool
    finding: str


def check_gates(gates: Gates, system: Summary, ancestors: Mapping[str, Summary]) -> list[GateCheck]:
    """Check every gate that is set. BLEU gates are skipped if `ancestors` lacks their stage."""
    return [
        GateCheck(gate, value <= limit, f"{system['model']} {finding}; the limit is {limit:,.15g}")
        for gate, limit in gates
        if limit is not None
        for value, finding in _measure(gate, system, ancestors)
    ]


def _measure(
    gate: str, system: Summary, ancestors: Mapping[str, Summary]
) -> Iterator[tuple[float, str]]:
    """Yield each value that the gate limits, with a description. BLEU has one per test set."""
    if gate == "max_bytes":
        yield system["bytes"], f"has {system['bytes']:,} bytes"
    elif gate == "max_latency_ms":
        yield (median := system["latency_ms"]["p50"]), f"takes {median:g} ms a sentence"
    elif ancestor := next(filter(None, map(ancestors.get, ANCESTORS_OF_GATE[gate])), None):
        for test, scores in system["tests"].items():
            loss = round(ancestor["tests"][test]["bleu"] - scores["bleu"], 2)
            change = f"loses {loss:g} BLEU to" if loss >= 0 else f"gains {-loss:g} BLEU on"
            yield loss, f"{change} the {ancestor['stage']} model, on {test}"
