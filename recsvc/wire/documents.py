"""Vectors, attributes and documents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import BytesValue
from numpy.typing import NDArray

from recsvc.model.results import Document
from recsvc.v1 import document_pb2 as pb


def put_floats(message: Message, floats: NDArray[np.float32]) -> None:
    """Fill a message's `repeated float` field number 1.

    On the wire that field is the same as bytes, and parsing those is a hundred times faster than `extend`.
    """
    message.MergeFromString(BytesValue(value=floats.astype("<f4", copy=False).tobytes()).SerializeToString())


def put_attributes(values: Mapping[str, pb.Value], attributes: Mapping[str, Any]) -> None:
    """Fill a map of values from checked attributes. None becomes a value with no kind."""
    for name, attribute in attributes.items():
        value = values[name]
        if isinstance(attribute, str):
            value.text = attribute
        elif isinstance(attribute, bool):
            value.boolean = attribute
        elif isinstance(attribute, int):
            value.integer = attribute
        elif isinstance(attribute, float):
            value.number = attribute
        elif attribute is not None:
            value.texts.SetInParent()
            value.texts.values.extend(attribute)


def decode_attributes(values: Mapping[str, pb.Value]) -> dict[str, Any]:
    """By name, since a map on the wire has no order."""
    return {name: _decode_value(values[name]) for name in sorted(values)}


def put_document(message: pb.Document, document: Document) -> None:
    message.id = document.id
    message.text = document.text or ""
    message.vector.extend(document.vector or ())
    put_attributes(message.attributes, document.attributes)


def decode_document(message: pb.Document) -> Document:
    return Document(message.id, message.vector[:] or None, message.text or None, decode_attributes(message.attributes))


def _decode_value(value: pb.Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "texts":
        return value.texts.values[:]
    return None if kind is None else getattr(value, kind)
