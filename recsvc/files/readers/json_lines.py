"""One JSON object per line, or one array of objects, which an object may wrap."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from recsvc.errors import InvalidArgument
from recsvc.files.columns import DOCUMENT, USER, VECTOR, recogniser
from recsvc.files.readers.source import Request, Source
from recsvc.files.sheet import Sheet
from recsvc.model.batches import TEXT

_BLOCK_BYTES: Final = 1 << 20
_ROWS_PER_REPORT: Final = 10_000
_is_id = recogniser([DOCUMENT, USER], [])
_is_vector = recogniser([VECTOR], [])


def read_json_lines(source: Source, request: Request) -> Sheet:
    def place(row: int) -> str:
        number, _ = next(islice(_lines(source), row, None))
        return f"line {number:,}"

    head = list(islice(_lines(source), 2))
    if not head:
        raise InvalidArgument(f"{source.path} is empty")
    number, first = head[0]
    is_one_value = first.lstrip().startswith("[") or first.rstrip().endswith(("{", "[")) or len(head) == 1
    if is_one_value:
        with source.text() as text:
            records = _records_in(_parse(source, text.read(), 1))
        return _gather(source, request, records, lambda row: f"record {row + 1:,}")
    if not request.every_column and (table := _read_uniform(source, _parse(source, first, number))) is not None:
        columns = {name: table[name] for name in table.column_names if request.wants(name)}
        if not any(map(_may_be_altered, columns.values())):
            return Sheet(source.path, table.column_names, columns, len(table), place)
    return _gather(source, request, (_parse(source, line, number) for number, line in _lines(source)), place)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as text:
        yield from ((number, line) for number, line in enumerate(text, 1) if not line.isspace())


def _parse(source: Source, text: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line, cause = line + error.lineno - 1, f"{error.msg.removesuffix(' at')} at character {error.colno:,}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise InvalidArgument(f"{source.path}, line {line:,}: not valid JSON Lines, which has one object per line: {cause}")


def _records_in(value: Any) -> list[Any]:
    """A shop's API answers like `{"products": [...], "total": 2}`."""
    if isinstance(value, dict) and not any(map(_is_id, value)):
        lists = [inner for inner in value.values() if isinstance(inner, list) and inner and isinstance(inner[0], dict)]
        if len(lists) == 1:
            return lists[0]
    return value if isinstance(value, list) else [value]


def _read_uniform(source: Source, first: object) -> pa.Table | None:
    """Arrow is ten times as fast as `json`, but wants one type per key and can't name a bad line."""
    if source.encoding != "utf-8" or not isinstance(first, dict):
        return None
    try:
        texts = pa.schema({key: TEXT for key, value in first.items() if isinstance(value, str)})
        options = pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES), pyarrow.json.ParseOptions(explicit_schema=texts)
        try:
            table = pyarrow.json.open_json(source.bytes(), *options).read_all()
        except pa.ArrowInvalid:
            # A stream takes half the memory, but holds to the keys and types of its first block.
            table = pyarrow.json.read_json(source.bytes(), *options)
        table.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    return table


def _may_be_altered(cells: pa.ChunkedArray) -> bool:
    """Arrow reads text that looks like a time as one, and a long integer as a float. Either may be an id."""
    if pa.types.is_floating(cells.type):
        return bool(pc.any(pc.greater_equal(pc.abs(cells), 2.0**53)).as_py())
    return bool(pa.types.is_timestamp(cells.type))


def _gather(source: Source, request: Request, records: Iterable[object], place: Callable[[int], str]) -> Sheet:
    names: dict[str, None] = {}
    columns: dict[str, list[Any]] = {}
    sparse: dict[str, list[int]] = {}
    vectors: set[str] = set()
    count = 0
    for record in records:
        if not isinstance(record, dict):
            raise InvalidArgument(f"{source.path}, {place(count)}: expected a JSON object")
        for key, value in record.items():
            if key not in names:
                names[key] = None
                if request.wants(key):
                    columns[key], sparse[key] = [], []
                if _is_vector(key):
                    vectors.add(key)
            if key in columns:
                columns[key].append(_packed(value) if key in vectors else value)
                sparse[key].append(count)
        count += 1
        if count % _ROWS_PER_REPORT == 0:
            source.report(request.progress)
    for key in filter(request.recognises, columns):
        dense = [None] * count
        for row, value in zip(sparse.pop(key), columns[key], strict=True):
            dense[row] = value
        columns[key] = dense
    return Sheet(source.path, list(names), columns, count, place, sparse=sparse)


def _packed(value: object) -> object:
    """As a list, a vector would take eight times the memory. What isn't one is left for the checks to name."""
    if isinstance(value, list) and set(map(type, value)) <= {float, int}:
        with np.errstate(over="ignore"), suppress(OverflowError):
            return np.array(value, np.float32)
    return value
