"""similar, recommend, neighbors and history."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import typer

from recsvc.cli.hints import note_doubtful_attributes
from recsvc.cli.hits import print_hits
from recsvc.cli.output import AsJson, note, print_json, print_table
from recsvc.cli.selection import Count, Selection
from recsvc.cli.target import Target

User = Annotated[str, typer.Argument(metavar="USER", help="The user's id.", show_default=False)]
AllowRepeats = Annotated[bool, typer.Option("--allow-repeats", help="Also recommend what was bought before.")]
Fallback = Annotated[bool, typer.Option(help="Fill a short list with similar, then popular items.")]


@dataclass
class Listing:
    page_token: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Continue from the next_page_token that --json gave.")
    ] = None
    with_attributes: Annotated[bool, typer.Option("--with-attributes", help="Show each result's attributes.")] = False
    with_text: Annotated[bool, typer.Option("--with-text", help="Put each result's text in the JSON too.")] = False
    as_json: AsJson = False

    def arguments(self) -> dict[str, Any]:
        with_text = self.with_text or not self.as_json
        return {"page_token": self.page_token, "with_attributes": self.with_attributes, "with_text": with_text}


def similar(
    *,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="One document, or several recently viewed ones.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Search by this text.")] = None,
    vector: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="Search by a vector, such as 0.1,0.7,0.")
    ] = None,
    selection: Selection,
    min_score: Annotated[float | None, typer.Option(help="Leave out results that score less.")] = None,
    ef: Annotated[int | None, typer.Option(help="The search's width, in place of the measured one.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with every document.")] = False,
    listing: Listing,
    target: Target,
) -> None:
    """Find the documents most like a document, a text or a vector.

    Example: recsvc similar --text "green tea" --where "price<20" --store shop
    """
    if [bool(ids), text is not None, vector is not None].count(True) != 1:
        target.context.fail("Give one of: document ids, --text or --vector.")
    numbers = None if vector is None else _numbers(vector)
    options = selection.arguments() | listing.arguments()
    with target.open() as db:
        ask = partial(db.similar, numbers, ids or (), text)
        hits = ask(ef=ef, exact=exact, min_score=min_score, **options)
        print_hits(hits, listing.as_json)
        note_doubtful_attributes(selection, bool(hits.ids), ask)


def _numbers(vector: str) -> list[float]:
    try:
        return [float(word) for word in vector.strip("[] ").replace(",", " ").split()]
    except ValueError:
        raise typer.BadParameter("not a list of numbers, such as 0.1,0.7,0", param_hint="--vector") from None


def recommend(
    *,
    user: Annotated[str | None, typer.Argument(metavar="USER", help="The user's id.")] = None,
    basket: Annotated[list[str] | None, typer.Option(metavar="ID", help="An item in the basket. Repeatable.")] = None,
    selection: Selection,
    allow_repeats: AllowRepeats = False,
    fallback: Fallback = True,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each item is recommended.")] = False,
    listing: Listing,
    target: Target,
) -> None:
    """Recommend items for a user, a basket or both.

    Example: recsvc recommend anna --where category=tea --explain --store shop
    """
    if user is None and not basket:
        target.context.fail("Give a user's id, --basket or both.")
    options = selection.arguments() | listing.arguments()
    with target.open() as db:
        ask = partial(db.recommend, user, basket or ())
        hits = ask(allow_repeats=allow_repeats, fallback=fallback, explain=explain, **options)
        print_hits(hits, listing.as_json)
        note_doubtful_attributes(selection, bool(hits.ids), ask)
    if set(hits.sources or ()) == {"popular"} and not listing.page_token:
        note("These are only the popular items. If you expected more, check the ids, which are case-sensitive.")


def neighbors(*, user: User, k: Count = 10, as_json: AsJson = False, target: Target) -> None:
    """List the users whose purchases are most like a user's.

    Example: recsvc neighbors anna -k 5 --store shop
    """
    with target.open() as db:
        print_hits(db.neighbors(user, k), as_json)


def history(*, user: User, as_json: AsJson = False, target: Target) -> None:
    """List what a user has bought and not returned, latest first.

    Example: recsvc history anna --store shop
    """
    with target.open() as db:
        entries = db.get_user(user)
    if as_json:
        print_json(entries)
    else:
        rows = [(entry.item_id, entry.weight, entry.time) for entry in entries]
        print_table(("item", "weight", "last bought"), rows, right=("weight",))
