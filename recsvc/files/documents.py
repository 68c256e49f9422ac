"""Document files, and vectors beside them, to one batch."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsvc.errors import InvalidArgument, InvalidRow
from recsvc.files import columns
from recsvc.files.options import DocumentOptions, Progress, no_progress
from recsvc.files.readers import read_sheet
from recsvc.files.readers.npy import read_matrix
from recsvc.files.readers.source import Request, format_suffix
from recsvc.files.sheet import Sheet
from recsvc.files.values import attributes
from recsvc.files.values.ids import ids_in
from recsvc.files.values.text import as_text
from recsvc.files.values.vectors import as_vectors
from recsvc.model.batches import TEXT, VECTOR, id_column, vector_column

_ROLES: Final = (columns.DOCUMENT, columns.VECTOR, columns.TEXT, columns.TITLE, columns.DESCRIPTION)
# The object that export writes. Its keys are attributes as they are, where those of another get its name and a dot.
_OWN_ATTRIBUTES: Final = "attributes"
_KINDS: Final = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


@dataclass(frozen=True)
class _Part:
    """One file's documents."""

    sheet: Sheet
    # The file's name for each field of a batch.
    names: dict[str, str | None]
    ids: pa.ChunkedArray
    vectors: Any
    texts: Any
    attributes: list[dict[str, Any]] | None = None
    columns: dict[str, str] = field(default_factory=dict)


class Documents:
    """What the files hold, as the arguments of `upsert_documents`."""

    def __init__(self, parts: list[_Part], vectors_path: Path | None) -> None:
        self._parts, self._vectors_path = parts, vectors_path
        self.ids = _joined([part.ids for part in parts], TEXT)
        try:
            id_column(self.ids, "id")
        except InvalidRow as error:
            raise self.locate(error) from None
        self.texts = _joined([part.texts for part in parts], TEXT)
        self.vectors = _joined([part.vectors for part in parts], VECTOR)
        self.attributes = None
        if any(part.attributes for part in parts):
            self.attributes = [row for part in parts for row in part.attributes or [{}] * part.sheet.count]
        # What each column of the files was taken for.
        self.columns = {name: meaning for part in parts for name, meaning in part.columns.items()}
        if vectors_path:
            matrix = read_matrix(vectors_path)
            if len(matrix) != len(self.ids):
                raise InvalidArgument(f"{vectors_path} has {len(matrix):,} vectors for {len(self.ids):,} documents")
            self.vectors = vector_column(matrix)

    def locate(self, error: InvalidRow) -> InvalidArgument:
        """The same error, with the file, line and column of its row."""
        if error.field == "vector" and self._vectors_path:
            return InvalidArgument(f"{self._vectors_path}, row {error.row:,} (from 0): {error.cause}")
        starts = np.cumsum([0] + [part.sheet.count for part in self._parts]).tolist()
        at = bisect_right(starts, error.row) - 1
        part = self._parts[at]
        return part.sheet.error(error.row - starts[at], part.names.get(error.field), error.cause)


def read_documents(
    paths: Sequence[Path], vectors: Path | None, options: DocumentOptions, progress: Progress = no_progress
) -> Documents:
    if vectors and options.vector_column:
        raise InvalidArgument("give either --vectors or --vector-column")
    given = [options.id_column, options.vector_column, *options.text_columns]
    request = Request(columns.recogniser(_ROLES, given), True, options.encoding, progress)
    parts: list[_Part] = []
    for path in paths:
        if format_suffix(path) == ".npy":
            parts.append(_bare_vectors(path, first_id=sum(part.sheet.count for part in parts)))
        else:
            parts.append(_table_part(read_sheet(path, request), options))
    if not vectors and 0 < sum(format_suffix(path) == ".npy" for path in paths) < len(paths):
        raise InvalidArgument("to give the documents of a table their vectors, name the .npy file with --vectors")
    return Documents(parts, vectors)


def _bare_vectors(path: Path, first_id: int) -> _Part:
    matrix = read_matrix(path)
    sheet = Sheet(path, [], {}, len(matrix), lambda row: f"row {row:,} (from 0)")
    ids = pa.array(np.arange(first_id, first_id + len(matrix))).cast(TEXT)
    return _Part(sheet, {}, ids, vector_column(matrix), pa.nulls(len(matrix), TEXT))


def _table_part(sheet: Sheet, options: DocumentOptions) -> _Part:
    id_name = columns.require(sheet, columns.DOCUMENT, options.id_column)
    ignored = {columns.named(sheet, name, "--ignore-column") for name in options.ignored_columns}
    options = replace(
        options,
        string_columns=[columns.named(sheet, name, "--string-column") for name in options.string_columns],
        list_columns=[columns.named(sheet, name, "--list-column") for name in options.list_columns],
    )
    vector_name = columns.find(sheet, columns.VECTOR, options.vector_column)
    text_names, title = _text_columns(sheet, options)
    if options.attributes_only:
        ignored |= {name for name in (vector_name, *text_names) if name and name != title}
    vector_name = None if vector_name in ignored else vector_name
    text_names = [name for name in text_names if name not in ignored and not options.attributes_only]

    ids = ids_in(sheet, id_name)
    if ids.null_count:
        raise sheet.error(pc.index(ids.is_null(), True).as_py(), id_name, "the id is missing")
    meanings = dict.fromkeys(ignored, "not used") | dict.fromkeys(text_names, "text") | {id_name: "id"}
    if vector_name:
        meanings[vector_name] = "vector"

    rows: list[dict[str, Any]] = [{} for _ in range(sheet.count)]
    for name in sheet.names:
        # A title is wanted on its own too, to show beside a result.
        if name not in meanings or (name == title and name in text_names):
            values = _attribute_values(sheet, name, options)
            _spread(name, values, [rows[row] for row in sheet.sparse[name]] if name in sheet.sparse else rows)
            meanings[name] = f"{'text, and ' if name in text_names else ''}attribute ({_kinds(values)})"
    return _Part(
        sheet,
        {"id": id_name, "vector": vector_name, "text": text_names[-1] if text_names else None},
        ids,
        sheet.convert(vector_name, as_vectors) if vector_name else pa.nulls(sheet.count, VECTOR),
        _texts(sheet, text_names),
        rows if any(rows) else None,
        {name: meanings[name] for name in sheet.names},
    )


def _text_columns(sheet: Sheet, options: DocumentOptions) -> tuple[list[str], str | None]:
    """The columns that make up the text, and the one among them that is a title."""
    if options.text_columns:
        return [columns.named(sheet, name, columns.TEXT.flag) for name in options.text_columns if name], None
    if text := columns.find(sheet, columns.TEXT, None):
        return [text], None
    title, description = columns.find(sheet, columns.TITLE, None), columns.find(sheet, columns.DESCRIPTION, None)
    return [name for name in (title, description) if name], title


def _texts(sheet: Sheet, names: list[str]) -> Any:
    joined = pa.nulls(sheet.count, TEXT)
    for name in names:
        texts = sheet.convert(name, as_text)
        joined = pc.coalesce(pc.binary_join_element_wise(joined, texts, pa.scalar("\n", TEXT)), joined, texts)
    return joined


def _attribute_values(sheet: Sheet, name: str, options: DocumentOptions) -> list[Any]:
    if name in options.string_columns:
        return sheet.convert(name, attributes.string_values)
    if name in options.list_columns:
        return sheet.convert(name, attributes.list_values, options.list_separator)
    if (sheet.delimiter or name == _OWN_ATTRIBUTES) and (values := attributes.json_values(sheet.columns[name])):
        return values
    if sheet.delimiter:
        return sheet.convert(name, attributes.inferred_values, sheet.delimiter, options.decimal)
    return sheet.convert(name, attributes.typed_values)


def _spread(name: str, values: list[Any], rows: list[dict[str, Any]]) -> None:
    def put(row: dict[str, Any], key: str, value: object) -> None:
        if isinstance(value, dict):
            for inner, element in value.items():
                put(row, f"{key}.{inner}", element)
        elif value is not None:
            row[key] = value

    for row, value in zip(rows, values, strict=True):
        if name == _OWN_ATTRIBUTES and isinstance(value, dict):
            for key, element in value.items():
                put(row, key, element)
        else:
            put(row, name, value)


def _kinds(values: list[Any]) -> str:
    """Such as "number", or "998 number, 2 string"."""
    counts: Counter[str] = Counter()
    for kind, count in Counter(map(type, values)).items():
        if kind in _KINDS:
            counts[_KINDS[kind]] += count
    if len(counts) < 2:
        return next(iter(counts), "empty")
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())


def _joined(arrays: list[Any], kind: pa.DataType) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for array in arrays for chunk in getattr(array, "chunks", [array])], kind)
