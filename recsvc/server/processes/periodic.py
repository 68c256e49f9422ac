"""Background duties."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

_log = structlog.get_logger()


@contextmanager
def periodic(name: str, seconds: float, duty: Callable[[], object]) -> Iterator[None]:
    """Call `duty` on a thread of its own, with pauses of `seconds`. A failure is logged once, not each time."""
    stopping = threading.Event()

    def run() -> None:
        last_failure = None
        while not stopping.wait(seconds):
            try:
                duty()
            except Exception as error:
                if repr(error) != last_failure:
                    _log.exception("duty failed", duty=name)
                last_failure = repr(error)
            else:
                last_failure = None

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
