"""Document files, and vectors beside them, to one batch."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pyarrow as pa

from recsvc.errors import InvalidArgument, InvalidRow
from recsvc.files import columns
from recsvc.files.documents import shopify
from recsvc.files.documents.parts import Part, bare_vectors, table_ids, table_part
from recsvc.files.options import DocumentOptions, Progress, no_progress
from recsvc.files.readers import read_sheet
from recsvc.files.readers.npy import read_matrix
from recsvc.files.readers.source import Request, format_suffix
from recsvc.model.batches import TEXT, VECTOR, vector_column

_ROLES: Final = (columns.DOCUMENT, columns.VECTOR, columns.TEXT, columns.TITLE, columns.TEASER, columns.DESCRIPTION)


class Documents:
    """What the files hold, as the arguments of `upsert_documents`."""

    def __init__(self, parts: list[Part], vectors_path: Path | None) -> None:
        self._parts, self._vectors_path = parts, vectors_path
        self.ids = _joined([part.ids for part in parts], TEXT)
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
    if not vectors and 0 < sum(format_suffix(path) == ".npy" for path in paths) < len(paths):
        raise InvalidArgument("to give the documents of a table their vectors, name the .npy file with --vectors")
    request = _request(options, progress)
    parts: list[Part] = []
    for path in paths:
        if format_suffix(path) == ".npy":
            parts.append(bare_vectors(path, first_id=sum(part.sheet.count for part in parts)))
        else:
            parts.append(table_part(read_sheet(path, request), options))
    return Documents(parts, vectors)


def read_ids(path: Path, options: DocumentOptions) -> list[str]:
    """The ids of a table, whatever its other columns hold."""
    sheet = read_sheet(path, _request(options, no_progress))
    name = columns.require(sheet, columns.DOCUMENT, options.id_column)
    shopify.tidy(sheet)
    ids: list[str] = table_ids(sheet, name, skip_missing=True).to_pylist()
    return ids


def _request(options: DocumentOptions, progress: Progress) -> Request:
    given = [options.id_column, options.vector_column, *options.text_columns]
    return Request(columns.recogniser(_ROLES, given), True, options.encoding, progress)


def _joined(arrays: list[Any], kind: pa.DataType) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for array in arrays for chunk in getattr(array, "chunks", [array])], kind)
