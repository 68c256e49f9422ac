"""A table's vectors: in one column, as lists or text like `[0.1, 0.2]`, or in one column per coordinate."""

import re
from typing import Any, Final

import numpy as np
import pyarrow as pa

from recsvc.files import columns
from recsvc.files.options import DecimalMark, DocumentOptions
from recsvc.files.sheet import Cells, Sheet, each_cell, shown
from recsvc.files.values.numbers import as_numbers
from recsvc.model.arguments import as_floats
from recsvc.model.batches import VECTOR, vector_column

_COORDINATE_PREFIXES: Final = ("", "embedding", "emb", "vector", "vec", "dim", "v", "e", "x", "f")
# Fewer numbered columns may well be attributes.
_LEAST_COORDINATES: Final = 8
_NUMPY_SCALAR: Final = re.compile(r"np\.float\d+\(|\)")


def vector_columns(sheet: Sheet, options: DocumentOptions) -> list[str]:
    if name := columns.find(sheet, columns.VECTOR, options.vector_column):
        return [name]
    return _numbered_columns(sheet) if options.vector_column is None and not sheet.sparse else []


def read_vectors(sheet: Sheet, names: list[str], mark: DecimalMark | None) -> Cells:
    if not names:
        return pa.nulls(sheet.count, VECTOR)
    if len(names) == 1:
        return sheet.convert(names[0], _as_vectors)
    matrix = np.empty((len(names), sheet.count))
    for at, name in enumerate(names):
        matrix[at] = sheet.convert(name, as_numbers, sheet.delimiter, mark).to_numpy(zero_copy_only=False)
    return vector_column(as_floats(matrix.T, axes=2))


def _numbered_columns(sheet: Sheet) -> list[str]:
    """Such as `0`, `1`, ... or `emb_1`, `emb_2`, ..., which is how pandas writes a matrix."""
    by_plain_name = {columns.plain(name): name for name in sheet.names}
    for prefix in _COORDINATE_PREFIXES:
        number, names = int(f"{prefix}0" not in by_plain_name), []
        while name := by_plain_name.get(f"{prefix}{number}"):
            names.append(name)
            number += 1
        if len(names) >= _LEAST_COORDINATES:
            return names
    return []


def _as_vectors(cells: Cells) -> Cells:
    if not isinstance(cells, list) and _is_list_of_numbers(cells.type):
        return cells.cast(VECTOR, safe=False)
    return pa.array(each_cell(cells, _vector_of), VECTOR)


def _is_list_of_numbers(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)))


def _vector_of(value: Any) -> Any:
    try:
        if isinstance(value, str):
            # NumPy prints an array without commas, and a list of its floats with their type.
            numbers = (_NUMPY_SCALAR.sub("", value) if "np." in value else value).strip("[]{}() ")
            return as_floats(np.array(numbers.split("," if "," in numbers else None), np.float64), axes=1)
        return as_floats(value, axes=1)
    except ValueError:
        raise ValueError(f"{shown(value)} is not a list of numbers, such as [0.1, 0.2]") from None
