"""Each partition is linked as a graph of its own. A row then gets its links from both of its partitions."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np

from index.building import InProcess, Progress, Shared, Workers, no_progress
from index.documents.graph.insertion import add_links, linking_space
from index.documents.graph.layers import Inherited, link_layers
from index.documents.partitions.dividing import Points, divide
from index.documents.settings import DocumentSettings
from index.documents.spaces import Ints, Layer, Rows, chunks, gather, no_links, no_nodes
from index.kernels.vectors.layout import COSINE

# A partition holds at most this share of the rows, so that there are tasks to spread, and at most so many rows and
# bytes, so that a worker's memory and the cost of losing one don't grow with the store.
LARGEST_SHARE: Final = 0.25
MOST_ROWS: Final = 1_000_000
MOST_BYTES: Final = 256 << 20
# Nobody could choose good links among fewer. These rows are left for the caller to insert.
FEWEST_ROWS: Final = 200


def partition_size(count: int, row_bytes: int) -> int:
    return max(min(int(LARGEST_SHARE * count), MOST_ROWS, MOST_BYTES // row_bytes), 4 * FEWEST_ROWS)


def link_partitions(
    rows: Rows, metric: int, settings: DocumentSettings, cluster: Workers, progress: Progress
) -> Inherited:
    """Bottom links for `link_layers` to build on. They don't depend on how many workers there are."""
    progress("dividing documents", 0, 1)
    points = Points(rows, metric == COSINE and rows.dtype == np.float32)
    divided = divide(points, partition_size(len(rows), rows[0].nbytes))
    # The longest tasks first, so that none is left to run alone at the end.
    partitions = sorted([members for members in divided if len(members) >= FEWEST_ROWS], key=len, reverse=True)
    merged = Layer(linking_space(rows, metric), no_links(len(rows), settings.degree), no_nodes())

    def tasks() -> Iterator[tuple[Any, ...]]:
        for members in partitions:
            yield cluster.share(gather(rows, members)), metric, settings

    for done, links in enumerate(cluster.map(link_partition, tasks())):
        _merge(merged, partitions[done], links)
        progress("linking partitions", done + 1, len(partitions))
    return Inherited(merged.links, np.zeros(len(rows), np.bool_))


def link_partition(shared: Shared, metric: int, settings: DocumentSettings) -> Ints:
    """Each row's bottom links, as places in the partition."""
    bottom = link_layers(shared.array(), metric, settings, InProcess(), no_progress)[0]
    links: Ints = bottom.members[bottom.links][np.argsort(bottom.members)]
    return links


def _merge(merged: Layer, members: Ints, links: Ints) -> None:
    for part in chunks(len(links), links.shape[1]):
        ends = members[links[part]]
        sources = np.broadcast_to(members[part, None], ends.shape)
        real = ends != sources
        add_links(merged, sources[real], ends[real])
