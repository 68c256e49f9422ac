"""Inserting nodes into one layer, in batches that can be split between processes.

The nodes of a batch search the graph as it was before the batch, and each chooses its links. Then every node that
was chosen links back. Neither step reads what another task writes, so the graph is the same for any number of jobs.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64

from index.building import InProcess, Shared, Workers
from index.documents.graph.selection import Selector
from index.documents.search import beam
from index.documents.search.desk import Desk, ints
from index.documents.spaces import Ints, Layer, Rows, Space, code_space, exact_space, no_nodes
from index.kernels.memory import writable
from index.kernels.vectors import aiming
from index.kernels.vectors.layout import LANES, MAX_PICKS

# The nodes of a batch can't choose each other, so it is small beside the graph, and beside the nodes inserted before
# it, which may be the only others of their kind.
GRAPH_PER_BATCH: Final = 24
INSERTED_PER_BATCH: Final = 8
MAX_BATCH: Final = 1 << 17
SMALLEST_TASK: Final = 64
TARGETS_AT_ONCE: Final = 4096


def linking_space(rows: Rows, metric: int) -> Space:
    return exact_space(rows, metric) if rows.dtype == np.float32 else code_space(rows)


def as_vec(values: Any) -> vec[i32]:
    copy = ints(values.size)
    if values.size:
        writable(copy, np.int32)[:] = values.ravel()
    return copy


class Site:
    """A layer under construction, as tasks are sent it. `rows` are 8-bit codes or float32."""

    def __init__(self, rows: Shared, metric: int, links: Shared) -> None:
        self.rows = rows
        self.metric = metric
        self.links = links

    def __reduce__(self) -> tuple[Any, ...]:
        return Site, (self.rows, self.metric, self.links)

    def layer(self) -> Layer:
        return Layer(linking_space(self.rows.array(), self.metric), self.links.array(), no_nodes())


def insert(
    site: Site, nodes: Ints, entries: Ints, linked: int, ef: int, workers: Workers, advance: Callable[[int], None]
) -> None:
    """Link `nodes`, in that order, into a graph of `linked` nodes. Each one's search starts at `entries[node]`.

    A node that has links already chooses again, from those and what it finds.
    """
    links = site.links.array()
    done = 0
    while done < len(nodes):
        size = 1 + min((linked + done) // GRAPH_PER_BATCH, done // INSERTED_PER_BATCH, MAX_BATCH)
        # Nodes with close numbers are close in space, so in this order each search finds its rows in cache.
        batch = np.sort(nodes[done : done + size])
        runner: Workers = workers if len(batch) >= 2 * SMALLEST_TASK else InProcess()
        parts = np.array_split(batch, max(1, min(runner.jobs, len(batch) // SMALLEST_TASK)))
        chosen = np.concatenate(list(runner.map(choose_links, [(site, part, entries[part], ef) for part in parts])))
        links[batch] = chosen
        edges = [0, *(int(part[0]) for part in parts[1:]), len(links)]
        list(runner.map(link_back, [(site, batch, chosen, low, high) for low, high in pairwise(edges)]))
        done += len(batch)
        advance(len(batch))


def choose_links(site: Site, batch: Ints, batch_entries: Ints, ef: i64) -> Ints:
    layer = site.layer()
    degree: i64 = layer.degree
    desk = Desk(layer.space.rows.shape[1])
    selector = Selector(desk, layer.space, ef + degree)
    aim_at_node = aiming.aim_at_node.call
    nodes, entries, rows = as_vec(batch), as_vec(batch_entries), as_vec(layer.links[batch])
    first: i64 = 0
    while first < len(nodes):
        lanes: i64 = min(LANES, len(nodes) - first)
        for lane in range(lanes):
            aim_at_node(desk.address, layer.space.address, nodes[first + lane], lane)
            desk.picks[lane * MAX_PICKS] = i64(entries[first + lane])
        beam.search_layer(desk, layer, 0, lanes, ef)
        for lane in range(lanes):
            node = i64(nodes[first + lane])
            pool, row = lane * desk.pool_stride, (first + lane) * degree
            for place in range(pool, pool + desk.sizes[lane]):
                selector.offer(beam.node_of(desk.pools[place]))
            for place in range(row, row + degree):
                if rows[place] != i32(node):
                    selector.offer(i64(rows[place]))
            selector.select(node, rows, row, degree)
        first += lanes
    return writable(rows, np.int32).reshape(-1, degree)


def link_back(site: Site, batch: Ints, chosen: Ints, low: int, high: int) -> None:
    """Give each chosen node from `low` up to `high` links to the nodes that chose it."""
    rows, columns = np.nonzero((chosen >= low) & (chosen < high) & (chosen != batch[:, None]))
    edges = np.sort(chosen[rows, columns].astype(np.int64) << 32 | batch[rows])
    add_links(site.layer(), (edges >> 32).astype(np.int32), edges.astype(np.int32))


def add_links(layer: Layer, sources: Ints, ends: Ints) -> None:
    """Add the edges, which are sorted by source. A node that has too many chooses among them all."""
    if not len(sources):
        return
    degree: i64 = layer.degree
    bounds = np.flatnonzero(np.concatenate(([True], sources[1:] != sources[:-1], [True])))
    selector = Selector(Desk(layer.space.rows.shape[1]), layer.space, degree + int(np.diff(bounds).max()))
    starts, additions, touched = as_vec(bounds), as_vec(ends), sources[bounds[:-1]]
    for first in range(0, len(touched), TARGETS_AT_ONCE):
        part = touched[first : first + TARGETS_AT_ONCE]
        nodes, rows = as_vec(part), as_vec(layer.links[part])
        for at in range(len(nodes)):
            _extend_row(
                selector,
                nodes[at],
                rows,
                at * degree,
                degree,
                additions,
                i64(starts[first + at]),
                i64(starts[first + at + 1]),
            )
        layer.links[part] = writable(rows, np.int32).reshape(-1, degree)


def _extend_row(
    selector: Selector, node: i32, rows: vec[i32], row: i64, degree: i64, additions: vec[i32], first: i64, last: i64
) -> None:
    for at in range(first, last):
        addition = additions[at]
        place = row
        while place < row + degree and rows[place] != node and rows[place] != addition:
            place += 1
        if place < row + degree:
            rows[place] = addition
            continue
        for place in range(row, row + degree):
            selector.offer(i64(rows[place]))
        for waiting in range(at, last):
            selector.offer(i64(additions[waiting]))
        selector.select(i64(node), rows, row, degree)
        return
