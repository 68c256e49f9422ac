"""A table's remaining columns as each document's attributes."""

from collections import Counter
from typing import Any, Final

from recsvc.files.columns import plain
from recsvc.files.options import DocumentOptions
from recsvc.files.sheet import Sheet
from recsvc.files.values import attributes

# The object that export writes. Its keys are attributes as they are, where those of another get its name and a dot.
_OWN_ATTRIBUTES: Final = "attributes"
_USUAL_LISTS: Final = frozenset({"tags", "categories", "genres", "keywords", "labels"})
_KINDS: Final = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


def read_attributes(
    sheet: Sheet, names: list[str], options: DocumentOptions
) -> tuple[list[dict[str, Any]] | None, dict[str, str]]:
    """Each row's attributes, unless no row has any, and the kind of value that each column has."""
    rows: list[dict[str, Any]] = [{} for _ in range(sheet.count)]
    kinds = {}
    for name in names:
        values = _values(sheet, name, options)
        for row, value in zip(sheet.sparse.get(name, range(sheet.count)), values, strict=True):
            if name == _OWN_ATTRIBUTES and isinstance(value, dict):
                for key, element in value.items():
                    _put(rows[row], key, element)
            else:
                _put(rows[row], name, value)
        kinds[name] = _kinds(values)
    return rows if any(rows) else None, kinds


def _values(sheet: Sheet, name: str, options: DocumentOptions) -> list[Any]:
    if name in options.string_columns:
        return sheet.convert(name, attributes.string_values)
    is_list = name in options.list_columns or bool(sheet.delimiter and plain(name) in _USUAL_LISTS)
    may_be_bracketed = sheet.delimiter or is_list or name == _OWN_ATTRIBUTES
    if may_be_bracketed and (values := attributes.bracketed_values(sheet.columns[name])):
        return values
    if is_list:
        return sheet.convert(name, attributes.list_values, options.list_separator)
    if sheet.delimiter:
        return sheet.convert(name, attributes.inferred_values, sheet.delimiter, options.decimal)
    return sheet.convert(name, attributes.typed_values)


def _put(row: dict[str, Any], key: str, value: object) -> None:
    if isinstance(value, dict):
        for inner, element in value.items():
            _put(row, f"{key}.{inner}", element)
    elif value is not None:
        row[key] = value


def _kinds(values: list[Any]) -> str:
    """Such as "number", or "998 number, 2 string"."""
    counts: Counter[str] = Counter()
    for kind, count in Counter(map(type, values)).items():
        if kind in _KINDS:
            counts[_KINDS[kind]] += count
    if len(counts) < 2:
        return next(iter(counts), "empty")
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
