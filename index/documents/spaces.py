"""Rows and links, described so that kernels can reach them."""

from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from index.kernels.vectors import layout

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int32]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[Any]

# Whole arrays are worked through in pieces of about this many values, which stay in cache.
CHUNK_VALUES: Final = 1 << 19
SHORTEST_SHARE: Final = 0.05


def address_of(array: NDArray[Any]) -> int:
    """Compiled code frees a local variable at its last use, so what a kernel reaches by address must be held some
    other way: as an argument of the calling function, or by an object that is."""
    if not array.flags.c_contiguous:
        raise ValueError("kernels need contiguous arrays")
    return int(array.ctypes.data)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, so that its rows span no more lines than they must."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + layout.CACHE_LINE, np.uint8)
    start = -address_of(raw) % layout.CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def gather(rows: Rows, picked: NDArray[Any]) -> Rows:
    """`rows[picked]`, aligned."""
    out = aligned_zeros((len(picked), rows.shape[1]), rows.dtype)
    # The default mode would go through a second copy.
    return np.take(rows, picked, axis=0, out=out, mode="clip")


def chunks(count: int, width: int) -> list[slice]:
    size = max(1, CHUNK_VALUES // width)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def lengths(rows: Rows) -> NDArray[np.float64]:
    squares: NDArray[np.float64] = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
    return np.sqrt(squares)


def euclidean(vectors: Rows, metric: str) -> tuple[Rows, str]:
    """The points, and their metric, that links are chosen and pruned on.

    For the dot product they are the vectors inverted in a sphere, x / |x|^2 (a Möbius transformation). The long
    vectors, which win the searches, then lie next to each other around the origin.
    """
    if metric != "dot":
        return vectors, metric
    own = lengths(vectors)
    # The shortest are put on the sphere, or they would stretch the space without bound.
    radius = np.quantile(own[own > 0], SHORTEST_SHARE) if own.any() else 1.0
    factors = radius / np.maximum(own, radius) / np.where(own > 0, own, 1)
    points = np.multiply(vectors, factors[:, None], out=np.empty(vectors.shape, np.float32), casting="same_kind")
    points[own == 0, 0] = 1
    return points, "l2"


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Space:
    """Rows that a query can be measured against: codes, or the vectors themselves."""

    def __init__(self, rows: Rows, kind: int, metric: int, slot: int) -> None:
        self.rows = rows
        self.kind = kind
        self.metric = metric
        self.slot = slot
        self.count: int = len(rows)
        self.stride: int = rows.shape[1] * rows.itemsize
        fields = (address_of(rows), len(rows), self.stride, rows.shape[1], kind, metric, slot)
        self._record = np.array(fields, layout.SPACE)
        # Kept boxed, since it goes to a kernel on every step.
        self.address: object = address_of(self._record)


def exact_space(vectors: Rows, metric: int) -> Space:
    return Space(vectors, layout.VECTOR_KINDS[vectors.dtype.name], metric, layout.EXACT_SLOT)


def code_space(codes: Rows, slot: int = layout.CODE_SLOT) -> Space:
    """Codes of 4 bits are packed in uint8, and those of 8 are int8. The metric is all in the query's form."""
    return Space(codes, layout.NIBBLES if codes.dtype == np.uint8 else layout.BYTES, layout.L2, slot)


class Layer:
    """One layer of the graph, whose nodes are numbered from 0.

    A row of links is padded with the node's own number, which a search has already seen and so passes over without
    a branch. `below` gives each node's number in the next layer down, and is empty for the bottom one.
    """

    def __init__(self, space: Space, links: Ints, below: Ints) -> None:
        self.space = space
        self.links = links
        self.below = below
        self.degree: int = links.shape[1]
        fields = (space.address, address_of(links), self.degree, address_of(below), len(below) == 0)
        self._record = np.array(fields, layout.LAYER)
        self.address: object = address_of(self._record)


def no_links(count: int, degree: int) -> Ints:
    links = aligned_zeros((count, degree), np.int32)
    links[:] = np.arange(count, dtype=np.int32)[:, None]
    return links


def no_nodes() -> Ints:
    return np.empty(0, np.int32)
