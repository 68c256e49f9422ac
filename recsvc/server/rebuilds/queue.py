"""Requests for rebuilds. One runs at a time, and all that arrive meanwhile merge into the next."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Final, Literal, Protocol

import structlog

from recsvc.errors import Error, Internal, NotFound, Unavailable
from recsvc.model.results import Half

UNEXPECTED_FAILURE: Final = Internal("the rebuild failed; the server's log has the details")
_REMEMBERED: Final = 1_000
_log = structlog.get_logger()


class Abandoned(Unavailable):
    """The server is stopping."""


@dataclass(frozen=True)
class Order:
    only: Half | None = None
    full: bool = False
    tune: bool = False

    def merged(self, other: "Order") -> "Order":
        return Order(self.only if self.only == other.only else None, self.full or other.full, self.tune or other.tune)


@dataclass(frozen=True)
class Progress:
    state: Literal["queued", "running", "succeeded", "failed"]
    error: Error | None = None


class Rebuilds(Protocol):
    def request(self, order: Order) -> str:
        """The id of a rebuild that has not yet started, and so will include every write made before now."""

    def progress(self, rebuild_id: str) -> Progress: ...


class RebuildQueue:
    """Calls `build` on a thread of its own."""

    def __init__(self, build: Callable[[Order], None]) -> None:
        self.outcomes = Counter[str]()
        self._build = build
        self._changed = threading.Condition()
        self._next: tuple[str, Order] | None = None
        self._progress: dict[str, Progress] = {}
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="rebuilds", daemon=True)
        self._thread.start()

    def request(self, order: Order) -> str:
        with self._changed:
            rebuild_id, waiting = self._next or (secrets.token_hex(8), order)
            self._next = rebuild_id, waiting.merged(order)
            self._progress[rebuild_id] = Progress("queued")
            if len(self._progress) > _REMEMBERED:
                del self._progress[next(iter(self._progress))]
            self._changed.notify()
        return rebuild_id

    def progress(self, rebuild_id: str) -> Progress:
        if progress := self._progress.get(rebuild_id):
            return progress
        raise NotFound("the server knows no such rebuild; it may have restarted, so call Reindex again")

    def is_busy(self) -> bool:
        with self._changed:
            return any(progress.state in ("queued", "running") for progress in self._progress.values())

    def close(self) -> None:
        """Start no more rebuilds, and wait for the one that runs."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while taken := self._take():
            rebuild_id, order = taken
            log = _log.bind(rebuild_id=rebuild_id, **asdict(order))
            log.info("rebuild started")
            started = time.monotonic()
            try:
                self._build(order)
            except Exception as error:
                if isinstance(error, Abandoned):
                    log.info("rebuild abandoned")
                else:
                    log.error("rebuild failed", error=str(error), exc_info=not isinstance(error, Error))
                progress = Progress("failed", error if isinstance(error, Error) else UNEXPECTED_FAILURE)
            else:
                log.info("rebuild finished", seconds=round(time.monotonic() - started, 3))
                progress = Progress("succeeded")
            self.outcomes[progress.state] += 1
            self._progress[rebuild_id] = progress

    def _take(self) -> tuple[str, Order] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next or self._closed)
            if self._closed or self._next is None:
                return None
            taken, self._next = self._next, None
            self._progress[taken[0]] = Progress("running")
            return taken
