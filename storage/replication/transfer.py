"""Moving files: checked on the way, whole or not at all, and a generation in the background."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, Final

import xxhash

from storage.files import create_private, sync
from storage.manifest import GenerationFile

_BLOCK_BYTES: Final = 16 << 20
# A failed transfer rests for this many times as long as it ran, so that a damaged file doesn't fill the network.
_REST_FACTOR: Final = 4


def blocks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK_BYTES), b"")


def verified(blocks: Iterable[bytes], checksum: str, damage: Callable[[str], Exception]) -> Iterator[bytes]:
    """The last block is held back until all have matched, so a copy that has the full size is sound."""
    digest, held = xxhash.xxh3_128(), b""
    for block in blocks:
        if held:
            yield held
        digest.update(block)
        held = block
    if digest.hexdigest() != checksum:
        raise damage("its checksum does not match")
    yield held


def write_whole(path: Path, blocks: Iterable[bytes]) -> None:
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.draft")
    try:
        with create_private(draft) as file:
            file.writelines(blocks)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


class Transfer:
    """Moves one generation at a time, on a thread, so that the journal need not wait for it."""

    def __init__(self, move: Callable[[GenerationFile], None]) -> None:
        self._move = move
        self._thread: threading.Thread | None = None
        self._failure: tuple[GenerationFile, Exception] | None = None
        self._rest_until = 0.0

    def advance(self, generation: GenerationFile, patience: float | None) -> Exception | None:
        """Start unless a transfer is under way, and wait up to `patience` seconds. Returns why this one has failed."""
        resting = self._error_of(generation) and time.monotonic() < self._rest_until
        if not resting and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run, args=(generation,), name="transfer", daemon=True)
            self._thread.start()
        if self._thread:
            self._thread.join(patience)
        return self._error_of(generation)

    def _error_of(self, generation: GenerationFile) -> Exception | None:
        failure = self._failure
        return failure[1] if failure and failure[0] == generation else None

    def _run(self, generation: GenerationFile) -> None:
        began = time.monotonic()
        try:
            self._move(generation)
        except Exception as error:
            self._rest_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
            self._failure = generation, error
        else:
            self._failure = None
