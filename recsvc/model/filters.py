"""Attribute filters as a tree, and the dict syntax that Python users write them in."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from recsvc.errors import InvalidArgument
from recsvc.model import limits
from recsvc.model.arguments import as_count, as_list, as_utf8, plain
from recsvc.model.results import Scalar

BOUNDS = ("lt", "lte", "gt", "gte")


@dataclass(frozen=True, slots=True)
class AnyOf:
    """Equals one of the values. Booleans stand apart because Python holds True equal to 1, and filters are cached."""

    attribute: str
    strings: tuple[str, ...] = ()
    numbers: tuple[int | float, ...] = ()
    booleans: tuple[bool, ...] = ()

    @classmethod
    def of(cls, attribute: str, values: Iterable[Scalar]) -> "AnyOf":
        values = list(values)
        return cls(
            attribute,
            tuple(value for value in values if isinstance(value, str)),
            tuple(value for value in values if not isinstance(value, str | bool)),
            tuple(value for value in values if isinstance(value, bool)),
        )


@dataclass(frozen=True, slots=True)
class Range:
    attribute: str
    lt: float | None = None
    lte: float | None = None
    gt: float | None = None
    gte: float | None = None


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class Not:
    part: "Filter"


Filter: TypeAlias = AnyOf | Range | And | Or | Not


def parse_filter(spec: object) -> Filter | None:
    """None and {} match everything."""
    if spec is None or (isinstance(spec, Mapping) and not spec):
        return None
    return _Parser().filter(spec, depth=1)


def as_scalar(value: object, attribute: str) -> Scalar:
    """A value as attributes and filters hold it."""
    if isinstance(value, str):
        if not value.isascii():
            as_utf8(value, f"the value of {attribute!r}")
        return plain(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise InvalidArgument(f"the value of {attribute!r} does not fit in 64 bits; give it as text")
        return int(value)
    if isinstance(value, float | Real | Decimal):
        if not math.isfinite(value):
            raise InvalidArgument(f"the value of {attribute!r} is NaN or infinite; a missing one is None")
        return float(value)
    raise InvalidArgument(f"the value of {attribute!r} must be text, a number or a boolean, not {type(value).__name__}")


def as_attribute_name(name: object) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise InvalidArgument(f"an attribute's name must be text that is not empty and has no NUL, not {name!r:.80}")
    limits.check("the size of an attribute's name", len(as_utf8(name, "an attribute's name")), limits.ID_BYTES)
    return plain(name)


def as_caps(max_per: object) -> dict[str, int]:
    if not isinstance(max_per, Mapping):
        raise InvalidArgument('max_per must map attributes to counts, as in {"brand": 2}')
    limits.check("the number of attributes in max_per", len(max_per), limits.CAPPED_ATTRIBUTES)
    return {as_attribute_name(name): as_count(cap, f"max_per[{name!r}]", limits.K) for name, cap in max_per.items()}


class _Parser:
    def __init__(self) -> None:
        self._conditions = 0
        self._values = 0

    def filter(self, spec: object, depth: int) -> Filter:
        if not isinstance(spec, Mapping):
            raise InvalidArgument(f"a filter must be a dict, not {type(spec).__name__}")
        limits.check("the filter's depth", depth, limits.FILTER_DEPTH)
        self._conditions += max(1, len(spec))
        limits.check("the filter's number of conditions", self._conditions, limits.FILTER_CONDITIONS)
        parts = tuple(self._entry(key, value, depth) for key, value in spec.items())
        return parts[0] if len(parts) == 1 else And(parts)

    def _entry(self, key: object, value: object, depth: int) -> Filter:
        if key == "not":
            return Not(self.filter(value, depth + 1))
        if key in ("and", "or"):
            if not isinstance(value, list | tuple):
                raise InvalidArgument(f"{key!r} in a filter takes a list of filters")
            parts = tuple(self.filter(part, depth + 1) for part in value)
            return And(parts) if key == "and" else Or(parts)
        attribute = as_attribute_name(key)
        if isinstance(value, Mapping):
            return self._range(attribute, value)
        values = as_list(value)
        self._values += len(values)
        limits.check("the filter's number of values", self._values, limits.FILTER_VALUES)
        return AnyOf.of(attribute, (as_scalar(one, attribute) for one in values))

    def _range(self, attribute: str, spec: Mapping[object, object]) -> Range:
        if not spec or any(key not in BOUNDS for key in spec):
            raise InvalidArgument(f"the range on {attribute!r} takes {', '.join(BOUNDS)}, not {list(spec)!r:.80}")
        bounds: dict[str, float] = {}
        for key, given in spec.items():
            bound = as_scalar(given, attribute)
            if isinstance(bound, str | bool):
                raise InvalidArgument(f"the range on {attribute!r} needs numbers, not {bound!r:.80}")
            bounds[str(key)] = bound
        return Range(attribute, **bounds)
