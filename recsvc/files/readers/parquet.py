"""Parquet, whose columns come with types."""

import pyarrow as pa

from recsvc.files.readers.source import Request, Source
from recsvc.files.sheet import Sheet


def read_parquet(source: Source, request: Request) -> Sheet:
    # Slow to import, and most files are CSV.
    import pyarrow.parquet as pq

    # Parquet is read from its end, which a gzip stream can't do.
    content = pa.BufferReader(source.bytes().read()) if source.gzipped else source.bytes()
    file = pq.ParquetFile(content, page_checksum_verification=True)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    wanted = [name for name in names if request.wants(name)]
    parts = []
    for group in range(file.num_row_groups):
        parts.append(file.read_row_group(group, wanted))
        request.progress(f"Reading {source.path.name}", group + 1, file.num_row_groups)
    table = pa.concat_tables(parts) if parts else file.read(wanted)
    table.validate(full=True)
    columns = {
        name: cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
    return Sheet(source.path, names, columns, file.metadata.num_rows, lambda row: f"row {row + 1:,}")
