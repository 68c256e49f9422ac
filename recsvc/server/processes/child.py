"""Child processes that talk to the supervisor through a pipe, and die with it."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from recsvc.orphans import exit_with_parent
from recsvc.server.monitoring.logs import configure_logs

# Neither LMDB nor gRPC survives a fork.
_SPAWN = multiprocessing.get_context("spawn")
# Starting a process also reaps finished ones, which would race with another thread's wait for its own.
_REAPING = threading.Lock()


class Child:
    """Runs `main(pipe, *arguments)`, with `defaults` for the environment variables that are not set."""

    def __init__(
        self,
        name: str,
        log_level: str,
        main: Callable[..., None],
        *arguments: Any,
        defaults: Mapping[str, str] | None = None,
    ) -> None:
        self.pipe, far_end = _SPAWN.Pipe()
        entry = os.getpid(), name, log_level, main, far_end, *arguments
        self._process = _SPAWN.Process(target=_enter, args=entry, name=name)
        with _REAPING, far_end, _environment(defaults or {}):
            self._process.start()
        assert self._process.pid is not None
        self.pid = self._process.pid

    def receive(self) -> Any:
        """The next message, or None once the process has ended."""
        with suppress(EOFError, ConnectionError):
            return self.pipe.recv()
        return None

    def terminate(self) -> None:
        with _REAPING:
            self._process.terminate()

    def kill_after(self, seconds: float) -> None:
        if not multiprocessing.connection.wait([self._process.sentinel], max(seconds, 0)):
            with _REAPING:
                self._process.kill()

    def wait(self) -> str:
        """How the process ended, in words."""
        multiprocessing.connection.wait([self._process.sentinel])
        with _REAPING:
            self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"


@contextmanager
def _environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """multiprocessing can only pass on its own environment, and malloc reads that before any Python runs."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _enter(parent: int, name: str, log_level: str, main: Callable[..., None], *arguments: Any) -> None:
    # Ctrl-C reaches the whole process group, and the supervisor decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)
    configure_logs(log_level, name)
    main(*arguments)
