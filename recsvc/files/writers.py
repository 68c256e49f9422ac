"""Writes tables as Parquet, CSV or JSON Lines, by the file's extension."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from recsvc.errors import InvalidArgument
from recsvc.files.readers.source import format_suffix
from recsvc.files.sheet import Cells
from recsvc.files.spreadsheet import guarded
from recsvc.model.batches import TEXT, TIME, VECTOR

Writer = Callable[[pa.NativeFile, pa.Schema, Iterable[pa.Table]], None]


def write_tables(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """The file appears whole or not at all, and is private to its owner."""
    writer = _WRITERS.get(format_suffix(path))
    if writer is None:
        raise InvalidArgument(f"{path}: the name must end in .parquet, .csv or .jsonl, which .gz may follow")
    try:
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise InvalidArgument(f"can't write in the folder {path.parent}: {error.strerror}") from None
    try:
        with pa.output_stream(partial, compression="gzip" if path.suffix.lower() == ".gz" else None) as stream:
            writer(stream, schema, tables)
        os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        os.close(descriptor)
        Path(partial).unlink(missing_ok=True)


def _write_parquet(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(stream, schema) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    def flat(table: pa.Table) -> pa.Table:
        columns = [guarded(cells) if cells.type == TEXT else _spelled(cells) for cells in table.columns]
        return pa.table(columns, names=schema.names)

    with csv.CSVWriter(stream, flat(schema.empty_table()).schema) as writer:
        for table in tables:
            writer.write_table(flat(table))


def _write_json_lines(stream: pa.NativeFile, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    for table in tables:
        parts: list[Cells] = []
        for name in schema.names:
            parts += [f'{"," if parts else "{"}"{name}":', _json_values(name, table[name]).fill_null("null")]
        stream.write("".join(_concatenated(*parts, "}\n").to_pylist()).encode())


def _json_values(name: str, cells: Cells) -> Cells:
    if cells.type == TIME:
        return _concatenated('"', _spelled(cells), '"')
    # Attributes are stored as JSON already.
    if cells.type != TEXT or name == "attributes":
        return _spelled(cells).cast(TEXT)
    distinct = pc.unique(cells).drop_null()
    return pa.array(list(map(_encode_json, distinct.to_pylist())), TEXT).take(pc.index_in(cells, distinct))


def _spelled(cells: Cells) -> Cells:
    """Times and vectors as text."""
    if cells.type == TIME:
        naive = cells.cast(pa.timestamp("us")).cast(TEXT)
        return _concatenated(pc.replace_substring(pc.replace_substring(naive, " ", "T"), ".000000", ""), "Z")
    if cells.type == VECTOR:
        return _concatenated("[", pc.binary_join(cells.cast(pa.large_list(TEXT)), pa.scalar(",", TEXT)), "]")
    return cells


def _concatenated(*parts: Cells) -> Cells:
    return pc.binary_join_element_wise(
        *(pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    )


_encode_json = json.JSONEncoder(ensure_ascii=False).encode
_WRITERS: Final[dict[str, Writer]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
