"""Cells as text, which is what ids are."""

import math
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files.sheet import BadCell, Cells, each_cell, shown
from recsvc.model.batches import TEXT

_EXACT_FLOATS: Final = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}


def is_text(cells: Cells) -> bool:
    return not isinstance(cells, list) and cells.type in (pa.string(), TEXT, pa.string_view())


def as_text(cells: Cells) -> pa.ChunkedArray:
    """Numbers become their digits. Empty text is null."""
    castable = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    if is_text(cells) or (not isinstance(cells, list) and any(test(cells.type) for test in castable)):
        texts = cells.cast(TEXT)
    else:
        texts = pa.chunked_array([pa.array(each_cell(cells, _text_of), TEXT)])
    if any(pc.min(pc.binary_length(chunk)).as_py() == 0 for chunk in texts.chunks):
        return pc.if_else(pc.equal(texts, ""), pa.scalar(None, TEXT), texts)
    return texts


def as_ids(cells: Cells) -> pa.ChunkedArray:
    """pandas turns a column of integers into floats as soon as one is missing, which is undone here."""
    if isinstance(cells, list) or not pa.types.is_floating(cells.type):
        return as_text(cells)
    floats = cells.cast(pa.float64())
    floats = pc.if_else(pc.is_nan(floats), None, floats)
    exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), _EXACT_FLOATS[cells.type.bit_width]))
    if (row := pc.index(exact, False).as_py()) >= 0:
        raise BadCell(row, f"{floats[row]} is a floating-point number that may have lost digits; save ids as text")
    return floats.cast(pa.int64()).cast(TEXT)


def _text_of(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS[64]:
        return str(int(value))
    if isinstance(value, bool | list | dict):
        raise ValueError(f"expected text or a number, but got {shown(value)}")
    text = str(value)
    # JSON can spell half of a surrogate pair, which is a ValueError here.
    text.encode()
    return text
