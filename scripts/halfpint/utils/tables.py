"""Tables for a terminal."""

from collections.abc import Container, Sequence


def format_table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(widths[column]) if column in right else cell.ljust(widths[column])
            for column, cell in enumerate(row)
        )
        for row in rows
    )
    return "\n".join(map(str.rstrip, lines))
