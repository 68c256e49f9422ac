"""The arguments of reads as requests. Only what a message can't carry is checked here; the server checks the rest."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Final, TypeAlias

import numpy as np

from recsvc.client.splitting import cuts
from recsvc.errors import InvalidArgument
from recsvc.model import limits
from recsvc.model.arguments import (
    as_basket,
    as_count,
    as_floats,
    as_id,
    as_ids,
    as_list,
    as_min_score,
    as_text,
    as_utf8,
    check_batch_queries,
    check_batch_size,
)
from recsvc.model.filters import as_caps, parse_filter
from recsvc.v1 import recommender_pb2 as pb
from recsvc.wire.documents import put_floats
from recsvc.wire.filters import encode_filter

Options: TypeAlias = Mapping[str, Any]

# A batch is cut so that no call holds up its worker for long, or has a huge answer.
_CALL_QUERIES: Final = 1_000
_CALL_TEXTS: Final = 100
_CALL_RESULTS: Final = 50_000
_CALL_RESULTS_WITH_DATA: Final = 2_000


def similar(
    vector: Any, ids: Any, text: Any, k: int, filter: Any, exclude: Any, ef: int | None, options: Options
) -> pb.SimilarDocumentsRequest:
    request = pb.SimilarDocumentsRequest()
    if vector is not None:
        put_floats(request, as_floats(vector, axes=1))
    if not _is_empty(ids):
        request.ids.extend(as_ids(ids, "ids"))
    if text is not None:
        request.text = as_text(text)
    _put_shared(request, k, filter, exclude, ef, options)
    return request


def similar_batch(
    vectors: Any, ids: Any, texts: Any, k: int, filter: Any, exclude: Any, ef: int | None, options: Options
) -> Iterator[pb.BatchSimilarDocumentsRequest]:
    check_batch_queries(vectors, ids, texts)
    shared = pb.BatchSimilarDocumentsRequest()
    _put_shared(shared, k, filter, exclude, ef, options)
    if vectors is not None:
        matrix = as_floats(vectors, axes=2)
        shared.dimension = matrix.shape[1]
        for request, rows in _split(shared, np.full(len(matrix), 4 * matrix.shape[1])):
            put_floats(request, matrix[rows])
            yield request
    elif ids is not None:
        names = as_ids(ids, "ids")
        for request, rows in _split(shared, _sizes(names)):
            request.ids.extend(names[rows])
            yield request
    else:
        checked = [as_text(text) for text in as_list(texts)]
        for request, rows in _split(shared, _sizes(checked), _CALL_TEXTS):
            request.texts.extend(checked[rows])
            yield request


def recommend(
    user_id: Any, basket: Any, k: int, filter: Any, exclude: Any, options: Options
) -> pb.RecommendItemsRequest:
    request = pb.RecommendItemsRequest()
    if user_id is not None:
        request.user_id = as_id(user_id, "the user id")
    if not _is_empty(basket):
        request.basket.extend(as_basket(basket))
    _put_shared(request, k, filter, exclude, None, options)
    return request


def recommend_batch(
    user_ids: Any, k: int, filter: Any, exclude: Any, options: Options
) -> Iterator[pb.BatchRecommendItemsRequest]:
    shared = pb.BatchRecommendItemsRequest()
    _put_shared(shared, k, filter, exclude, None, options)
    names = as_ids(user_ids, "user_ids")
    for request, rows in _split(shared, _sizes(names)):
        request.user_ids.extend(names[rows])
        yield request


def get_documents(ids: Any, with_vectors: bool) -> Iterator[pb.GetDocumentsRequest]:
    names = as_ids(ids, "ids")
    for start, stop in pairwise(cuts(_sizes(names), _CALL_QUERIES)):
        yield pb.GetDocumentsRequest(ids=names[start:stop], omit_vectors=not with_vectors)


def _split(shared: Any, sizes: Any, queries: int = _CALL_QUERIES) -> Iterator[tuple[Any, slice]]:
    """A copy of the shared fields for each call, and the queries that go into it."""
    check_batch_size(len(sizes), shared.k)
    results = _CALL_RESULTS_WITH_DATA if shared.with_text or shared.with_attributes else _CALL_RESULTS
    for start, stop in pairwise(cuts(sizes, max(1, min(queries, results // shared.k)))):
        request = type(shared)()
        request.CopyFrom(shared)
        yield request, slice(start, stop)


def _put_shared(request: Any, k: int, filter: Any, exclude: Any, ef: int | None, options: Options) -> None:
    request.k = as_count(k, "k", limits.K)
    if filter is not None and (tree := parse_filter(filter)):
        request.filter.CopyFrom(encode_filter(tree))
    if not _is_empty(exclude):
        request.exclude.extend(as_ids(exclude, "exclude"))
    if ef is not None:
        request.ef = as_count(ef, "ef", limits.EF)
    for name, value in options.items():
        _put_option(request, name, value)


def _put_option(request: Any, name: str, value: Any) -> None:
    field = "disable_fallback" if name == "fallback" else name
    if field not in request.DESCRIPTOR.fields_by_name:
        if name != "page_token":
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        if value:
            raise InvalidArgument("a batch has no pages")
        return
    match name:
        case "fallback":
            request.disable_fallback = not value
        case _ if value is None:
            pass
        case "max_per":
            request.max_per.update(as_caps(value))
        case "min_score":
            request.min_score = as_min_score(value)
        case "page_token" if isinstance(value, str):
            request.page_token = as_utf8(value, name)
        case "page_token":
            raise InvalidArgument(f"{name} can't be of type {type(value).__name__}")
        case _:
            setattr(request, name, bool(value))


def _is_empty(ids: object) -> bool:
    """The default of the id arguments, told apart quickly."""
    return type(ids) is tuple and not ids


def _sizes(texts: list[str]) -> list[int]:
    return [len(text.encode()) for text in texts]
