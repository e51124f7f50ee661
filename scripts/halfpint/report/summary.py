"""Define what readers of summary.json share. The report stage writes that file."""

from typing import Any

FORMAT_VERSION = 1
MAX_SHORTLIST_LOSS = 0.1  # In validation BLEU.
BUSY_NOTE = "the machine was busy while speed was measured, so the timings are rough."

Summary = dict[str, Any]  # The whole file, or one system's row in it.


def distinct_systems(summary: Summary) -> list[Summary]:
    """Return the rows as a table shows them: parents first, and a shared parent only once."""
    rows: dict[tuple[str, str], Summary] = {}
    for row in sorted(summary["systems"], key=lambda row: row["stage"] != "parent"):
        rows.setdefault((row["model"], row["dtype"]), row)
    return list(rows.values())


def measures_agreement(summary: Summary, test: str) -> bool:
    """Return whether a test set's references are only the teacher's translations."""
    return test in summary.get("agreement", {}).get("tests", [])


def describe_directions(summary: Summary) -> str:
    pair = "{source} to {target}".format_map(summary["languages"])
    return f"{pair} and back" if summary.get("both_directions") else pair


def describe_training_text(summary: Summary) -> str:
    if pairs := summary["training_pairs"]:
        return f"{pairs:,} {'generated ' * summary['generated_corpus']}pairs"
    return f"{summary['source_lines']:,} lines of source text"


def describe_shortlist_check(check: Summary) -> str:
    """Return a sentence that says whether a shortlist was kept, and what it costs."""
    scores = (
        f"validation BLEU is {check['bleu_with']:.2f} with it and {check['bleu_without']:.2f} "
        f"without, and {check['changed_lines']:.1%} of lines change"
    )
    if check["kept"]:
        return f"the shortlist was kept: {scores}"
    return (
        f"the shortlist was dropped, as it costs more than {MAX_SHORTLIST_LOSS} BLEU: {scores}. "
        "A larger shortlist.frequent or shortlist.best costs less"
    )


def describe_spread(system: Summary) -> str:
    """Return half the range of a system's speed between rounds, as " ± 3%", if it is known."""
    if not (speeds := system.get("words_per_second_range")):
        return ""
    return f" ± {(speeds[1] - speeds[0]) / 2 / system['words_per_second']:.0%}"


def describe_speed(system: Summary, other: Summary) -> str:
    """Compare two systems' throughput. It is a tie if their slowest and fastest rounds overlap."""
    ratio = system["words_per_second"] / other["words_per_second"]
    (low, high), (other_low, other_high) = (
        row.get("words_per_second_range") or [row["words_per_second"]] * 2
        for row in (system, other)
    )
    if (low <= other_high and other_low <= high) or f"{ratio:.1f}" == "1.0":
        return "a tie in speed"
    return f"{ratio:,.1f} times the speed"
