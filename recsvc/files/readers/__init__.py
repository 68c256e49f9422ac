"""One reader per file format. Each gives a Sheet."""

from pathlib import Path

import pyarrow as pa

from recsvc.errors import InvalidArgument
from recsvc.files.readers.delimited import read_delimited
from recsvc.files.readers.json_lines import read_json_lines
from recsvc.files.readers.parquet import read_parquet
from recsvc.files.readers.source import Request, Source, format_suffix
from recsvc.files.sheet import Sheet

_READERS = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
_UNSUPPORTED = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".zip", ".npy", ".npz", ".xml"}


def read_sheet(path: Path, request: Request) -> Sheet:
    """A file with no extension of another format is taken for CSV."""
    suffix = format_suffix(path)
    if suffix in _UNSUPPORTED:
        raise InvalidArgument(
            f"{path}: a {suffix} file can't be read as a table; save it as CSV, JSON Lines or Parquet"
        )
    source = Source(path, request.encoding)
    try:
        return _READERS.get(suffix, read_delimited)(source, request)
    except UnicodeError:
        raise source.encoding_error() from None
    except (OSError, pa.ArrowException) as error:
        raise InvalidArgument(f"{path} can't be read: {error}") from None
