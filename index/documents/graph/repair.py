"""Making every document findable by its own vector.

Each one is searched for as a query would be. One that doesn't come up gets a link from a node that did.
"""

from typing import Any, Final

import numpy as np
from mypy_extensions import i64

from index.building import Arrays, Facts, Shared, Workers
from index.documents.search import beam
from index.documents.search.desk import Desk
from index.documents.search.plan import MIN_EF
from index.documents.spaces import Ints, chunks
from index.documents.stored import load_graph
from index.kernels.vectors.layout import LANES

# The nearest nodes found, of which one with room gives the link.
SOURCES: Final = 6
ROUNDS: Final = 40
# A new link can divert other searches. Up to this size, all are tried again after each round.
RECHECKED: Final = 20_000


def repair(shared: dict[str, Shared], facts: Facts, workers: Workers, may_replace: bool) -> None:
    """Add links to the bottom layer of a stored graph, in place. A full row gives one up only if `may_replace`."""
    links = shared["links.0"].array()
    leaders = np.arange(len(links), dtype=np.int32)
    if "twins" in shared:
        leaders = leaders[shared["twins"].array() == 0]
    doubtful, last_lost = leaders, leaders[:0]
    inbound: Any = None
    for _ in range(ROUNDS):
        tasks = [(shared, facts, part) for part in np.array_split(doubtful, workers.jobs)]
        lost = np.concatenate(list(workers.map(find_lost, tasks)))
        if not len(lost) or np.array_equal(lost[:, 0], last_lost):
            return
        last_lost = lost[:, 0]
        if inbound is None:
            inbound = np.bincount(links[links != np.arange(len(links))[:, None]], minlength=len(links))
        _link_lost(links, inbound, lost, may_replace)
        doubtful = leaders if len(leaders) <= RECHECKED else last_lost


def find_lost(shared: dict[str, Shared], facts: Facts, nodes: Ints) -> Ints:
    """A row for each node that its own search misses: the node, then the nearest that were found."""
    arrays: Arrays = {name: handle.array() for name, handle in shared.items()}
    graph = load_graph(arrays, facts)
    vectors = graph.vectors.rows
    desk = Desk(vectors.shape[1])
    lost: list[list[int]] = []
    for part in chunks(len(nodes), vectors.shape[1]):
        sought: list[int] = nodes[part].tolist()
        queries = vectors[nodes[part]].astype(np.float32, copy=False)
        for first in range(0, len(sought), LANES):
            lanes: i64 = min(LANES, len(sought) - first)
            for lane in range(lanes):
                desk.rows[lane] = first + lane
            graph.aim(desk, queries, lanes)
            graph.walk(desk, lanes, MIN_EF)
            for lane in range(lanes):
                if not _holds(desk, lane, sought[first + lane]):
                    lost.append([sought[first + lane], *_nearest(desk, lane)])
    return np.array(lost, np.int32).reshape(-1, 1 + SOURCES)


def _holds(desk: Desk, lane: i64, node: i64) -> bool:
    first = lane * desk.pool_stride
    place, end = first, first + desk.sizes[lane]
    while place < end and beam.node_of(desk.pools[place]) != node:
        place += 1
    return place < end


def _nearest(desk: Desk, lane: i64) -> list[int]:
    first, last = lane * desk.pool_stride, desk.sizes[lane] - 1
    return [beam.node_of(desk.pools[first + min(place, last)]) for place in range(SOURCES)]


def _link_lost(links: Ints, inbound: Any, lost: Ints, may_replace: bool) -> None:
    """A source gives one link a round, since that one often leads to the others that were lost there."""
    used: set[int] = set()
    for node, *sources in lost.tolist():
        if sources[0] in used:
            continue
        with_room = [source for source in sources if links[source, -1] == source]
        if not with_room and not may_replace:
            continue
        source = with_room[0] if with_room else sources[0]
        row = links[source].tolist()
        if with_room:
            column = row.index(source)
        else:
            # The link whose end has the most other ways in makes room.
            column = int(inbound[row].argmax())
            inbound[row[column]] -= 1
        links[source, column] = node
        inbound[node] += 1
        used.add(sources[0])
