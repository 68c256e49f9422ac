"""HNSW's layers, built from the top down, as if nodes were inserted in order of falling level.

A layer starts as the one above it, links and all. Each other node descends the finished layers to its nearest node
there, its parent, and is inserted from it. Nodes are numbered by parent, so neighbours in space are mostly
neighbours in memory.
"""

from typing import Any, Final

import numpy as np
from mypy_extensions import i32, i64

from index.building import InProcess, Progress, Workers
from index.documents.graph.insertion import Site, insert, linking_space
from index.documents.search import beam
from index.documents.search.desk import Desk, ints
from index.documents.settings import DocumentSettings
from index.documents.spaces import Ints, Layer, Rows, gather, no_links, no_nodes
from index.kernels.memory import writable
from index.kernels.vectors import aiming
from index.kernels.vectors.layout import LANES

# One node in so many also belongs to the next layer up.
THINNING: Final = 16
# A top layer smaller than this would cost a step and lead nowhere.
SMALLEST_LAYER: Final = 8
PARENT_EF: Final = 2
PARALLEL_LAYER: Final = 16_000


class Tier:
    """A layer with no space yet. Its node i is row `members[i]` of the input; `below` is as in `Layer`."""

    def __init__(self, members: Ints, links: Ints) -> None:
        self.members = members
        self.links = links
        self.below = no_nodes()


class Inherited:
    """Bottom links to start from: `links[i]` are input rows, padded with i. `stale` rows are inserted again."""

    def __init__(self, links: Ints, stale: Any) -> None:
        self.links = links
        self.stale = stale


def draw_levels(count: int) -> Ints:
    """P(level = l) = (1 - p) p^l, for p = 1 / THINNING."""
    levels = np.random.default_rng(1).geometric(1 - 1 / THINNING, count).astype(np.int32) - 1
    top = np.sort(levels)[-SMALLEST_LAYER] if count >= SMALLEST_LAYER else 0
    capped: Ints = np.minimum(levels, top)
    return capped


def link_layers(
    rows: Rows,
    metric: int,
    settings: DocumentSettings,
    workers: Workers,
    progress: Progress,
    inherited: Inherited | None = None,
) -> list[Tier]:
    """The layers over `rows`, which are 8-bit codes or float32, bottom first."""
    levels = draw_levels(len(rows))
    counter = _Counter(progress, len(rows))
    tiers: list[Tier] = []
    sites: list[Site] = []
    for level in range(int(levels.max()), -1, -1):
        members = np.flatnonzero(levels >= level).astype(np.int32)
        runner: Workers = workers if len(members) >= PARALLEL_LAYER else InProcess()
        members, parents = _order_by_parent(rows, members, tiers, sites, runner)
        place = np.empty(len(rows), np.int32)
        place[members] = np.arange(len(members), dtype=np.int32)
        links = no_links(len(members), settings.degree // 2 if level else settings.degree)
        seeds = np.zeros(1, np.int32)
        if tiers:
            seeds = tiers[0].below = place[tiers[0].members]
            links[seeds, : tiers[0].links.shape[1]] = seeds[tiers[0].links]
        entries, waiting = seeds[parents], np.ones(len(members), np.bool_)
        waiting[seeds] = False
        if inherited is not None and not level:
            _inherit(inherited, members, place, links, entries, waiting, seeds)
        nodes = np.random.default_rng(level).permutation(np.flatnonzero(waiting)).astype(np.int32)
        site = Site(runner.share(gather(rows, members)), metric, runner.share(links))
        counter.advance(len(members) - len(nodes) - (len(seeds) if tiers else 0))
        insert(site, nodes, entries, len(members) - len(nodes), settings.ef_construction, runner, counter.advance)
        tiers.insert(0, Tier(members, site.links.array()))
        sites.insert(0, site)
    return tiers


def _inherit(
    inherited: Inherited, members: Ints, place: Ints, links: Ints, entries: Ints, waiting: Any, seeds: Ints
) -> None:
    """Keep the old rows. A new node of the layer above keeps that layer's links until it is inserted like the rest."""
    old = place[inherited.links[members]]
    known = np.flatnonzero(old[:, 0] != np.arange(len(members)))
    links[known] = old[known]
    entries[known] = known
    waiting[seeds] = True
    waiting[known] = inherited.stale[members[known]]


def _order_by_parent(
    rows: Rows, members: Ints, tiers: list[Tier], sites: list[Site], workers: Workers
) -> tuple[Ints, Ints]:
    if not tiers:
        return members, np.zeros(len(members), np.int32)
    above = [
        (Site(workers.share(site.rows.array()), site.metric, workers.share(tier.links)), tier.below)
        for site, tier in zip(sites, tiers, strict=True)
    ]
    parts = np.array_split(members, max(workers.jobs, len(members) >> 17))
    parents = np.concatenate(list(workers.map(find_parents, [(above, rows[part]) for part in parts])))
    order = np.argsort(parents, kind="stable")
    return members[order], parents[order]


def find_parents(above: list[tuple[Site, Ints]], rows: Rows) -> Ints:
    layers = [Layer(site.layer().space, site.links.array(), below) for site, below in above]
    space = linking_space(rows, above[0][0].metric)
    desk, aim_at_node = Desk(rows.shape[1]), aiming.aim_at_node.call
    parents = ints(space.count)
    first: i64 = 0
    while first < space.count:
        lanes: i64 = min(LANES, space.count - first)
        for lane in range(lanes):
            aim_at_node(desk.address, space.address, first + lane, lane)
        beam.search(desk, layers, lanes, PARENT_EF)
        for lane in range(lanes):
            parents[first + lane] = i32(beam.node_of(desk.pools[lane * desk.pool_stride]))
        first += lanes
    return writable(parents, np.int32)


class _Counter:
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress = progress
        self._total = total
        self._done = 0

    def advance(self, count: int) -> None:
        self._done = min(self._done + count, self._total)
        self._progress("linking documents", self._done, self._total)
