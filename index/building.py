"""What every builder is given, and what it hands back."""

from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]
# Plain JSON values: what a build chose and measured. Stored beside its arrays.
Facts: TypeAlias = dict[str, Any]
# Told the stage's name, the work done in it and its total.
Progress: TypeAlias = Callable[[str, int, int], None]


class Shared(Protocol):
    """A handle on an array that is cheap to send to a task."""

    def array(self) -> NDArray[Any]: ...


class Workers(Protocol):
    """Where a build's tasks run. Compiled code holds the GIL, so more than one job means processes."""

    @property
    def jobs(self) -> int: ...

    def share(self, array: NDArray[Any]) -> Shared:
        """On one machine, writes through the handle's array are seen by every holder. On a cluster they are not."""

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """`function(*task)` for each task, in order. The function must be importable; handles go in as arguments."""


class Held:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    def array(self) -> NDArray[Any]:
        return self._array


class InProcess:
    """Runs tasks one after another in the caller."""

    @property
    def jobs(self) -> int:
        return 1

    def share(self, array: NDArray[Any]) -> Shared:
        return Held(array)

    def map(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        return starmap(function, tasks)


def no_progress(stage: str, done: int, total: int) -> None:
    pass
