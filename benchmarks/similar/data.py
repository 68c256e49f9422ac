"""A data set as benchmarks/datasets.py writes it, and the measure of recall."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class DataSet:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.metric: str = json.loads((folder / "about.json").read_text())["metric"]
        self.base: NDArray[np.float32] = np.load(folder / "base.npy", mmap_mode="r")
        self.queries: NDArray[np.float32] = np.load(folder / "queries.npy")
        self.truth: NDArray[np.int32] = np.load(folder / "truth.npy")

    def ids(self) -> list[str]:
        return [str(row) for row in range(len(self.base))]

    @cached_property
    def peer_queries(self) -> NDArray[np.float32]:
        """Peers get unit vectors for the cosine, made outside the timing."""
        return self._for_peers(self.queries)

    def peer_base(self) -> NDArray[np.float32]:
        return self._for_peers(np.array(self.base))

    def _for_peers(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) if self.metric == "cosine" else rows


def recall(found: Any, truth: NDArray[np.int32]) -> float:
    """`found` has a row of ids for each row of `truth`, as numbers or as text."""
    pairs = zip(found, truth.tolist(), strict=True)
    return sum(len(set(map(int, row)).intersection(right)) for row, right in pairs) / truth.size
