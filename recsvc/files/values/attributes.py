"""A column's cells as attribute values. JSON and Parquet carry types; in CSV they are worked out per column."""

import ast
import csv
import json
import math
import re
import unicodedata
from datetime import date, time
from decimal import Decimal
from typing import Any, Final

from recsvc.files.options import DecimalMark
from recsvc.files.sheet import BadCell, Cells, each_cell, shown
from recsvc.files.spreadsheet import unguarded
from recsvc.files.values.numbers import AmbiguousNumber, decimal_mark, parse_number
from recsvc.files.values.text import as_text, is_text

_BOOLEANS: Final = {"true": True, "false": False}
# Only in lower case, since `F` may be a size or a gender.
_POSTGRES_BOOLEANS: Final = {"t": True, "f": False}
# These stand for a missing value among numbers and booleans. Among words, `NA` may be Namibia.
_MISSING: Final = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n", "<na>"})
_LEADING_ZERO: Final = re.compile(r"0\d")
_PYTHON_STRING: Final = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# As pandas writes a list, or without commas an array.
_PYTHON_LIST: Final = re.compile(rf"\[(?:\s*(?:{_PYTHON_STRING.pattern}),?)+\]")
# A price list with the odd "call us" is still to be filtered by price.
_LEAST_SHARE_OF_NUMBERS: Final = 0.75


def typed_values(cells: Cells) -> list[Any]:
    return each_cell(cells, _plain)


def bracketed_values(cells: Cells) -> list[Any] | None:
    """A column of lists or objects, written as JSON or Python writes them. None for any other column."""
    texts = cells.to_pylist() if is_text(cells) else []
    if not any(texts) or not all(text[0] in "[{" for text in texts if text):
        return None
    try:
        return [_plain(_bracketed(text)) if text else None for text in texts]
    except (ValueError, SyntaxError, RecursionError):
        return None


def inferred_values(cells: Cells, delimiter: str, mark: DecimalMark | None) -> list[Any]:
    # WooCommerce, for one, writes a stock of -2 as '-2.
    texts = unguarded(as_text(cells)).to_pylist()
    present = [text for text in texts if text is not None and text.lower() not in _MISSING]
    distinct = dict.fromkeys(present)
    try:
        meanings = _booleans(distinct) or _numbers(distinct, present, delimiter, mark)
    except AmbiguousNumber as error:
        raise BadCell(texts.index(error.text), f"{error}, or keep the column as text with --string-column") from None
    return [meanings.get(text or "") for text in texts] if meanings else string_values(cells)


def string_values(cells: Cells) -> list[Any]:
    """Accents are composed, as they are in a filter that someone types."""
    return [text and unicodedata.normalize("NFC", text) for text in as_text(cells).to_pylist()]


def list_values(cells: Cells, separator: str | None) -> list[Any]:
    """Cells like `red|green`. Unless it is given, the separator is the first of the usual ones that the column has."""
    texts = string_values(cells)
    separator = separator or next((mark for mark in "|;" if any(mark in text for text in texts if text)), ",")
    return [text and [part.strip() for part in _parts(text, separator) if part.strip()] for text in texts]


def _parts(text: str, separator: str) -> list[str]:
    is_postgres_array = text.startswith("{") and text.endswith("}")
    if is_postgres_array:
        return [part for row in csv.reader(text[1:-1].splitlines(), escapechar="\\") for part in row]
    return text.split(separator)


def _bracketed(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        if not _PYTHON_LIST.fullmatch(text):
            raise
    return [ast.literal_eval(element) for element in _PYTHON_STRING.findall(text)]


def _booleans(distinct: dict[str, None]) -> dict[str, Any] | None:
    if distinct and distinct.keys() <= _POSTGRES_BOOLEANS.keys():
        return _POSTGRES_BOOLEANS
    if not all(text.lower() in _BOOLEANS for text in distinct):
        return None
    return {text: _BOOLEANS[text.lower()] for text in distinct}


def _numbers(
    distinct: dict[str, None], present: list[str], delimiter: str, mark: DecimalMark | None
) -> dict[str, Any] | None:
    numeric = {text for text in distinct if _is_number(text)}
    if sum(text in numeric for text in present) < _LEAST_SHARE_OF_NUMBERS * len(present):
        return None
    # Postcodes, barcodes and the like.
    if any(_LEADING_ZERO.match(text) or (text.isdigit() and int(text) >= 2**63) for text in numeric):
        return None
    mark = mark or decimal_mark(distinct, delimiter)
    numbers = {text: parse_number(text, mark) for text in distinct}
    return {text: text if number is None or abs(number) == math.inf else number for text, number in numbers.items()}


def _is_number(text: str) -> bool:
    return parse_number(text, "point") is not None or parse_number(text, "comma") is not None


def _plain(value: object) -> object:
    """Objects are kept, to be spread over several attributes."""
    if isinstance(value, float | Decimal):
        return None if math.isnan(value) else float(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list) and not any(isinstance(element, list | dict | tuple) for element in value):
        return [str(_plain(element)) for element in value if element is not None]
    raise ValueError(f"{shown(value)} can't be an attribute; leave the column out with --ignore-column")
