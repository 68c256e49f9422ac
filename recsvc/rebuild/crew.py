"""Workers for a job of a few seconds, of which starting processes would otherwise take a good part."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from numpy.typing import NDArray

from index.building import InProcess, Shared, Workers
from recsvc.rebuild.pool import ProcessPool


class Crew:
    """The caller works too, beside `jobs - 1` processes that start and run `warm_up` while it prepares."""

    def __init__(self, jobs: int, warm_up: Callable[[], None]) -> None:
        self.jobs = jobs
        self._pool = ProcessPool(jobs - 1)
        # Each process has a second task waiting, so that it never idles.
        self._feeder_count = 2 * (jobs - 1)
        self._feeders = ThreadPoolExecutor(self._feeder_count)
        self._warming = self._feeders.submit(lambda: list(self._pool.map(warm_up, [()] * (jobs - 1))))

    def share(self, array: NDArray[Any]) -> Shared:
        return self._pool.share(array)

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        waiting = deque(enumerate(tasks))
        results: list[Any] = [None] * len(waiting)

        def work_off(workers: Workers) -> None:
            try:
                for place, task in _drained(waiting):
                    (results[place],) = workers.map(function, [task])
            finally:
                # After an error or an interrupt, the others stop too.
                waiting.clear()

        fed = [self._feeders.submit(work_off, self._pool) for _ in range(self._feeder_count)]
        work_off(InProcess())
        self._warming.result()
        for future in fed:
            future.result()
        return iter(results)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feeders.shutdown()
        self._pool.__exit__()


def _drained(queue: deque[Any]) -> Iterator[Any]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
