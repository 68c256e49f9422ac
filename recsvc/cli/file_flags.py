"""The flags that say how to read a file."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from recsvc.files.options import DateOrder, DecimalMark, DocumentOptions, PurchaseOptions


def _column(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar="NAME", rich_help_panel="Columns, if not recognised ('' for none)")


def _format(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Format")


@dataclass
class _FileFlags:
    encoding: Annotated[str, _format("The files' text encoding, such as cp1252.")] = "utf-8"
    decimal: Annotated[DecimalMark | None, _format("The decimal mark, if the numbers don't show it.")] = None


@dataclass
class PurchaseFlags(_FileFlags):
    date_order: Annotated[DateOrder | None, _format("Day or month first, if the dates don't show it.")] = None
    skip_missing_items: Annotated[bool, _format("Skip rows with no item id.", "--skip-missing-items")] = False
    user_column: Annotated[str | None, _column("Who bought.")] = None
    item_column: Annotated[str | None, _column("What was bought.")] = None
    time_column: Annotated[str | None, _column("When.")] = None
    weight_column: Annotated[str | None, _column("How many; negative for a return.")] = None
    event_column: Annotated[str | None, _column("The order's number.")] = None

    def options(self) -> PurchaseOptions:
        return PurchaseOptions(**asdict(self))


@dataclass
class DocumentFlags(_FileFlags):
    list_separator: Annotated[str | None, _format("For --list-column, if not | or ; or a comma.")] = None
    skip_missing_ids: Annotated[bool, _format("Skip rows with no id.", "--skip-missing-ids")] = False
    id_column: Annotated[str | None, _column("The id.")] = None
    vector_column: Annotated[str | None, _column("The vector.")] = None
    text_columns: Annotated[list[str] | None, _column("The text; several are joined.", "--text-column")] = None
    string_columns: Annotated[list[str] | None, _column("An attribute to keep as text.", "--string-column")] = None
    list_columns: Annotated[list[str] | None, _column("An attribute like red|green.", "--list-column")] = None
    ignored_columns: Annotated[list[str] | None, _column("A column to leave out.", "--ignore-column")] = None

    def options(self, attributes_only: bool) -> DocumentOptions:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return DocumentOptions(**given, attributes_only=attributes_only)
