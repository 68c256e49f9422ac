"""Build tasks on this machine's cores."""

import itertools
import os
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import loky
import numpy as np
from loky.process_executor import TerminatedWorkerError
from numpy.typing import NDArray

from index.building import Shared
from recsvc.errors import ResourceExhausted
from recsvc.orphans import exit_with_parent
from recsvc.overheads import cut_overheads

_ENVIRONMENT = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1") | {
    # loky would take the shared arrays for a leak, warn, and restart the process.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"
}


def usable_cores() -> int:
    """The cores that affinity and the container's CPU quota allow."""
    return int(loky.cpu_count())


class SharedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._array = np.asarray(np.load(path, mmap_mode="r+"))

    def array(self) -> NDArray[Any]:
        return self._array

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._path,)


# Mapping a file anew for each task would fault in all its pages again.
@lru_cache(maxsize=16)
def _received(path: Path) -> SharedFile:
    return SharedFile(path)


class ProcessPool:
    """`Workers` on processes, started at the first task.

    Arrays are shared through files in a private folder under `scratch`, since containers have little /dev/shm.
    """

    def __init__(self, jobs: int | None = None, scratch: Path | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self._folder = tempfile.TemporaryDirectory(prefix="shared-", dir=scratch)
        self._file_numbers = itertools.count()
        self._starting = threading.Lock()
        self._executor: Any = None

    def share(self, array: NDArray[Any]) -> Shared:
        path = Path(self._folder.name, f"{next(self._file_numbers)}.npy")
        array = np.ascontiguousarray(array)
        with path.open("wb") as file:
            # Unlike np.save, a plain write tells a full disk by its errno.
            np.lib.format.write_array_header_2_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.reshape(-1).view(np.uint8).data)
        shared = SharedFile(path)
        weakref.finalize(shared, path.unlink, missing_ok=True)
        return shared

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        # A bounded window keeps finished results from piling up ahead of the caller.
        pending: deque[Future[Any]] = deque()
        try:
            for task in tasks:
                pending.append(self._started().submit(function, *task))
                if len(pending) > 4 * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except TerminatedWorkerError as error:
            raise ResourceExhausted("a build process was killed, most often for lack of memory") from error

    def start(self, warm_up: Callable[[], None]) -> None:
        """Let the processes load their code now, while the caller is still preparing the first tasks."""
        for _ in range(self.jobs):
            self._started().submit(warm_up)

    def _started(self) -> Any:
        with self._starting:
            if self._executor is None:
                self._executor = loky.ProcessPoolExecutor(
                    self.jobs, initializer=_enter, initargs=(os.getpid(),), env=_ENVIRONMENT
                )
            return self._executor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._folder.cleanup()


def _enter(parent: int) -> None:
    exit_with_parent(parent)
    cut_overheads()
