"""The replica's side: an ordinary store, kept equal to the publication. Its readers notice nothing unusual."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from storage.backup import new_store
from storage.errors import DamagedPublication, Missing, Refused
from storage.files import PRIVATE_FOLDER
from storage.manifest import HALVES, GenerationFile, Half, HalfFiles, SegmentFile
from storage.replication.publication import Part, Publication, bridged
from storage.replication.remote import Remote
from storage.replication.standing import Following, Receipts, mark_current
from storage.replication.transfer import Transfer, verified, write_whole
from storage.segment import create_segment, open_segment
from storage.store import MANIFEST, Store


def open_replica(folder: Path, remote: Remote) -> Store:
    """Creates a missing one, and never takes over a store that isn't a replica."""
    if Following.read(folder) is None:
        if (folder / MANIFEST).exists():
            raise Refused(f"{folder} holds a store that is not a replica; give a new or empty folder to follow into")
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        Following(source=remote.name).write(folder)
    return Store(folder, create=True)


def restore_published(remote: Remote, destination: Path, check: Callable[[Path], object]) -> None:
    """Make a writer's store, which may go on publishing to the same place."""
    with new_store(destination, check) as draft:
        published = Mirror(open_replica(draft, remote), remote).pull()
        Receipts(tokens={published.series: (published.token,)}).write(draft)


class Mirror:
    """The store's only writer. After a crash at any point the store opens, and holds a prefix of each half's writes."""

    def __init__(self, store: Store, remote: Remote) -> None:
        self._store = store
        self._remote = remote
        self._transfers = {half: Transfer(self._download_generation) for half in HALVES}
        self._applied: Publication | None = None
        # A crash may have left a segment half made.
        self._remove_all_but(())

    def pull(self, patience: float | None = None) -> Publication:
        """Apply the latest publication. A generation gets `patience` seconds, and then goes on in the background."""
        seen_at, publication = time.time(), self._latest()
        while True:
            try:
                if publication == self._applied or self._apply(publication, patience):
                    mark_current(self._store.path, seen_at)
                return publication
            except DamagedPublication as error:
                # A file also goes missing when the next publication replaces it.
                seen_at, publication = time.time(), self._latest()
                if error.name in publication.names():
                    raise

    def _latest(self) -> Publication:
        name, publication = self._remote.name, self._remote.publication()
        if publication is None:
            raise Missing(f"nothing is published at {name}")
        held = Following.read(self._store.path)
        if held and held.series and (held.series != publication.series or held.sequence > publication.sequence):
            raise Refused(
                f"what is published at {name} does not follow on from what this replica has. "
                "To serve it, start the replica again with an empty folder"
            )
        following = Following(
            source=name, series=publication.series, sequence=publication.sequence, writer=publication.writer
        )
        if following != held:
            following.write(self._store.path)
        return publication

    def _apply(self, publication: Publication, patience: float | None) -> bool:
        """Return whether every write is now served."""
        # Before any write that depends on them, as on the writer.
        self._update(**publication.manifest.model_dump(exclude={"sequence", *HALVES}))
        self._remove_all_but(publication.manifest.names())
        failures, current = [], True
        for half in HALVES:
            wanted = publication.manifest.half(half)
            files: HalfFiles | None = wanted
            if wanted.generation and not self._has(wanted.generation):
                failures.append(self._transfers[half].advance(wanted.generation, patience))
                if not self._has(wanted.generation):
                    files = bridged(self._store.manifest().half(half), self._last_write(half), wanted)
            if files is None:
                current = False
                continue
            for segment in wanted.segments:
                self._fill(segment, publication.parts[segment.name])
            self._update(**{half: files})
            self._announce(half, publication.last_write(half))
        self._remove_all_but(publication.manifest.names())
        if failure := next(filter(None, failures), None):
            raise failure
        if self._store.manifest().names() == publication.manifest.names():
            self._applied = publication
        return current

    def _has(self, generation: GenerationFile) -> bool:
        return (self._store.path / generation.name).exists()

    def _last_write(self, half: Half) -> int:
        return self._store.manifest().half(half).last_folded + self._store.backlog(half).writes

    def _download(self, file: GenerationFile | Part) -> Iterator[bytes]:
        return verified(self._remote.download(file.name), file.checksum, partial(self._remote.damage, file.name))

    def _download_generation(self, generation: GenerationFile) -> None:
        write_whole(self._store.path / generation.name, self._download(generation))

    def _fill(self, file: SegmentFile, parts: Sequence[Part]) -> None:
        path = self._store.path / file.name
        if not path.exists():
            create_segment(path)
        with self._store.lock("files"), open_segment(path, file.first_write) as segment:
            last_write = segment.last.number
        for part in parts:
            if part.last_write > last_write:
                content = b"".join(self._download(part))
                with self._store.lock("files"), open_segment(path, file.first_write, writable=True) as segment:
                    segment.extend(content)

    def _update(self, **fields: object) -> None:
        manifest = self._store.manifest()
        if manifest.changed(**fields) != manifest:
            self._store.update(**fields)

    def _announce(self, half: Half, last_write: int) -> None:
        with self._store.lock("files"):
            self._store.head.announce(half, self._store.manifest().sequence, last_write)

    def _remove_all_but(self, coming: Collection[str]) -> None:
        kept = {*self._store.manifest().names(), *coming}
        for half in HALVES:
            for path in self._store.path.glob(f"{half}-*-*.*"):
                # A download's draft has a longer name.
                if ".".join(path.name.split(".")[:2]) not in kept:
                    path.unlink(missing_ok=True)
