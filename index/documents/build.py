"""Building the document index, in stages: choose codes, link, repair, prune, tune."""

from typing import Final

import numpy as np

from index.building import Arrays, Facts, InProcess, Progress, Workers, no_progress
from index.documents.assembly import assemble, first_equal_rows, narrowed
from index.documents.codes.choosing import Candidates
from index.documents.codes.codec import Codec
from index.documents.codes.fitting import Cloud
from index.documents.finishing import repair_prune_and_tune
from index.documents.graph.inheriting import inherit
from index.documents.graph.layers import Tier, link_layers
from index.documents.partitions.linking import link_partitions
from index.documents.sample import Sample, draw_sample
from index.documents.searcher import DocumentIndex
from index.documents.settings import DocumentSettings
from index.documents.spaces import Floats, Ints, Rows, euclidean
from index.documents.tuning import REPORTED_K
from index.kernels.vectors.layout import COSINE, L2

# Up to this many documents, exact search is as fast as any, and there is nothing to tune.
ALWAYS_EXACT: Final = 1000
# Below this many, starting processes takes longer than they save.
PARALLEL_BUILD: Final = 40_000
# Once this share of the documents has come or gone since the graph was new, it is linked afresh.
MOST_CHURN: Final = 0.3
UNTUNED: Final = [{"k": 1, "ef": 64, "rerank": 32}, {"k": 100, "ef": 200, "rerank": 200}]


class Built:
    """Node j of the index is row `order[j]` of the input."""

    def __init__(self, order: Ints, arrays: Arrays, facts: Facts) -> None:
        self.order = order
        self.arrays = arrays
        self.facts = facts


class Choice:
    """The codes to search on and to link on, None meaning the vectors themselves, and the sample that chose them."""

    def __init__(self, search: Codec | None, linking: Codec | None, sample: Sample | None) -> None:
        self.search = search
        self.linking = linking
        self.sample = sample


def build(
    vectors: Floats,
    metric: str,
    settings: DocumentSettings,
    workers: Workers,
    progress: Progress = no_progress,
    previous: tuple[DocumentIndex, Ints] | None = None,
    cluster: Workers | None = None,
) -> Built:
    """`previous` is the last index, with its node for each row of `vectors` or -1. The result is deterministic.

    A graph that is linked afresh gets its bottom layer, which is most of the work, from the `cluster` if there is one.
    """
    if len(vectors) < PARALLEL_BUILD or workers.jobs == 1:
        workers = InProcess()
    settings = settings.for_count(len(vectors))
    progress("choosing codes", 0, 1)
    stored = narrowed(vectors)
    choice = choose_codes(stored, metric, settings, workers)
    codes = stored if choice.search is None else choice.search.encode(stored)
    leaders = first_equal_rows(codes)
    progress("choosing codes", 1, 1)

    churn = _churn(previous, metric, settings)
    extended = previous if churn <= MOST_CHURN else None
    tiers = link(stored, metric, leaders, choice, settings, workers, progress, extended, cluster)
    built = finish(stored, metric, tiers, leaders, choice, codes, settings, workers, progress)
    built.facts.update(extended=extended is not None, churn=0.0 if extended is None else churn)
    return built


def choose_codes(vectors: Rows, metric: str, settings: DocumentSettings, workers: Workers) -> Choice:
    if len(vectors) <= ALWAYS_EXACT:
        return Choice(None, None, None)
    sample = draw_sample(workers.share(vectors), len(vectors), metric, workers)
    candidates = Candidates(vectors, metric, sample)
    if settings.bits:
        search = None if settings.bits == 32 else Cloud(vectors, metric == "cosine").plain_codec(settings.bits)
    else:
        search = candidates.for_search()
    if metric == "dot":
        points, _ = euclidean(vectors, metric)
        candidates = Candidates(
            points, "l2", draw_sample(InProcess().share(points), len(points), "l2", InProcess(), 128)
        )
    return Choice(search, candidates.for_linking(), sample)


def link(
    vectors: Rows,
    metric: str,
    leaders: Ints,
    choice: Choice,
    settings: DocumentSettings,
    workers: Workers,
    progress: Progress,
    extended: tuple[DocumentIndex, Ints] | None = None,
    cluster: Workers | None = None,
) -> list[Tier]:
    """The layers over the rows that lead themselves. Their members are rows of `vectors`."""
    points, space = euclidean(vectors, metric)
    distinct = np.flatnonzero(leaders == np.arange(len(leaders))).astype(np.int32)
    rows = points.astype(np.float32, copy=False) if choice.linking is None else choice.linking.encode(points)
    if len(distinct) < len(rows):
        rows = rows[distinct]
    inherited = None if extended is None else inherit(extended[0], extended[1][distinct])
    measure = COSINE if space == "cosine" else L2
    if inherited is None and cluster is not None and len(rows) > ALWAYS_EXACT:
        inherited = link_partitions(rows, measure, settings, cluster, progress)
    tiers = link_layers(rows, measure, settings, workers, progress, inherited)
    for tier in tiers:
        tier.members = distinct[tier.members]
    return tiers


def finish(
    vectors: Rows,
    metric: str,
    tiers: list[Tier],
    leaders: Ints,
    choice: Choice,
    codes: Rows,
    settings: DocumentSettings,
    workers: Workers,
    progress: Progress,
) -> Built:
    """Repair, prune and tune. Where codes can't meet the target the vectors are searched, and failing that, scanned."""
    for codec in [None] if choice.search is None else [choice.search, None]:
        graph = assemble(vectors, metric, tiers, leaders, codec, codes, settings)
        plan = repair_prune_and_tune(graph, choice.sample, settings, workers, progress)
        if plan or settings.target_recall == 1:
            break
    facts = graph.facts | _summary(plan, codec) | {"ef_construction": settings.ef_construction}
    return Built(graph.order, graph.arrays, facts)


def _churn(previous: tuple[DocumentIndex, Ints] | None, metric: str, settings: DocumentSettings) -> float:
    if previous is None:
        return np.inf
    old, nodes = previous
    if (old.facts["metric"], old.graph.layers[0].degree) != (metric, settings.degree) or len(nodes) <= ALWAYS_EXACT:
        return np.inf
    kept = int(np.count_nonzero(nodes >= 0))
    return float(old.facts.get("churn", 0.0) + (old.count - kept + len(nodes) - kept) / len(nodes))


def _summary(plan: list[Facts], codec: Codec | None) -> Facts:
    if not plan:
        return {"search": "exact", "recall": 1.0, "plan": UNTUNED}
    reported = next(point for point in plan if point["k"] == REPORTED_K)
    return {
        "search": "vectors" if codec is None else f"{codec.bits}-bit codes",
        "reduction": codec.outputs if codec is not None and codec.outputs < codec.inputs else None,
        "recall": reported["recall"],
        "ef": reported["ef"],
        "rerank": reported["rerank"],
        "plan": plan,
    }
