"""Tells a stuck worker from a busy one.

A worker sends pulses. Silence alone proves nothing, since a long search holds the interpreter lock. So a worker is
stuck if it is silent and does no work either, or if its queries stand still for far longer than any call should take.
"""

import os
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Final, Self

from recsvc.errors import Internal

PULSES_PER_TIMEOUT: Final = 10
_TIMEOUTS_PER_STALL: Final = 20
# Threads that only wait for the interpreter lock use a little CPU too.
_WORKING_SHARE: Final = 0.05


class Stuck(Internal):
    """The worker must be killed."""


@dataclass(frozen=True)
class Pulse:
    # A single query has been taken up since the last pulse, or none waits.
    queries_move: bool


@dataclass(frozen=True)
class _Effort:
    cpu_seconds: float
    disk_faults: int

    @classmethod
    def of(cls, pid: int) -> Self:
        # See proc_pid_stat(5). The name, which may hold anything, is field 2.
        fields = dict(enumerate(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split(), 3))
        return cls((int(fields[14]) + int(fields[15])) / os.sysconf("SC_CLK_TCK"), int(fields[12]))

    def is_idle_since(self, before: Self, seconds: float) -> bool:
        computed = self.cpu_seconds - before.cpu_seconds >= _WORKING_SHARE * seconds
        return not computed and self.disk_faults == before.disk_faults


class Watchdog:
    """It counts its own waits and reads no clock, so suspending the whole server harms no worker."""

    def __init__(self, pipe: Connection, pid: int, timeout: float) -> None:
        self._pipe = pipe
        self._pid = pid
        self._timeout = timeout
        self._stalled_seconds = 0.0

    def receive(self) -> Any:
        """The next message that is not a pulse. Raises Stuck, or what the pipe raises once the worker has ended."""
        while True:
            self._wait_for_a_message()
            message = self._pipe.recv()
            if not isinstance(message, Pulse):
                return message
            if message.queries_move:
                self._stalled_seconds = 0.0
            else:
                self._count_stall(self._timeout / PULSES_PER_TIMEOUT)

    def _wait_for_a_message(self) -> None:
        seconds, before = self._timeout / 2, None
        while not self._pipe.poll(seconds):
            effort = _Effort.of(self._pid)
            if before and effort.is_idle_since(before, seconds):
                raise Stuck(f"was stuck: silent for {self._timeout:g} s, and doing no work")
            before = effort
            self._count_stall(seconds)

    def _count_stall(self, seconds: float) -> None:
        self._stalled_seconds += seconds
        if self._stalled_seconds >= (limit := _TIMEOUTS_PER_STALL * self._timeout):
            raise Stuck(f"was stuck: it took up no query for {limit:g} s")
