"""Numbers as people write them: `1,234.5`, `1.234,5`, `$12`, `(3)`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files.options import DecimalMark
from recsvc.files.sheet import BadCell, Cells, shown
from recsvc.files.values.text import as_text, without_nulls

_FULL_WIDTH: Final = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_CURRENCY: Final = r"(?:\s?(?:[$€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD|JPY|SEK|NOK|DKK|PLN|INR|kr|zł)\s?)?"
_NUMBER: Final = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+\u2212])?{_CURRENCY}(?P<late_sign>-)?"
    rf"(?P<digits>[0-9.,][0-9.,'\u2019\xa0\u202f]{{0,60}})(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    rf"{_CURRENCY}(?P<last_sign>-)?(?(open)\))"
)
_DIGITS_TEMPLATE: Final = r"(?P<whole>\d*|[1-9]\d{0,2}(?:[%s'\u2019\xa0\u202f]\d{3})+)(?:[%s](?P<fraction>\d+))?"
_DIGITS: Final = {
    "point": re.compile(_DIGITS_TEMPLATE % (",", ".")),
    "comma": re.compile(_DIGITS_TEMPLATE % (".", ",")),
}


def parse_number(text: str, mark: DecimalMark) -> int | float | None:
    """None if the text is no number under this decimal mark."""
    number = _NUMBER.fullmatch(text if text.isascii() else text.translate(_FULL_WIDTH))
    digits = number and _DIGITS[mark].fullmatch(number["digits"])
    if not number or not digits:
        return None
    signs = [sign for sign in number.group("open", "sign", "late_sign", "last_sign") if sign]
    if len(signs) > 1:
        return None
    whole = ("-" if signs and signs != ["+"] else "") + re.sub(r"\D", "", digits["whole"])
    if digits["fraction"] is None and number["exponent"] is None:
        return int(whole)
    return float(f"{whole}.{digits['fraction'] or 0}{number['exponent'] or ''}")


def decimal_mark(texts: Iterable[str], delimiter: str | None) -> DecimalMark:
    """What a column's values show, or else what goes with its delimiter."""
    usual: DecimalMark = "comma" if delimiter == ";" else "point"
    votes: dict[DecimalMark, int] = {"point": 0, "comma": 0}
    doubtful = None
    for text in texts:
        if "." in text or "," in text:
            with_point, with_comma = parse_number(text, "point"), parse_number(text, "comma")
            if (with_point is None) != (with_comma is None):
                votes["comma" if with_point is None else "point"] += 1
            elif with_point != with_comma and ("." if usual == "comma" else ",") in text:
                doubtful = doubtful or text
    if votes["point"] != votes["comma"]:
        return max(votes, key=votes.__getitem__)
    if doubtful and not votes["point"]:
        raise AmbiguousNumber(doubtful)
    return usual


class AmbiguousNumber(ValueError):
    def __init__(self, text: str) -> None:
        super().__init__(
            f"{shown(text)} may have a decimal mark or a thousands separator; "
            "give the decimal mark with --decimal point or --decimal comma"
        )
        self.text = text


def number_type(delimiter: str | None, mark: DecimalMark | None) -> pa.DataType:
    """What Arrow can read numbers as by itself. It takes any point for a decimal mark."""
    return pa.float64() if mark == "point" or (mark is None and delimiter != ";") else pa.int64()


def as_numbers(cells: Cells, delimiter: str | None, mark: DecimalMark | None) -> Cells:
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if not isinstance(cells, list) and any(test(cells.type) for test in numeric):
        return cells
    texts = without_nulls(as_text(cells))
    with suppress(pa.ArrowInvalid):
        return texts.cast(number_type(delimiter, mark))

    distinct = pc.unique(texts).drop_null()
    spellings = distinct.to_pylist()
    try:
        mark = mark or decimal_mark(spellings, delimiter)
    except AmbiguousNumber as error:
        raise BadCell(pc.index(texts, error.text).as_py(), str(error)) from None
    numbers = []
    for text in spellings:
        if (number := parse_number(text.strip(), mark)) is None:
            other = parse_number(text, "comma" if mark == "point" else "point") is not None
            cause = f"is not a number{f' with a decimal {mark}, as the column has' if other else ''}"
            raise BadCell(pc.index(texts, text).as_py(), f"{shown(text)} {cause}")
        numbers.append(float(number))
    return pa.array(numbers, pa.float64()).take(pc.index_in(texts, distinct))
