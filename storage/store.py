"""A store's folder: for each half a generation and a journal, named by the manifest.

Any number of threads and processes may use one folder. Three locks order them, always taken in this order:

- `rebuild`: one rebuild at a time.
- `write`: one writer at a time. It may read the store before it decides what to append.
- `files`: held briefly, around each use of a journal segment and each change of the manifest.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from storage.errors import Damaged, Missing, Refused
from storage.files import PRIVATE_FOLDER, create_private, locked, replace_durably, sync
from storage.generation import Generation, read_generation
from storage.head import Head
from storage.manifest import HALVES, GenerationFile, Half, Manifest, SegmentFile, new_file_name
from storage.segment import Kind, Segment, Write, create_segment, open_segment

MANIFEST = "manifest"


@dataclass(frozen=True)
class Changes:
    """What a reader of one half needs in order to catch up."""

    stamp: bytes
    manifest: Manifest
    writes: list[Write]


@dataclass(frozen=True)
class Backlog:
    """The writes of one half that wait for a rebuild."""

    writes: int
    rows: int
    erasures: int
    # Unix seconds.
    oldest: float | None
    # The rows of the generation.
    indexed: int


class Store:
    def __init__(self, path: str | PathLike[str], create: bool = False) -> None:
        self.path = Path(path).absolute()
        self._manifest_path = self.path / MANIFEST
        self._scratch = self.path / "scratch.tmp"
        self._decoded: tuple[bytes, Manifest] | None = None
        if not self._manifest_path.exists():
            self._start(create)
        with self.lock("files"):
            self.manifest()
            self.head = Head(self.path / "head")

    def _start(self, create: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise Refused(f"{self.path} is a file, and a store is a folder")
        # Looking for the manifest last keeps a store that is being created right now from seeming damaged.
        if self._data_files() and not self._manifest_path.exists():
            raise Damaged(self._manifest_path, "it is missing")
        if not create:
            raise Missing(f"there is no store in {self.path}")
        self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with self.lock("files"):
            if not self._manifest_path.exists():
                replace_durably(self._manifest_path, Manifest().encode())
                sync(self.path.parent)

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locked(self.path / f"{name}.lock")

    @contextmanager
    def exclusive(self, role: str) -> Iterator[None]:
        """Be the store's only `role`, or be refused."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(self.path / f"{role}.lock", wait=False))
            except BlockingIOError:
                raise Refused(f"another {role} is using the store in {self.path}") from None
            yield

    def is_rebuilding(self) -> bool:
        # Shared, or two who ask at once would take each other for a rebuild.
        with suppress(BlockingIOError), locked(self.path / "rebuild.lock", wait=False, shared=True):
            return False
        return True

    # Reading

    def manifest(self) -> Manifest:
        content, decoded = self._manifest_path.read_bytes(), self._decoded
        if decoded is None or decoded[0] != content:
            decoded = self._decoded = content, Manifest.decode(content, self._manifest_path)
        return decoded[1]

    def changes(self, half: Half, generation: GenerationFile | None, last_write: int) -> Changes:
        """The writes after `last_write` or, if `generation` has been replaced, all since its successor."""
        with self.lock("files"):
            manifest = self.manifest()
            files = manifest.half(half)
            after = last_write if files.generation == generation else 0
            writes = []
            for file in files.segments:
                if file.last_write is None or file.last_write > after:
                    with self.segment(half, file) as segment:
                        writes += segment.writes_after(after)
            return Changes(self.head.stamp(half), manifest, writes)

    def generation(self, half: Half, described: GenerationFile) -> Generation | None:
        """None if a rebuild has replaced it meanwhile."""
        try:
            return read_generation(self.path, described)
        except (FileNotFoundError, Damaged) as error:
            if self.manifest().half(half).generation != described:
                return None
            if isinstance(error, Damaged):
                raise
            raise Damaged(self.path / described.name, "it is missing") from None

    def backlog(self, half: Half) -> Backlog:
        writes, rows, erasures, oldest = 0, 0, 0, None
        with self.lock("files"):
            files = self.manifest().half(half)
            for file in files.segments:
                with self.segment(half, file) as segment:
                    writes += segment.last.number + 1 - file.first_write
                    rows += segment.last.total_rows
                    erasures += segment.last.total_erasures
                    oldest = oldest or segment.oldest_time()
        return Backlog(writes, rows, erasures, oldest, files.generation.rows if files.generation else 0)

    def size_bytes(self, half: Half) -> int:
        with self.lock("files"):
            return sum((self.path / name).stat().st_size for name in self.manifest().half(half).names())

    # Writing, under the `write` lock

    def update(self, **fields: Any) -> None:
        """Change fields of the manifest."""
        with self.lock("files"):
            self._replace(self.manifest().changed(**fields))

    def append(self, half: Half, kind: Kind, table: pa.Table) -> None:
        with self.lock("files"):
            file = self._open_segment_file(half)
            with self.segment(half, file, writable=True) as segment:
                number = segment.append(kind, table)
            self.head.announce(half, self.manifest().sequence, number)

    # Rebuilding, under the `rebuild` lock

    def seal(self, half: Half) -> int:
        """Send later writes to a new segment. Return the number of the last write before that."""
        with self.lock("write"), self.lock("files"):
            manifest = self.manifest()
            files = manifest.half(half)
            if not files.segments:
                return files.last_folded
            *earlier, file = files.segments
            if file.last_write is not None:
                return file.last_write
            with self.segment(half, file) as segment:
                last_write = segment.last.number
            self._replace(manifest.with_half(half, segments=(*earlier, file.changed(last_write=last_write))))
            return last_write

    def switch(self, half: Half, generation: GenerationFile, settings: dict[str, Any]) -> None:
        """Make a generation live, in place of the old one and the segments that it includes."""
        with self.lock("write"), self.lock("files"):
            manifest = self.manifest()
            later = tuple(
                file
                for file in manifest.half(half).segments
                if file.last_write is None or file.last_write > generation.last_write
            )
            self._replace(manifest.with_half(half, generation=generation, segments=later, settings=settings))

    @contextmanager
    def rebuilding(self) -> Iterator[Path]:
        """Wait for the turn to rebuild, and give a scratch folder. What the manifest doesn't name goes afterwards."""
        with self.lock("rebuild"):
            self._sweep()
            self._scratch.mkdir(PRIVATE_FOLDER)
            try:
                yield self._scratch
            finally:
                self._sweep()

    def tidy(self) -> None:
        """Remove what a killed rebuild has left, such as a replaced generation that holds an erased user."""
        with suppress(Refused), self.exclusive("rebuild"):
            self._sweep()

    def rebuild_error(self) -> str | None:
        """Why a half's latest rebuild failed, if one did."""
        for half in HALVES:
            with suppress(FileNotFoundError):
                return (self.path / f"{half}.error").read_text(errors="replace") or "the disk is full"
        return None

    def record_rebuild_error(self, halves: Iterable[Half], message: str | None) -> None:
        for path in (self.path / f"{half}.error" for half in halves):
            if message is None:
                path.unlink(missing_ok=True)
                continue
            # On a full disk the file stays empty.
            with suppress(OSError), create_private(path) as file:
                file.write(message.encode(errors="replace"))

    def _sweep(self) -> None:
        if self._scratch.exists():
            shutil.rmtree(self._scratch)
        with self.lock("files"):
            named = self.manifest().names()
            unnamed = [path for path in self._data_files() if path.name not in named]
        for path in unnamed:
            path.unlink()

    def _data_files(self) -> list[Path]:
        patterns = (f"{half}-*-*.{kind}" for half in HALVES for kind in ("generation", "journal"))
        return [path for pattern in patterns for path in self.path.glob(pattern)]

    # Under the `files` lock

    def _replace(self, manifest: Manifest) -> None:
        sequence = manifest.sequence + 1
        replace_durably(self._manifest_path, manifest.changed(sequence=sequence).encode())
        for half in HALVES:
            self.head.announce(half, sequence, self.head.last_write(half))

    def _open_segment_file(self, half: Half) -> SegmentFile:
        manifest = self.manifest()
        files = manifest.half(half)
        last_write = files.segments[-1].last_write if files.segments else files.last_folded
        if last_write is None:
            return files.segments[-1]
        file = SegmentFile(name=new_file_name(half, last_write + 1, "journal"), first_write=last_write + 1)
        try:
            create_segment(self.path / file.name)
        except OSError:
            (self.path / file.name).unlink(missing_ok=True)
            raise
        self._replace(manifest.with_half(half, segments=(*files.segments, file)))
        return file

    @contextmanager
    def segment(self, half: Half, file: SegmentFile, writable: bool = False) -> Iterator[Segment]:
        with open_segment(self.path / file.name, file.first_write, writable) as segment:
            # Damage to one of its two meta pages makes LMDB fall back, silently, to the transaction before.
            expected = self.head.last_write(half) if file.last_write is None else file.last_write
            if segment.last.number < expected:
                raise Damaged(self.path / file.name, f"write {expected} is missing")
            yield segment
