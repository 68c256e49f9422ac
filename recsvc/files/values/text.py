"""Cells as text."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsvc.files.sheet import Cells, each_cell, shown
from recsvc.model.batches import TEXT

# A cast that fails is slow, so it is tried on this many rows first.
ROWS_TRIED: Final = 100
EXACT_FLOATS: Final = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}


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


def plain_type(texts: Cells, types: Sequence[pa.DataType]) -> pa.DataType:
    """The first of the types that Arrow can read the first rows as, or else text."""
    for kind in types:
        with suppress(pa.ArrowInvalid):
            texts[:ROWS_TRIED].cast(kind)
            return kind
    return TEXT


def without_nulls(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Databases write NULL for a missing number or time."""
    marked = pc.equal(texts, "NULL")
    return pc.if_else(marked, pa.scalar(None, TEXT), texts) if pc.any(marked).as_py() else texts


def bytes_of(texts: pa.Array) -> NDArray[np.int8]:
    """A pass over these is far quicker than a search in each text. A slice has those of its whole array."""
    return np.frombuffer(texts.buffers()[2] or b"", np.int8)


def _text_of(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_FLOATS[64]:
        return str(int(value))
    if isinstance(value, bool | list | dict):
        raise ValueError(f"expected text or a number, but got {shown(value)}")
    text = str(value)
    # JSON can spell half of a surrogate pair, which is a ValueError here.
    text.encode()
    return text
