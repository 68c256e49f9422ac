"""Results as Markdown."""

from collections.abc import Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def print_columns(columns: dict[str, dict[str, str]]) -> None:
    """Each column maps row names to cells."""
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    print_table(["", *columns], [[name, *(cells.get(name, "") for cells in columns.values())] for name in names])
