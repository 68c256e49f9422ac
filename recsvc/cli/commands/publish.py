"""publish."""

from typing import Annotated

import typer

from recsvc.cli.output import AsJson, print_json, progress_bar, say
from recsvc.cli.target import Store


def publish(
    *,
    url: Annotated[str, typer.Argument(help="A folder, or a URL like s3://bucket/shop.", show_default=False)],
    store: Store,
    as_json: AsJson = False,
) -> None:
    """Publish a store for replicas to follow, once. `serve --publish` does so all the time.

    Example: recsvc publish s3://bucket/shop --store shop
    """
    from recsvc.cluster import publishing

    with progress_bar("Publishing"):
        place = publishing.publish(store, url)
    if as_json:
        print_json({"published": str(place)})
    else:
        say(f"Published {store} to {place}.")
