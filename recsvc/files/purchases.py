"""Purchase files to one batch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from recsvc.errors import InvalidArgument, InvalidRow
from recsvc.files import columns
from recsvc.files.options import Progress, PurchaseOptions, no_progress
from recsvc.files.readers import read_sheet
from recsvc.files.readers.source import Request
from recsvc.files.sheet import Sheet
from recsvc.files.values.ids import ids_in
from recsvc.files.values.numbers import as_numbers, number_type
from recsvc.files.values.times import TIME_TYPES, as_times
from recsvc.model.batches import TIME, purchase_batch

_ROLES: Final = (columns.USER, columns.ITEM, columns.TIME, columns.WEIGHT, columns.EVENT)


@dataclass
class Purchases:
    """What the files hold, checked and ready to store."""

    batch: pa.Table = None
    rows: int = 0
    without_user: int = 0
    without_item: int = 0
    # Rows merged because files overlap. The store merges the others.
    merged: int = 0
    # What each column of the files was taken for.
    columns: dict[str, str] = field(default_factory=dict)


def read_purchases(paths: Sequence[Path], options: PurchaseOptions, progress: Progress = no_progress) -> Purchases:
    request = _request(options, progress)
    purchases = Purchases()
    batches = [_batch_of(read_sheet(path, request), options, purchases) for path in paths]
    if len(batches) == 1:
        purchases.batch = batches[0]
    else:
        # This loads Numba, which a single file has no need of.
        from recsvc.files.overlap import later_files_win

        count = sum(map(len, batches))
        purchases.batch = later_files_win(batches)
        purchases.merged = count - len(purchases.batch)
    return purchases


def _request(options: PurchaseOptions, progress: Progress) -> Request:
    given = (options.user_column, options.item_column, options.time_column, options.weight_column, options.event_column)
    is_user, is_item, is_time, is_weight, is_event = (
        columns.recogniser([role], [name]) for role, name in zip(_ROLES, given, strict=True)
    )

    def plain_types(name: str, delimiter: str) -> Sequence[pa.DataType]:
        if is_user(name) or is_item(name) or is_event(name) or is_time(name) == is_weight(name):
            return ()
        return TIME_TYPES if is_time(name) else [number_type(delimiter, options.decimal)]

    return Request(columns.recogniser(_ROLES, given), False, options.encoding, progress, plain_types)


def _batch_of(sheet: Sheet, options: PurchaseOptions, tally: Purchases) -> pa.Table:
    user = columns.require(sheet, columns.USER, options.user_column)
    item = columns.require(sheet, columns.ITEM, options.item_column)
    time = columns.find(sheet, columns.TIME, options.time_column)
    weight = columns.find(sheet, columns.WEIGHT, options.weight_column)
    event = columns.find(sheet, columns.EVENT, options.event_column)
    names = {"user_id": user, "item_id": item, "timestamp": time, "weight": weight, "event_id": event}
    meanings = {name: role.meaning for name, role in zip(names.values(), _ROLES, strict=True)}
    tally.columns |= {name: meanings.get(name, "not used") for name in sheet.names}
    tally.rows += sheet.count

    with ThreadPoolExecutor(2) as both:
        sheet.columns[user], sheet.columns[item] = both.map(partial(ids_in, sheet), (user, item))
    _drop_incomplete_rows(sheet, user, item, options, tally)
    try:
        times = sheet.convert(time, as_times, options.date_order) if time else pa.nulls(sheet.count, TIME)
        weights = sheet.convert(weight, as_numbers, sheet.delimiter, options.decimal) if weight else None
        events = ids_in(sheet, event) if event else None
        return purchase_batch(sheet.columns[user], sheet.columns[item], times, weights, events)
    except InvalidRow as error:
        raise sheet.error(error.row, names[error.field], error.cause) from None


def _drop_incomplete_rows(sheet: Sheet, user: str, item: str, options: PurchaseOptions, tally: Purchases) -> None:
    if guests := sheet.columns[user].null_count:
        if guests == sheet.count:
            raise InvalidArgument(f"{sheet.path}: the column {user!r} is empty; name the users' with --user-column")
        tally.without_user += guests
        sheet.drop(sheet.columns[user].is_null())
    if itemless := sheet.columns[item].null_count:
        missing = sheet.columns[item].is_null()
        if not options.skip_missing_items:
            cause = f"the item id is missing (rows without one: {itemless:,}); --skip-missing-items leaves them out"
            raise sheet.error(pc.index(missing, True).as_py(), item, cause)
        tally.without_item += itemless
        sheet.drop(missing)
