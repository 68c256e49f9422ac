"""Threads for one kind of call, so that slow kinds can't hold up quick ones."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any


class _Unwatched(Future[Any]):
    """gRPC watches a call's future only to count calls for a limit that we leave unset."""

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        pass


class Lane(ThreadPoolExecutor):
    """An executor for gRPC alone. Without a future per call, it saves a sixth of the cost of an empty call.

    It is a ThreadPoolExecutor only because gRPC takes nothing else as a method's own pool.
    """

    def __init__(self, name: str, threads: int) -> None:
        self._calls: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]] | None] = SimpleQueue()
        self._future = _Unwatched()
        self._runners = [threading.Thread(target=self._run, name=name, daemon=True) for _ in range(threads)]
        self._moved = False
        self.waiting = self._calls.qsize
        for runner in self._runners:
            runner.start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **_: Any) -> Future[Any]:
        self._calls.put((fn, args))
        return self._future

    def moves(self) -> bool:
        """Whether a call has been taken up since this was last asked, or none waits."""
        moved, self._moved = self._moved, False
        return moved or not self.waiting()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in self._runners:
            self._calls.put(None)
        for runner in self._runners if wait else ():
            runner.join()

    def _run(self) -> None:
        while call := self._calls.get():
            self._moved = True
            call[0](*call[1])
            # An idle thread must not keep its last request alive.
            del call
