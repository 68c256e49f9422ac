"""Times as shops and spreadsheets write them. One without a zone is UTC, wherever it is imported."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files.options import DateOrder
from recsvc.files.sheet import BadCell, Cells, shown
from recsvc.files.values.text import ROWS_TRIED, as_text, without_nulls
from recsvc.model.batches import TEXT, TIME

# What Arrow can read times as by itself.
TIME_TYPES: Final = (pa.int64(), pa.float64(), TIME, pa.timestamp("us"))

_SECOND: Final = 1_000_000
_DAY: Final = 86_400 * _SECOND
# Spreadsheets count days from 1899-12-30. These are 1970-01-01, and the years 1982 to 2064.
_SERIAL_EPOCH: Final = 25_569
_SERIAL_RANGE: Final = (30_000, 60_000)
# Past the year 5138 in one unit, a number is taken for the next smaller unit.
_UNITS: Final = ((1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3))

_MONTHS: Final = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_LAST: Final = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_CLEAR_DATES: Final = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?:[a-z]{3,9},? )?(?P<day>\d\d?)\.?[- ](?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4}|\d\d)",
        r"(?:[a-z]{3,9},? )?(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_CLOCK: Final = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?\s?(?P<half>[ap]m)?"
    r"\s?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>[01]\d):?(?P<zone_minutes>[0-5]\d)?)?"
)


def as_times(cells: Cells, order: DateOrder | None) -> Cells:
    if not isinstance(cells, list):
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return cells.cast(TIME, safe=False)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return _from_numbers(cells)
    texts = without_nulls(as_text(cells))
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), TIME)
    for kind in TIME_TYPES:
        with suppress(pa.ArrowInvalid):
            texts[:ROWS_TRIED].cast(kind)
            return as_times(texts.cast(kind), order)
    return _from_words(texts, order)


def _from_numbers(numbers: Cells) -> Cells:
    if pa.types.is_floating(numbers.type):
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    low, high = pc.min_max(numbers).as_py().values()
    if low is None:
        return pa.nulls(len(numbers), TIME)
    if _SERIAL_RANGE[0] <= low <= high <= _SERIAL_RANGE[1]:
        seconds = pc.round(pc.multiply(pc.subtract(numbers.cast(pa.float64()), _SERIAL_EPOCH), _DAY / _SECOND))
        return _from_numbers(seconds)
    if pa.types.is_integer(numbers.type):
        with suppress(BadCell, pa.ArrowInvalid):
            if 1970_01_01 <= low <= high <= 2099_12_31:
                return _from_words(numbers.cast(TEXT), None)
            if 1970_01_01_000000 <= low <= high <= 2099_12_31_235959:
                return pc.strptime(numbers.cast(TEXT), "%Y%m%d%H%M%S", "us").cast(TIME)
        if max(-low, high) < _UNITS[0][0]:
            return pc.multiply(numbers.cast(pa.int64()), _SECOND).cast(TIME)

    floats = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if (beyond := np.flatnonzero(np.abs(floats) >= _UNITS[-1][0])).size:
        raise BadCell(int(beyond[0]), f"{floats[beyond[0]]} is not a time")
    micros = floats * np.select([np.abs(floats) < limit for limit, _ in _UNITS], [scale for _, scale in _UNITS])
    return pa.array(np.round(micros), from_pandas=True).cast(pa.int64(), safe=False).cast(TIME)


def _from_words(texts: pa.ChunkedArray, order: DateOrder | None) -> Cells:
    """Days and clock times each repeat far more than their pairs do, so each distinct one is parsed once."""
    halves = pa.chunked_array([_halves(chunk) for chunk in texts.chunks], pa.large_binary()).dictionary_encode()
    words = [_tidy(word) for word in halves.chunks[-1].dictionary.to_pylist()]
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in halves.chunks])
    days, clocks = codes[0::2], codes[1::2]
    missing = texts.is_null().to_numpy(zero_copy_only=False)

    def parsed(codes: np.ndarray, parse: Callable[[str], int]) -> np.ndarray:
        micros = np.zeros(len(words), np.int64)
        for code in np.flatnonzero(np.bincount(codes[~missing])):
            try:
                micros[code] = parse(words[code])
            except ValueError as error:
                row = int(np.argmax((codes == code) & ~missing))
                raise BadCell(row, f"{shown(texts[row].as_py())} {error}") from None
        return np.asarray(micros[codes])

    order = order or _evident_order(words)
    micros = parsed(days, lambda word: _day(word, order)) + parsed(clocks, _clock)
    return pa.array(micros, TIME, mask=missing)


def _halves(texts: pa.Array) -> pa.Array:
    """Each text cut in two, without a copy, two bytes before its first colon: its day, then its clock time."""
    _, offsets_buffer, data = texts.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    colons = pc.find_substring(texts, ":").fill_null(-1).to_numpy()
    cuts = np.empty(2 * len(texts) + 1, np.int64)
    cuts[0::2] = offsets
    cuts[1::2] = np.where(colons < 2, offsets[1:], offsets[:-1] + colons - 2)
    return pa.Array.from_buffers(pa.large_binary(), 2 * len(texts), [None, pa.py_buffer(cuts), data])


def _tidy(half: bytes) -> str:
    """Without what stood between day and clock time."""
    return re.sub(r"^t(?=\d)|(?<=\d)t$", "", half.decode(errors="replace").lower().strip(" ,"))


def _evident_order(words: list[str]) -> DateOrder | None:
    """That of the first date which can be read in only one way."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, words)):
        if (int(match[1]) > 12) != (int(match[3]) > 12):
            return "dmy" if int(match[1]) > 12 else "mdy"
    return None


def _day(word: str, order: DateOrder | None) -> int:
    if match := _YEAR_LAST.fullmatch(word):
        first, separator, second, year = match.groups()
        # Where dots are used, the day comes first.
        if order is None and separator != "." and int(first) != int(second) and max(int(first), int(second)) <= 12:
            raise ValueError("is ambiguous: day and month could be swapped. Give --date-order dmy or --date-order mdy")
        day, month = (second, first) if order == "mdy" else (first, second)
    elif match := next(filter(None, (pattern.fullmatch(word) for pattern in _CLEAR_DATES)), None):
        year, month, day = match.group("year", "month", "day")
    else:
        raise ValueError("is not a time that can be read; write it like 2026-12-31 or 2026-12-31 23:59:00+01:00")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return (date(century + int(year), number, int(day)) - date(1970, 1, 1)).days * _DAY
    except ValueError:
        reading = f" with the {'month' if order == 'mdy' else 'day'} first" if match.re is _YEAR_LAST else ""
        raise ValueError(f"is not a valid date{reading}") from None


def _clock(word: str) -> int:
    if not word:
        return 0
    match = _CLOCK.fullmatch(word)
    if not match or int(match["hour"]) > (12 if match["half"] else 23):
        raise ValueError("has a time of day that can't be read; write it like 23:59:00, 11:59 PM or 23:59+01:00")
    hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(match["hour"])
    zone = int(match["zone_hours"] or 0) * 60 + int(match["zone_minutes"] or 0)
    minutes = hour * 60 + int(match["minute"]) - (-zone if match["sign"] == "-" else zone)
    return (minutes * 60 + int(match["second"] or 0)) * _SECOND + int((match["fraction"] or "").ljust(6, "0")[:6])
