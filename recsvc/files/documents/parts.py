"""One file's documents."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsvc.errors import InvalidRow
from recsvc.files import columns
from recsvc.files.documents import shopify
from recsvc.files.documents.attributes import read_attributes
from recsvc.files.documents.texts import read_texts, text_columns
from recsvc.files.documents.vectors import read_vectors, vector_columns
from recsvc.files.options import DocumentOptions
from recsvc.files.readers.npy import read_matrix
from recsvc.files.sheet import Sheet
from recsvc.files.values.ids import ids_in
from recsvc.files.values.text import without_nulls
from recsvc.model.batches import TEXT, id_column, vector_column


@dataclass(frozen=True)
class Part:
    sheet: Sheet
    # The file's name for each field of a batch.
    names: dict[str, str | None]
    ids: pa.ChunkedArray
    vectors: Any
    texts: Any
    attributes: list[dict[str, Any]] | None = None
    # What each column was taken for.
    columns: dict[str, str] = field(default_factory=dict)


def bare_vectors(path: Path, first_id: int) -> Part:
    matrix = read_matrix(path)
    sheet = Sheet(path, [], {}, len(matrix), lambda row: f"row {row:,} (from 0)")
    ids = pa.array(np.arange(first_id, first_id + len(matrix))).cast(TEXT)
    return Part(sheet, {}, ids, vector_column(matrix), pa.nulls(len(matrix), TEXT))


def table_part(sheet: Sheet, options: DocumentOptions) -> Part:
    options = _with_exact_names(sheet, options)
    id_name = columns.require(sheet, columns.DOCUMENT, options.id_column)
    text_names, title = text_columns(sheet, options)
    vector_names = vector_columns(sheet, options)
    # A title is wanted on its own too, to show beside a result.
    taken = {id_name, *vector_names, *options.ignored_columns, *(name for name in text_names if name != title)}
    attribute_names = [name for name in sheet.names if name not in taken]
    text_names, vector_names = (
        [name for name in names if name not in options.ignored_columns and not options.attributes_only]
        for names in (text_names, vector_names)
    )

    rows_read = sheet.count
    shopify.tidy(sheet)
    ids = table_ids(sheet, id_name, options.skip_missing_ids)
    if sheet.untyped:
        for name in sheet.columns.keys() - {id_name, *options.string_columns}:
            sheet.columns[name] = without_nulls(sheet.columns[name])
    attributes, kinds = read_attributes(sheet, attribute_names, options)

    meanings = dict.fromkeys(sheet.names, "not used") | dict.fromkeys(text_names, "text")
    meanings |= {name: f"{'text, and ' * (name in text_names)}attribute ({kind})" for name, kind in kinds.items()}
    meanings[id_name] = f"id (rows skipped for lack of one: {rows_read - len(ids):,})" if len(ids) < rows_read else "id"
    if vector_names:
        meanings = {name: meaning for name, meaning in meanings.items() if name not in vector_names[1:]}
        meanings[vector_names[0]] = f"vector, up to the column {vector_names[-1]}" if vector_names[1:] else "vector"
    names = {
        "id": id_name,
        "vector": vector_names[0] if len(vector_names) == 1 else None,
        "text": text_names[-1] if text_names else None,
    }
    vectors = read_vectors(sheet, vector_names, options.decimal)
    return Part(sheet, names, ids, vectors, read_texts(sheet, text_names), attributes, meanings)


def _with_exact_names(sheet: Sheet, options: DocumentOptions) -> DocumentOptions:
    return replace(
        options,
        ignored_columns=[columns.named(sheet, name, "--ignore-column") for name in options.ignored_columns],
        string_columns=[columns.named(sheet, name, "--string-column") for name in options.string_columns],
        list_columns=[columns.named(sheet, name, "--list-column") for name in options.list_columns],
    )


def table_ids(sheet: Sheet, name: str, skip_missing: bool) -> pa.ChunkedArray:
    ids = ids_in(sheet, name)
    if ids.null_count:
        if not skip_missing:
            cause = (
                f"the id is missing (rows without one: {ids.null_count:,}); "
                "--skip-missing-ids leaves them out, and --id-column names another column"
            )
            raise sheet.error(pc.index(ids.is_null(), True).as_py(), name, cause)
        sheet.drop(ids.is_null())
    try:
        return id_column(ids.drop_null(), "id")
    except InvalidRow as error:
        raise sheet.error(error.row, name, error.cause) from None
