"""The passes over an assembled graph: repair, prune, tune."""

from typing import Any, Final

import numpy as np

from index.building import Facts, Progress, Shared, Workers
from index.documents.assembly import Assembled
from index.documents.graph.pruning import prune
from index.documents.graph.repair import repair
from index.documents.sample import Sample
from index.documents.settings import DocumentSettings
from index.documents.spaces import euclidean, gather
from index.documents.tuning import tune
from index.kernels.vectors.layout import METRICS

# Pruning this many edges a node, as between separate clusters, calls for a second check.
DISTURBING_SHARE: Final = 0.005


def repair_prune_and_tune(
    graph: Assembled, sample: Sample | None, settings: DocumentSettings, workers: Workers, progress: Progress
) -> list[Facts]:
    """Changes the graph's links and facts in place, and returns the plan that `tune` found."""
    progress("checking links", 0, 2)
    shared = {name: workers.share(array) for name, array in graph.arrays.items()}
    _repair(graph, shared, workers, may_replace=True)
    progress("checking links", 1, 2)
    _prune(graph, shared, settings.alpha)
    if graph.facts["edges_pruned"] > DISTURBING_SHARE * len(graph.order):
        # A short detour is not always one that a search takes. Links that are only added lengthen no path.
        _repair(graph, shared, workers, may_replace=False)
    for level in range(len(graph.facts["layers"])):
        links = graph.arrays[f"links.{level}"]
        links[:] = shared[f"links.{level}"].array()
        graph.facts["layers"][level]["edges"] = int(np.count_nonzero(links != np.arange(len(links))[:, None]))
    progress("checking links", 2, 2)
    if sample is None or settings.target_recall == 1:
        return []
    progress("tuning", 0, 1)
    # The extra place keeps -1, which pads the sample's rows, as it is.
    node_of = np.full(len(graph.order) + 1, -1, np.int32)
    node_of[graph.order] = np.arange(len(graph.order), dtype=np.int32)
    by_node = Sample(node_of[sample.rows], node_of[sample.neighbours], sample.scores)
    plan = tune(shared, graph.facts, by_node, graph.leaders, settings.target_recall, workers)
    progress("tuning", 1, 1)
    return plan


def _repair(graph: Assembled, shared: dict[str, Shared], workers: Workers, may_replace: bool) -> None:
    if graph.facts["metric"] != "dot":
        repair(shared, graph.facts, workers, may_replace)
        return
    # A vector is seldom its own best match by the dot product, so documents are sought where they were linked.
    points, metric = euclidean(graph.arrays["vectors"], "dot")
    linked = shared | {"vectors": workers.share(points)}
    for level, nodes in enumerate(_nodes_of_layers(graph)[1:], 1):
        linked[f"rows.{level}"] = workers.share(gather(points, nodes))
    facts = {"metric": metric, "codecs": {}, "layers": [{"jl": False} for _ in graph.facts["layers"]]}
    repair(linked, facts, workers, may_replace)


def _prune(graph: Assembled, shared: dict[str, Shared], alpha: float) -> None:
    points, metric = euclidean(graph.arrays["vectors"], graph.facts["metric"])
    graph.facts["edges_pruned"] = 0
    for level, nodes in enumerate(_nodes_of_layers(graph)):
        links = shared[f"links.{level}"].array()
        graph.facts["edges_pruned"] += prune(points[nodes] if level else points, METRICS[metric], links, alpha)


def _nodes_of_layers(graph: Assembled) -> list[Any]:
    nodes = [np.arange(len(graph.order))]
    for level in range(1, len(graph.facts["layers"])):
        nodes.append(nodes[-1][graph.arrays[f"below.{level}"]])
    return nodes
