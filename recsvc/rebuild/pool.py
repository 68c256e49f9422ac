"""Build tasks on this machine's cores."""

import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import loky
import numpy as np
from numpy.typing import NDArray

from index.building import Shared


def usable_cores() -> int:
    """The cores that affinity and the container's CPU quota allow."""
    return int(loky.cpu_count())


@dataclass(frozen=True)
class SharedFile:
    path: Path

    def array(self) -> NDArray[Any]:
        return np.asarray(np.load(self.path, mmap_mode="r+"))


class ProcessPool:
    """`Workers` on processes, started at the first task.

    Arrays are shared through files in a private folder under `scratch`, since containers have little /dev/shm.
    """

    def __init__(self, jobs: int | None = None, scratch: Path | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self._folder = tempfile.TemporaryDirectory(prefix="shared-", dir=scratch)
        self._shared = 0
        one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self._executor = loky.ProcessPoolExecutor(
            self.jobs, initializer=_exit_with_parent, initargs=(os.getpid(),), env=one_thread
        )

    def share(self, array: NDArray[Any]) -> Shared:
        self._shared += 1
        path = Path(self._folder.name, f"{self._shared}.npy")
        np.save(path, array)
        return SharedFile(path)

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        # A bounded window keeps finished results from piling up ahead of the caller.
        pending: deque[Future[Any]] = deque()
        for task in tasks:
            pending.append(self._executor.submit(function, *task))
            if len(pending) > 4 * self.jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(kill_workers=True)
        self._folder.cleanup()


def _exit_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
