"""The Markdown tables that the benchmarks print."""

from collections.abc import Collection
from statistics import median


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def spread(values: Collection[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})"
