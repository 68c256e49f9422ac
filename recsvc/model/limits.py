"""The largest input that is accepted. docs/api.md lists these."""

from typing import Final

from recsvc.errors import InvalidArgument

K: Final = 10_000
EF: Final = 100_000
DIMENSION: Final = 16_384
# Squares of larger coordinates would overflow float32.
COORDINATE: Final = 1e15
WEIGHT: Final = 1e15
ID_BYTES: Final = 1_024
TEXT_BYTES: Final = 1_000_000
ATTRIBUTE_BYTES: Final = 256_000
QUERY_IDS: Final = 1_000
EXCLUDED_IDS: Final = 100_000
PAGED_RESULTS: Final = 10_000
BATCH_RESULTS: Final = 50_000_000
FILTER_VALUES: Final = 100_000
FILTER_CONDITIONS: Final = 1_000
FILTER_DEPTH: Final = 20
CAPPED_ATTRIBUTES: Final = 10


def check(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InvalidArgument(f"{what} is {size:,}; the limit is {limit:,}")
