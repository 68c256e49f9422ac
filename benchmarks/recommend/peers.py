"""Other recommenders, on one thread. Each is trained on a matrix, and then lists items for an array of users."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from numpy.typing import NDArray

from benchmarks.recommend.purchases import LIST_LENGTH

Matrix = scipy.sparse.csr_matrix
Recommend = Callable[[NDArray[np.int32]], NDArray[Any]]


def bm25(matrix: Matrix, **settings: Any) -> Recommend:
    model = BM25Recommender(num_threads=1, **settings)
    matrix = matrix.astype(np.float64)
    # It warns about the format of a matrix that it makes itself.
    with warnings.catch_warnings(action="ignore"):
        model.fit(matrix, show_progress=False)
    return lambda users: model.recommend(users, matrix[users], LIST_LENGTH)[0]


def als(matrix: Matrix, **settings: Any) -> Recommend:
    model = AlternatingLeastSquares(num_threads=1, random_state=0, **settings)
    model.fit(matrix, show_progress=False)
    return lambda users: model.recommend(users, matrix[users], LIST_LENGTH)[0]


def user_knn(matrix: Matrix, neighbors: int) -> Recommend:
    os.environ.update(LK_NUM_THREADS="1", LK_NUM_BACKEND_THREADS="1", LK_NUM_PROCS="1")
    import pandas as pd
    from lenskit import batch, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import UserKNNScorer

    pipeline = topn_pipeline(UserKNNScorer(max_nbrs=neighbors, feedback="implicit"), n=LIST_LENGTH)
    pipeline.train(from_interactions_df(pd.DataFrame(dict(zip(("user_id", "item_id"), matrix.nonzero(), strict=True)))))

    def recommend(users: NDArray[np.int32]) -> NDArray[Any]:
        found = batch.recommend(pipeline, users.tolist(), LIST_LENGTH, n_jobs=1)
        return padded([found.lookup(user).ids() for user in users.tolist()])

    return recommend


def popularity(matrix: Matrix) -> Recommend:
    order = np.argsort(-matrix.getnnz(axis=0), kind="stable")

    def unbought(user: int) -> NDArray[Any]:
        bought = matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]
        head = order[: LIST_LENGTH + len(bought)]
        return head[~np.isin(head, bought)][:LIST_LENGTH]

    return lambda users: padded([unbought(user) for user in users.tolist()])


def padded(lists: list[Any]) -> NDArray[np.int32]:
    matrix = np.full((len(lists), LIST_LENGTH), -1, np.int32)
    for row, items in zip(matrix, lists, strict=True):
        row[: len(items)] = items
    return matrix


# LensKit brings PyTorch, so it runs only where it is installed.
LENSKIT = {"LensKit UserKNN, 100 neighbours": partial(user_knn, neighbors=100)} if find_spec("lenskit") else {}
