"""Which rows meet a filter, from an inverted index of their attributes."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Final, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from index.building import Arrays
from recsvc.model.batches import TEXT
from recsvc.model.filters import And, AnyOf, Filter, Not, Or, Range
from recsvc.model.results import Scalar
from recsvc.tables.strings import Ids, nested, under

# From here on, doubles no longer tell neighbouring integers apart.
_EXACT_INTEGERS: Final = 2**53


class AttributeIndex:
    """Lists of rows by term. An attribute's name alone is the term for its numbers, whose list is sorted by value."""

    def __init__(self, arrays: Arrays, count: int) -> None:
        self.arrays = arrays
        self._count = count
        self._terms = Ids(under(arrays, "terms"))
        self._offsets = arrays["offsets"]
        self._rows = arrays["rows"]
        # The lists of numbers come first, and this runs parallel to them.
        self._numbers = arrays["numbers"]

    @classmethod
    def of(cls, attributes: Iterable[str | None], count: int) -> Self:
        """From each row's attributes as JSON."""
        tagged: dict[str, array[int]] = defaultdict(lambda: array("i"))
        numbered: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("d")))
        for row, encoded in enumerate(attributes):
            for name, value in json.loads(encoded).items() if encoded else ():
                if type(value) in (int, float):
                    rows, values = numbered[name]
                    rows.append(row)
                    values.append(value)
                    if abs(value) < _EXACT_INTEGERS:
                        continue
                for element in value if type(value) is list else (value,):
                    tagged[_term(name, element)].append(row)

        listed, numbers, sizes = array("i"), array("d"), [0]
        for rows, values in numbered.values():
            order = np.argsort(values)
            listed.frombytes(np.asarray(rows)[order].tobytes())
            numbers.frombytes(np.asarray(values)[order].tobytes())
            sizes.append(len(rows))
        for rows in tagged.values():
            listed.extend(rows)
            sizes.append(len(rows))
        terms = Ids.of(pa.array([*numbered, *tagged], TEXT))
        lists = {"offsets": np.cumsum(sizes), "rows": np.asarray(listed), "numbers": np.asarray(numbers)}
        return cls(nested(terms=terms.arrays()) | lists, count)

    def matches(self, condition: Filter) -> NDArray[np.bool_]:
        """One mark per row, and a last one for an item that has no document."""
        if isinstance(condition, Not):
            return ~self.matches(condition.part)
        marks = np.full(self._count + 1, isinstance(condition, And))
        match condition:
            case And(parts):
                for part in parts:
                    marks &= self.matches(part)
            case Or(parts):
                for part in parts:
                    marks |= self.matches(part)
            case Range():
                marks[self._within(condition)] = True
            case AnyOf(attribute):
                for value in (*condition.strings, *condition.numbers, *condition.booleans):
                    marks[self._equal_to(attribute, value)] = True
        return marks

    def _list_of(self, term: str) -> slice:
        number = self._terms.find(term)
        return slice(0, 0) if number < 0 else slice(self._offsets[number], self._offsets[number + 1])

    def _equal_to(self, attribute: str, value: Scalar) -> NDArray[Any]:
        if isinstance(value, str | bool) or abs(value) >= _EXACT_INTEGERS:
            return self._rows[self._list_of(_term(attribute, value))]
        return self._within(Range(attribute, gte=value, lte=value))

    def _within(self, bounds: Range) -> NDArray[Any]:
        listed = self._list_of(bounds.attribute)
        values = self._numbers[listed]
        start, stop = 0, len(values)
        if bounds.gte is not None:
            start = max(start, int(values.searchsorted(float(bounds.gte), "left")))
        if bounds.gt is not None:
            start = max(start, int(values.searchsorted(float(bounds.gt), "right")))
        if bounds.lte is not None:
            stop = min(stop, int(values.searchsorted(float(bounds.lte), "right")))
        if bounds.lt is not None:
            stop = min(stop, int(values.searchsorted(float(bounds.lt), "left")))
        return self._rows[listed][start:stop]


def _term(attribute: str, value: Scalar) -> str:
    """Names hold no NUL, and the letter after it keeps "1", 1 and true apart."""
    if isinstance(value, str):
        return f"{attribute}\0s{value}"
    return f"{attribute}\0{'b' if isinstance(value, bool) else 'n'}{int(value)}"
