"""summary.md: summary.json for people, aligned so that it also reads well in a terminal."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from halfpint.data.filters import format_drops
from halfpint.report.summary import Summary, describe_shortlist_check

TEXT_COLUMNS = 3


def render(summary: Summary) -> Iterator[str]:
    systems, languages = summary["systems"], summary["languages"]
    students = [system for system in systems if system["stage"] != "teacher"]
    first = students[0]
    yield f"# {summary['name']}: {languages['source']} to {languages['target']}"
    yield ""
    yield from _table([_cells(system) for system in systems])
    yield ""
    for bits in _bits(system["stage"] for system in students):
        yield (
            f"- `ptq{bits}` is the fp32 student rounded to {bits} bits; "
            f"`int{bits}` was fine-tuned for them first."
        )
    yield from _teachers(summary)
    yield from _gains(students)
    yield from _selected_updates(students)
    for key, label in (("shortlists", ""), ("shortlists_4bit", " at 4 bits")):
        yield from (
            f"- {name}{label}: {describe_shortlist_check(trial)}."
            for name, trial in summary[key].items()
        )
    for export in summary["exports"]:
        yield f"- {export['student']}: exported for {export['target']} to `{export['folder']}`."
    yield (
        f"- Timed on {summary['cpu']}: {first['engine']} engine, kernel {summary['kernel']}, "
        f"{first['threads']} thread, beam {first['beam']}, batches of {first['batch_size']}. "
        "Latency is for one sentence."
    )
    yield from (f"- {note}" for note in summary["notes"])
    scores = next(iter(first["tests"].values()))
    yield f"- BLEU: `{scores['bleu_signature']}`"
    yield f"- chrF: `{scores['chrf_signature']}`"


def _cells(system: Summary) -> dict[str, str]:
    cells = {key: system[key] for key in ("student", "stage", "dtype")}
    for test, scores in system["tests"].items():
        cells[f"{test} BLEU"] = f"{scores['bleu']:.2f}"
        cells[f"{test} chrF"] = f"{scores['chrf']:.2f}"
    return cells | {
        "file MB": f"{system['bytes'] / 1e6:.2f}" if system["bytes"] else "?",
        "words/s": f"{system['words_per_second']:,.0f}",
        "p50 ms": f"{system['latency_ms']['p50']:.2f}",
        "p95 ms": f"{system['latency_ms']['p95']:.2f}",
        "peak MB": f"{system['peak_memory_mb']:.0f}",
    }


def _table(rows: list[dict[str, str]]) -> Iterator[str]:
    columns = []
    for index, heading in enumerate(rows[0]):
        width = max(len(heading), *(len(row[heading]) for row in rows))
        numeric = index >= TEXT_COLUMNS
        cells = [
            heading,
            ":".rjust(width, "-") if numeric else "-" * width,
            *(row[heading] for row in rows),
        ]
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _teachers(summary: Summary) -> Iterator[str]:
    for role, card in summary["teachers"].items():
        name = " ".join(card["name"].split())
        fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))  # A command is text.
        facts = [f"{fence} {name} {fence}" if len(fence) > 1 else f"`{name}`"]
        if card["kind"] == "train":
            facts = [f"trained in this run to update {card['selected_update']}"]
        if card["revision"]:
            facts.append(f"revision {card['revision']}")
        if card["kind"] == "huggingface":
            facts.append(f"licence {escape(card['licence'] or 'not stated')}")
            facts += [f"fine-tuned to update {card['selected_update']}"] if card["model"] else []
        if role == "teacher" and card["kind"] != "command":
            facts.append(f"beam {summary['systems'][0]['beam']}")
        line = f"- {role}: {', '.join(facts)}."
        if counts := summary["distilled"].get(role):
            line += (
                f" Of its {counts['read']:,} translations, {counts['kept']:,} were kept; "
                f"dropped: {format_drops(counts['dropped'])}."
            )
        yield line


def _gains(systems: list[Summary]) -> Iterator[str]:
    taught = {system["student"]: system["tests"] for system in systems if system["stage"] == "fp32"}
    for baseline in (system for system in systems if system["stage"] == "baseline"):
        student = baseline["student"]
        gains = (
            f"{taught[student][test]['bleu'] - scores['bleu']:+.2f} BLEU on {test}"
            for test, scores in baseline["tests"].items()
        )
        yield f"- {student}: `fp32` against `baseline`, which had no teacher: {', '.join(gains)}."


def _selected_updates(systems: list[Summary]) -> Iterator[str]:
    updates: dict[str, dict[str, int]] = {}
    for system in systems:
        updates.setdefault(system["student"], {})[system["stage"]] = system["selected_update"]
    for student, kept in updates.items():
        line = f"- {student}: training kept update {kept.get('fp32')}"
        for bits in _bits(kept):
            update, which = kept[f"int{bits}"], "fine-tune" if bits == 8 else "4-bit fine-tune"
            no_gain = "" if update else ", as no later one validated better"
            line += f", and the {which} kept update {update}{no_gain}"
        yield f"{line}."


def _bits(stages: Iterable[str]) -> list[int]:
    present = set(stages)
    return [bits for bits in (8, 4) if f"int{bits}" in present]
