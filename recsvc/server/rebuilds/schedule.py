"""When the server rebuilds by itself."""

from collections.abc import Callable
from typing import Final

from recsvc.model.results import Half
from recsvc.server.rebuilds.queue import Order, RebuildQueue
from storage.manifest import HALVES
from storage.store import Backlog

# Writes have piled up at this many rows, or at this share of the index if that is more. Each query scans the
# waiting documents, so few may wait; waiting purchases cost only their own buyers.
_PILE: Final[dict[Half, tuple[int, float]]] = {"documents": (2_000, 0.01), "users": (50_000, 0.1)}
# A pile that is still growing is left until the writes pause, so that a bulk load is indexed once.
_PAUSE_SECONDS: Final = 2.0
_LONGEST_WAIT_FOR_PAUSE: Final = 30.0
# The further rest after so many failures in a row.
_RETRY_SECONDS: Final = (0, 10, 20, 40, 80, 160, 320, 600)


class Schedule:
    """`check` is called every so often with the time."""

    def __init__(self, backlog: Callable[[Half], Backlog], rebuilds: RebuildQueue, interval: float) -> None:
        self._backlog = backlog
        self._rebuilds = rebuilds
        self._interval = interval
        # Each half's number of waiting writes, and since when it has had that number.
        self._steady: dict[Half, tuple[int, float]] = {}
        self._piled_up_since: dict[Half, float] = {}
        self._requested: tuple[str, float] | None = None
        self._rest_until = 0.0
        self._failures = 0

    def check(self, now: float) -> None:
        due = [half for half in HALVES if self._is_due(half, now)]
        if not self._is_resting(now) and due and not self._rebuilds.is_busy():
            only = due[0] if len(due) == 1 else None
            # Documents that can't be built must not hold up an erasure.
            if self._failures and self._backlog("users").erasures:
                only = "users"
            self._requested = self._rebuilds.request(Order(only)), now

    def _is_due(self, half: Half, now: float) -> bool:
        backlog = self._backlog(half)
        if self._steady.get(half, (None,))[0] != backlog.writes:
            self._steady[half] = backlog.writes, now
        if _has_piled_up(half, backlog):
            piled_up_for = now - self._piled_up_since.setdefault(half, now)
            paused_for = now - self._steady[half][1]
            pile_is_due = paused_for >= _PAUSE_SECONDS or piled_up_for >= _LONGEST_WAIT_FOR_PAUSE
        else:
            self._piled_up_since.pop(half, None)
            pile_is_due = False
        has_aged = backlog.oldest is not None and now - backlog.oldest >= self._interval
        return backlog.erasures > 0 or (self._interval > 0 and (has_aged or pile_is_due))

    def _is_resting(self, now: float) -> bool:
        """A rebuild is followed by a rest as long as itself, so that rebuilds never take over the machine."""
        if self._requested:
            rebuild_id, began = self._requested
            state = self._rebuilds.progress(rebuild_id).state
            if state in ("queued", "running"):
                return True
            self._requested = None
            self._failures = self._failures + 1 if state == "failed" else 0
            self._rest_until = now + (now - began) + _RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]
        return now < self._rest_until


def _has_piled_up(half: Half, backlog: Backlog) -> bool:
    """A small or missing index is also rebuilt each time that it would double."""
    rows, share = _PILE[half]
    return backlog.rows > 0 and backlog.rows >= min(backlog.indexed, max(rows, share * backlog.indexed))
