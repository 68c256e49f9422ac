"""Cutting the fixed costs of recsvc's own short-lived processes. A program that embeds recsvc is left as it is."""

import atexit
import gc
import os
from typing import Final

_OBJECTS_PER_COLLECTION: Final = 200_000


def cut_overheads() -> None:
    # Looking for cycles among the objects that imports make, and again at the exit, is a fifth of a short command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # By default OpenBLAS's threads spin for 0.1 s after each product, on cores that a build's processes need.
    # It reads this when NumPy is imported, here or in a child process.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
