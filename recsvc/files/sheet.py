"""The columns of one file, which remember where each row came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsvc.errors import InvalidArgument

# An Arrow array, or a list where JSON mixes types.
Cells: TypeAlias = Any
T = TypeVar("T")


class BadCell(Exception):
    """Raised by code that sees only a column. `Sheet.convert` adds the file, the line and the column's name."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause


@dataclass
class Sheet:
    path: Path
    # Every column of the file. Only those that were asked for are in `columns`.
    names: list[str]
    columns: dict[str, Cells]
    count: int
    # A row's place in words, such as "line 12". It may read the file again, so it is for messages only.
    place: Callable[[int], str]
    # Set for CSV.
    delimiter: str | None = None
    # CSV other than an export, in which nothing tells a number from a text.
    untyped: bool = False
    # Columns that hold only the values of these rows, since a JSON catalogue may have thousands of rare keys.
    sparse: dict[str, list[int]] = field(default_factory=dict)

    def error(self, row: int, name: str | None, cause: str) -> InvalidArgument:
        column = "" if name is None else f", column {name!r}"
        return InvalidArgument(f"{self.path}, {self.place(row)}{column}: {cause}")

    def convert(self, name: str, converter: Callable[..., T], *arguments: object) -> T:
        try:
            return converter(self.columns[name], *arguments)
        except BadCell as bad:
            raise self.error(self.sparse[name][bad.row] if name in self.sparse else bad.row, name, bad.cause) from None

    def drop(self, marked: pa.ChunkedArray) -> None:
        """Removes the marked rows, column by column so that the file is never in memory twice."""
        if not pc.any(marked).as_py():
            return
        keep, place = ~marked.to_numpy(zero_copy_only=False), self.place
        for name in self.columns:
            self.columns[name] = _kept(self.columns[name], keep[self.sparse[name]] if name in self.sparse else keep)
        if self.sparse:
            new_rows = np.cumsum(keep) - 1
            self.sparse = {name: new_rows[rows][keep[rows]].tolist() for name, rows in self.sparse.items()}
        self.count = int(keep.sum())
        self.place = lambda row: place(int(np.flatnonzero(keep)[row]))


def each_cell(cells: Cells, converter: Callable[[Any], T]) -> list[T | None]:
    """Converts the cells that aren't missing, one by one. The converter raises ValueError for a bad one."""
    converted = []
    for row, value in enumerate(cells if isinstance(cells, list) else cells.to_pylist()):
        try:
            converted.append(None if value is None else converter(value))
        except ValueError as error:
            raise BadCell(row, str(error)) from None
    return converted


def shown(value: object) -> str:
    """A cell for a message: escaped, and cut if long."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _kept(cells: Cells, keep: Any) -> Cells:
    if isinstance(cells, list):
        return [value for value, kept in zip(cells, keep, strict=True) if kept]
    return cells.filter(pa.array(keep))
