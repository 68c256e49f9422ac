"""Search among the nodes that a filter allows.

If a share s of the nodes near a query is allowed, its k best allowed nodes are among its k / s best of all. So the
graph is searched as usual, at the effort that tuning found for that larger k, and the pool shows whether the guess
held. Where it didn't, the search is repeated wider, until measuring every allowed code would be cheaper.
"""

import math
from typing import Any, Final

from mypy_extensions import i64

from index.documents.allowed import Allowed
from index.documents.search import beam
from index.documents.search.desk import Desk
from index.documents.search.graph import Graph
from index.documents.search.plan import Effort, Plan, with_ef
from index.kernels.vectors.layout import DOT, LANES

# A walk takes about as long as scanning this many codes for each place in its pool, and more in a long pool.
SCANNED_PER_EF: Final = 70
# Standard deviations of room in the first guess, and how far past the guess the k-th match may still lie.
GUESS_MARGIN: Final = 0.5
OVERSHOOT: Final = 1.5
WIDENING: Final = 3
# Scans rerank this much deeper than walks: it costs little, and matches may lie where the codes are less sharp.
SCAN_DEPTH: Final = 2


def search_allowed(
    graph: Graph, plan: Plan, desk: Desk, queries: Any, allowed: Allowed, ef: int | None, nodes: Any, scores: Any
) -> list[int]:
    """Fill the rows of `nodes` and `scores`, except for those returned, which need an exact search."""
    k: int = nodes.shape[1]
    usual = plan.effort(k)
    share = allowed.matches / graph.vectors.count
    reach = round((k + GUESS_MARGIN * math.sqrt(k * (1 - share))) / share)
    rows = list(range(len(queries)))
    while rows:
        effort = plan.effort(reach)
        if ef is not None:
            effort = with_ef(effort, reach, effort.ef * ef // usual.ef)
        if effort.ef * (SCANNED_PER_EF + effort.ef // 8) >= allowed.matches:
            if graph.vectors.metric == DOT:
                # The codes were chosen on the long vectors that win most searches, and may blur the short ones.
                break
            depth = usual.depth if ef is None else with_ef(usual, k, ef).depth
            _scan(graph, desk, queries, rows, allowed, SCAN_DEPTH * depth, nodes, scores)
            return []
        rows = _walk(graph, desk, queries, rows, allowed, effort, reach, nodes, scores)
        reach *= WIDENING
    return rows


def _scan(
    graph: Graph, desk: Desk, queries: Any, rows: list[int], allowed: Allowed, depth: i64, nodes: Any, scores: Any
) -> None:
    listed = allowed.leaders()
    depth = min(depth, len(listed))
    for first in range(0, len(rows), LANES):
        lanes = _load(graph, desk, queries, rows, first)
        beam.scan(desk, graph.layers[0].space, listed, lanes, depth)
        graph.rerank(desk, lanes, depth, allowed, nodes, scores)


def _walk(
    graph: Graph,
    desk: Desk,
    queries: Any,
    rows: list[int],
    allowed: Allowed,
    effort: Effort,
    reach: i64,
    nodes: Any,
    scores: Any,
) -> list[int]:
    """Answer the queries whose k-th match lies about within `reach` in their pool, and return the others."""
    k: i64 = nodes.shape[1]
    left: list[int] = []
    for first in range(0, len(rows), LANES):
        lanes = _load(graph, desk, queries, rows, first)
        graph.walk(desk, lanes, effort.ef)
        graph.flag_allowed(desk, lanes, int(effort.depth * OVERSHOOT) + 1, allowed)
        for lane in range(lanes):
            place = _place_of_match(desk, lane, k, int(int(reach) * OVERSHOOT))
            if place:
                _keep_matches(desk, lane, (place * effort.depth + reach - 1) // reach)
            else:
                left.append(desk.rows[lane])
                desk.rows[lane] = -1
        graph.rerank(desk, lanes, effort.ef, allowed, nodes, scores)
    return left


def _place_of_match(desk: Desk, lane: i64, k: i64, limit: i64) -> i64:
    """Where the k-th flagged key is in the pool, counting from 1; or 0 if it is not among the first `limit`."""
    first = lane * desk.pool_stride
    matches: i64 = 0
    for place in range(min(limit, desk.sizes[lane])):
        matches += desk.pools[first + place] & 1
        if matches == k:
            return place + 1
    return 0


def _keep_matches(desk: Desk, lane: i64, depth: i64) -> None:
    """Cut the pool down to the flagged keys among its first `depth`."""
    pools, first = desk.pools, lane * desk.pool_stride
    kept = first
    for place in range(first, first + min(depth, desk.sizes[lane])):
        pools[kept] = pools[place]
        kept += pools[place] & 1
    desk.sizes[lane] = kept - first


def _load(graph: Graph, desk: Desk, queries: Any, rows: list[int], first: i64) -> i64:
    lanes: i64 = min(LANES, len(rows) - first)
    for lane in range(lanes):
        desk.rows[lane] = rows[first + lane]
    graph.aim(desk, queries, lanes)
    return lanes
