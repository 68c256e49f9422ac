"""Greedy filtering for any non-negative sparse matrix."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.building import InProcess, Workers, no_progress
from index.users.knn import build_knn, warm_up
from index.users.rows import Ranked, Rows, columns_of, owners_of, unit_rows
from index.users.settings import check_target_recall
from recsvc.errors import InvalidArgument
from recsvc.model import limits
from recsvc.model.arguments import as_count
from recsvc.rebuild.crew import Crew
from recsvc.rebuild.pool import usable_cores

MAX_JOBS = 1024
# Below this many entries times k, starting processes takes longer than the join.
SMALL = 10_000_000


def knn_graph(csr_matrix: Any, k: int = 10, target_recall: float = 0.9, jobs: int | None = None) -> Ranked:
    """Each row's k nearest other rows by cosine, as `(indices, scores)`: two n x k arrays, best first.

    Scores are exact. Rows that share no column are never neighbours, so a short row is filled out with index -1 and
    score 0. About `target_recall` of the true neighbours are found, or more; 1 asks for the exact graph. The result
    is the same for any number of `jobs`, which defaults to all cores.
    """
    k = as_count(k, "k", limits.K)
    jobs = usable_cores() if jobs is None else as_count(jobs, "jobs", MAX_JOBS)
    try:
        target_recall = float(target_recall)
        check_target_recall(target_recall)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(str(error)) from None
    _check_matrix(csr_matrix)
    with ExitStack() as stack:
        workers: Workers = InProcess()
        if jobs > 1 and csr_matrix.nnz * k >= SMALL:
            workers = stack.enter_context(Crew(jobs, warm_up))
        vectors = unit_vectors(csr_matrix)
        order = cache_friendly_order(vectors)
        vectors = vectors.reordered(order)
        indices, scores = build_knn(vectors, vectors, k, target_recall, None, workers, no_progress).neighbors.padded(k)
    places = np.argsort(order)
    # The -1 of a missing neighbour picks the -1 at the end.
    return np.append(order, -1).astype(np.int32)[indices[places]], scores[places]


def _check_matrix(matrix: Any) -> None:
    if not hasattr(matrix, "tocsr") or len(matrix.shape) != 2:
        raise InvalidArgument(f"expected a two-dimensional SciPy sparse matrix, not {type(matrix).__name__}")
    if matrix.dtype.kind not in "biuf":
        raise InvalidArgument(f"the matrix must hold real numbers, not {matrix.dtype}")


def unit_vectors(matrix: Any) -> Rows:
    """The matrix's rows at length 1, with columns renumbered from the rarest, which then goes first among ties."""
    matrix = matrix.tocsr().astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    offsets, values = matrix.indptr.astype(np.int64), matrix.data
    owners = owners_of(offsets)
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise InvalidArgument(f"row {owners[bad[0]]} holds {values[bad[0]]}; values must be finite and not negative")
    # Very large or small values would overflow or vanish when squared.
    largest = np.zeros(matrix.shape[0])
    np.maximum.at(largest, owners, values)
    columns, width = _by_rarity(matrix.indices, matrix.shape[1])
    return unit_rows(offsets, columns, values / largest[owners], width)


def cache_friendly_order(vectors: Rows) -> NDArray[np.int64]:
    """Rows by their commonest columns. Each then reads much the same lists and candidates as the one before."""
    columns, owners = columns_of(vectors.entries), owners_of(vectors.offsets)
    first, second = np.zeros((2, vectors.count), np.int32)
    np.maximum.at(first, owners, columns)
    np.maximum.at(second, owners, columns * (columns < first[owners]))
    return np.argsort(first.astype(np.int64) << 32 | second, kind="stable")


def _by_rarity(columns: NDArray[Any], width: int) -> tuple[NDArray[np.int64], int]:
    if width > len(columns):
        # Hashed features may be billions wide.
        columns = np.unique(columns, return_inverse=True)[1]
    order = np.argsort(np.bincount(columns), kind="stable")
    return np.argsort(order)[columns], len(order)
