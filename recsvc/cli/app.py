"""The tree of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from recsvc.cli.commands import changes, evaluate, exports, imports, maintenance, publish, queries, reindex, status
from recsvc.cli.commands.serve import serve
from recsvc.cli.demo.command import demo
from recsvc.cli.groups import with_option_groups
from recsvc.settings import Configurable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
importing = typer.Typer(no_args_is_help=True, help="Load documents or purchases from files.")
exporting = typer.Typer(no_args_is_help=True, help="Write stored data, or every user's results, to a file.")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.machinery import ExtensionFileLoader
        from importlib.metadata import PackageNotFoundError, version
        from importlib.util import find_spec

        try:
            number = version("recsvc")
        except PackageNotFoundError:
            number = "from source"
        module = find_spec("index.users.join")
        compiled = module is not None and isinstance(module.loader, ExtensionFileLoader)
        print(f"recsvc {number} (index: {'compiled with mypyc' if compiled else 'interpreted, and slow'})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version, and if the index is compiled."
        ),
    ] = False,
) -> None:
    """Similar documents, and recommendations from purchases, out of one folder.

    Example: recsvc demo
    """


def _register(parent: typer.Typer, panel: str | None, *commands: Callable[..., None]) -> None:
    for command in commands:
        parent.command(cls=Configurable, rich_help_panel=panel)(with_option_groups(command))


_register(app, "Run", demo, serve)
_register(app, "Ask", queries.similar, queries.recommend, queries.neighbors, queries.history, status.status)
_register(app, "Data", reindex.reindex, changes.delete, changes.erase_user)
app.add_typer(importing, name="import", rich_help_panel="Data")
app.add_typer(exporting, name="export", rich_help_panel="Data")
_register(
    app, "Upkeep", evaluate.evaluate, maintenance.verify, maintenance.backup, maintenance.restore, publish.publish
)
_register(importing, None, imports.documents, imports.purchases)
_register(
    exporting, None, exports.documents, exports.purchases, exports.deleted, exports.recommendations, exports.neighbors
)
