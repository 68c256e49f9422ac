"""Where the table of a CSV file starts, and on which line each of its rows is.

Arrow reads the rows but counts no lines, so the few lines above them and the rare failure go through `csv`.
"""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Final

from recsvc.errors import InvalidArgument
from recsvc.files.readers.source import Source
from recsvc.files.spreadsheet import EXPORT_HEADERS

ROW_BYTES: Final = 4 << 20
DELIMITERS: Final = ",;\t|"
_HEAD_LINES: Final = 50
_LONGEST_NAME: Final = 200

csv.field_size_limit(max(csv.field_size_limit(), 2 * ROW_BYTES))


@dataclass(frozen=True)
class Layout:
    source: Source
    delimiter: str
    # An empty name stands for a column that has none.
    names: list[str]
    # The lines up to and including the header.
    head_lines: int
    # A space follows each delimiter.
    padded: bool
    exported: bool

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow gives too, each with the line that it starts on. Raises for a row that is broken."""
        with self.source.text() as text:
            lines = islice(text, self.head_lines, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded)
            start = self.head_lines + 1
            try:
                for cells in reader:
                    if len(cells) == len(self.names):
                        yield start, cells
                    elif not is_blank("".join(cells)):
                        raise self._ragged(start, len(cells), self.head_lines + reader.line_num > start)
                    start = self.head_lines + reader.line_num + 1
            except csv.Error:
                raise self._error(start, f"a quote is never closed, or the row is over {ROW_BYTES:,} bytes") from None

    def place(self, row: int) -> str:
        line, _ = next(islice(self.rows(), row, None))
        return f"line {line:,}"

    def check_quotes(self) -> None:
        """A stray quote swallows the lines after it, which looks just like a cell with line breaks."""
        with self.source.text() as text:
            lines = islice(text, self.head_lines, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=True)
            while True:
                start = reader.line_num + 1
                try:
                    next(reader)
                except StopIteration:
                    return
                except csv.Error:
                    if reader.line_num > start:
                        raise self._error(self.head_lines + start, "a quote opens here and is not closed") from None

    def _ragged(self, line: int, count: int, spans_lines: bool) -> InvalidArgument:
        if spans_lines:
            hint = "; is a quote left open?"
        else:
            hint = f"; a value that holds {self.delimiter!r} needs quotes" if count > len(self.names) else ""
        return self._error(line, f"the header has {len(self.names):,} columns, but this row has {count:,}{hint}")

    def _error(self, line: int, cause: str) -> InvalidArgument:
        return InvalidArgument(f"{self.source.path}, line {line:,}: {cause}")


def is_blank(text: str) -> bool:
    return not text.strip(f" \N{NO-BREAK SPACE}{DELIMITERS}")


def find_layout(source: Source, recognises: Callable[[str], bool]) -> Layout:
    """The header is the row, under any delimiter, with the most names that are recognised."""
    with source.text() as text:
        head = [text.readline(ROW_BYTES) for _ in range(_HEAD_LINES)]
    candidates = [
        (score, delimiter, cells, line)
        for delimiter in DELIMITERS
        for score, cells, line in _possible_headers(head, delimiter, recognises)
    ]
    if not candidates:
        raise InvalidArgument(f"{source.path} has no header in its first {_HEAD_LINES} lines")
    _, delimiter, cells, line = max(candidates, key=lambda candidate: candidate[0])
    header = head[line - 1].rstrip("\r\n")
    if "\0" in header:
        raise source.encoding_error()
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    return Layout(source, delimiter, names, line, f"{delimiter} " in header, header in EXPORT_HEADERS)


def _possible_headers(
    head: Iterable[str], delimiter: str, recognises: Callable[[str], bool]
) -> Iterator[tuple[tuple[int, ...], list[str], int]]:
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    widest, after_gap = 0, False
    try:
        for cells in reader:
            filled = {cell.strip() for cell in cells} - {""}
            known = sum(len(cell) < _LONGEST_NAME and recognises(cell) for cell in filled)
            # Data may hold words like "item" too, so a row must stand out from those above it.
            stands_out = len(filled) > widest or (after_gap and known > 1)
            if stands_out and not (widest > 1 and any(map(str.isdigit, filled))):
                yield (known, min(len(filled), 3), -reader.line_num, len(filled)), cells, reader.line_num
            widest, after_gap = max(widest, len(filled)), not filled
    except csv.Error:
        return
