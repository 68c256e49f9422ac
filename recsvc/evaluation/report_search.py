"""Measures the document index's recall against its speed, on this machine."""

import math
import random
import time
from dataclasses import dataclass
from itertools import product
from typing import Any, Final

import numpy as np

from recsvc.model.database import Database
from recsvc.model.results import Hits

K: Final = 10
_QUERIES: Final = 300
_WIDTHS: Final = (12, 16, 24, 32, 48, 64, 96, 128, 256, 512)
_ROUNDS: Final = 3


@dataclass(frozen=True, slots=True)
class SearchPoint:
    recall: float
    queries_per_second: float


@dataclass(frozen=True, slots=True)
class SearchCurve:
    queries: int
    # With no ef given, as a caller gets it.
    default: SearchPoint
    exact: SearchPoint
    by_ef: dict[int, SearchPoint]


def measure_search(db: Database) -> SearchCurve | None:
    """The queries are stored documents, each left out of its own answer. None if there are too few vectors."""
    ids = db.document_ids()
    sample = db.get_documents(random.Random(0).sample(ids, min(len(ids), 4 * _QUERIES)))
    queries = [document for document in sample if document.vector is not None][:_QUERIES]
    if len(queries) <= K:
        return None
    vectors = np.array([query.vector for query in queries], np.float32)

    ways: list[dict[str, Any]] = [{"exact": True}, {}, *({"ef": ef} for ef in _WIDTHS)]
    answers: list[list[Hits]] = [[] for _ in ways]
    seconds = [math.inf] * len(ways)
    # In rounds, so that a busy moment doesn't spoil all timings of one way.
    for _, (at, way) in product(range(_ROUNDS), enumerate(ways)):
        began = time.perf_counter()
        answers[at] = db.similar_batch(vectors, K + 1, **way)
        seconds[at] = min(seconds[at], time.perf_counter() - began)

    ids = [query.id for query in queries]
    scores = [list(map(_scores_of_others, lists, ids)) for lists in answers]
    exact, default, *by_ef = (
        SearchPoint(float(np.mean(list(map(_recall, found, scores[0])))), len(queries) / best)
        for found, best in zip(scores, seconds, strict=True)
    )
    return SearchCurve(len(queries), default, exact, dict(zip(_WIDTHS, by_ef, strict=True)))


def _scores_of_others(hits: Hits, own_id: str) -> list[float]:
    return [score for id, score in hits if id != own_id][:K]


def _recall(found: list[float], truth: list[float]) -> float:
    """By score, so that a tie with the last true neighbour counts."""
    least = truth[-1] - 1e-6 * max(1.0, abs(truth[-1]))
    return sum(score >= least for score in found) / len(truth)
