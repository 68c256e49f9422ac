"""A set of documents that does not change: a generation's, or one layer of the journal's."""

import json
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import pyarrow as pa
from numpy.typing import NDArray

from index.building import Arrays
from index.documents.exact import ExactIndex
from index.documents.searcher import DocumentIndex
from recsvc.model.results import Attributes
from recsvc.tables.attributes import AttributeIndex
from recsvc.tables.strings import Ids, Strings, nested, under


class DocumentTable:
    """Documents with a vector come first, and row i is node i of `index`."""

    def __init__(self, arrays: Arrays, index: DocumentIndex | ExactIndex | None) -> None:
        self._arrays = arrays
        self.index = index
        self.nodes = index.count if index else 0
        self.ids = Ids(under(arrays, "ids"))
        self.texts = Strings(under(arrays, "texts"))
        self._attributes = Strings(under(arrays, "attributes"))
        self._shared: WeakKeyDictionary[Ids, tuple[NDArray[Any], NDArray[Any]]] = WeakKeyDictionary()

    @classmethod
    def of(cls, rows: pa.Table, index: DocumentIndex | ExactIndex | None) -> Self:
        """From the columns id, text and attributes, in the order of the index."""
        ids, texts, attributes = (Strings.of(rows[name]).arrays() for name in ("id", "text", "attributes"))
        return cls(nested(ids=ids, texts=texts, attributes=attributes), index)

    def arrays(self) -> Arrays:
        """All but the index's, with what is otherwise worked out on first use."""
        return self._arrays | nested(ids=self.ids.arrays(), filters=self.filters.arrays)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def filters(self) -> AttributeIndex:
        if stored := under(self._arrays, "filters"):
            return AttributeIndex(stored, len(self))
        return AttributeIndex.of(map(self._attributes.get, range(len(self._attributes))), len(self))

    def attributes(self, row: int) -> Attributes:
        encoded = self._attributes.get(row)
        return json.loads(encoded) if encoded else {}

    def arrow_at(self, rows: NDArray[Any]) -> pa.Table:
        """The columns id, text and attributes."""
        columns = {"id": self.ids, "text": self.texts, "attributes": self._attributes}
        return pa.table({name: column.arrow_at(rows) for name, column in columns.items()})

    def rows_of_items(self, items: Ids) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows that describe a purchased item, and those items' numbers."""
        if items not in self._shared:
            self._shared[items] = self.ids.shared_with(items)
        return self._shared[items]
