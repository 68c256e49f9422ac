"""A writer that keeps publishing, and stops taking writes if another store takes its place."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import structlog

from recsvc.cluster.publishing import remote_at
from recsvc.server.roles.rounds import PATIENCE_SECONDS, Rounds
from storage.errors import Taken, Unreachable
from storage.manifest import HALVES
from storage.replication.publisher import Publisher
from storage.replication.standing import Superseded
from storage.store import MANIFEST, Store

# An idle writer too lists the published files, and sends again what has gone missing.
_AUDIT_SECONDS: Final = 60.0
_log = structlog.get_logger()


class PublishingWriter(Rounds):
    name = "writer"

    def __init__(self, folder: Path, url: str, address: str) -> None:
        """A blank or outdated store is refused now, before it takes writes that could never be published."""
        remote = remote_at(url)
        if not (folder / MANIFEST).exists() and (published := remote.publication()):
            raise Taken(remote.name, f"holds a store, while {folder} has none", published.writer)
        super().__init__(Store(folder, create=True))
        self._publisher = Publisher(self.store, remote, address)
        try:
            self._publisher.check()
        except Unreachable as error:
            _log.warning("serving without knowing what is published", error=str(error))
        self._published: list[bytes] = []
        self._audit_at = 0.0
        self._current_at = self._started_at

    def _round(self) -> None:
        try:
            self._publish()
        except Taken as error:
            self._published = []
            note = Superseded(place=error.place, successor=error.writer)
            if Superseded.read(self.store.path) != note:
                note.write(self.store.path)
            raise

    def _publish(self) -> None:
        now, stamps = time.time(), [self.store.head.stamp(half) for half in HALVES]
        if stamps != self._published or now >= self._audit_at:
            self._published = []
            if not self._publisher.publish(PATIENCE_SECONDS):
                return
            self._published, self._audit_at = stamps, now + _AUDIT_SECONDS
        else:
            # Otherwise an idle writer would learn of a successor only through a write that is then lost.
            self._publisher.check()
        self._current_at = now

    def _lag(self) -> float:
        return time.time() - self._current_at

    def _run(self) -> None:
        super()._run()
        # For the writes that were acknowledged while the workers drained.
        self._attempt()

    @contextmanager
    def running(self) -> Iterator[None]:
        with super().running():
            yield
        if self._thread.is_alive() or not self._published:
            _log.warning("stopping with changes unpublished; the next start or `recsvc publish` sends them")
