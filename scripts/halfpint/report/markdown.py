"""Render summary.json as summary.md, aligned so that it also reads well in a terminal."""

import html
import re
from collections.abc import Iterator

from halfpint.data.filters import format_drops
from halfpint.formats import layout
from halfpint.formats.variants import FP32, VARIANTS, variant_for
from halfpint.report.summary import (
    Summary,
    describe_directions,
    describe_shortlist_check,
    describe_spread,
    distinct_systems,
    measures_agreement,
)

TEXT_COLUMNS = ("student", "stage", "dtype")  # Left-aligned. The others hold numbers.
BINARIZED = [variant for variant in VARIANTS.values() if variant.method == "int"]


def render_markdown(summary: Summary) -> Iterator[str]:
    """Yield the lines of summary.md: a table of all systems, then notes."""
    student_systems = [system for system in summary["systems"] if system["stage"] in VARIANTS]
    students: dict[str, dict[str, Summary]] = {}  # Each student's systems, by stage.
    for system in student_systems:
        students.setdefault(system["student"], {})[system["stage"]] = system
    yield from (f"# {summary['name']}: {describe_directions(summary)}", "")
    yield from (*_format_table([_table_row(summary, row) for row in distinct_systems(summary)]), "")
    yield from _describe_parents(summary)
    for variant in BINARIZED:
        if any(variant.name in systems for systems in students.values()):
            yield (
                f"- `{variant_for('ptq', variant.bits)}` is the fp32 student quantized to "
                f"{variant.bits} bits; `{variant}` had a quantization-aware fine-tune first."
            )
    yield from (_describe_teacher(role, summary) for role in summary["teachers"])
    for name, by_test in summary.get("baselines", {}).items():
        gains = ", ".join(
            f"{gain['bleu_gain']:+z.2f} BLEU on {test}{' (a tie)' * gain['tie']}"
            for test, gain in by_test.items()
        )
        yield f"- {name}: `fp32` against `baseline`, which had no teacher: {gains}."
    yield from (f"- {name}: {_describe_updates(systems)}." for name, systems in students.items())
    for key, label in (("shortlists", ""), ("shortlists_4bit", " at 4 bits")):
        for name, check in summary[key].items():
            yield f"- {name}{label}: {describe_shortlist_check(check)}."
    for export in summary["exports"]:
        yield f"- {export['student']}: exported for {export['target']} to `{export['folder']}`."
    first = student_systems[0]  # All students are timed and scored with the same settings.
    yield (
        f"- Timed on {summary['cpu']}: {first['engine']} engine, kernel {summary['kernel']}, "
        f"{first['threads']} thread, beam {first['beam']}, batches of {first['batch_size']}. "
        "Latency is for one sentence, and ± is the spread of the rounds."
    )
    yield from (f"- {escape_markdown(note)}" for note in summary["notes"])
    scores = next(iter(first["tests"].values()))
    yield f"- BLEU: `{scores['bleu_signature']}`"
    yield f"- chrF: `{scores['chrf_signature']}`"


def escape_markdown(text: str) -> str:
    """Return a user's text on one line, such that it is no link, tag, emphasis or table cell."""
    text = html.escape(" ".join(text.split()), quote=False)
    return re.sub(r"[\\*\[\]|~]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.", r"\\\g<0>", text)


def _code_span(text: str) -> str:
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))  # Longer than any inside.
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def _table_row(summary: Summary, system: Summary) -> dict[str, str]:
    cells = {key: system[key] for key in TEXT_COLUMNS}
    cells["student"] = system.get("label", system["student"])
    for test, scores in system["tests"].items():
        heading = f"{test} agreement" if measures_agreement(summary, test) else test
        cells[f"{heading} BLEU"] = f"{scores['bleu']:.2f}"
        cells[f"{heading} chrF"] = f"{scores['chrf']:.2f}"
    return cells | {
        "file MB": f"{system['bytes'] / 1e6:.2f}" if system["bytes"] else "?",
        "words/s": f"{system['words_per_second']:,.0f}{describe_spread(system)}",
        "p50 ms": f"{system['latency_ms']['p50']:.2f}",
        "p95 ms": f"{system['latency_ms']['p95']:.2f}",
        "peak MB": f"{system['peak_memory_mb']:.0f}",
    }


def _format_table(rows: list[dict[str, str]]) -> Iterator[str]:
    columns = []
    for heading in rows[0]:
        cells = [row[heading] for row in rows]
        width = max(map(len, [heading, *cells]))
        pad, rule_end = (str.ljust, "-") if heading in TEXT_COLUMNS else (str.rjust, ":")
        columns.append([pad(cell, width) for cell in (heading, rule_end.rjust(width, "-"), *cells)])
    return (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _describe_parents(summary: Summary) -> Iterator[str]:
    parents = {row["label"]: row for row in summary["systems"] if row["stage"] == "parent"}
    for label, row in parents.items():
        licence = escape_markdown(row["licence"] or "not stated")
        yield f"- {label}: {_code_span(row['name'])}, licence {licence}."


def _describe_teacher(role: str, summary: Summary) -> str:
    """Return a list item that says what a teacher is, and how much of its output was kept."""
    card = summary["teachers"][role]
    facts = [_code_span(card["name"])]
    if card["kind"] == "train":
        facts = [f"trained in this run to update {card['selected_update']}"]
        facts += [f"an ensemble of {size}"] if (size := card.get("ensemble", 1)) > 1 else []
    scored = [row for row in summary["systems"] if row["stage"] == role]
    if card["kind"] == "parent":
        facts = ["the parent"]
        facts += [f"adapted to update {card['selected_update']}"] if scored else []
    if card["revision"]:
        facts.append(f"revision {_code_span(card['revision'])}")
    if card["kind"] == "huggingface":
        facts.append(f"licence {escape_markdown(card['licence'] or 'not stated')}")
        if pretraining := card.get("pretraining"):
            facts.append(
                "pre-trained further to update {selected_update} on {lines[read]:,} lines "
                "({lines[empty]:,} dropped as empty, {lines[cut]:,} cut)".format_map(pretraining)
            )
        if card["model"] == str(layout.finetuned_teacher(role)):
            facts.append(f"fine-tuned to update {card['selected_update']}")
    if scored and card["kind"] != "command":
        facts.append(f"beam {scored[0]['beam']}")
    line = f"- {role}: {', '.join(facts)}."
    if counts := summary["distilled"].get(role):
        line += f" Of its {counts['read']:,} translations, {counts['kept']:,} were kept;"
        line += f" dropped: {format_drops(counts['dropped'])}."
    return line


def _describe_updates(systems: dict[str, Summary]) -> str:
    """Say which update validation selected in a student's training, and in each fine-tune."""
    updates = {stage: system["selected_update"] for stage, system in systems.items()}
    text = f"training kept update {updates.get(FP32.name)}"
    for variant in BINARIZED:
        if variant.name in updates:
            label = "fine-tune" if variant.bits == 8 else f"{variant.bits}-bit fine-tune"
            text += f", and the {label} kept update {updates[variant.name]}"
            text += "" if updates[variant.name] else ", as no later one validated better"
    return text
