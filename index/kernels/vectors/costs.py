"""Measuring rows against the lanes' queries. A cost is any number that is lower for a better match."""

import numpy as np

from index.kernels.vectors import simd
from index.kernels.vectors.aiming import aim_at_row
from index.kernels.vectors.calling import (
    Kernel,
    desk_at,
    float32s,
    helper,
    int32s,
    int64s,
    layer_at,
    space_at,
    subroutine,
    uint8s,
)
from index.kernels.vectors.code_keys import GROUP, byte_keys, nibble_keys
from index.kernels.vectors.exact import cost_of, exact_score, prefetch_row, slot_address
from index.kernels.vectors.layout import BYTES, MAX_PICKS, NIBBLES, NO_BOUND, NODE_BITS
from index.kernels.vectors.simd import KEY_BLOCK

# How far prefetching runs ahead of measuring.
BYTES_AHEAD = 8192


@subroutine
def _measure_exactly(space_address: int, slot: int, listed: int, count: int, ahead: int, bound: int, out: int) -> int:
    space, nodes, kept = space_at(space_address), int32s(listed), 0
    for place in range(count):
        if ahead:
            prefetch_row(space.rows + nodes[place + ahead] * space.stride, space.stride)
        node = np.int64(nodes[place])
        key = simd.sortable(np.float32(cost_of(exact_score(space_address, node, slot), space.metric))) << 32 | node << 1
        int64s(out)[kept] = key
        kept += key < bound
    return kept


@subroutine
def _measure(space_address: int, slot: int, listed: int, count: int, ahead: int, bound: int, out: int) -> int:
    """Write the keys below `bound` of the listed nodes, and return how many. The list runs on for `ahead` more."""
    space = space_at(space_address)
    rows, stride, kept = space.rows, space.stride, 0
    if space.kind == NIBBLES:
        for done in range(0, count, GROUP):
            kept += nibble_keys(rows, stride, slot, listed + 4 * done, count - done, ahead, bound, out + 8 * kept)
    elif space.kind == BYTES:
        for done in range(0, count, GROUP):
            kept += byte_keys(rows, stride, slot, listed + 4 * done, count - done, ahead, bound, out + 8 * kept)
    else:
        kept = _measure_exactly(space_address, slot, listed, count, ahead, bound, out)
    return kept


@helper
def _rows_ahead(space_address: int) -> int:
    ahead: int = max(GROUP, min(BYTES_AHEAD // space_at(space_address).stride, 128))
    return ahead


@helper
def _start_fetching(space_address: int, listed: int, count: int) -> int:
    """Prefetch the first listed rows, pad the list for `_measure` to run ahead in, and return by how many."""
    space, nodes = space_at(space_address), int32s(listed)
    ahead: int = _rows_ahead(space_address)
    for place in range(min(ahead, count)):
        prefetch_row(space.rows + nodes[place] * space.stride, space.stride)
    for place in range(ahead):
        nodes[count + place] = 0
    return ahead


@subroutine
def _hand_over(desk_address: int, space_address: int, lane: int, listed: int, count: int, ahead: int) -> None:
    """Give a lane the keys of the listed nodes that are below its bound, in order."""
    desk = desk_at(desk_address)
    slot, unsorted = slot_address(desk_address, lane, space_at(space_address).slot), desk.unsorted
    kept = _measure(space_address, slot, listed, count, ahead, int64s(desk.bounds)[lane], unsorted)
    int64s(desk.found_counts)[lane] = kept
    keys, found = int64s(unsorted), int64s(desk.found + 8 * lane * desk.found_stride)
    for place in range(KEY_BLOCK):
        keys[kept + place] = NO_BOUND
    # Counting the smaller keys places each one without a branch to mispredict.
    for place in range(kept):
        rank, block = simd.count_below(unsorted, keys[place]), KEY_BLOCK
        while block < kept:
            rank += simd.count_below(unsorted + 8 * block, keys[place])
            block += KEY_BLOCK
        found[rank] = keys[place]


@Kernel
def enter(desk_address: int, layer_address: int, above_address: int, lanes: int) -> None:
    """Forget the last search and measure each lane's first pick, which is numbered as in the layer above, if any."""
    desk = desk_at(desk_address)
    seen, trail = uint8s(desk.seen), int32s(desk.trail)
    if desk.trail_lost:
        for node in range(desk.seen_size):
            seen[node] = 0
    for place in range(desk.trail_length):
        seen[trail[place]] = 0
    length = 0
    for lane in range(lanes):
        entry = int64s(desk.picks)[lane * MAX_PICKS]
        trail[length] = int32s(layer_at(above_address).below)[entry] if above_address else entry
        seen[trail[length]] |= 1 << lane
        _hand_over(desk_address, layer_at(layer_address).space, lane, desk.trail + 4 * length, 1, 0)
        length += 1
        left_out = int64s(desk.left_out)[lane]
        if left_out >= 0 and layer_at(layer_address).is_bottom:
            trail[length] = left_out
            seen[left_out] |= 1 << lane
            length += 1
    desk.trail_length, desk.trail_lost = length, 0
    desk.layer, desk.lanes = layer_address, lanes


@Kernel
def expand(desk_address: int) -> None:
    """For each lane, measure the neighbours of its picks that it has not seen, in the layer last entered."""
    desk = desk_at(desk_address)
    layer, lanes = layer_at(desk.layer), desk.lanes
    picks, fresh_counts, links, degree = int64s(desk.picks), int64s(desk.fresh_counts), layer.links, layer.degree
    for pick in range(lanes * MAX_PICKS):
        if picks[pick] >= 0:
            prefetch_row(links + 4 * degree * picks[pick], 4 * degree)
    if desk.trail_length > desk.trail_limit:
        desk.trail_length, desk.trail_lost = 0, 1
    listed = desk.trail + 4 * desk.trail_length
    seen, fresh, total = uint8s(desk.seen), int32s(listed), 0
    for lane in range(lanes):
        start, bit = total, np.uint8(1 << lane)
        for pick in range(lane * MAX_PICKS, (lane + 1) * MAX_PICKS):
            if picks[pick] < 0:
                break
            own = picks[pick]
            neighbours = int32s(links + 4 * degree * own)
            for column in range(degree):
                node = neighbours[column]
                if node == own:
                    break
                marks = seen[node]
                fresh[total] = node
                total += marks & bit == 0
                seen[node] = marks | bit
        fresh_counts[lane] = total - start
    desk.trail_length += total
    ahead = _start_fetching(layer.space, listed, total)
    for lane in range(lanes):
        int64s(desk.found_counts)[lane] = 0
        if fresh_counts[lane]:
            _hand_over(desk_address, layer.space, lane, listed, fresh_counts[lane], ahead)
        listed += 4 * fresh_counts[lane]
    if lanes == 1:
        # With no other lane's work to hide the wait, fetch the links of the likely next picks now.
        for place in range(min(int64s(desk.found_counts)[0], 2)):
            prefetch_row(links + 4 * degree * ((int64s(desk.found)[place] & NODE_BITS) >> 1), 4 * degree)


@Kernel
def measure_listed(desk_address: int, space_address: int, listed: int, count: int, rest: int, lanes: int) -> None:
    """Measure the first `count` listed nodes for every lane. The list goes on for `rest` more."""
    ahead = min(_rows_ahead(space_address), rest)
    for lane in range(lanes):
        _hand_over(desk_address, space_address, lane, listed, count, 0 if lane else ahead)


@Kernel
def measure_from_node(desk_address: int, space_address: int, node: int, listed: int, count: int, out: int) -> None:
    """Write a key for each listed node, whose cost is its squared distance from `node`.

    Uses lane 0. `out` needs room for a group more than `count`.
    """
    aim_at_row(desk_address, space_address, node, 0)
    slot = slot_address(desk_address, 0, space_at(space_address).slot)
    _measure(space_address, slot, listed, count, 0, NO_BOUND, out)


@Kernel
def flag_allowed(desk_address: int, twins: int, count: int, mask: int, lanes: int, depth: int) -> None:
    """Set the low bit of each pool's first keys to whether `mask` holds the node or one of its twins."""
    desk = desk_at(desk_address)
    for lane in range(lanes):
        pool = int64s(desk.pools + 8 * lane * desk.pool_stride)
        for place in range(min(depth, int64s(desk.sizes)[lane])):
            node = (pool[place] & NODE_BITS) >> 1
            while twins and node + 1 < count and uint8s(twins)[node + 1] and not uint8s(mask)[node]:
                node += 1
            pool[place] = pool[place] & -2 | (uint8s(mask)[node] != 0)


@Kernel
def measure_links(desk_address: int, space_address: int, links: int, degree: int, out: int) -> None:
    """Write the Euclidean length of every link between vectors, as float32."""
    space, slot, ends = space_at(space_address), slot_address(desk_address, 0, 0), int32s(links)
    for node in range(space.count):
        aim_at_row(desk_address, space_address, node, 0)
        for at in range(node * degree, (node + 1) * degree):
            if node + 1 < space.count:
                prefetch_row(space.rows + ends[at + degree] * space.stride, space.stride)
            cost = (
                0.0 if ends[at] == node else cost_of(exact_score(space_address, np.int64(ends[at]), slot), space.metric)
            )
            float32s(out)[at] = np.sqrt(cost)
