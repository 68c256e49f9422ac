"""Filters: the client sends a parsed tree, and the server hands the engine the dict syntax, to be checked there."""

from typing import Any

from recsvc.errors import InvalidArgument
from recsvc.model.filters import BOUNDS, And, AnyOf, Filter, Not, Or, Range
from recsvc.v1 import filter_pb2 as pb


def encode_filter(tree: Filter) -> pb.Filter:
    match tree:
        case AnyOf():
            equals = pb.Equals(
                attribute=tree.attribute,
                texts=tree.strings,
                integers=[number for number in tree.numbers if isinstance(number, int)],
                numbers=[number for number in tree.numbers if isinstance(number, float)],
                booleans=tree.booleans,
            )
            return pb.Filter(equals=equals)
        case Range():
            return pb.Filter(
                range=pb.Range(attribute=tree.attribute, lt=tree.lt, lte=tree.lte, gt=tree.gt, gte=tree.gte)
            )
        case And():
            return pb.Filter(all_of=pb.FilterList(filters=map(encode_filter, tree.parts)))
        case Or():
            return pb.Filter(any_of=pb.FilterList(filters=map(encode_filter, tree.parts)))
        case Not():
            return pb.Filter(none_of=pb.FilterList(filters=[encode_filter(tree.part)]))


def decode_filter(message: pb.Filter) -> dict[str, Any]:
    match message.WhichOneof("kind"):
        case "equals":
            equals = message.equals
            values = [*equals.texts, *equals.integers, *equals.numbers, *equals.booleans]
            return {_attribute(equals.attribute): values}
        case "range":
            bounds: Any = message.range
            return {_attribute(bounds.attribute): {key: getattr(bounds, key) for key in BOUNDS if bounds.HasField(key)}}
        case "all_of":
            parts = _decode_list(message.all_of)
            merged = {key: value for part in parts for key, value in part.items()}
            # One dict where the keys allow it, so that a filter is no deeper here than where it was written.
            return merged if len(merged) == sum(map(len, parts)) else {"and": parts}
        case "any_of":
            return {"or": _decode_list(message.any_of)}
        case "none_of":
            parts = _decode_list(message.none_of)
            return {"not": parts[0] if len(parts) == 1 else {"or": parts}}
        case _:
            return {}


def _decode_list(message: pb.FilterList) -> list[dict[str, Any]]:
    return [decode_filter(part) for part in message.filters]


def _attribute(name: str) -> str:
    if name in ("and", "or", "not"):
        raise InvalidArgument(f"an attribute named {name!r} can't be filtered on")
    return name
