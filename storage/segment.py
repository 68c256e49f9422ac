"""One segment of a journal: numbered writes in an LMDB file. Callers hold the store's file lock.

A write is an Arrow table, stored as an IPC stream in the values `p<number><piece>`. It exists from the moment that its
header `w<number>` commits, which for all but huge writes is the same transaction.
"""

import io
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Final, NamedTuple

import lmdb
import pyarrow as pa
import xxhash

from storage.errors import Damaged
from storage.files import PIECE_BYTES, checked, environment, sync, used_bytes, with_checksum, writing


class Kind(IntEnum):
    UPSERT = 1
    DELETE = 2
    PURCHASES = 3
    ERASE = 4


@dataclass(frozen=True)
class Write:
    number: int
    kind: Kind
    table: pa.Table


class Header(NamedTuple):
    number: int
    kind: int
    time: float
    size: int
    checksum: int
    # Running totals over the segment, so that the last header tells the backlog.
    total_rows: int
    total_erasures: int


_HEADER: Final = struct.Struct("<QBdQQQQ")
_RECORD_BYTES: Final = len(with_checksum(bytes(_HEADER.size)))


def create_segment(path: Path) -> None:
    with environment(path, writable=True) as env:
        env.sync(True)
    sync(path.parent)


@contextmanager
def open_segment(path: Path, first_write: int, writable: bool = False) -> Iterator["Segment"]:
    # LMDB would start a missing or empty file afresh.
    if not path.is_file() or not path.stat().st_size:
        raise Damaged(path, "it is missing or empty")
    with environment(path, writable) as env:
        if path.stat().st_size < used_bytes(env):
            raise Damaged(path, "it is cut short")
        yield Segment(env, path, first_write)


class Segment:
    def __init__(self, env: lmdb.Environment, path: Path, first_write: int) -> None:
        self._env = env
        self._path = path
        self._first_write = first_write
        with env.begin() as txn, txn.cursor() as cursor:
            # Headers sort after pieces.
            has_writes = cursor.last() and cursor.key().startswith(b"w")
            self.last = self._decode(cursor.value()) if has_writes else Header(first_write - 1, 0, 0.0, 0, 0, 0, 0)

    def oldest_time(self) -> float | None:
        if self.last.number < self._first_write:
            return None
        with self._env.begin() as txn:
            return self._header(txn, self._first_write).time

    def writes_after(self, number: int) -> list[Write]:
        with self._env.begin(buffers=True) as txn:
            return [self._read(txn, at) for at in range(max(number + 1, self._first_write), self.last.number + 1)]

    def append(self, kind: Kind, table: pa.Table) -> int:
        """Return the write's number, once it is on disk."""
        number = self.last.number + 1
        pieces = _PieceWriter(self._env, number)
        with pa.ipc.new_stream(pieces, table.schema) as stream:
            stream.write_table(table)
        rows, erasures = self.last.total_rows + len(table), self.last.total_erasures + (kind == Kind.ERASE)
        header = Header(number, kind, time.time(), pieces.size, pieces.digest.intdigest(), rows, erasures)
        pieces.commit({_header_key(number): _encoded(header)})
        self._end_at(header)
        return number

    def size_after(self, number: int) -> int:
        with self._env.begin() as txn:
            return sum(self._header(txn, at).size for at in range(number + 1, self.last.number + 1))

    def export(self, first: int, enough_bytes: int) -> tuple[bytes, int]:
        """Writes from `first` on, each a header and a stream, for `extend` on a copy. Also the last one's number."""
        exported = io.BytesIO()
        with self._env.begin(buffers=True) as txn:
            for number in range(first, self.last.number + 1):
                header = self._header(txn, number)
                exported.write(_encoded(header))
                exported.write(self._stream(txn, header))
                if exported.tell() >= enough_bytes:
                    break
        return exported.getvalue(), number

    def extend(self, exported: bytes) -> None:
        """Add those of the writes that are new, in one transaction."""
        rest, last = memoryview(exported), self.last
        with writing(self._env, len(exported)) as txn:
            while rest:
                header = self._decode(rest[:_RECORD_BYTES])
                stream, rest = rest[_RECORD_BYTES:][: header.size], rest[_RECORD_BYTES + header.size :]
                if header.number > last.number + 1:
                    raise Damaged(self._path, f"write {last.number + 1} is missing")
                if header.number > last.number:
                    for index, start in enumerate(range(0, header.size, PIECE_BYTES)):
                        txn.put(_piece_key(header.number, index), stream[start : start + PIECE_BYTES])
                    txn.put(_header_key(header.number), _encoded(header))
                    last = header
        self._end_at(last)

    def _end_at(self, last: Header) -> None:
        # LMDB may leave freed pages at the end unwritten, which would look like a truncated file.
        if self._path.stat().st_size < used_bytes(self._env):
            os.truncate(self._path, used_bytes(self._env))
            sync(self._path)
        self.last = last

    def _decode(self, record: Any) -> Header:
        content = checked(bytes(record or b""))
        if content is None:
            raise Damaged(self._path, "a write is missing, or its checksum does not match")
        return Header(*_HEADER.unpack(content))

    def _header(self, txn: Any, number: int) -> Header:
        header = self._decode(txn.get(_header_key(number)))
        if header.number != number:
            raise Damaged(self._path, f"write {number} is missing")
        return header

    def _read(self, txn: Any, number: int) -> Write:
        header = self._header(txn, number)
        return Write(number, Kind(header.kind), pa.ipc.open_stream(self._stream(txn, header)).read_all())

    def _stream(self, txn: Any, header: Header) -> pa.Buffer:
        number = header.number
        stream = pa.allocate_buffer(header.size)
        content = rest = memoryview(stream).cast("B")
        index = 0
        while rest:
            piece = txn.get(_piece_key(number, index))
            if piece is None or not 0 < len(piece) <= len(rest):
                raise Damaged(self._path, f"a part of write {number} is missing")
            rest[: len(piece)] = piece
            rest, index = rest[len(piece) :], index + 1
        if xxhash.xxh3_64_intdigest(content) != header.checksum:
            raise Damaged(self._path, f"the checksum of write {number} does not match")
        return stream


class _PieceWriter(io.RawIOBase):
    """Commits each full piece at once, so that a huge write is never in memory twice."""

    def __init__(self, env: lmdb.Environment, number: int) -> None:
        self._env = env
        self._number = number
        self._index = 0
        # Filled again and again, since fresh memory would cost more than the writing.
        self._piece = io.BytesIO()
        self.size = 0
        self.digest = xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        self.digest.update(rest)
        self.size += size
        while len(rest) > (room := PIECE_BYTES - self._piece.tell()):
            self._piece.write(rest[:room])
            rest = rest[room:]
            self.commit({})
        self._piece.write(rest)
        return size

    def commit(self, also: dict[bytes, bytes]) -> None:
        with self._piece.getbuffer()[: self._piece.tell()] as piece, writing(self._env, len(piece)) as txn:
            txn.put(_piece_key(self._number, self._index), piece)
            for key, value in also.items():
                txn.put(key, value)
        self._index += 1
        self._piece.seek(0)


def _encoded(header: Header) -> bytes:
    return with_checksum(_HEADER.pack(*header))


def _header_key(number: int) -> bytes:
    return b"w" + number.to_bytes(8)


def _piece_key(number: int, index: int) -> bytes:
    return b"p" + number.to_bytes(8) + index.to_bytes(4)
