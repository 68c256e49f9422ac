"""A graph as named arrays and plain facts, and back. Loading checks all that kernels take on trust."""

from typing import Any

import numpy as np

from index.building import Arrays, Facts
from index.documents.codes.codec import Codec, code_bytes, load_codec
from index.documents.search.desk import MAX_DEGREE
from index.documents.search.graph import Graph
from index.documents.spaces import Layer, Space, code_space, exact_space, no_nodes
from index.kernels.vectors import layout


def store_graph(graph: Graph, dimensions: list[int]) -> tuple[Arrays, Facts]:
    """`dimensions` gives the dimension that each layer is searched in."""
    arrays: Arrays = {"vectors": graph.vectors.rows}
    layers: list[Facts] = []
    for level, layer in enumerate(graph.layers):
        arrays[f"links.{level}"] = layer.links
        if level or graph.codec is not None:
            arrays[f"rows.{level}"] = layer.space.rows
        if level:
            arrays[f"below.{level}"] = layer.below
        projected = layer.space.slot == layout.JL_SLOT
        layers.append({"size": layer.space.count, "dimension": dimensions[level], "jl": projected})
    if graph.twins is not None:
        arrays["twins"] = graph.twins.view(np.uint8)
    codecs: Facts = {}
    for name, codec in ("codes", graph.codec), ("jl", graph.jl):
        if codec is not None:
            arrays.update(codec.arrays(name))
            codecs[name] = codec.facts()
    return arrays, {"layers": layers, "codecs": codecs}


def load_graph(arrays: Arrays, facts: Facts) -> Graph:
    try:
        return _load(arrays, facts)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"the document index is incomplete: {error!r}") from error


def _load(arrays: Arrays, facts: Facts) -> Graph:
    _check(arrays["vectors"].ndim == 2 and arrays["vectors"].size > 0, "vectors")
    vectors = exact_space(arrays["vectors"], layout.METRICS[facts["metric"]])
    codecs = {name: load_codec(name, arrays, about) for name, about in facts["codecs"].items()}
    codec, jl = codecs.get("codes"), codecs.get("jl")
    dimension = vectors.rows.shape[1]
    _check(codec is None or codec.inputs == dimension, "codes")
    _check(jl is None or jl.inputs == (dimension if codec is None else codec.outputs), "JL projection")

    layers: list[Layer] = []
    for level, about in enumerate(facts["layers"]):
        if about["jl"]:
            space = _codes(arrays[f"rows.{level}"], codecs["jl"], about["dimension"], layout.JL_SLOT)
        elif codec is not None:
            space = _codes(arrays[f"rows.{level}"], codec, codec.outputs, layout.CODE_SLOT)
        else:
            space = exact_space(arrays[f"rows.{level}"], vectors.metric) if level else vectors
            _check(space.rows.shape[1:] == (dimension,), "vectors")
        links = arrays[f"links.{level}"]
        _check(links.ndim == 2 and len(links) == space.count and links.shape[1] <= MAX_DEGREE, "links")
        _check(_are_nodes(links, space.count), "links")
        below = arrays[f"below.{level}"] if level else no_nodes()
        _check(not level or (below.shape == (space.count,) and _are_nodes(below, layers[-1].space.count)), "layers")
        layers.append(Layer(space, links, below))
    _check(layers[0].space.count == vectors.count, "layers")

    twins = arrays.get("twins")
    _check(twins is None or (twins.shape == (vectors.count,) and twins.itemsize == 1 and not twins[0]), "twins")
    return Graph(vectors, layers, codec, jl, None if twins is None else twins.view(np.bool_))


def _codes(rows: Any, codec: Codec, dimension: int, slot: int) -> Space:
    _check(dimension <= codec.outputs and rows.shape[1:] == (code_bytes(dimension, codec.bits),), "codes")
    _check(rows.dtype == (np.uint8 if codec.bits == 4 else np.int8), "codes")
    return code_space(rows, slot)


def _are_nodes(values: Any, count: int) -> bool:
    # Read as unsigned, a negative number is too large.
    return bool(values.dtype == np.int32 and values.size and values.view(np.uint32).max() < count)


def _check(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"the document index is damaged: see its {part}")
