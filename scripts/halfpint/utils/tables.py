"""Format tables for a terminal."""

from collections.abc import Container, Sequence


def format_table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Pad the cells into columns. Columns whose index is in `right` are right-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{'>' if i in right else '<'}{width}" for i, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)
