"""A file's bytes and text, unzipped if need be."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from recsvc.errors import InvalidArgument
from recsvc.files.options import Progress


@dataclass(frozen=True)
class Request:
    """What is wanted from a file."""

    # Tells the column names that mean something, and so the header from the lines above it.
    recognises: Callable[[str], bool]
    # Also keep the columns that aren't recognised, each value with its own type.
    every_column: bool
    encoding: str
    progress: Progress
    # Given a column's name and the delimiter, the types that it may be read as, instead of text, if all its cells fit.
    plain_types: Callable[[str, str], Sequence[pa.DataType]] = lambda name, delimiter: ()

    def wants(self, name: str) -> bool:
        return self.every_column or self.recognises(name)


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.is_file():
        problem = "is a folder or a pipe, not a file" if path.exists() else "does not exist"
        raise InvalidArgument(f"{path} {problem}")
    if not path.stat().st_size:
        raise InvalidArgument(f"{path} is empty")


class Source:
    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        require_file(path)
        try:
            "".encode(encoding)
            self.encoding = codecs.lookup(encoding).name
        except LookupError:
            raise InvalidArgument(f"{encoding!r} is not a text encoding (--encoding)") from None
        self.path = path
        self.gzipped = path.suffix.lower() == ".gz"
        self._size = path.stat().st_size

    def bytes(self) -> pa.NativeFile:
        """Arrow's threads may read ahead after an error, so this is closed by its last user and not by hand."""
        self._file = pa.OSFile(bytes(self.path))
        return pa.CompressedInputStream(self._file, "gzip") if self.gzipped else self._file

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with io.TextIOWrapper(self.bytes(), encoding, errors, newline="") as text:
            yield text

    def report(self, progress: Progress) -> None:
        """Reports how far the stream that was opened last has come."""
        progress(f"Reading {self.path.name}", self._size if self._file.closed else self._file.tell(), self._size)

    def encoding_error(self) -> InvalidArgument:
        return InvalidArgument(
            f"{self.path}{self._undecodable_line()}: this is not {self.encoding.upper()} text. "
            "Save the file as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        )

    def _undecodable_line(self) -> str:
        try:
            with self.text(errors="replace") as text:
                lines = (number for number, line in enumerate(text, 1) if "\N{REPLACEMENT CHARACTER}" in line)
                return f", line {next(lines, 1):,}"
        except UnicodeError:
            return ""
