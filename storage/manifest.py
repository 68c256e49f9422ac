"""The manifest: one small file that names all the others, and is replaced atomically."""

import json
import secrets
from pathlib import Path
from typing import Any, Final, Literal, Self, TypeAlias

import xxhash
from pydantic import BaseModel, ConfigDict, Field

from storage.errors import Damaged, Refused

FORMAT: Final = 1

Half: TypeAlias = Literal["documents", "users"]
HALVES: Final[tuple[Half, ...]] = ("documents", "users")

# A name can't lead out of the folder, even in a manifest that came from elsewhere.
_FILE_NAME: Final = r"^(documents|users)-\d+-[0-9a-f]+\.(generation|journal)$"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Checksummed(Record):
    """A record that is a file of its own."""

    def encode(self) -> bytes:
        """A line of JSON, then a line with its checksum."""
        body = json.dumps({"format": FORMAT} | self.model_dump()).encode()
        return b"%s\n%s\n" % (body, _checksum(body))

    @classmethod
    def decode(cls, content: bytes, path: Path | str) -> Self:
        body, _, checksum = content.strip().rpartition(b"\n")
        if checksum != _checksum(body):
            raise Damaged(path, "its checksum does not match")
        fields = json.loads(body)
        if (found := fields.pop("format")) > FORMAT:
            raise Refused(f"{path} has format {found}, and this recsvc reads up to {FORMAT}. Upgrade recsvc.")
        return cls.model_validate(fields)


class GenerationFile(Record):
    name: str = Field(pattern=_FILE_NAME)
    number: int
    size: int
    checksum: str
    # The number of the last write that it includes.
    last_write: int
    # Its documents or purchases.
    rows: int
    # As its build measured it. Here, so that metrics need not map the file.
    recall: float | None = None
    built_at: float
    build_seconds: float


class SegmentFile(Record):
    name: str = Field(pattern=_FILE_NAME)
    first_write: int
    # Set when a rebuild seals the segment. Nothing is added to it afterwards.
    last_write: int | None = None


class HalfFiles(Record):
    generation: GenerationFile | None = None
    # The writes since the generation, oldest first.
    segments: tuple[SegmentFile, ...] = ()
    # The index settings that were given or tuned. The others keep their defaults.
    settings: dict[str, Any] = {}

    @property
    def last_folded(self) -> int:
        return self.generation.last_write if self.generation else 0

    def names(self) -> list[str]:
        return [file.name for file in (self.generation, *self.segments) if file]


class Manifest(Checksummed):
    store_id: str = Field(default_factory=lambda: secrets.token_hex(16))
    # Grows with every replacement.
    sequence: int = 0
    metric: Literal["cosine", "l2", "dot"] | None = None
    dimension: int | None = None
    text_model: str | None = None
    # The key under which erased users' ids are hashed. None until the first erasure.
    erasure_key: str | None = None
    documents: HalfFiles = HalfFiles()
    users: HalfFiles = HalfFiles()

    def half(self, half: Half) -> HalfFiles:
        return self.documents if half == "documents" else self.users

    def with_half(self, half: Half, **fields: Any) -> Self:
        return self.changed(**{half: self.half(half).changed(**fields)})

    def names(self) -> list[str]:
        return self.documents.names() + self.users.names()


def new_file_name(half: Half, number: int, kind: Literal["generation", "journal", "part"]) -> str:
    """Never used before, even after a restore has turned the numbers back."""
    return f"{half}-{number}-{secrets.token_hex(4)}.{kind}"


def _checksum(body: bytes) -> bytes:
    return xxhash.xxh3_64_hexdigest(body).encode()
