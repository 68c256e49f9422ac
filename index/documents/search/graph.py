"""A finished graph with its vectors, and the ways to get candidates from it and rank them."""

from typing import Any

from mypy_extensions import i64

from index.documents.allowed import Allowed
from index.documents.codes.codec import Codec
from index.documents.search import beam
from index.documents.search.desk import Desk
from index.documents.search.plan import Effort
from index.documents.spaces import Layer, Mask, Space, address_of
from index.kernels.vectors.layout import LANES


class Graph:
    """`layers[0]` is the bottom one. Without `codec` it is searched on the vectors themselves.

    A twin has the same code as the node before it. Twins have no links: they come up with the node that leads them,
    so no number of copies of one vector can crowd the others out of a pool.
    """

    def __init__(
        self, vectors: Space, layers: list[Layer], codec: Codec | None, jl: Codec | None, twins: Mask | None
    ) -> None:
        self.vectors = vectors
        self.layers = layers
        self.codec = codec
        self.jl = jl
        self.twins = twins
        self._codec_address: object = 0 if codec is None else codec.address
        self._jl_address: object = 0 if jl is None else jl.address
        self._twins_address: object = 0 if twins is None else address_of(twins)

    def search(self, desk: Desk, queries: Any, effort: Effort, left_out: Any, nodes: Any, scores: Any) -> bool:
        """Fill `nodes` and `scores`, and return whether any walk ended before its pool was full.

        `left_out` is None, or for each query a node to do without.
        """
        count: i64 = len(queries)
        starved = False
        first: i64 = 0
        while first < count:
            lanes: i64 = min(LANES, count - first)
            for lane in range(lanes):
                desk.rows[lane] = first + lane
                if left_out is not None:
                    desk.left_out[lane] = left_out[first + lane]
            self.aim(desk, queries, lanes)
            self.walk(desk, lanes, effort.ef)
            for lane in range(lanes):
                starved = starved or desk.sizes[lane] < effort.ef
            self.rerank(desk, lanes, effort.depth, None, nodes, scores)
            first += lanes
        return starved

    def aim(self, desk: Desk, queries: Any, lanes: i64) -> None:
        """Load each lane with the query that `desk.rows` names."""
        metric, codec, jl = self.vectors.metric, self._codec_address, self._jl_address
        desk.aim(desk.address, metric, codec, jl, queries, desk.rows_address, lanes)

    def walk(self, desk: Desk, lanes: i64, ef: i64) -> None:
        beam.search(desk, self.layers, lanes, min(ef, self.vectors.count))

    def flag_allowed(self, desk: Desk, lanes: i64, depth: i64, allowed: Allowed) -> None:
        desk.flag_allowed(desk.address, self._twins_address, self.vectors.count, allowed.mask_address, lanes, depth)

    def rerank(self, desk: Desk, lanes: i64, depth: i64, allowed: Allowed | None, nodes: Any, scores: Any) -> None:
        """Write the best of each pool's first `depth`, by exact score, to the rows that `desk.rows` names."""
        for lane in range(lanes):
            desk.sizes[lane] = min(desk.sizes[lane], depth)
        mask = 0 if allowed is None else allowed.mask_address
        vectors = self.vectors.address
        desk.rerank(desk.address, vectors, self._twins_address, mask, desk.rows_address, lanes, nodes, scores)
