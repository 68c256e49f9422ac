"""HNSW's searches, for several queries in step: SEARCH-LAYER of Malkov and Yashunin, and the descent built on it.

`ef` is the size of the pool of best candidates. A search ends when every node in its pool has been expanded. Keys
are described in index/kernels/vectors/layout.py.
"""

from typing import Final

from mypy_extensions import i64

from index.documents.search.desk import FOUND_STRIDE, Desk
from index.documents.spaces import Ints, Layer, Space, address_of
from index.kernels.vectors.layout import MAX_PICKS, NO_BOUND, NODE_BITS

EXPANDED: Final = 1
# A step expands one more node for each so many places in the pool. A wide search would have reached them anyway.
EF_PER_PICK: Final = 20


def node_of(key: i64) -> i64:
    return (key & NODE_BITS) >> 1


def search(desk: Desk, layers: list[Layer], lanes: i64, ef: i64) -> None:
    """Walk greedily down from the top layer, then leave each lane's `ef` best nodes of `layers[0]` in its pool."""
    for lane in range(lanes):
        desk.picks[lane * MAX_PICKS] = 0
    above: object = 0
    level: i64 = len(layers) - 1
    while level > 0:
        layer = layers[level]
        search_layer(desk, layer, above, lanes, 1)
        for lane in range(lanes):
            desk.picks[lane * MAX_PICKS] = node_of(desk.pools[lane * desk.pool_stride])
        above = layer.address
        level -= 1
    search_layer(desk, layers[0], above, lanes, ef)


def search_layer(desk: Desk, layer: Layer, above: object, lanes: i64, ef: i64) -> None:
    """Beam search from each lane's first pick, which is a node of the layer at address `above`, or of this one if 0."""
    _begin(desk, lanes, ef)
    desk.cover(layer.space.count)
    width: i64 = min(1 + ef // EF_PER_PICK, MAX_PICKS)
    expand, desk_address = desk.expand, desk.address
    desk.enter(desk_address, layer.address, above, lanes)
    while True:
        picked: i64 = 0
        for lane in range(lanes):
            _admit(desk, lane, ef)
            picked += _pick(desk, lane, width)
        if not picked:
            return
        expand(desk_address)


def scan(desk: Desk, space: Space, listed: Ints, lanes: i64, ef: i64) -> None:
    """Leave each lane's `ef` best of the listed nodes in its pool, by measuring them all."""
    _begin(desk, lanes, ef)
    first: i64 = address_of(listed)
    count: i64 = len(listed)
    done: i64 = 0
    while done < count:
        # Short steps at first, while the bound is still falling fast.
        step: i64 = min(min(done + ef, FOUND_STRIDE), count - done)
        desk.measure_listed(desk.address, space.address, first + 4 * done, step, count - done - step, lanes)
        for lane in range(lanes):
            _admit(desk, lane, ef)
        done += step


def _begin(desk: Desk, lanes: i64, ef: i64) -> None:
    desk.reserve(ef)
    for lane in range(lanes):
        desk.sizes[lane] = 0
        desk.cursors[lane] = 0
        desk.bounds[lane] = NO_BOUND


def _admit(desk: Desk, lane: i64, ef: i64) -> None:
    """Merge the keys that the kernel found into the lane's pool, from the back. The pool keeps the best `ef`."""
    count = desk.found_counts[lane]
    if not count:
        return
    pools, found = desk.pools, desk.found
    first: i64 = lane * desk.pool_stride
    size = desk.sizes[lane]
    unmoved = first + size - 1
    waiting = min(count, ef)
    size = min(size + waiting, ef)
    while waiting:
        key = found[lane * FOUND_STRIDE + waiting - 1]
        while unmoved >= first:
            other = pools[unmoved]
            if other < key:
                break
            pools[unmoved + waiting] = other
            unmoved -= 1
        pools[unmoved + waiting] = key
        waiting -= 1
    desk.sizes[lane] = size
    desk.cursors[lane] = min(desk.cursors[lane], unmoved + 1 - first)
    if size == ef:
        desk.bounds[lane] = pools[first + ef - 1]


def _pick(desk: Desk, lane: i64, width: i64) -> i64:
    """Choose the best `width` nodes of the lane's pool that have not been expanded, and return how many there are."""
    pools, picks = desk.pools, desk.picks
    first = lane * desk.pool_stride
    cursor, end = first + desk.cursors[lane], first + desk.sizes[lane]
    count: i64 = 0
    while cursor < end and count < width:
        key = pools[cursor]
        # Written whether or not it counts, which spares a branch that can't be predicted.
        picks[lane * MAX_PICKS + count] = node_of(key)
        count += 1 - (key & EXPANDED)
        pools[cursor] = key | EXPANDED
        cursor += 1
    for unused in range(count, MAX_PICKS):
        picks[lane * MAX_PICKS + unused] = -1
    desk.cursors[lane] = cursor - first
    return count
