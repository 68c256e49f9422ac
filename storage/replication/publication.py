"""A publication: a store's manifest, with its journal cut into parts, since an object can't be appended to."""

from typing import Final

from pydantic import Field

from storage.manifest import Checksummed, Half, HalfFiles, Manifest, Record

PUBLICATION: Final = "publication"


class Part(Record):
    """Consecutive writes of one segment."""

    name: str = Field(pattern=r"^(documents|users)-\d+-[0-9a-f]+\.part$")
    first_write: int
    last_write: int
    size: int
    checksum: str


class Publication(Checksummed):
    # Shared by all that replace one another at one URL. Within it, each holds every write of those before.
    series: str
    sequence: int
    # This publication's alone. Only a store that has it among its receipts may make the next.
    token: str
    # Where replicas send callers who want to write.
    writer: str | None
    manifest: Manifest
    # By the name of their segment, oldest first.
    parts: dict[str, tuple[Part, ...]]

    def names(self) -> list[str]:
        generations = self.manifest.documents.generation, self.manifest.users.generation
        parts = (part for parts in self.parts.values() for part in parts)
        return [file.name for file in (*generations, *parts) if file]

    def last_write(self, half: Half) -> int:
        files = self.manifest.half(half)
        written = (part.last_write for segment in files.segments for part in self.parts[segment.name])
        return max(written, default=files.last_folded)


def bridged(held: HalfFiles, last_write: int, wanted: HalfFiles) -> HalfFiles | None:
    """The held generation with the wanted journal, so that writes keep flowing while a new generation travels.

    None if the new generation includes writes after `last_write`, which are in no journal any more.
    """
    if last_write < wanted.last_folded:
        return None
    folded = (
        segment.changed(last_write=wanted.last_folded) if segment.last_write is None else segment
        for segment in held.segments
        if segment.first_write <= wanted.last_folded
    )
    return held.changed(segments=(*folded, *wanted.segments))
