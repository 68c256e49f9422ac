"""Vectors in a column: lists of numbers, or text like `[0.1, 0.2]`."""

from typing import Any

import numpy as np
import pyarrow as pa

from recsvc.files.sheet import Cells, each_cell, shown
from recsvc.model.arguments import as_floats
from recsvc.model.batches import VECTOR


def as_vectors(cells: Cells) -> Cells:
    if not isinstance(cells, list) and _is_list_of_numbers(cells.type):
        return cells.cast(VECTOR, safe=False)
    return pa.array(each_cell(cells, _vector_of), VECTOR)


def _is_list_of_numbers(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)))


def _vector_of(value: Any) -> Any:
    try:
        if isinstance(value, str):
            # NumPy prints its arrays without commas.
            numbers = value.strip("[]{}() ")
            return as_floats(np.array(numbers.split("," if "," in numbers else None), np.float64), axes=1)
        return as_floats(value, axes=1)
    except ValueError:
        raise ValueError(f"{shown(value)} is not a list of numbers, such as [0.1, 0.2]") from None
