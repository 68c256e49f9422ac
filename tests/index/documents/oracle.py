"""Brute force in float64, and small indexes to compare with it."""

import numpy as np

from index.building import InProcess
from index.documents.build import build
from index.documents.searcher import DocumentIndex
from index.documents.settings import DocumentSettings

METRICS = ("cosine", "l2", "dot")


def embeddings(count, dimension=32, seed=0, latent=10):
    """Points near a subspace of few dimensions, as real embeddings are."""
    mixing = np.random.default_rng(dimension).standard_normal((latent, dimension))
    random = np.random.default_rng(seed)
    points = random.standard_normal((count, latent)) @ mixing / np.sqrt(latent)
    return (points + 0.1 * random.standard_normal((count, dimension))).astype(np.float32)


def true_scores(queries, vectors, metric):
    queries, vectors = queries.astype(np.float64), vectors.astype(np.float64)
    if metric == "l2":
        return -np.array([np.linalg.norm(vectors - query, axis=1) for query in queries])
    if metric == "cosine":
        queries, vectors = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (queries, vectors))
    return queries @ vectors.T


class Indexed:
    """An index on read-only arrays, as a store hands them back. `vectors` are in the order of its nodes."""

    def __init__(self, vectors, metric="l2", previous=None, workers=None, **settings):
        self.built = build(vectors, metric, DocumentSettings(**settings), workers or InProcess(), previous=previous)
        for array in self.built.arrays.values():
            array.flags.writeable = False
        self.index = DocumentIndex(self.built.arrays, self.built.facts)
        self.facts, self.metric, self.vectors = self.built.facts, metric, vectors[self.built.order]
        self.node_of_row = np.argsort(self.built.order).astype(np.int32)

    def recall(self, queries, k=10, mask=None, **options):
        """Also checks that results are as many as there can be, distinct, allowed, in order and exactly scored."""
        allowed = None if mask is None else self.index.restrict(mask)
        nodes, scores = self.index.search(queries, k, allowed, **options)
        truth = true_scores(queries, self.vectors, self.metric)
        if mask is not None:
            truth[:, ~mask] = -np.inf
        expected = min(k, len(self.vectors) if mask is None else mask.sum())
        assert (nodes[:, expected:] == -1).all()
        if not expected:
            return 1.0
        nodes, scores = nodes[:, :expected], scores[:, :expected]
        assert (nodes >= 0).all()
        assert (np.diff(np.sort(nodes, axis=1)) > 0).all()
        assert (np.diff(scores) <= 0).all()
        found = np.take_along_axis(truth, nodes, axis=1)
        np.testing.assert_allclose(scores, found, rtol=1e-6, atol=1e-12 * np.abs(found).max())
        kth = np.sort(truth, axis=1)[:, -expected, None]
        return (found >= kth - 1e-13 * np.abs(kth)).mean()
