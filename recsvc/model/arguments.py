"""Checks of the arguments of reads. Each returns its argument in the one form that the engine uses."""

import math
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsvc.errors import InvalidArgument
from recsvc.model import limits


def is_lone(value: Any) -> bool:
    return isinstance(value, str | bytes) or not np.iterable(value)


def as_list(values: Any) -> list[Any]:
    """Any container's values, with None for what Arrow or pandas marks as missing. A lone value is a list of one."""
    if type(values) is list:
        return values
    if is_lone(values):
        return [values]
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    if hasattr(values, "columns"):
        # Iterating over a DataFrame gives the names of its columns.
        raise InvalidArgument("expected one column, but got a whole DataFrame; for attributes, give a dict per row")
    if hasattr(values, "isna"):
        return [None if missing else value for value, missing in zip(values, values.isna(), strict=True)]
    return list(values)


def plain(text: str) -> str:
    """`str` would give the name of an enum's member, not its value."""
    return str.__str__(text)


def as_id(value: object, what: str = "id") -> str:
    if not isinstance(value, str):
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise InvalidArgument(f"{what} must be text or an integer, not {type(value).__name__}")
        return str(int(value))
    if not value:
        raise InvalidArgument(f"{what} is empty")
    size = len(value) if value.isascii() else len(as_utf8(value, what))
    if size > limits.ID_BYTES:
        raise InvalidArgument(f"{what} has {size:,} bytes; the limit is {limits.ID_BYTES:,}")
    if "\0" in value:
        raise InvalidArgument(f"{what} contains a NUL character")
    return plain(value)


def as_ids(values: Any, what: str, limit: int | None = None) -> list[str]:
    listed = [] if values is None else as_list(values)
    if limit is not None:
        limits.check(f"the number of ids in {what}", len(listed), limit)
    if set(map(type, listed)) == {str} and all(listed):
        # Checking them all at once is several times quicker. No character takes more than four bytes.
        joined = "".join(listed)
        if joined.isprintable() and 4 * max(map(len, listed)) <= limits.ID_BYTES:
            return listed
    name = f"an id in {what}"
    return [as_id(value, name) for value in listed]


def as_basket(values: Any) -> list[str]:
    if isinstance(values, Integral):
        # It is k, given in the basket's place, far more often than an id.
        raise InvalidArgument(f"the basket is a lone number; give k={values}, or basket=[{values}]")
    return as_ids(values, "basket", limits.QUERY_IDS)


def as_utf8(text: str, what: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidArgument(f"{what} is not valid Unicode") from None


def as_text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidArgument("a query's text must be a string that is not blank")
    limits.check("the text's size in bytes", len(as_utf8(value, "the text")), limits.TEXT_BYTES)
    return value


def as_count(value: object, what: str, limit: int) -> int:
    if type(value) is not int:
        if not isinstance(value, Integral) or isinstance(value, bool):
            raise InvalidArgument(f"{what} must be an integer, not {type(value).__name__}")
        value = int(value)
    if not 1 <= value <= limit:
        raise InvalidArgument(f"{what} must be between 1 and {limit:,}, not {value:,}")
    return value


def as_min_score(value: object) -> float:
    if not isinstance(value, Real) or math.isnan(value):
        raise InvalidArgument("min_score must be a number")
    return float(value)


def check_batch_queries(vectors: object, ids: object, texts: object) -> None:
    if (vectors is not None) + (ids is not None) + (texts is not None) != 1:
        raise InvalidArgument("give exactly one of vectors, ids or texts")


def check_batch_size(queries: int, k: int, limit: int = limits.BATCH_RESULTS) -> None:
    limits.check("the number of queries times k", queries * k, limit)


def as_floats(values: Any, axes: int) -> NDArray[np.float32]:
    """One vector (1 axis) or a matrix with one in each row (2 axes), as contiguous float32."""
    if type(values) is not np.ndarray or values.dtype != np.float32 or not values.flags.c_contiguous:
        try:
            array = np.asarray(values)
            if array.dtype.kind == "O":
                # A generator, or a pandas or Arrow column of vectors.
                array = np.asarray(list(values) if isinstance(values, Iterator) else array.tolist())
            # What overflows becomes infinite, and is refused as such.
            with np.errstate(over="ignore"):
                values = array.astype(np.float32, order="C", casting="same_kind")
        except (TypeError, ValueError):
            if isinstance(values, str):
                raise InvalidArgument("a vector can't be text; give an id as ids=, and a text as text=") from None
            raise InvalidArgument("vectors must hold numbers, and all have the same dimension") from None
    floats: NDArray[np.float32] = values
    if floats.ndim != axes:
        if axes == 2 and floats.shape == (0,):
            return floats.reshape(0, 0)
        wanted = "one vector" if axes == 1 else "a matrix with one vector in each row"
        raise InvalidArgument(f"expected {wanted}, but got an array of shape {floats.shape}")
    return floats


def find_bad_vector(vectors: NDArray[np.float32], dimension: int | None, metric: str | None) -> tuple[int, str] | None:
    """The first row that a store of this dimension and metric can't take, and why. None stands for not yet known."""
    count, width = vectors.shape
    if not count:
        return None
    if dimension is not None and width != dimension:
        return 0, f"has dimension {width:,}, but the store's dimension is {dimension:,}"
    if not 1 <= width <= limits.DIMENSION:
        return 0, f"has dimension {width:,}, but the dimension must be between 1 and {limits.DIMENSION:,}"
    # One pass clears nearly every row: its squared length is neither NaN, tiny nor huge.
    if count == 1:
        doubtful: Iterable[int] = () if _TINY**2 * width < float(np.vdot(vectors, vectors)) < _HUGE_SQUARE else (0,)
    else:
        squares = np.einsum("ij,ij->i", vectors, vectors)
        doubtful = np.flatnonzero(~((squares > _TINY**2 * width) & (squares < _HUGE_SQUARE))).tolist()
    for row in doubtful:
        largest = np.abs(vectors[row]).max()
        if not np.isfinite(largest):
            return row, "contains NaN or infinity"
        if largest > limits.COORDINATE:
            return row, f"has a value beyond the limit of {limits.COORDINATE:g}"
        if metric == "cosine" and largest < _TINY:
            return row, "is a zero vector, which has no cosine"
    return None


_TINY = 1 / limits.COORDINATE
_HUGE_SQUARE = limits.COORDINATE**2
