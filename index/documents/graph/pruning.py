"""Alpha-pruning: drop the edge v -> u where some w has |v - w| < |u - w| / alpha.

By the triangle inequality the detour v -> w -> u is then at most (alpha + 1) / (alpha - 1) times as long as the edge.
An edge goes only if both edges of its detour exist, and those then stay for good, so no path in the graph grows by
more than that factor. Distances are exact and Euclidean.
"""

from typing import Any

import numpy as np

from index.documents.search.desk import Desk
from index.documents.spaces import Floats, Ints, Rows, Space, address_of, chunks, exact_space
from index.kernels.vectors import costs


def edge_lengths(desk: Desk, space: Space, links: Ints) -> Floats:
    """The length of every link. Padding has none."""
    lengths = np.empty(links.shape, np.float32)
    costs.measure_links.call(desk.address, space.address, address_of(links), links.shape[1], address_of(lengths))
    return lengths


def prune(points: Rows, metric: int, links: Ints, alpha: float) -> int:
    """Prune `links` in place, and return how many edges went. `metric` is l2, or the cosine for the unit sphere."""
    lengths = edge_lengths(Desk(points.shape[1]), exact_space(points, metric), links)
    dropped: set[tuple[int, int]] = set()
    kept: set[tuple[int, int]] = set()
    for part in chunks(len(links), links.shape[1]):
        for v, w, u in _detours(links, lengths, alpha, part):
            if (v, u) not in kept and (v, w) not in dropped and (w, u) not in dropped:
                dropped.add((v, u))
                kept.add((v, w))
                kept.add((w, u))
    for v, u in dropped:
        row = links[v].tolist()
        row.remove(u)
        links[v] = [*row, v]
    return len(dropped)


def _detours(links: Ints, lengths: Floats, alpha: float, part: Any) -> list[list[int]]:
    """Every [v, w, u] with all three edges that meets the rule, for v in `part`."""
    # The rule implies |v - w| < |v - u| / (alpha - 1), which few edges meet.
    short = lengths[part] * (alpha - 1) < lengths[part].max(axis=1, keepdims=True)
    rows, columns = np.nonzero(short & (links[part] != np.arange(part.start, part.stop)[:, None]))
    detours: list[list[int]] = []
    for some in chunks(len(rows), links.shape[1] ** 2):
        v = rows[some] + part.start
        w = links[v, columns[some]]
        far = (lengths[w] > alpha * lengths[v, columns[some]][:, None]) & (links[w] != v[:, None])
        pair, column = np.nonzero(far)
        v, w, u = v[pair], w[pair], links[w[pair], column]
        detours += np.stack([v, w, u], axis=1)[(links[v] == u[:, None]).any(axis=1)].tolist()
    return detours
