"""A generation: named arrays and some JSON facts in an LMDB file that never changes.

The key `header` describes the arrays. An array's bytes are the values `<name>/<piece>`. In a large array each value is
padded so that its bytes start on a page; readers map the pieces side by side and get one array, shared and uncopied.
"""

import ctypes
import json
import mmap
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from storage.errors import Damaged
from storage.files import PIECE_BYTES, checksum_of, environment, sync, writing
from storage.manifest import GenerationFile

# Smaller arrays are copied: mapping would cost them a page of padding.
SMALL_BYTES: Final = 64 << 10
# A large LMDB value follows the header of its first page, which begins with that page's number.
PAGE_HEADER_BYTES: Final = 16
CACHE_LINE: Final = 64

_MAP_FIXED: Final = 0x10
# Linux can fill the page tables at once, which spares the first calls a page fault for every row that they touch.
_PIECE_FLAGS: Final = mmap.MAP_SHARED | _MAP_FIXED | getattr(mmap, "MAP_POPULATE", 0)
_libc_mmap = ctypes.CDLL(None, use_errno=True).mmap
_libc_mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
_libc_mmap.restype = ctypes.c_void_p

# A process may have an LMDB file open only once at a time.
_opening = threading.Lock()


@dataclass(frozen=True)
class Generation:
    """The arrays are read-only. They stay valid for as long as they are referred to, even if the file is removed."""

    arrays: dict[str, NDArray[Any]]
    facts: dict[str, Any]


def write_generation(path: Path, generation: Generation) -> tuple[int, str]:
    """Return the file's size and checksum, once it is on disk."""
    layout, small = {}, {}
    for name, array in generation.arrays.items():
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        pieces = []
        if len(raw) < SMALL_BYTES:
            small[_key(name, 0)] = raw
        else:
            for number, start in enumerate(range(0, len(raw), PIECE_BYTES)):
                piece = raw[start : start + PIECE_BYTES]
                pieces.append((_put_aligned(path, _key(name, number), piece), len(piece)))
        layout[name] = {"dtype": array.dtype.str, "shape": array.shape, "pieces": pieces}
    header = json.dumps({"arrays": layout, "facts": generation.facts}).encode()
    with environment(path, writable=True) as env, writing(env, len(header) + sum(map(len, small.values()))) as txn:
        for key, raw in small.items():
            txn.put(key, raw)
        txn.put(b"header", header)
    sync(path.parent)
    with path.open("rb") as file:
        return path.stat().st_size, checksum_of(file)


def read_generation(folder: Path, described: GenerationFile) -> Generation:
    """The whole file is checked first: neither LMDB nor the kernels survive damage."""
    path = folder / described.name
    with path.open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) != described.size:
            raise Damaged(path, f"it has {size:,} bytes instead of {described.size:,}")
        if checksum_of(file) != described.checksum:
            raise Damaged(path, "its checksum does not match")
        with _opening, environment(path) as env, env.begin() as txn:
            header = json.loads(txn.get(b"header") or b"")
            arrays = {}
            for name, layout in header["arrays"].items():
                pieces = layout["pieces"]
                raw = _map(file.fileno(), pieces) if pieces else _aligned_copy(txn.get(_key(name, 0)) or b"")
                raw.flags.writeable = False
                arrays[name] = raw.view(layout["dtype"]).reshape(layout["shape"])
    return Generation(arrays, header["facts"])


def _key(name: str, piece: int) -> bytes:
    return f"{name}/{piece}".encode()


def _put_aligned(path: Path, key: bytes, piece: memoryview) -> int:
    """Return where in the file the piece starts."""
    # Opened for each piece, or the whole file would end up mapped, and count as the rebuild's memory.
    with environment(path, writable=True) as env:
        page = env.stat()["psize"]
        with writing(env, len(piece)) as txn:
            txn.put(key, bytes(page - PAGE_HEADER_BYTES) + piece)
        with env.begin(buffers=True) as txn:
            address = np.frombuffer(txn.get(key) or b"", np.uint8).ctypes.data
            first_page = ctypes.c_uint64.from_address(address - PAGE_HEADER_BYTES).value
    return (first_page + 1) * page


def _map(descriptor: int, pieces: list[list[int]]) -> NDArray[np.uint8]:
    """Lay the pieces over a range of addresses that is released with the array."""
    size = sum(length for _, length in pieces)
    if any(offset % mmap.PAGESIZE for offset, _ in pieces):
        # Written on a machine with smaller pages.
        return _aligned_copy(b"".join(os.pread(descriptor, length, offset) for offset, length in pieces))
    whole = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8)
    address = whole.ctypes.data
    for offset, length in pieces:
        if _libc_mmap(address, length, mmap.PROT_READ, _PIECE_FLAGS, descriptor, offset) != address:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        address += length
    return whole


def _aligned_copy(content: bytes) -> NDArray[np.uint8]:
    room = np.empty(len(content) + CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % CACHE_LINE :][: len(content)]
    copy[:] = np.frombuffer(content, np.uint8)
    return copy
