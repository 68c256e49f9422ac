"""The other libraries behind one interface. Their indexes are slow to build, so they are kept in a folder.

python -m benchmarks.similar.peers DATA... --cache DIR    builds them ahead of the other benchmarks
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import hnswlib
import rabitqlib
import usearch.index

from benchmarks.similar.data import DataSet

EF_CONSTRUCTION = 200
# Larger sets get every setting only of SymphonyQG, by far the fastest peer, and the first of the others.
ALL_SETTINGS_UP_TO = 500_000

# (queries, k, ef) -> ids, on one thread
Search = Callable[[Any, int, int], Any]


@dataclass(frozen=True)
class Hnswlib:
    m: int
    library = "hnswlib"

    def build(self, data: DataSet, base: Any, threads: int) -> Callable[[str], None]:
        index = hnswlib.Index("ip" if data.metric == "cosine" else "l2", base.shape[1])
        index.init_index(len(base), M=self.m, ef_construction=EF_CONSTRUCTION)
        index.add_items(base, num_threads=threads)
        return index.save_index

    def load(self, data: DataSet, path: Path) -> Search:
        index = hnswlib.Index("ip" if data.metric == "cosine" else "l2", data.base.shape[1])
        index.load_index(str(path))
        index.set_num_threads(1)

        def search(queries: Any, k: int, ef: int) -> Any:
            index.set_ef(ef)
            return index.knn_query(queries, k)[0]

        return search


@dataclass(frozen=True)
class Faiss:
    m: int
    storage: str

    @property
    def library(self) -> str:
        return f"FAISS {self.storage}"

    def build(self, data: DataSet, base: Any, threads: int) -> Callable[[str], None]:
        faiss.omp_set_num_threads(threads)
        index = faiss.index_factory(base.shape[1], f"HNSW{self.m},{self.storage}")
        index.hnsw.efConstruction = EF_CONSTRUCTION
        index.train(base)
        index.add(base)
        return lambda path: faiss.write_index(index, path)

    def load(self, data: DataSet, path: Path) -> Search:
        faiss.omp_set_num_threads(1)
        index = faiss.read_index(str(path))

        def search(queries: Any, k: int, ef: int) -> Any:
            index.hnsw.efSearch = ef
            return index.search(queries, k)[1]

        return search


@dataclass(frozen=True)
class USearch:
    m: int
    dtype: str
    library = "USearch"

    def build(self, data: DataSet, base: Any, threads: int) -> Callable[[str], None]:
        index = usearch.index.Index(
            ndim=base.shape[1], metric="l2sq", dtype=self.dtype, connectivity=self.m, expansion_add=EF_CONSTRUCTION
        )
        index.add(None, base, threads=threads)
        return index.save

    def load(self, data: DataSet, path: Path) -> Search:
        index = usearch.index.Index.restore(str(path))

        def search(queries: Any, k: int, ef: int) -> Any:
            index.expansion_search = ef
            return index.search(queries, k, threads=1).keys

        return search


@dataclass(frozen=True)
class SymphonyQG:
    degree: int
    bits: int
    library = "SymphonyQG"

    def build(self, data: DataSet, base: Any, threads: int) -> Callable[[str], None]:
        index = rabitqlib.SymqgIndex(base.shape[1], max_degree=self.degree, nbits=self.bits, seed=1)
        index.add(base, num_threads=threads)
        return index.save

    def load(self, data: DataSet, path: Path) -> Search:
        index = rabitqlib.SymqgIndex.load(path)
        return lambda queries, k, ef: index.search(queries, k, ef, num_threads=1)[0]


Peer = Hnswlib | Faiss | USearch | SymphonyQG
# The yardstick for speed, build time and size.
REFERENCE = Hnswlib(16)
FAISS_FLAT = Faiss(16, "Flat")
FIRST_SETTINGS: list[Peer] = [
    REFERENCE,
    SymphonyQG(32, 32),
    SymphonyQG(64, 32),
    SymphonyQG(32, 8),
    FAISS_FLAT,
    Faiss(16, "SQ8"),
    USearch(16, "bf16"),
]
OTHER_SETTINGS: list[Peer] = [Hnswlib(32), Faiss(32, "Flat"), Faiss(32, "SQ8"), USearch(16, "f32")]


def peers_for(data: DataSet) -> list[Peer]:
    return FIRST_SETTINGS + (OTHER_SETTINGS if len(data.base) <= ALL_SETTINGS_UP_TO else [])


def index_file(peer: Peer, data: DataSet, cache: Path, threads: int = 1) -> Path:
    """Built if it is not there yet."""
    path = cache / data.name / "-".join([type(peer).__name__, *map(str, vars(peer).values())])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        began, partial = time.process_time(), path.with_suffix(".partial")
        peer.build(data, data.peer_base(), threads)(str(partial))
        partial.rename(path)
        print(f"built {peer} on {data.name} in {time.process_time() - began:.0f} CPU seconds", flush=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    sets = [DataSet(folder) for folder in args.data]
    for peer in FIRST_SETTINGS + OTHER_SETTINGS:
        for data in sets:
            if peer in peers_for(data):
                index_file(peer, data, args.cache, args.threads)


if __name__ == "__main__":
    main()
