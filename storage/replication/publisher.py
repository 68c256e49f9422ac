"""The writer's side: upload what is new, replace the publication, and remove what that no longer names."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Final

import xxhash

from storage.errors import Damaged, ReadOnly, Taken
from storage.manifest import HALVES, GenerationFile, Half, HalfFiles, Manifest, new_file_name
from storage.replication.publication import Part, Publication, bridged
from storage.replication.remote import Remote
from storage.replication.standing import Following, Receipts, Superseded
from storage.replication.transfer import Transfer, blocks_of, verified
from storage.segment import Segment
from storage.store import Store

# A part ends with the write that takes it past this size.
PART_BYTES: Final = 4 << 20
# A part below this size is always sent again with the next writes.
SMALL_PART_BYTES: Final = 16 << 10


class Publisher:
    def __init__(self, store: Store, remote: Remote, writer: str | None = None) -> None:
        if following := Following.read(store.path):
            raise ReadOnly(following.refusal())
        self._store = store
        self._remote = remote
        self._writer = writer
        self._transfers = {half: Transfer(self._upload_generation) for half in HALVES}

    def check(self) -> None:
        """Raises Taken if this store may lack any of what is published."""
        with self._store.lock("publish"):
            self._own_publication()

    def publish(self, patience: float | None = None) -> bool:
        """Return whether all is published. A generation gets `patience` seconds, and then goes on in the background."""
        with self._store.lock("publish"):
            published = self._own_publication()
            sizes = self._remote.sizes()
            failures = []
            for half in HALVES:
                generation = self._store.manifest().half(half).generation
                if generation and not _is_there(generation, sizes):
                    failures.append(self._transfers[half].advance(generation, patience))
            if failures:
                sizes = self._remote.sizes()

            local, parts, contents = self._cut_journals(published, sizes)
            manifest = _publishable(local, published, sizes)
            if manifest is not None:
                parts = (published.parts if published else {}) | parts
                latest = self._announce(published, manifest, parts, contents)
                Superseded.remove(self._store.path)
                self._remote.remove_all_but({*latest.names(), *local.names()})
        if failure := next(filter(None, failures), None):
            raise failure
        return manifest == local

    def _own_publication(self) -> Publication | None:
        published = self._remote.publication()
        if published is None:
            return None
        if published.manifest.store_id != self._store.manifest().store_id:
            raise Taken(self._remote.name, "holds another store", published.writer)
        if published.token not in self._receipts().tokens.get(published.series, ()):
            how = f"holds publication {published.sequence}, which is newer than this copy of the store"
            raise Taken(self._remote.name, how, published.writer)
        return published

    def _receipts(self) -> Receipts:
        return Receipts.read(self._store.path) or Receipts(tokens={})

    def _upload_generation(self, generation: GenerationFile) -> None:
        path = self._store.path / generation.name
        with suppress(FileNotFoundError), path.open("rb") as file:
            self._remote.upload(path.name, verified(blocks_of(file), generation.checksum, partial(Damaged, path)))
            return
        # Otherwise a rebuild has replaced it, and the next round takes the new one.
        if path.name in self._store.manifest().names():
            raise Damaged(path, "it is missing")

    def _cut_journals(
        self, published: Publication | None, sizes: dict[str, int]
    ) -> tuple[Manifest, dict[str, tuple[Part, ...]], dict[str, bytes]]:
        """The store at one moment: its manifest, each segment's parts, and the contents of those that are new."""
        parts: dict[str, tuple[Part, ...]] = {}
        contents: dict[str, bytes] = {}
        with self._store.lock("files"):
            manifest = self._store.manifest()
            for half in HALVES:
                for file in manifest.half(half).segments:
                    with self._store.segment(half, file) as segment:
                        kept = _parts_to_keep(published.parts.get(file.name, ()) if published else (), sizes, segment)
                        new = dict(_cut(half, segment, kept[-1].last_write + 1 if kept else file.first_write))
                    parts[file.name] = (*kept, *new)
                    contents |= {part.name: content for part, content in new.items()}
        return manifest, parts, contents

    def _announce(
        self,
        published: Publication | None,
        manifest: Manifest,
        parts: dict[str, tuple[Part, ...]],
        contents: dict[str, bytes],
    ) -> Publication:
        parts = {file.name: parts[file.name] for half in HALVES for file in manifest.half(half).segments}
        if published and (published.manifest, published.parts) == (manifest, parts):
            return published
        latest = Publication(
            series=published.series if published else secrets.token_hex(8),
            sequence=published.sequence + 1 if published else 1,
            token=secrets.token_hex(16),
            writer=self._writer or (published.writer if published else None),
            manifest=manifest,
            parts=parts,
        )
        for name in contents.keys() & latest.names():
            self._remote.upload(name, [contents[name]])
        # Both tokens are kept, since a crash may come before the announcement or after it.
        tokens = (published.token, latest.token) if published else (latest.token,)
        Receipts(tokens=self._receipts().tokens | {latest.series: tokens}).write(self._store.path)
        if self._remote.publication() != published:
            raise Taken(self._remote.name, "was changed by another writer just now", None)
        self._remote.announce(latest)
        return latest


def _is_there(file: GenerationFile | Part | None, sizes: dict[str, int]) -> bool:
    return file is None or sizes.get(file.name) == file.size


def _publishable(local: Manifest, published: Publication | None, sizes: dict[str, int]) -> Manifest | None:
    """The local manifest, but with the published generation for a half whose new one has not arrived."""
    halves: dict[str, HalfFiles] = {}
    for half in HALVES:
        if not _is_there(local.half(half).generation, sizes):
            if published is None:
                return None
            held = published.manifest.half(half)
            halves[half] = bridged(held, published.last_write(half), local.half(half)) or held
    return local.changed(**halves)


def _parts_to_keep(parts: Sequence[Part], sizes: dict[str, int], segment: Segment) -> list[Part]:
    """The others are sent again with the new writes: those from the first that is lost, and the last few small ones.

    Sizes then fall geometrically, so a journal has few parts, and a write is sent only a few times.
    """
    kept: list[Part] = []
    for part in parts:
        if not _is_there(part, sizes):
            return kept
        kept.append(part)
    if kept and kept[-1].last_write < segment.last.number:
        merged = segment.size_after(kept[-1].last_write)
        while kept and kept[-1].size < max(2 * merged, SMALL_PART_BYTES) and merged + kept[-1].size < PART_BYTES:
            merged += kept.pop().size
    return kept


def _cut(half: Half, segment: Segment, first: int) -> Iterator[tuple[Part, bytes]]:
    while first <= segment.last.number:
        content, last = segment.export(first, PART_BYTES)
        name, checksum = new_file_name(half, first, "part"), xxhash.xxh3_128_hexdigest(content)
        yield Part(name=name, first_write=first, last_write=last, size=len(content), checksum=checksum), content
        first = last + 1
