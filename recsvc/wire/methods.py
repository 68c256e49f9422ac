"""The calls of the API, as the protos declare them."""

from dataclasses import dataclass
from typing import Any, Final

from google.protobuf.message_factory import GetMessageClass

from recsvc.v1 import admin_pb2, catalog_pb2, recommender_pb2

# The server's limits on one call. The Python client splits its batches far below them.
REQUEST_BYTES: Final = 64 * 2**20
CALL_RESULTS: Final = 1_000_000
CALL_DOCUMENTS: Final = 10_000
PAGE_IDS: Final = 100_000

# While calls are under way, a client may ask this often whether a silent server is still there.
PING_MILLISECONDS: Final = 10_000
# What a token may be, so that it fits in a header.
TOKEN_PATTERN: Final = "[!-~]+"

DEFAULT_K: Final = 10
DEFAULT_PAGE_IDS: Final = 1_000
# In `PurchaseColumns.unix_micros`.
NO_TIME: Final = -(2**63)


@dataclass(frozen=True)
class Method:
    service: str
    name: str
    path: str
    request: Any
    response: Any


SERVICES: Final = [
    service
    for module in (recommender_pb2, catalog_pb2, admin_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]
METHODS: Final = [
    Method(
        service.name,
        method.name,
        f"/{service.full_name}/{method.name}",
        GetMessageClass(method.input_type),
        GetMessageClass(method.output_type),
    )
    for service in SERVICES
    for method in service.methods
]
