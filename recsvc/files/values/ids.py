"""Ids, and what programs do to those that look like numbers."""

from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files.sheet import BadCell, Cells, Sheet, shown
from recsvc.files.values.text import EXACT_FLOATS, ROWS_TRIED, as_text, bytes_of
from recsvc.model.batches import TEXT

_WHOLE_FLOAT: Final = r"^-?\d+\.0$"
_ROUNDED: Final = r"^\d([.,]\d+)?E\+\d\d$"


def ids_in(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """pandas turns a column of integers into floats as soon as one is missing, which is undone here."""
    return sheet.convert(name, _from_untyped if sheet.untyped else _from_typed)


def _from_untyped(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    if any((bytes_of(chunk) == ord("+")).any() for chunk in texts.chunks) and (row := _first(texts, _ROUNDED)) >= 0:
        raise BadCell(
            row, f"a spreadsheet has rounded the id to {shown(texts[row].as_py())}; format the column as text"
        )
    if all(_all_whole_floats(some) for some in (texts[:ROWS_TRIED], texts)):
        return pc.utf8_slice_codeunits(texts, 0, -2)
    return texts


def _first(texts: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.index(pc.match_substring_regex(texts, pattern), True).as_py())


def _all_whole_floats(texts: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, _WHOLE_FLOAT), min_count=0).as_py())


def _from_typed(cells: Cells) -> pa.ChunkedArray:
    if isinstance(cells, list) or not pa.types.is_floating(cells.type):
        return as_text(cells)
    floats = cells.cast(pa.float64())
    floats = pc.if_else(pc.is_nan(floats), None, floats)
    exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), EXACT_FLOATS[cells.type.bit_width]))
    if (row := pc.index(exact, False).as_py()) >= 0:
        raise BadCell(row, f"{floats[row]} is a floating-point number that may have lost digits; save ids as text")
    return floats.cast(pa.int64()).cast(TEXT)
