"""Checks of writes. A batch becomes an Arrow table, which is also how the journal holds it."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsvc.errors import InvalidArgument, InvalidRow
from recsvc.model import limits
from recsvc.model.arguments import as_floats, as_id, as_list, as_utf8, find_bad_vector, is_lone
from recsvc.model.filters import as_attribute_name, as_scalar

TEXT: Final = pa.large_string()
TIME: Final = pa.timestamp("us", "UTC")
VECTOR: Final = pa.large_list(pa.float32())

# Null stands for a missing vector, text or set of attributes. Attributes are a JSON object.
DOCUMENTS: Final = pa.schema({"id": TEXT, "vector": VECTOR, "text": TEXT, "attributes": TEXT})
# Null stands for a missing time or event id.
PURCHASES: Final = pa.schema(
    {"user_id": TEXT, "item_id": TEXT, "timestamp": TIME, "weight": pa.float64(), "event_id": TEXT}
)

_SECONDS: Final = (datetime(1, 1, 2, tzinfo=UTC).timestamp(), datetime(9999, 12, 31, tzinfo=UTC).timestamp())


def document_batch(
    ids: Any,
    vectors: Any = None,
    attributes: Any = None,
    texts: Any = None,
    *,
    dimension: int | None = None,
    metric: str | None = None,
) -> pa.Table:
    """A DOCUMENTS table. `dimension` and `metric` are the store's, where known."""
    names = id_column(ids, "id")
    batch = _table(
        DOCUMENTS,
        id=names,
        vector=None if vectors is None else _vector_column(vectors, names, dimension),
        text=None if texts is None else _text_column(texts),
        attributes=None if attributes is None else pa.array(_each(attributes, "attributes", attribute_json), TEXT),
    )
    check_vectors(batch, dimension, metric)
    return batch


def purchase_batch(
    user_ids: Any, item_ids: Any, timestamps: Any = None, weights: Any = None, event_ids: Any = None
) -> pa.Table:
    """A PURCHASES table. Without `timestamps`, every row gets the present time."""
    users = id_column(user_ids, "user_id")
    now = pa.scalar(time.time_ns() // 1000, TIME)
    return _table(
        PURCHASES,
        user_id=users,
        item_id=id_column(item_ids, "item_id"),
        timestamp=pa.repeat(now, len(users)) if timestamps is None else _time_column(timestamps),
        weight=pa.repeat(1.0, len(users)) if weights is None else _weight_column(weights),
        event_id=None if event_ids is None else id_column(event_ids, "event_id", optional=True),
    )


def vectors_of(batch: pa.Table) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The rows of a DOCUMENTS table that have a vector, and those vectors as a matrix."""
    column = batch["vector"]
    rows = np.flatnonzero(column.is_valid().to_numpy())
    if not len(rows):
        return rows, np.empty((0, 0), np.float32)
    return rows, pc.list_flatten(column).to_numpy().reshape(len(rows), -1)


def vector_column(vectors: NDArray[np.float32], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """The rows of a matrix, without a copy, at the places that `present` marks."""
    present = np.ones(len(vectors), bool) if present is None else present
    offsets = np.concatenate(([0], np.cumsum(present))) * vectors.shape[1]
    return pa.LargeListArray.from_arrays(offsets, pa.array(vectors.reshape(-1)), mask=pa.array(~present))


def check_vectors(batch: pa.Table, dimension: int | None, metric: str | None) -> None:
    rows, vectors = vectors_of(batch)
    if bad := find_bad_vector(vectors, dimension, metric):
        raise _bad_vector(batch["id"], int(rows[bad[0]]), bad[1])


def attribute_json(attributes: object) -> str | None:
    """Attributes whose value is None are left out."""
    if attributes is None:
        return None
    if not isinstance(attributes, Mapping):
        raise InvalidArgument(f"must be a dict, not {type(attributes).__name__}")
    named = {as_attribute_name(name): value for name, value in attributes.items()}
    checked = {name: _attribute_value(name, value) for name, value in named.items() if value is not None}
    encoded = _encode_json(checked)
    limits.check("their size as JSON", len(encoded.encode()), limits.ATTRIBUTE_BYTES)
    return encoded if checked else None


def id_column(values: Any, field: str, optional: bool = False) -> Any:
    """Where ids are optional, an empty one counts as missing."""

    def checked(value: object) -> str | None:
        is_missing = value is None or (isinstance(value, str) and not value)
        return None if optional and is_missing else as_id(value, "the id")

    values = as_column(values)
    column = _arrow(values, lambda kind: _is_text(kind) or pa.types.is_integer(kind))
    if column is not None:
        column = column.cast(TEXT)
        if (optional or not column.null_count) and all(map(_are_ids, column.chunks)):
            return column
    return pa.array(_each(values, field, checked), TEXT)


_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _attribute_value(name: str, value: Any) -> object:
    if not isinstance(value, list | tuple | np.ndarray) or is_lone(value):
        return as_scalar(value, name)
    if not all(isinstance(element, str) for element in value):
        raise InvalidArgument(f"the list {name!r} may hold only text")
    return [as_scalar(element, name) for element in value]


def _table(schema: pa.Schema, **columns: Any) -> pa.Table:
    first = schema.names[0]
    count = len(columns[first])
    for name, column in columns.items():
        if column is None:
            columns[name] = pa.nulls(count, schema.field(name).type)
        elif len(column) != count:
            raise InvalidArgument(f"the batch has {count:,} values of {first} but {len(column):,} of {name}")
    return pa.table(columns, schema)


def as_column(values: Any) -> Any:
    """An array of one type as it is, and anything else as a list. A dict counts as a lone value."""
    if isinstance(values, Mapping) or is_lone(values):
        return [values]
    is_typed = isinstance(values, pa.Array | pa.ChunkedArray) or str(getattr(values, "dtype", "object")) != "object"
    return values if is_typed else as_list(values)


def _arrow(values: Any, wanted: Callable[[pa.DataType], bool]) -> Any:
    """The values as a chunked Arrow array if they are all of one wanted type, so that they can be checked at once."""
    # Arrow would convert a mix silently: beside a datetime, it reads a number as microseconds.
    if isinstance(values, list) and len(set(map(type, values)) - {type(None)}) > 1:
        return None
    try:
        # NumPy's fixed-width strings would be cut at a NUL.
        values = values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind == "U" else values
        column = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, OverflowError, ValueError, TypeError):
        return None
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not pa.types.is_null(column.type) and not wanted(column.type):
        return None
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _each(values: Any, field: str, convert: Callable[[Any], object]) -> list[Any]:
    """Value by value, which is slow but names the row that is wrong."""
    converted = []
    for row, value in enumerate(as_list(as_column(values))):
        try:
            converted.append(convert(value))
        except InvalidArgument as error:
            raise InvalidRow(row, field, str(error)) from None
    return converted


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _are_ids(texts: pa.Array) -> bool:
    """Those that aren't null. Arrow's own buffers are far quicker to go through than the strings."""
    if texts.null_count == len(texts):
        return True
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    sizes = np.diff(bounds)[texts.is_valid().to_numpy(zero_copy_only=False) if texts.null_count else slice(None)]
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return bool(sizes.min() > 0 and sizes.max() <= limits.ID_BYTES and content.min() > 0)


def _refuse_first(wrong: Any, field: str, cause: str) -> None:
    if pc.any(wrong).as_py():
        raise InvalidRow(pc.index(wrong, True).as_py(), field, cause)


def _refuse_outside(numbers: Any, low: float, high: float, field: str, cause: str) -> None:
    """NaN is outside, and a null is not."""
    first_row = 0
    for chunk in getattr(numbers, "chunks", [numbers]):
        values = (chunk.fill_null(0) if chunk.null_count else chunk).to_numpy()
        if not low <= values.min(initial=0) <= values.max(initial=0) <= high:
            raise InvalidRow(first_row + int(np.argmin((low <= values) & (values <= high))), field, cause)
        first_row += len(chunk)


def _text_column(texts: Any) -> Any:
    def checked(text: object) -> str | None:
        if text is not None and not isinstance(text, str):
            raise InvalidArgument(f"must be a string, not {type(text).__name__}")
        return None if text is None else as_utf8(text, "the text").decode()

    texts = as_column(texts)
    column = _arrow(texts, _is_text)
    column = pa.array(_each(texts, "text", checked), TEXT) if column is None else column.cast(TEXT)
    sizes = pc.binary_length(column)
    _refuse_first(pc.greater(sizes, limits.TEXT_BYTES), "text", f"is over the limit of {limits.TEXT_BYTES:,} bytes")
    return pc.if_else(pc.equal(sizes, 0), pa.scalar(None, TEXT), column)


def _vector_column(vectors: Any, ids: Any, dimension: int | None) -> Any:
    column = _float_lists(vectors)
    if len(column) == len(ids) and column.null_count < len(column):
        widths = pc.list_value_length(column)
        expected = dimension or widths.drop_null()[0].as_py()
        if (row := pc.index(pc.or_(pc.not_equal(widths, expected), pc.equal(widths, 0)), True).as_py()) >= 0:
            whose = "the store's dimension" if dimension else "the first vector's dimension"
            width = widths[row].as_py()
            raise _bad_vector(
                ids, row, f"has dimension {width:,}, but {whose} is {expected:,}" if width else "is empty"
            )
    return column


def _float_lists(vectors: Any) -> Any:
    if isinstance(vectors, pa.Array | pa.ChunkedArray):
        with suppress(pa.ArrowException):
            return vectors.cast(VECTOR)
    if getattr(vectors, "ndim", None) == 2:
        return vector_column(as_floats(vectors, axes=2))
    rows = _each(vectors, "vector", lambda vector: None if vector is None else as_floats(vector, axes=1))
    return pa.array(rows, VECTOR)


def _bad_vector(ids: Any, row: int, cause: str) -> InvalidRow:
    return InvalidRow(row, "vector", f"the vector of {ids[row].as_py()!r} {cause}")


def _time_column(timestamps: Any) -> Any:
    timestamps = as_column(timestamps)
    wanted = (pa.types.is_timestamp, pa.types.is_date, _is_number)
    column = _arrow(timestamps, lambda kind: any(test(kind) for test in wanted))
    if column is None:
        column = pa.array(_each(timestamps, "timestamp", _seconds), pa.float64())
    if pa.types.is_temporal(column.type):
        micros = column.cast(TIME, safe=False).cast(pa.int64())
    else:
        micros = pc.round(pc.multiply(column.cast(pa.float64(), safe=False), 1e6))
    earliest, latest = (seconds * 1e6 for seconds in _SECONDS)
    _refuse_outside(micros, earliest, latest, "timestamp", "is not in the years 1 to 9999; numbers are Unix seconds")
    return micros.cast(pa.int64()).cast(TIME)


def _seconds(value: object) -> float | None:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, date):
        return _number(value, "a datetime or Unix seconds")
    # pandas' NaT is a datetime that differs from itself.
    if value != value:
        return None
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _weight_column(weights: Any) -> Any:
    weights = as_column(weights)
    column = _arrow(weights, _is_number)
    if column is None:
        column = pa.array(_each(weights, "weight", lambda value: _number(value, "a number")), pa.float64())
    column = column.cast(pa.float64(), safe=False)
    column = column.fill_null(1.0) if column.null_count else column
    cause = f"is NaN, infinite or beyond the limit of {limits.WEIGHT:g}"
    _refuse_outside(column, -limits.WEIGHT, limits.WEIGHT, "weight", cause)
    return column


def _number(value: object, wanted: str) -> float | None:
    if value is not None and (not isinstance(value, float | int | Real | Decimal) or isinstance(value, bool)):
        raise InvalidArgument(f"must be {wanted}, not {type(value).__name__}")
    return None if value is None else float(value)
