"""From linked layers to a graph that can be searched: numbering the nodes, and giving each layer its rows."""

from typing import Any

import numpy as np

from index.building import Arrays, Facts
from index.documents.codes.codec import Codec, empty_codes, pack
from index.documents.codes.jl import gaussian_codec, layer_dimension
from index.documents.graph.layers import Tier
from index.documents.search.graph import Graph
from index.documents.settings import DocumentSettings
from index.documents.spaces import Ints, Layer, Rows, chunks, code_space, exact_space, gather, no_links, no_nodes
from index.documents.stored import store_graph
from index.kernels.vectors.layout import JL_SLOT, METRICS


def narrowed(vectors: Rows) -> Rows:
    """The same values bit for bit, in the smallest type that holds them: pixels and quantised embeddings need less."""
    for dtype in np.uint8, np.int8, np.float16:
        if all(_fits(vectors[part], dtype) for part in [slice(1), *chunks(len(vectors), vectors.shape[1])]):
            return vectors.astype(dtype)
    return np.ascontiguousarray(vectors)


def _fits(values: Any, dtype: Any) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype).astype(np.float32).view(np.uint32), values.view(np.uint32))


def first_equal_rows(rows: Rows) -> Ints:
    """For each row, the first one with the same bytes."""
    data = rows.view(np.uint8)
    words = data.view(np.uint32) if data.shape[1] % 4 == 0 else data
    factors = np.random.default_rng(0).integers(1 << 63, size=words.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.concatenate([words[part] @ factors for part in chunks(len(words), words.shape[1])])
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    leaders: Ints = firsts[groups].astype(np.int32)
    copies = np.flatnonzero(leaders != np.arange(len(rows)))
    collided = copies[(data[copies] != data[leaders[copies]]).any(axis=1)]
    leaders[collided] = collided
    return leaders


class Assembled:
    """Node j is input row `order[j]`, and `leaders[j]` is the node of the graph that stands for it."""

    def __init__(self, order: Ints, leaders: Ints, arrays: Arrays, facts: Facts) -> None:
        self.order = order
        self.leaders = leaders
        self.arrays = arrays
        self.facts = facts


def assemble(
    vectors: Rows,
    metric: str,
    tiers: list[Tier],
    leaders: Ints,
    codec: Codec | None,
    codes: Rows,
    settings: DocumentSettings,
) -> Assembled:
    """`leaders[i]` is the input row that row i is a twin of, or i; the bottom tier's members are those leaders."""
    bottom = tiers[0]
    rank = np.empty(len(vectors), np.int32)
    rank[bottom.members] = np.arange(len(bottom.members), dtype=np.int32)
    order = np.argsort(rank[leaders], kind="stable").astype(np.int32)
    twins = leaders[order] != order
    nodes = np.flatnonzero(~twins).astype(np.int32)
    links = no_links(len(order), bottom.links.shape[1])
    for part in chunks(len(nodes), links.shape[1]):
        links[nodes[part]] = nodes[bottom.links[part]]

    exact = exact_space(gather(vectors, order), METRICS[metric])
    searched = vectors.shape[1] if codec is None else codec.outputs
    dimensions = [searched] + [layer_dimension(len(tier.members), searched, settings) for tier in tiers[1:]]
    jl = _fit_jl(vectors, metric, codec, [size for size in dimensions if size < searched])
    layers = [Layer(exact if codec is None else code_space(gather(codes, order)), links, no_nodes())]
    for level in range(1, len(tiers)):
        tier = tiers[level]
        if jl is not None and dimensions[level] < searched:
            space = code_space(_jl_codes(vectors[tier.members], codec, jl, dimensions[level]), JL_SLOT)
        elif codec is None:
            space = exact_space(gather(vectors, tier.members), exact.metric)
        else:
            space = code_space(gather(codes, tier.members))
        layers.append(Layer(space, np.array(tier.links), nodes[tier.below] if level == 1 else tier.below))
    arrays, facts = store_graph(Graph(exact, layers, codec, jl, twins if twins.any() else None), dimensions)
    return Assembled(order, nodes[rank[leaders[order]]], arrays, {"metric": metric, **facts})


def _fit_jl(vectors: Rows, metric: str, codec: Codec | None, dimensions: list[int]) -> Codec | None:
    if not dimensions:
        return None
    sample = vectors[:: -(-len(vectors) // 1024)]
    if codec is None:
        return gaussian_codec(sample, metric == "cosine", max(dimensions), 8)
    return gaussian_codec(codec.coordinates(sample), False, max(dimensions), codec.bits).as_second()


def _jl_codes(vectors: Rows, codec: Codec | None, jl: Codec, dimension: int) -> Rows:
    codes = empty_codes(len(vectors), dimension, jl.bits)
    for part in chunks(len(vectors), vectors.shape[1]):
        points = vectors[part] if codec is None else codec.coordinates(vectors[part])
        pack(jl.coordinates(points)[:, :dimension], codes[part])
    return codes
