"""Which column holds what."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final

from recsvc.errors import InvalidArgument
from recsvc.files.sheet import Sheet, shown

_MOST_NAMES_LISTED: Final = 60


@dataclass(frozen=True)
class Role:
    meaning: str
    flag: str
    # Groups of usual names, as `plain` spells them. An earlier group wins; two names of one group are ambiguous.
    usual: tuple[str, ...]


_ITEM_NAMES: Final = (
    "productid sku stockcode productcode itemcode articleid asin productsku itemsku lineitemsku variantsku "
    "itemno itemnumber productno productnumber articleno articlenumber movieid bookid"
)
USER: Final = Role(
    "user id",
    "--user-column",
    (
        "userid",
        "customerid clientid buyerid shopperid memberid visitorid householdid reviewerid custid uid "
        "customerno customernumber",
        "user customer client buyer username",
        "email customeremail emailaddress",
        "billingemail emailbilling",
    ),
)
ITEM: Final = Role("item id", "--item-column", ("itemid", _ITEM_NAMES, "item product article documentid docid"))
TIME: Final = Role(
    "time",
    "--time-column",
    (
        "timestamp",
        "datetime orderdate invoicedate purchasedate transactiondate ordertime purchasetime eventtime "
        "purchasedat orderedat ordertimestamp transactiontimestamp unixtime ts",
        "createdat",
        "date",
        "datecreated createddate createdon created dateadded saledate",
        "time",
    ),
)
# Beside a quantity, a column named weight is the parcel's.
WEIGHT: Final = Role(
    "weight",
    "--weight-column",
    (
        "quantity qty lineitemquantity",
        "productqty productquantity itemquantity orderquantity quantityordered qtyordered quantitypurchased "
        "quantityrefund",
        "units count",
        "weight",
    ),
)
EVENT: Final = Role(
    "event id",
    "--event-column",
    (
        "eventid",
        "orderid",
        "orderno ordernumber order",
        "invoiceno invoiceid invoicenumber invoice transactionid basketid receiptid",
    ),
)
DOCUMENT: Final = Role("id", "--id-column", ("id", "itemid documentid docid", _ITEM_NAMES, "item product article"))
VECTOR: Final = Role("vector", "--vector-column", ("vector", "embedding embeddings"))
TEXT: Final = Role("text", "--text-column", ("text",))
TITLE: Final = Role("title", "--text-column", ("title", "productname producttitle itemname", "name"))
TEASER: Final = Role("short description", "--text-column", ("shortdescription",))
DESCRIPTION: Final = Role(
    "description",
    "--text-column",
    (
        "description",
        "productdescription itemdescription longdescription descriptionhtml bodyhtml",
        "content",
        "body",
        "abstract",
        "summary",
    ),
)


def plain(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def recogniser(roles: Iterable[Role], given: Iterable[str | None]) -> Callable[[str], bool]:
    """Tells the names that one of the roles may have, or that the user gave."""
    known = {name for role in roles for group in role.usual for name in group.split()}
    known |= {plain(name) for name in given if name}
    return lambda name: plain(name) in known


def find(sheet: Sheet, role: Role, given: str | None) -> str | None:
    if given is not None:
        return named(sheet, given, role.flag) if given else None
    for group in role.usual:
        matches = [name for name in sheet.names if plain(name) in group.split()]
        if len(matches) > 1:
            raise InvalidArgument(
                f"{sheet.path}: the {role.meaning} could be {' or '.join(map(repr, matches))}; choose with {role.flag}"
            )
        if matches:
            return matches[0]
    return None


def require(sheet: Sheet, role: Role, given: str | None) -> str:
    if (name := find(sheet, role, given)) is None:
        # Naming a column of a file that has no header would lose its first row.
        header = "If that is a row of data, add a header line above it. Otherwise name" if sheet.delimiter else "Name"
        raise InvalidArgument(
            f"{sheet.path}: no column looks like the {role.meaning}. {_listing(sheet)} {header} one with {role.flag}"
        )
    return name


def named(sheet: Sheet, given: str, flag: str) -> str:
    """The column that a flag names: exactly, or else in any spelling."""
    matches = [name for name in sheet.names if name == given] or [
        name for name in sheet.names if plain(name) == plain(given)
    ]
    if len(matches) != 1:
        problem = "several columns are" if matches else "no column is"
        raise InvalidArgument(f"{sheet.path}: {problem} named {given!r} ({flag}). {_listing(sheet)}")
    return matches[0]


def _listing(sheet: Sheet) -> str:
    names = [shown(name) for name in sheet.names[:_MOST_NAMES_LISTED]]
    return f"The columns are {', '.join(names)}{', ...' if len(sheet.names) > len(names) else '.'}"
