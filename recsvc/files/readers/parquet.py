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
    columns = {}
    for done, name in enumerate(wanted, 1):
        cells = file.read([name]).column(0)
        cells.validate(full=True)
        columns[name] = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
        request.progress(f"Reading {source.path.name}", done, len(wanted))
    return Sheet(source.path, names, columns, file.metadata.num_rows, lambda row: f"row {row + 1:,}")
