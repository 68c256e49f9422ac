"""Exact scores, and the best k by them.

Scores are worked out and ranked in float64, so neither an offset shared by all vectors nor their scale blurs them.
"""

import math

import numpy as np

from index.kernels.memory import prefetch
from index.kernels.vectors import simd
from index.kernels.vectors.calling import (
    Kernel,
    Nodes,
    Scores,
    desk_at,
    float32s,
    float64s,
    helper,
    int32s,
    int64s,
    space_at,
    subroutine,
    uint8s,
)
from index.kernels.vectors.layout import (
    CACHE_LINE,
    COSINE,
    FLOAT16,
    FLOAT32,
    L2,
    NODE_BITS,
    SLOT_HEADER,
    SLOTS,
    UINT8,
)
from index.kernels.vectors.simd import FLOOR_BLOCK

# The processor follows a row by itself once it has seen the start.
PREFETCHED_BYTES = 2048
ROWS_AHEAD = 4
RERANK_AHEAD = 8


@helper
def slot_address(desk_address: int, lane: int, slot: int) -> int:
    desk = desk_at(desk_address)
    address: int = desk.queries + (lane * SLOTS + slot) * desk.slot_bytes
    return address


@helper
def prefetch_row(address: int, stride: int) -> None:
    end = address + min(stride, PREFETCHED_BYTES)
    line = address & -CACHE_LINE
    while line < end:
        prefetch(line)
        line += CACHE_LINE


@subroutine
def exact_score(space_address: int, node: int, slot: int) -> float:
    space = space_at(space_address)
    row, query, euclidean = space.rows + node * space.stride, slot + SLOT_HEADER, space.metric == L2
    if space.kind == FLOAT32:
        squares, products = simd.float32_sums(row, query, space.dimension, euclidean)
    elif space.kind == FLOAT16:
        squares, products = simd.float16_sums(row, query, space.dimension, euclidean)
    elif space.kind == UINT8:
        squares, products = simd.uint8_sums(row, query, space.dimension, euclidean)
    else:
        squares, products = simd.int8_sums(row, query, space.dimension, euclidean)
    if euclidean:
        return 0.0 - math.sqrt(squares)
    if space.metric == COSINE:
        return float(products / math.sqrt(squares * float64s(slot)[0]))
    return float(products)


@helper
def cost_of(score: float, metric: int) -> float:
    """The squared Euclidean distance, on the unit sphere for the cosine; or minus the dot product."""
    return score * score if metric == L2 else max(2 - 2 * score, 0.0) if metric == COSINE else -score


@helper
def _worse(score: float, node: int, other_score: float, other_node: int) -> bool:
    return (score < other_score) | ((score == other_score) & (node > other_node))


@subroutine
def _replace_worst(scores_address: int, nodes_address: int, size: int, score: float, node: int) -> None:
    """In a heap with the worst on top."""
    scores, nodes = float64s(scores_address), int32s(nodes_address)
    place, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _worse(scores[child + 1], nodes[child + 1], scores[child], nodes[child])
        if not _worse(scores[child], nodes[child], score, node):
            break
        scores[place], nodes[place] = scores[child], nodes[child]
        place, child = child, 2 * child + 1
    scores[place], nodes[place] = score, node


@helper
def _offer(scores_address: int, nodes_address: int, k: int, score: float, node: int) -> None:
    if _worse(float64s(scores_address)[0], int32s(nodes_address)[0], score, node):
        _replace_worst(scores_address, nodes_address, k, score, node)


@helper
def _clear(scores_address: int, nodes_address: int, k: int) -> None:
    for place in range(k):
        float64s(scores_address)[place], int32s(nodes_address)[place] = -np.inf, -1


@subroutine
def _sort(scores_address: int, nodes_address: int, k: int, out_address: int) -> None:
    """Turn a heap into a list, best first, and write its scores as float32."""
    scores, nodes = float64s(scores_address), int32s(nodes_address)
    for last in range(k - 1, -1, -1):
        score, node = scores[0], nodes[0]
        _replace_worst(scores_address, nodes_address, last, scores[last], nodes[last])
        float32s(out_address)[last], nodes[last] = score, node


@Kernel
def rerank(
    desk_address: int, space_address: int, twins: int, mask: int, rows: int, lanes: int, nodes: Nodes, scores: Scores
) -> None:
    """Rank each lane's pool by exact score, into the row of the results that `rows` names; -1 skips the lane.

    A candidate brings its twins, the nodes after it that `twins` marks. Only nodes in `mask` count. Either may be 0.
    """
    desk, space, k = desk_at(desk_address), space_at(space_address), nodes.shape[1]
    next_lane, next_place, lead = 0, 0, 0
    for lane in range(lanes):
        row = int64s(rows)[lane]
        if row < 0:
            continue
        pool, size = int64s(desk.pools + 8 * lane * desk.pool_stride), int64s(desk.sizes)[lane]
        slot, best = slot_address(desk_address, lane, 0), np.int64(nodes.ctypes.data) + 4 * row * k
        _clear(desk.best_scores, best, k)
        for place in range(size):
            # Prefetching runs on through the pools of the lanes that follow.
            while lead < RERANK_AHEAD and next_lane < lanes:
                if next_place >= int64s(desk.sizes)[next_lane] or int64s(rows)[next_lane] < 0:
                    next_lane, next_place = next_lane + 1, 0
                    continue
                key = int64s(desk.pools)[next_lane * desk.pool_stride + next_place]
                prefetch_row(space.rows + ((key & NODE_BITS) >> 1) * space.stride, space.stride)
                next_place, lead = next_place + 1, lead + 1
            lead -= 1
            node = (pool[place] & NODE_BITS) >> 1
            while True:
                if not mask or uint8s(mask)[node]:
                    _offer(desk.best_scores, best, k, exact_score(space_address, node, slot), node)
                node += 1
                if not twins or node == space.count or not uint8s(twins)[node]:
                    break
        _sort(desk.best_scores, best, k, np.int64(scores.ctypes.data) + 4 * row * k)


@Kernel
def scan(
    desk_address: int, space_address: int, listed: int, count: int, floors: int, best_scores: int, best: int, k: int
) -> None:
    """Offer the listed nodes to a heap of the best k for the query in lane 0.

    `floors`, unless 0, holds for each node a float32 that its cost is not below, which spares working out most.
    """
    space, slot, nodes = space_at(space_address), slot_address(desk_address, 0, 0), int32s(listed)
    limit = np.float32(cost_of(float64s(best_scores)[0], space.metric))
    for start in range(0, count, FLOOR_BLOCK):
        if floors and start + FLOOR_BLOCK <= count and not simd.any_at_most(floors + 4 * start, limit):
            continue
        for place in range(start, min(start + FLOOR_BLOCK, count)):
            if not floors:
                prefetch_row(space.rows + nodes[min(place + ROWS_AHEAD, count - 1)] * space.stride, space.stride)
            elif float32s(floors)[place] > limit:
                continue
            node = np.int64(nodes[place])
            _offer(best_scores, best, k, exact_score(space_address, node, slot), node)
            limit = np.float32(cost_of(float64s(best_scores)[0], space.metric))


@Kernel
def sort_best(best_scores: int, nodes: Nodes, scores: Scores) -> None:
    """Finish the heaps that `scan` filled, one a row."""
    k = nodes.shape[1]
    for row in range(nodes.shape[0]):
        best, out = np.int64(nodes.ctypes.data) + 4 * row * k, np.int64(scores.ctypes.data) + 4 * row * k
        _sort(best_scores + 8 * row * k, best, k, out)
