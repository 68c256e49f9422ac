"""What can go wrong with a store's files. Errors of the operating system stay OSError."""

from pathlib import Path


class StorageError(Exception):
    pass


class Missing(StorageError):
    """There is no store in the folder."""


class Refused(StorageError):
    """The store is sound, but can't be used like this: its format is too new, or another process holds it."""


class ReadOnly(Refused):
    """The store is a replica, or has been superseded. The message is for whoever tried to write, however remote."""


class Taken(Refused):
    """The place to publish to holds writes that this store may lack."""

    def __init__(self, place: str, how: str, writer: str | None) -> None:
        super().__init__(
            f"{place} {how}, and is not overwritten. "
            f"Carry on from it with `recsvc restore {place} --store NEW_FOLDER`, or publish to an empty place"
        )
        self.place, self.writer = place, writer


class Damaged(StorageError):
    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged: {self.args[1]}. Restore the store from a backup."


class DamagedPublication(Damaged):
    @property
    def name(self) -> str:
        return Path(self.args[0]).name

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged: {self.args[1]}. Remove it, and the writer will publish it again."


class Unreachable(StorageError):
    """The place that the store is published to is down, or refuses."""
