"""The Recommender service."""

from typing import Any

import numpy as np

from recsvc.errors import InvalidArgument
from recsvc.model import limits
from recsvc.model.arguments import check_batch_size
from recsvc.model.database import Database
from recsvc.model.results import Hits
from recsvc.server.monitoring.counters import SOURCES, Counters
from recsvc.v1 import recommender_pb2 as pb
from recsvc.wire.documents import put_document
from recsvc.wire.filters import decode_filter
from recsvc.wire.hits import put_hits
from recsvc.wire.methods import CALL_DOCUMENTS, CALL_RESULTS, DEFAULT_K


class Recommender:
    def __init__(self, database: Database, counters: Counters) -> None:
        self._database = database
        self._recommended = counters.sources()

    def SimilarDocuments(self, request: pb.SimilarDocumentsRequest) -> pb.SimilarDocumentsResponse:
        hits = self._database.similar(**_arguments(request))
        response = pb.SimilarDocumentsResponse(next_page_token=hits.next_page_token)
        put_hits(response.hits, hits)
        return response

    def BatchSimilarDocuments(self, request: pb.BatchSimilarDocumentsRequest) -> pb.BatchSimilarDocumentsResponse:
        arguments = _arguments(request)
        dimension = arguments.pop("dimension", 0)
        if "vectors" in arguments:
            if dimension < 1 or len(request.vectors) % dimension:
                raise InvalidArgument(f"{len(request.vectors):,} values can't be vectors of dimension {dimension:,}")
            arguments["vectors"] = arguments["vectors"].reshape(-1, dimension)
        elif not request.ids and not request.texts:
            arguments["ids"] = []
        _check_results(sum(len(arguments.get(name, ())) for name in ("vectors", "ids", "texts")), request.k)
        response = pb.BatchSimilarDocumentsResponse()
        for hits in self._database.similar_batch(**arguments):
            put_hits(response.results.add(), hits)
        return response

    def RecommendItems(self, request: pb.RecommendItemsRequest) -> pb.RecommendItemsResponse:
        hits = self._database.recommend(**_arguments(request))
        self._count_sources(hits)
        response = pb.RecommendItemsResponse(next_page_token=hits.next_page_token)
        put_hits(response.hits, hits)
        return response

    def BatchRecommendItems(self, request: pb.BatchRecommendItemsRequest) -> pb.BatchRecommendItemsResponse:
        _check_results(len(request.user_ids), request.k)
        response = pb.BatchRecommendItemsResponse()
        arguments = _arguments(request)
        for hits in self._database.recommend_batch(arguments.pop("user_ids", []), **arguments):
            self._count_sources(hits)
            put_hits(response.results.add(), hits)
        return response

    def GetDocuments(self, request: pb.GetDocumentsRequest) -> pb.GetDocumentsResponse:
        limits.check("the number of ids", len(request.ids), CALL_DOCUMENTS)
        response = pb.GetDocumentsResponse()
        for document in self._database.get_documents(request.ids[:], with_vectors=not request.omit_vectors):
            put_document(response.documents.add(), document)
        return response

    def _count_sources(self, hits: Hits) -> None:
        if hits.sources:
            for place, source in enumerate(SOURCES):
                count = hits.sources.count(source)
                self._recommended[place] += count


_CONVERSIONS: dict[str, Any] = {
    "vector": np.asarray,
    "vectors": np.asarray,
    "filter": decode_filter,
    "max_per": dict,
    **dict.fromkeys(("ids", "texts", "basket", "user_ids", "exclude"), list),
}


def _arguments(request: Any) -> dict[str, Any]:
    """The fields that are set, which are named as the engine's arguments. Unset ones cost nothing."""
    arguments = {}
    for field, value in request.ListFields():
        name = field.name
        arguments[name] = _CONVERSIONS[name](value) if name in _CONVERSIONS else value
    if arguments.pop("disable_fallback", False):
        arguments["fallback"] = False
    return arguments


def _check_results(queries: int, k: int) -> None:
    check_batch_size(queries, k or DEFAULT_K, CALL_RESULTS)
