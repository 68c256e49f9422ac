"""Tables for people, JSON for scripts, and progress. Users' text is never markup or a terminal command."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, Final

import typer

from recsvc.files.options import Progress, no_progress

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNLIMITED_WIDTH: Final = 100_000


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """For people only: it stays out of a pipe."""
    print(printable(text), file=sys.stderr)


def print_error(message: str) -> None:
    note(f"Error: {message}")


def print_json(value: object) -> None:
    def plain(value: Any) -> object:
        return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)

    print(json.dumps(value, default=plain))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """The columns named in `right` are aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=header is not None, pad_edge=False)
    for name in header or ():
        table.add_column(Text(printable(name)), justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell_text(cell)), overflow="fold") for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S %Z}"
    return str(value)


def size_text(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Progress]:
    """One line on a terminal, showing the latest stage. A total of 0 is unknown. Nothing is shown in a pipe."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        current, task = first_stage, bar.add_task(printable(first_stage), total=None)

        def report(stage: str, done: int, total: int) -> None:
            nonlocal current, task
            if stage != current:
                bar.remove_task(task)
                current, task = stage, bar.add_task(printable(stage[:1].upper() + stage[1:]), total=None)
            bar.update(task, completed=done, total=total or None)

        yield report
