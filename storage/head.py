"""The head: a few mapped bytes that change with every write, so that a reader can ask "anything new?" for free.

It is written after the change that it announces and never synced. So it may lag, but is never ahead of the journal.
"""

import mmap
import os
import struct
from pathlib import Path
from typing import Final

from storage.files import PRIVATE_FILE, checked, with_checksum
from storage.manifest import HALVES, Half

# Per half: the manifest's sequence and the number of the last write.
_STAMP: Final = struct.Struct("<QQ")
_SLOT_BYTES: Final = len(with_checksum(bytes(_STAMP.size)))
_SLOTS: Final = {half: slice(at * _SLOT_BYTES, (at + 1) * _SLOT_BYTES) for at, half in enumerate(HALVES)}
_SIZE: Final = len(HALVES) * _SLOT_BYTES


class Head:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists() or path.stat().st_size < _SIZE:
            self._put(bytes(_SIZE), 0)
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), _SIZE, prot=mmap.PROT_READ)

    def stamp(self, half: Half) -> bytes:
        return self._bytes[_SLOTS[half]]

    def last_write(self, half: Half) -> int:
        """A write that is known to have been stored, or 0."""
        content = checked(self.stamp(half))
        return _STAMP.unpack(content)[1] if content else 0

    def announce(self, half: Half, sequence: int, last_write: int) -> None:
        self._put(with_checksum(_STAMP.pack(sequence, last_write)), _SLOTS[half].start)

    def _put(self, content: bytes, offset: int) -> None:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, PRIVATE_FILE)
        try:
            os.pwrite(descriptor, content, offset)
        finally:
            os.close(descriptor)
