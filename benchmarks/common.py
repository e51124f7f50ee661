"""Parse a benchmark's arguments, time calls, and print the results as Markdown tables."""

import argparse
from collections.abc import Callable, Collection
from statistics import fmean, median
from time import perf_counter


def make_parser(description: str | None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(description=description, formatter_class=formatter)


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the seconds that a call takes."""
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def median_and_range(values: Collection[float]) -> str:
    return f"{median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def percent_equal(first: list[str], second: list[str]) -> str:
    return f"{fmean(a == b for a, b in zip(first, second, strict=True)):.1%}"
