"""Private files, durable changes to a folder, locks, checksums and LMDB environments."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Final

import lmdb
import xxhash

from storage.errors import Damaged

PRIVATE_FILE: Final = 0o600
PRIVATE_FOLDER: Final = 0o700
# Address space past a file's end, for small writes and for the tree's own pages.
SPARE_MAP_BYTES: Final = 64 << 20
_NOT_THE_FILES_FAULT: Final = (errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE)
# Big values are stored in pieces. LMDB holds each in memory until it commits, and at this size malloc reuses that.
PIECE_BYTES: Final = 8 << 20


def create_private(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE_FILE), "wb")


def replace_durably(path: Path, content: bytes) -> None:
    draft = path.with_name(path.name + ".draft")
    with create_private(draft) as file:
        file.write(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Excludes other threads and processes, and ends with its holder. Raises BlockingIOError if told not to wait."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, PRIVATE_FILE)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        # Closing alone would leave the lock with a child forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def checksum_of(file: BinaryIO) -> str:
    digest = xxhash.xxh3_128()
    block = memoryview(bytearray(1 << 20))
    while size := os.readv(file.fileno(), [block]):
        digest.update(block[:size])
    return digest.hexdigest()


def with_checksum(content: bytes) -> bytes:
    return xxhash.xxh3_64_digest(content) + content


def checked(record: bytes) -> bytes | None:
    """What `with_checksum` was given, or None if the record has changed since."""
    return record[8:] if record[:8] == xxhash.xxh3_64_digest(record[8:]) else None


@contextmanager
def environment(path: Path, writable: bool = False) -> Iterator[lmdb.Environment]:
    """An LMDB file, opened for one use.

    LMDB's own lock table is off, and callers make sure that nobody else has a changing file open. So there are no
    stale readers to clear, and neither forks nor equal process ids in two containers matter.
    """
    size = SPARE_MAP_BYTES + (path.stat().st_size if path.exists() else 0)
    try:
        with lmdb.open(
            str(path), size, subdir=False, readonly=not writable, mode=PRIVATE_FILE, lock=False, lib_version=0
        ) as env:
            yield env
    except lmdb.Error as error:
        # LMDB's own codes are negative. It reports a short write, as on a full disk, as EIO.
        code = getattr(error, "code", 0)
        if code in _NOT_THE_FILES_FAULT or (writable and code > 0):
            code = errno.ENOSPC if code == errno.EIO else code
            raise OSError(code, os.strerror(code), str(path)) from error
        raise Damaged(path, str(error).removeprefix(f"{path}: ")) from error


def used_bytes(env: lmdb.Environment) -> int:
    return (env.info()["last_pgno"] + 1) * env.stat()["psize"]


def writing(env: lmdb.Environment, size: int) -> lmdb.Transaction:
    """A transaction with room for values of this size in all. No other may be open, since the map may move."""
    # A value that just overflows a page takes two.
    needed = used_bytes(env) + 4 * size + SPARE_MAP_BYTES // 2
    if needed > env.info()["map_size"]:
        env.set_mapsize(2 * needed)
    return env.begin(write=True)
