"""Putting a query in a lane, in each form that a search will measure against."""

import math

import numpy as np

from index.kernels.vectors import simd
from index.kernels.vectors.calling import (
    Kernel,
    Queries,
    codec_at,
    desk_at,
    float32s,
    float64s,
    helper,
    int8s,
    int16s,
    int32s,
    int64s,
    space_at,
    subroutine,
    uint8s,
)
from index.kernels.vectors.exact import slot_address
from index.kernels.vectors.layout import (
    BYTES,
    CODE_SLOT,
    COSINE,
    DOT,
    EXACT_SLOT,
    FLOAT32,
    INT8,
    JL_SLOT,
    NIBBLES,
    PROJECTION_BLOCK,
    SLOT_HEADER,
    UINT8,
)

# The largest values that the integer sums have room for, and the finest steps that a query needs.
PROJECTED_LENGTH = 32_000.0
NIBBLE_QUERY_LIMIT = 127.0
BYTE_QUERY_LIMIT = 4_000.0
FINEST = 32.0


@helper
def _squared_length(values: int, dimension: int, any_slot: int) -> float:
    """The slot only stands in for the query, whose product with the values is dropped."""
    squares: float = simd.float32_sums(values, any_slot + SLOT_HEADER, dimension, False)[0]
    return squares


@subroutine
def _project(desk_address: int, codec_address: int) -> None:
    """Replace the desk's coordinates by their projection. Integer sums make it cheap, and the same in any batch."""
    desk, codec = desk_at(desk_address), codec_at(codec_address)
    coordinates, pairs, inputs = float32s(desk.coordinates), int16s(desk.pairs), codec.inputs
    gain = PROJECTED_LENGTH / max(math.sqrt(_squared_length(desk.coordinates, inputs, desk.queries)), 1e-30)
    for axis in range(inputs):
        pairs[axis] = np.int32(np.rint(coordinates[axis] * np.float32(gain)))
    count = (inputs + 3) // 4 * 2
    for first in range(0, codec.outputs, PROJECTION_BLOCK):
        simd.project_block(codec.matrix + 2 * count * first, desk.pairs, count, desk.coordinates + 4 * first)
    scale = np.float32(codec.matrix_scale / gain)
    for axis in range(codec.outputs):
        coordinates[axis] *= scale


@subroutine
def _quantise(desk_address: int, codec_address: int, slot: int, metric: int) -> None:
    """Write the desk's coordinates as integers, so that a row's cost is gain * (|x|^2 / 2 - x . q).

    The gain falls for a query far from the documents, so none is clipped. The dot product drops the |x|^2.
    """
    codec, address = codec_at(codec_address), desk_at(desk_address).coordinates
    coordinates, outputs = float32s(address), codec.outputs
    # Magnitudes sort as their bits do, and a maximum of integers vectorises.
    largest_bits = np.int32(0)
    for axis in range(outputs):
        largest_bits = max(largest_bits, np.int32(int32s(address)[axis] & 0x7FFFFFFF))
    int32s(slot)[0] = largest_bits
    gain = (NIBBLE_QUERY_LIMIT if codec.kind == NIBBLES else BYTE_QUERY_LIMIT) / max(float32s(slot)[0], 1e-30)
    if metric != DOT:
        gain = min(gain, FINEST)
    float32s(slot)[0], float32s(slot)[1] = (0.0 if metric == DOT else gain / 2), 0.0
    if codec.kind == NIBBLES:
        for axis in range(outputs):
            int8s(slot + SLOT_HEADER)[axis] = np.int32(np.rint(coordinates[axis] * np.float32(gain)))
    else:
        for axis in range(outputs):
            int16s(slot + SLOT_HEADER)[axis] = np.int32(np.rint(coordinates[axis] * np.float32(gain)))


@subroutine
def _aim_exactly(slot: int, values: int, dimension: int) -> None:
    for axis in range(dimension):
        float64s(slot + SLOT_HEADER)[axis] = float32s(values)[axis]
    float64s(slot)[0] = _squared_length(values, dimension, slot)


@subroutine
def _aim_lane(desk_address: int, metric: int, codes: int, jl: int, values: int, dimension: int, lane: int) -> None:
    slot = slot_address(desk_address, lane, EXACT_SLOT)
    _aim_exactly(slot, values, dimension)
    if not codes and not jl:
        return
    first = codec_at(codes if codes else jl)
    query, centre, coordinates = float64s(slot + SLOT_HEADER), float64s(first.centre), desk_at(desk_address).coordinates
    length = max(math.sqrt(float64s(slot)[0]), 1e-300)
    if metric == DOT:
        # Neither the query's length nor the documents' centre changes the order of dot products.
        for axis in range(dimension):
            float32s(coordinates)[axis] = query[axis] / length
    else:
        shrink, scale = (1 / length if metric == COSINE else 1.0), first.scale
        for axis in range(dimension):
            float32s(coordinates)[axis] = min(max((query[axis] * shrink - centre[axis]) * scale, -1e30), 1e30)
    for codec, form in (codes, CODE_SLOT), (jl, JL_SLOT):
        if codec:
            if codec_at(codec).matrix:
                _project(desk_address, codec)
            _quantise(desk_address, codec, slot_address(desk_address, lane, form), metric)


@Kernel
def aim(desk_address: int, metric: int, codes: int, jl: int, queries: Queries, rows: int, lanes: int) -> None:
    """Give each lane the query that `rows` names. `codes` and `jl` are codecs or 0; the second follows the first."""
    dimension = queries.shape[1]
    for lane in range(lanes):
        values = np.int64(queries.ctypes.data) + 4 * int64s(rows)[lane] * dimension
        _aim_lane(desk_address, metric, codes, jl, values, dimension, lane)


@helper
def _widen(kind: int, row: int, dimension: int, out: int) -> None:
    for axis in range(dimension):
        if kind == UINT8:
            float32s(out)[axis] = uint8s(row)[axis]
        elif kind == INT8:
            float32s(out)[axis] = int8s(row)[axis]
        else:
            float32s(out)[axis] = simd.from_half(int16s(row)[axis])


@subroutine
def aim_at_row(desk_address: int, space_address: int, node: int, lane: int) -> None:
    """Make a row of 8-bit codes, or a vector, the lane's query. Costs are then squared distances from it."""
    space = space_at(space_address)
    row, slot = space.rows + node * space.stride, slot_address(desk_address, lane, space.slot)
    if space.kind == BYTES:
        code, target, squares = int8s(row), int16s(slot + SLOT_HEADER), 0
        for axis in range(space.stride):
            target[axis] = 2 * code[axis]
            squares += code[axis] * code[axis]
        float32s(slot)[0], float32s(slot)[1] = 1, squares
    elif space.kind == FLOAT32:
        _aim_exactly(slot, row, space.dimension)
    else:
        values = desk_at(desk_address).coordinates
        _widen(space.kind, row, space.dimension, values)
        _aim_exactly(slot, values, space.dimension)


@Kernel
def aim_at_node(desk_address: int, space_address: int, node: int, lane: int) -> None:
    aim_at_row(desk_address, space_address, node, lane)
