"""CSV and its kin. Cells are text unless numbers or times are asked for, so `007` stays `007`. An empty one is null."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from recsvc.errors import InvalidArgument
from recsvc.files.options import Progress
from recsvc.files.readers.layout import ROW_BYTES, Layout, find_layout, is_blank
from recsvc.files.readers.source import Request, Source
from recsvc.files.sheet import Sheet
from recsvc.files.spreadsheet import unguarded
from recsvc.files.values.text import ROWS_TRIED, bytes_of, plain_type
from recsvc.model.batches import TEXT

_ROWS_PER_BATCH: Final = 50_000
_BATCHES_AHEAD: Final = 48
_TOTALS: Final = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


class _Block(NamedTuple):
    """Some rows of the file."""

    # The columns that were asked for, by their place.
    columns: dict[int, pa.Array]
    filler: NDArray[np.bool_]
    # None if every row is filler.
    ends_in_totals: bool | None
    has_line_break: bool


def read_delimited(source: Source, request: Request) -> Sheet:
    layout = find_layout(source, request.recognises)
    blocks = _blocks(layout, request)
    if any(block.has_line_break for block in blocks):
        layout.check_quotes()

    filler = pa.chunked_array([block.filler for block in blocks], pa.bool_())
    columns = {
        at: pa.chunked_array([block.columns.pop(at) for block in blocks] or [pa.array([], TEXT)])
        for at, name in enumerate(layout.names)
        if request.wants(name)
    }
    names = [name for name in layout.names if name]
    sheet = Sheet(
        source.path, names, _named(layout, columns), len(filler), layout.place, layout.delimiter, not layout.exported
    )
    del columns  # Dropping rows frees each column in turn.
    sheet.drop(filler)
    endings = [block.ends_in_totals for block in blocks if block.ends_in_totals is not None]
    if not layout.exported and endings and endings[-1]:
        raise sheet.error(sheet.count - 1, None, "this looks like a row of totals; remove it")
    return sheet


def _blocks(layout: Layout, request: Request) -> list[_Block]:
    if not (first_rows := [cells for _, cells in islice(layout.rows(), ROWS_TRIED)]):
        return []
    types = {
        at: plain_type(
            _text_column([cells[at] for cells in first_rows], layout), request.plain_types(name, layout.delimiter)
        )
        for at, name in enumerate(layout.names)
        if request.wants(name)
    }
    if any(kind != TEXT for kind in types.values()):
        # Numbers and times take a fraction of the memory of their text.
        with suppress(pa.ArrowInvalid):
            return _read_as(types, layout, request.progress)
    try:
        return _read_as(dict.fromkeys(types, TEXT), layout, request.progress)
    except pa.ArrowInvalid:
        # Walking the rows raises the same fault with its line.
        deque(layout.rows(), maxlen=0)
        raise


def _read_as(types: dict[int, pa.DataType], layout: Layout, progress: Progress) -> list[_Block]:
    """The columns at the given places. Another thread finishes each batch while the next is parsed."""
    blocks: list[Future[_Block]] = []
    with ThreadPoolExecutor(1) as beside:
        for batch in _padded_batches(layout) if layout.padded else _batches(layout):
            blocks.append(beside.submit(_finished, batch, layout, types))
            if len(blocks) > _BATCHES_AHEAD:
                blocks[-_BATCHES_AHEAD].result()
            layout.source.report(progress)
        return [block.result() for block in blocks]


def _finished(batch: pa.RecordBatch, layout: Layout, types: dict[int, pa.DataType]) -> _Block:
    columns, has_line_break = batch.columns, False
    for at, cells in enumerate(columns):
        if not _is_bare(cells):
            cells.validate(full=True)
            has_line_break = has_line_break or _has_line_break(cells)
            columns[at] = cells if layout.exported else _trimmed(cells)
    filler = _filler_rows(columns, layout.names)
    ends_in_totals = None if filler.all() else _looks_like_totals(columns, -1 - int(filler[::-1].argmin()))
    if filler.any():
        columns = [pc.if_else(filler, pa.scalar(None, TEXT), cells) for cells in columns]
    kept = {at: (unguarded(columns[at]) if layout.exported else columns[at]).cast(kind) for at, kind in types.items()}
    return _Block(kept, filler, ends_in_totals, has_line_break)


def _batches(layout: Layout) -> Iterator[pa.RecordBatch]:
    keys = [str(at) for at in range(len(layout.names))]
    yield from csv.open_csv(
        layout.source.bytes(),
        csv.ReadOptions(
            block_size=ROW_BYTES, skip_rows=layout.head_lines, column_names=keys, encoding=layout.source.encoding
        ),
        csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=_skip_if_blank),
        # `_finished` checks the text that is more than ASCII.
        csv.ConvertOptions(
            column_types=dict.fromkeys(keys, TEXT),
            null_values=_nulls(layout),
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _nulls(layout: Layout) -> list[str]:
    """MySQL and PostgreSQL mark a missing value with a backslash and N."""
    return [""] if layout.exported else ["", "\\N"]


def _text_column(cells: Sequence[str], layout: Layout) -> pa.Array:
    nulls = _nulls(layout)
    return pa.array([None if cell in nulls else cell for cell in cells], TEXT)


def _skip_if_blank(row: Any) -> str:
    return "skip" if is_blank(row.text.replace('""', "")) else "error"


def _padded_batches(layout: Layout) -> Iterator[pa.RecordBatch]:
    """Arrow takes a quote after a space for text."""
    rows = (cells for _, cells in layout.rows())
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        columns = [_text_column(cells, layout) for cells in zip(*batch, strict=True)]
        yield pa.record_batch(columns, names=layout.names)


def _is_bare(cells: pa.Array) -> bool:
    """Printable ASCII with no space at either end. Most columns of a large file are, and need no further look."""
    data = bytes_of(cells)
    if (least := data.min(initial=127)) != ord(" "):
        return bool(least > ord(" "))
    offsets = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)
    return not any((data.take(ends, mode="clip") == ord(" ")).any() for ends in (offsets, offsets - 1))


def _has_line_break(cells: pa.Array) -> bool:
    data = bytes_of(cells)
    return bool((data == ord("\n")).any() or (data == ord("\r")).any())


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(pc.binary_length(trimmed), 0)
    return pc.if_else(empty, pa.scalar(None, TEXT), trimmed) if pc.any(empty).as_py() else trimmed


def _filler_rows(columns: list[pa.Array], names: list[str]) -> NDArray[np.bool_]:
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


def _looks_like_totals(columns: list[pa.Array], row: int) -> bool:
    texts = [cells[row].as_py() for cells in columns]
    words = [text for text in texts if text and any(map(str.isalpha, text))]
    return None in texts and len(words) == 1 and _TOTALS.fullmatch(words[0]) is not None
