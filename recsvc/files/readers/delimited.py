"""CSV and its kin. Every cell is read as text, so that `007` stays `007`; an empty one is null."""

import re
from collections import deque
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recsvc.errors import InvalidArgument
from recsvc.files.readers.layout import ROW_BYTES, Layout, find_layout, is_blank
from recsvc.files.readers.source import Request, Source
from recsvc.files.sheet import Sheet
from recsvc.files.spreadsheet import unguarded
from recsvc.model.batches import TEXT

_ROWS_PER_BATCH: Final = 50_000
_TOTALS: Final = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


def read_delimited(source: Source, request: Request) -> Sheet:
    layout = find_layout(source, request.recognises)
    chunks: dict[int, list[pa.Array]] = {at: [] for at, name in enumerate(layout.names) if request.wants(name)}
    fillers, last_row, has_line_breaks = [], [], False
    for batch in _padded_batches(layout) if layout.padded else _batches(layout):
        columns = batch.columns
        for at, cells in enumerate(columns):
            if not _is_bare(cells):
                has_line_breaks = has_line_breaks or _has_line_break(cells)
                columns[at] = cells if layout.exported else _trimmed(cells)
        for at, kept in chunks.items():
            kept.append(unguarded(columns[at]) if layout.exported else columns[at])
        fillers.append(_filler_rows(columns, layout.names))
        if len(real := np.flatnonzero(~fillers[-1])):
            last_row = [cells[real[-1]].as_py() for cells in columns]
        source.report(request.progress)
    if has_line_breaks:
        layout.check_quotes()

    filler = pa.chunked_array(fillers, pa.bool_())
    named = _named(layout, {at: pa.chunked_array(chunks.pop(at), TEXT) for at in list(chunks)})
    names = [name for name in layout.names if name]
    sheet = Sheet(source.path, names, named, len(filler), layout.place, layout.delimiter)
    sheet.drop(filler)
    if not layout.exported and _looks_like_totals(last_row):
        raise sheet.error(sheet.count - 1, None, "this looks like a row of totals; remove it")
    return sheet


def _batches(layout: Layout) -> Iterator[pa.RecordBatch]:
    if next(layout.rows(), None) is None:
        return
    keys = [str(at) for at in range(len(layout.names))]
    try:
        yield from csv.open_csv(
            layout.source.bytes(),
            csv.ReadOptions(
                block_size=ROW_BYTES, skip_rows=layout.head_lines, column_names=keys, encoding=layout.source.encoding
            ),
            csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=_skip_if_blank),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, TEXT), null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        # Walking the rows raises the same fault with its line.
        deque(layout.rows(), maxlen=0)
        raise


def _skip_if_blank(row: Any) -> str:
    return "skip" if is_blank(row.text.replace('""', "")) else "error"


def _padded_batches(layout: Layout) -> Iterator[pa.RecordBatch]:
    """Arrow takes a quote after a space for text."""
    rows = (cells for _, cells in layout.rows())
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        columns = [pa.array([cell or None for cell in cells], TEXT) for cells in zip(*batch, strict=True)]
        yield pa.record_batch(columns, names=layout.names)


def _bytes_of(cells: pa.Array) -> Any:
    return np.frombuffer(cells.buffers()[2] or b"", np.int8)


def _is_bare(cells: pa.Array) -> bool:
    """Printable ASCII with no space at either end. Most columns of a large file are, and need no further look."""
    data = _bytes_of(cells)
    if (least := data.min(initial=127)) != ord(" "):
        return bool(least > ord(" "))
    offsets = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)
    return not any((data.take(ends, mode="clip") == ord(" ")).any() for ends in (offsets, offsets - 1))


def _has_line_break(cells: pa.Array) -> bool:
    data = _bytes_of(cells)
    return bool((data == ord("\n")).any() or (data == ord("\r")).any())


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(pc.binary_length(trimmed), 0)
    return pc.if_else(empty, pa.scalar(None, TEXT), trimmed) if pc.any(empty).as_py() else trimmed


def _filler_rows(columns: list[pa.Array], names: list[str]) -> Any:
    """Empty rows, and the header again where files were joined."""
    filler = np.zeros(len(columns[0]), bool)
    if all(cells.null_count for cells in columns):
        filler |= reduce(pc.and_, (cells.is_null() for cells in columns)).to_numpy(zero_copy_only=False)
    named = [(cells, pa.scalar(name, TEXT)) for cells, name in zip(columns, names, strict=True) if name]
    if len(named) > 1 and all(pc.any(pc.equal(*pair)).as_py() for pair in named):
        repeats = reduce(pc.and_, (pc.equal(*pair) for pair in named))
        filler |= repeats.fill_null(False).to_numpy(zero_copy_only=False)
    return filler


def _named(layout: Layout, columns: dict[int, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    named: dict[str, pa.ChunkedArray] = {}
    for at, cells in columns.items():
        name = layout.names[at]
        if name in named:
            raise InvalidArgument(f"{layout.source.path}, line {layout.head_lines}: two columns are named {name!r}")
        if name:
            named[name] = cells
    return named


def _looks_like_totals(row: list[str | None]) -> bool:
    words = [cell for cell in row if cell and any(character.isalpha() for character in cell)]
    return None in row and len(words) == 1 and _TOTALS.fullmatch(words[0]) is not None
