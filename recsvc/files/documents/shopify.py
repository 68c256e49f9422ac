"""Shopify's product export has a row per variant and per further image. Only a product's first row describes it."""

import re
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files.columns import plain
from recsvc.files.sheet import Sheet

_OF_THE_PRODUCT: Final = re.compile(
    r"title|bodyhtml|description|vendor|productcategory|type|tags|published.*|status|giftcard|option\dname|seo.+"
    r"|imagesrc|productimageurl|.*productmetafields.*"
)


def tidy(sheet: Sheet) -> None:
    """Leaves one whole row per variant. Any other table stays as it is."""
    names = {plain(name): name for name in sheet.names}
    handle = names.get("handle") or names.get("urlhandle")
    if not sheet.delimiter or not handle or "option1value" not in names:
        return
    cells = sheet.columns
    first_rows = pc.index_in(cells[handle], cells[handle], skip_nulls=True)
    is_image = pc.not_equal(first_rows, pa.array(np.arange(sheet.count))).fill_null(False)
    for key, name in names.items():
        if _OF_THE_PRODUCT.fullmatch(key):
            cells[name] = pc.coalesce(cells[name], cells[name].take(first_rows))
        if key in ("option1value", "variantsku", "sku"):
            is_image = pc.and_(is_image, cells[name].is_null())
        if key in ("variantsku", "sku", "variantbarcode", "barcode"):
            # The apostrophe keeps a spreadsheet from taking the code for a number. The order export has none.
            cells[name] = pc.replace_substring_regex(cells[name], r"^'(\d)", r"\1")
    sheet.drop(is_image)
