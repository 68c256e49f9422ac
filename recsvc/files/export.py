"""What a store holds, or what it answers for every user, as files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final

import pyarrow as pa

from recsvc.files.options import Progress
from recsvc.files.writers import write_tables
from recsvc.model.batches import TEXT
from recsvc.model.results import Hits

RECOMMENDATIONS: Final = pa.schema(
    {"user_id": TEXT, "rank": pa.int32(), "item_id": TEXT, "score": pa.float64(), "source": TEXT}
)
NEIGHBORS: Final = pa.schema({"user_id": TEXT, "rank": pa.int32(), "neighbor_id": TEXT, "score": pa.float64()})

_BYTES_PER_PIECE: Final = 16 << 20
_RESULTS_PER_PIECE: Final = 100_000


def export_table(path: Path, table: pa.Table, progress: Progress) -> int:
    """Returns the number of rows."""

    def pieces() -> Iterator[pa.Table]:
        step = max(1, _BYTES_PER_PIECE * len(table) // max(1, table.nbytes))
        for start in range(0, len(table), step):
            yield table.slice(start, step)
            progress(f"Writing {path.name}", min(start + step, len(table)), len(table))

    write_tables(path, table.schema, pieces())
    return len(table)


def export_lists(
    path: Path,
    schema: pa.Schema,
    user_ids: Sequence[str],
    k: int,
    answer: Callable[[Sequence[str]], list[Hits]],
    progress: Progress,
) -> int:
    """One row per user and result, of RECOMMENDATIONS or NEIGHBORS. Returns the number of rows."""
    rows = 0

    def pieces() -> Iterator[pa.Table]:
        nonlocal rows
        step = max(1, _RESULTS_PER_PIECE // k)
        for start in range(0, len(user_ids), step):
            users = user_ids[start : start + step]
            piece = _flattened(schema, users, answer(users))
            rows += len(piece)
            yield piece
            progress(f"Writing {path.name}", start + len(users), len(user_ids))

    write_tables(path, schema, pieces())
    return rows


def _flattened(schema: pa.Schema, users: Sequence[str], lists: list[Hits]) -> pa.Table:
    columns = [
        [user for user, hits in zip(users, lists, strict=True) for _ in hits.ids],
        [rank for hits in lists for rank in range(1, len(hits) + 1)],
        [found for hits in lists for found in hits.ids],
        [score for hits in lists for score in hits.scores],
        [source for hits in lists for source in hits.sources or ()],
    ]
    return pa.table(columns[: len(schema)], schema=schema)
