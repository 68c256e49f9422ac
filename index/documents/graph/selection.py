"""Choosing a node's links: SELECT-NEIGHBORS-HEURISTIC of Malkov and Yashunin.

Candidates are taken nearest first. One is passed over if a link already chosen is nearer to it than the node is,
since a search can get there by way of that link. The links that remain point in many directions.
"""

from librt.vecs import vec
from mypy_extensions import i32, i64

from index.documents.search.beam import node_of
from index.documents.search.desk import Desk, address_of_vec, ints, longs
from index.documents.spaces import Space
from index.kernels.vectors import costs
from index.kernels.vectors.code_keys import GROUP


class Selector:
    """Takes candidates by `offer`, and measures them in a space of 8-bit codes or float32."""

    def __init__(self, desk: Desk, space: Space, capacity: i64) -> None:
        self._desk_address = desk.address
        self._desk = desk
        self._space = space
        self._measure = costs.measure_from_node.call
        self._count: i64 = 0
        self._nodes = ints(capacity)
        self._keys = longs(capacity)
        self._from_link = longs(capacity + GROUP)
        self._nodes_address: object = address_of_vec(self._nodes)
        self._from_link_address: object = address_of_vec(self._from_link)

    def offer(self, candidate: i64) -> None:
        self._nodes[self._count] = i32(candidate)
        self._count += 1

    def select(self, node: i64, rows: vec[i32], start: i64, degree: i64) -> None:
        """Write the node's links, from those offered since the last call, to `rows[start : start + degree]`."""
        nodes, keys, from_link = self._nodes, self._keys, self._from_link
        count = self._sort_candidates(node)
        chosen: i64 = 0
        while count and chosen < degree:
            link = i64(nodes[0])
            rows[start + chosen] = i32(link)
            chosen += 1
            if count == 1:
                break
            self._measure(
                self._desk_address, self._space.address, link, self._nodes_address, count, self._from_link_address
            )
            kept: i64 = 0
            for at in range(1, count):
                key, gap = keys[at], from_link[at] >> 32
                keys[kept] = key
                nodes[kept] = nodes[at]
                # A copy of the link adds nothing, even where the node is a copy too.
                kept += i64(gap >= key >> 32) & i64(gap > 0)
            count = kept
        for unused in range(start + chosen, start + degree):
            rows[unused] = i32(node)

    def _sort_candidates(self, node: i64) -> i64:
        """Nearest first, without the node itself. They come nearly sorted."""
        keys, measured = self._keys, self._from_link
        self._measure(
            self._desk_address, self._space.address, node, self._nodes_address, self._count, self._from_link_address
        )
        count: i64 = 0
        for at in range(self._count):
            key = measured[at]
            if node_of(key) == node:
                continue
            place = count
            while place > 0 and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
            count += 1
        for at in range(count):
            self._nodes[at] = i32(node_of(keys[at]))
        self._count = 0
        return count
