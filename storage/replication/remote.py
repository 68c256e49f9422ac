"""The place that a store is published to: the object `publication`, and the files that it names under `files/`."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

import fsspec
from fsspec.implementations.local import LocalFileSystem

from storage.errors import Damaged, DamagedPublication, StorageError, Unreachable
from storage.files import PRIVATE_FOLDER
from storage.replication.publication import PUBLICATION, Publication
from storage.replication.transfer import blocks_of, write_whole

# The start of each file's name, and of its draft's. Nothing else is ever removed.
_STEM: Final = re.compile(r"(documents|users)-\d+-[0-9a-f]+\.(generation|part)")


class Remote:
    def __init__(self, url: str) -> None:
        self._fs, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
        self._root = root.rstrip("/")
        self._is_folder = isinstance(self._fs, LocalFileSystem)
        # For messages: without any password that the URL holds.
        self.name: str = self._root if self._is_folder else self._fs.unstrip_protocol(self._root)

    def publication(self) -> Publication | None:
        with self._reaching():
            try:
                content = self._fs.cat_file(f"{self._root}/{PUBLICATION}")
            except FileNotFoundError as error:
                # s3fs raises this for a mistyped bucket too, which must not pass for an empty place.
                if "NoSuchBucket" in str(error.__cause__):
                    raise
                return None
        try:
            return Publication.decode(content, f"{self.name}/{PUBLICATION}")
        except Damaged as error:
            raise DamagedPublication(*error.args) from None

    def announce(self, publication: Publication) -> None:
        self._write(PUBLICATION, [publication.encode()])

    def sizes(self) -> dict[str, int]:
        with self._reaching():
            try:
                listed = self._fs.ls(f"{self._root}/files", detail=True)
            except FileNotFoundError:
                return {}
        return {entry["name"].rpartition("/")[2]: entry["size"] for entry in listed}

    def download(self, name: str) -> Iterator[bytes]:
        with self._reaching():
            try:
                with self._fs.open(f"{self._root}/files/{name}", "rb", cache_type="none") as file:
                    yield from blocks_of(file)
            except FileNotFoundError:
                raise self.damage(name, "it is missing") from None

    def upload(self, name: str, blocks: Iterable[bytes]) -> None:
        self._write(f"files/{name}", blocks)

    def remove_all_but(self, kept: Collection[str]) -> None:
        for name in self.sizes():
            if (stem := _STEM.match(name)) and stem[0] not in kept:
                with self._reaching(), suppress(FileNotFoundError):
                    self._fs.rm_file(f"{self._root}/files/{name}")

    def damage(self, name: str, cause: str) -> DamagedPublication:
        return DamagedPublication(f"{self.name}/files/{name}", cause)

    def _write(self, name: str, blocks: Iterable[bytes]) -> None:
        with self._reaching():
            if self._is_folder:
                # An object appears whole or not at all, and so must a file. fsspec sees to neither that nor privacy.
                for folder in Path(self._root), Path(self._root, "files"):
                    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
                write_whole(Path(self._root, name), blocks)
            else:
                # After an error fsspec still stores what it was given, which `verified` keeps short of the full size.
                with self._fs.open(f"{self._root}/{name}", "wb") as file:
                    for block in blocks:
                        file.write(block)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Each of fsspec's back ends raises its own library's errors."""
        try:
            yield
        except StorageError:
            raise
        except Exception as error:
            raise Unreachable(f"can't use {self.name}: {str(error) or type(error).__name__}") from error
