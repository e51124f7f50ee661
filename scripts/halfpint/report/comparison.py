"""Compare any systems on one test set, for `halfpint evaluate`, and format the result."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from halfpint.metrics.bootstrap import RESAMPLES, PairedBootstrap
from halfpint.metrics.error_checks import ERROR_TYPES, count_errors
from halfpint.metrics.scoring import METRIC_NAMES, Scorer
from halfpint.report.summary import BUSY_NOTE, describe_spread
from halfpint.utils.tables import format_table

Comparison = dict[str, Any]  # What `--format json` prints.
ERROR_KEYS = {error: error.replace(" ", "_") for error in ERROR_TYPES}
SPEED_KEYS = ("bytes", "words_per_second", "words_per_second_range", "latency_ms", "busy")

_LATEX = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


class System(NamedTuple):
    """A system is a model or a file of ready translations. Only a model has `facts`."""

    name: str
    hypotheses: Sequence[str]
    facts: Mapping[str, Any] = {}  # Its size and its timing.


def compare(systems: Sequence[System], sources: Sequence[str], scorer: Scorer) -> Comparison:
    """Return each system's scores and errors, and its differences from the first."""
    hypotheses = {str(index): system.hypotheses for index, system in enumerate(systems)}
    rows: list[dict[str, Any]] = [
        {"model": system.name, **scorer.scores(system.hypotheses)} for system in systems
    ]
    for metric in METRIC_NAMES:
        bootstrap = PairedBootstrap(scorer, hypotheses, metric)
        for key, row in zip(hypotheses, rows, strict=True):
            row[f"{metric}_interval"] = [round(bound, 2) for bound in bootstrap.interval(key)[1:]]
            gain = bootstrap.gain(key, "0")
            against_first = {
                "gain": round(gain.value, 2),
                "gain_interval": [round(gain.low, 2), round(gain.high, 2)],
                "p_value": round(bootstrap.p_value(key, "0"), 4),
                "result": "tie" if gain.includes_zero else "better" if gain.low > 0 else "worse",
            }
            row |= {f"{metric}_{k}": None if key == "0" else v for k, v in against_first.items()}
    for system, row in zip(systems, rows, strict=True):
        row |= dict.fromkeys(SPEED_KEYS) | dict(system.facts)
        counts = count_errors(sources, scorer.references, system.hypotheses)
        row |= {ERROR_KEYS[error]: count for error, count in counts.items()}
    notes = [*scorer.caveats(), *([BUSY_NOTE] if any(row["busy"] for row in rows) else [])]
    return {"lines": len(sources), "resamples": RESAMPLES, "notes": notes, "systems": rows}


def to_text(comparison: Comparison) -> str:
    table = _table(comparison)
    return "\n".join([format_table(table, range(1, len(table[0]))), "", *_footnotes(comparison)])


def to_json(comparison: Comparison) -> str:
    return json.dumps(comparison, indent=2, ensure_ascii=False)


def to_csv(comparison: Comparison) -> str:
    rows = [dict(_flat_cells(system)) for system in comparison["systems"]]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().rstrip("\n")


def to_latex(comparison: Comparison) -> str:
    """Return a `tabular` that needs no package, with the signatures as comments."""
    heading, *rows = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in _table(comparison)
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(_table(comparison)[0]) - 1)}}}"
    notes = (f"% {note}" for note in _footnotes(comparison))
    return "\n".join(
        [begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}", *notes]
    )


FORMATS: dict[str, Callable[[Comparison], str]] = {
    "text": to_text,
    "json": to_json,
    "csv": to_csv,
    "latex": to_latex,
}


def _table(comparison: Comparison) -> list[list[str]]:
    """Return the headings and the rows, without the columns that no system fills."""
    rows = [dict(_cells(system)) for system in comparison["systems"]]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return [headings, *([row[heading] for heading in headings] for row in rows)]


def _cells(system: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "system", re.sub(r"[\x00-\x1f\x7f]", " ", system["model"])
    for metric, name in METRIC_NAMES.items():
        low, high = system[f"{metric}_interval"]
        yield name, f"{system[metric]:.2f} ± {(high - low) / 2:.1f}"
        gain, p_value, result = (system[f"{metric}_{key}"] for key in ("gain", "p_value", "result"))
        yield f"{name} vs first", f"{gain:+z.2f}, {result}, p={p_value:.3f}" if result else ""
    is_model = system["bytes"] is not None
    yield "MB", f"{system['bytes'] / 1e6:.2f}" if is_model else ""
    yield (
        "words/s",
        f"{system['words_per_second']:,.0f}{describe_spread(system)}" if is_model else "",
    )
    yield "p50 ms", f"{system['latency_ms']['p50']:.2f}" if is_model else ""
    yield from ((error, f"{system[key]:,}") for error, key in ERROR_KEYS.items())


def _footnotes(comparison: Comparison) -> Iterator[str]:
    systems = comparison["systems"]
    yield (
        f"{comparison['lines']:,} lines. ± spans the 95% confidence interval, from {RESAMPLES:,} "
        "paired bootstrap resamples. Errors count lines."
    )
    if timed := next((system for system in systems if system["bytes"]), None):
        yield (
            f"Timed on {timed['cpu']} in {timed['rounds']} alternating rounds, whose spread is "
            f"the ±: threads {timed['threads']}, beam {timed['beam']}."
        )
    yield from (f"{name}: {systems[0][f'{key}_signature']}" for key, name in METRIC_NAMES.items())
    yield from (f"Note: {note}" for note in comparison["notes"])


def _flat_cells(system: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in system.items():
        if isinstance(value, list):
            yield from zip((f"{key}_low", f"{key}_high"), value, strict=True)
        elif isinstance(value, dict):
            yield from ((f"{key}_{name}", item) for name, item in value.items())
        elif isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
            yield key, f"'{value}"  # A spreadsheet would run it as a formula.
        elif value is not None:
            yield key, value
