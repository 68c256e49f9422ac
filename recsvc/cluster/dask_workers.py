"""Build tasks on a Dask cluster, whose workers need share no disk."""

import io
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.building import Held, Shared
from recsvc.cluster import cluster_extra
from recsvc.errors import FailedPrecondition, InvalidArgument, Unavailable

with cluster_extra("--scheduler"):
    import distributed

_CONNECT_SECONDS: Final = 10
# How long the cluster may have no worker, as while pods are replaced.
_DESERTED_SECONDS: Final = 300
_POLL_SECONDS: Final = 1.0
_MOST_ATTEMPTS: Final = 8


class _Scattered:
    """The array stays here too, to be sent again if the workers that have it die."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.future: Any = None

    def array(self) -> NDArray[Any]:
        return self._array


@dataclass
class _Task:
    call: bytes
    arrays: list[_Scattered]
    future: Any = None


@contextmanager
def dask_workers(address: str) -> Iterator["DaskWorkers"]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InvalidArgument(f"a scheduler's address is like tcp://host:8786, not {address!r}: {error}") from error
    except OSError as error:
        raise Unavailable(f"can't reach the Dask scheduler at {address}: {error}") from error
    with client:
        workers = DaskWorkers(client, address)
        try:
            list(workers.map(int, [()]))
        except (ImportError, RuntimeError) as error:
            raise FailedPrecondition(
                f"the Dask cluster at {address} can't run a task. Its scheduler and workers need recsvc installed"
            ) from error
        yield workers


class DaskWorkers:
    """`Workers` whose tasks only read what is shared. A worker's death costs the time to do its tasks again."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    @property
    def jobs(self) -> int:
        with self._reaching():
            return max(sum(self._client.nthreads().values()), 1)

    def share(self, array: NDArray[Any]) -> Shared:
        return _Scattered(array)

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        # A bounded window keeps inputs and results from piling up on the cluster.
        pending: deque[_Task] = deque()
        with self._reaching():
            for arguments in tasks:
                pending.append(_packed(function, arguments))
                self._submit(pending[-1])
                while len(pending) > 2 * self.jobs:
                    yield self._next_result(pending)
            while pending:
                yield self._next_result(pending)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"lost the Dask cluster at {self._address}: {error}") from error
        except Exception as error:
            # A client that has given up on its scheduler raises errors of many kinds.
            if self._client.status != "running":
                raise Unavailable(f"lost the Dask scheduler at {self._address}") from error
            raise

    def _submit(self, task: _Task) -> None:
        futures = [self._scattered(shared) for shared in task.arrays]
        task.future = self._client.submit(_run, _version(), task.call, *futures, pure=False)

    def _scattered(self, shared: _Scattered) -> Any:
        failures = 0
        while shared.future is None or shared.future.status != "finished":
            self._wait_for_a_worker()
            try:
                [shared.future] = self._client.scatter([shared.array()], hash=False)
            except OSError:
                # The worker that it was going to has died.
                if (failures := failures + 1) == _MOST_ATTEMPTS:
                    raise
        return shared.future

    def _next_result(self, pending: deque[_Task]) -> Any:
        """Dask itself repeats a dead worker's tasks, but cancels those whose arrays only that worker had."""
        for _ in range(_MOST_ATTEMPTS):
            try:
                result = self._result(pending[0].future)
            except CancelledError:
                for task in pending:
                    if task is pending[0] or task.future.cancelled():
                        self._submit(task)
            except distributed.KilledWorker:
                break
            else:
                pending.popleft()
                return result
        raise Unavailable(f"the workers at {self._address} keep dying; they may need more memory")

    def _result(self, future: Any) -> Any:
        while True:
            try:
                future.exception(_POLL_SECONDS)
            except TimeoutError:
                self._wait_for_a_worker()
            else:
                return future.result()

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + _DESERTED_SECONDS
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise Unavailable(f"the Dask scheduler at {self._address} has had no worker for {_DESERTED_SECONDS} s")
            time.sleep(_POLL_SECONDS)


def _packed(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Task:
    """Handles may lie deep in the arguments, where Dask would not look, so pickling picks them out."""
    arrays: list[_Scattered] = []

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, _Scattered):
                return None
            arrays.append(value)
            return len(arrays) - 1

    call = io.BytesIO()
    Packer(call).dump((function, arguments))
    return _Task(call.getvalue(), arrays)


def _run(callers_version: str, call: bytes, *arrays: NDArray[Any]) -> Any:
    if callers_version != _version():
        raise FailedPrecondition(f"a Dask worker has recsvc {_version()}, and this is {callers_version}")

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> Shared:
            # An array from the network may start at any byte.
            return Held(np.require(arrays[place], requirements=("ALIGNED", "C_CONTIGUOUS")))

    function, arguments = Unpacker(io.BytesIO(call)).load()
    return function(*arguments)


@cache
def _version() -> str:
    try:
        return version("recsvc")
    except PackageNotFoundError:
        return "from source"
