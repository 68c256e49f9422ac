"""Ranked lists."""

from typing import Final

from recsvc.model.results import Hits, Reason, Source
from recsvc.v1 import recommender_pb2 as pb
from recsvc.wire.documents import decode_attributes, put_attributes

_NUMBERS: Final[dict[Source, pb.Source]] = {
    "neighbors": pb.SOURCE_NEIGHBORS,
    "similar": pb.SOURCE_SIMILAR,
    "popular": pb.SOURCE_POPULAR,
}
_SOURCES: Final = {number: source for source, number in _NUMBERS.items()}


def put_hits(message: pb.Hits, hits: Hits) -> None:
    message.ids.extend(hits.ids)
    message.scores.extend(hits.scores)
    if hits.sources:
        message.sources.extend([_NUMBERS[source] for source in hits.sources])
    if hits.missing_ids:
        message.missing_ids.extend(hits.missing_ids)
    if hits.attributes:
        for attributes in hits.attributes:
            put_attributes(message.attributes.add().values, attributes)
    if hits.texts:
        message.texts.extend([text or "" for text in hits.texts])
    if hits.reasons:
        for reason in hits.reasons:
            message.reasons.add(neighbors=reason.neighbors, because_of=reason.because_of)


def decode_hits(
    message: pb.Hits, sources: bool = False, attributes: bool = False, texts: bool = False, reasons: bool = False
) -> Hits:
    """The flags say which arrays were asked for, since the wire can't tell an empty one from none."""
    hits = Hits(message.ids[:], message.scores[:])
    if sources:
        hits.sources = [_SOURCES[number] for number in message.sources[:]]
    if attributes:
        hits.attributes = [decode_attributes(one.values) for one in message.attributes]
    if texts:
        hits.texts = [text or None for text in message.texts]
    if reasons:
        hits.reasons = [Reason(reason.neighbors, reason.because_of[:]) for reason in message.reasons]
    if message.missing_ids:
        hits.missing_ids = tuple(message.missing_ids)
    return hits
