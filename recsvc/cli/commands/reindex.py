"""reindex."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from recsvc.cli.output import AsJson, print_json, progress_bar, say, size_text
from recsvc.cli.target import Target
from recsvc.model.results import Half, IndexStatus, Status


def _documents(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Document index (the store keeps these)")


def _users(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="User graph (the store keeps these)")


@dataclass
class DocumentFlags:
    document_recall: Annotated[float | None, _documents("The share of the true nearest that a search finds.")] = None
    alpha: Annotated[float | None, _documents("Pruning: the lower, the more edges go.")] = None
    epsilon: Annotated[float | None, _documents("The distortion that the JL layers allow.")] = None
    jl: Annotated[Literal["auto", "on", "off"] | None, _documents("Which upper layers are projected.")] = None
    degree: Annotated[int | None, _documents("The most links of a node in the bottom layer.")] = None
    ef_construction: Annotated[int | None, _documents("An insertion's candidates; with 0 the build chooses.")] = None
    bits: Annotated[int | None, _documents("Bits per coordinate searched; with 0 the build chooses.")] = None


@dataclass
class UserFlags:
    user_recall: Annotated[float | None, _users("The share of the true neighbours that the graph has.")] = None
    neighbors: Annotated[int | None, _users("The neighbours kept for each user.")] = None
    rho: Annotated[float | None, _users("A fixed filter width; with 0 the build measures one.")] = None
    half_life_days: Annotated[float | None, _users("A purchase this old counts half; 0 for never.")] = None
    item_damping: Annotated[float | None, _users("How much less popular items count in a similarity.")] = None
    recency: Annotated[float | None, _users("How much more a user's latest purchases count.")] = None
    similarity_power: Annotated[float | None, _users("How much more close neighbours count in a vote.")] = None
    length_damping: Annotated[float | None, _users("How much less long histories count in a vote.")] = None
    popularity_damping: Annotated[float | None, _users("How much less popular items count in a vote.")] = None
    exposure_damping: Annotated[float | None, _users("How much less often-recommended items count.")] = None
    companion_boost: Annotated[float | None, _users("How much more items bought with the user's own count.")] = None


def reindex(
    *,
    only: Annotated[Half | None, typer.Option(help="Rebuild just this half.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Build from nothing, even if little has changed.")] = False,
    tune: Annotated[bool, typer.Option("--tune", help="Pick the user graph's settings on held-out purchases.")] = False,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes; by default one per core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Build on this Dask cluster, such as tcp://host:8786.")
    ] = None,
    as_json: AsJson = False,
    target: Target,
    document_flags: DocumentFlags,
    user_flags: UserFlags,
) -> None:
    """Fold the changes so far into the indexes. Interrupted, it leaves the store as it was.

    Example: recsvc reindex --only users --tune --store shop
    """
    given = {"documents": _settings(document_flags), "users": _settings(user_flags)}
    settings = {half: values for half, values in given.items() if values}
    if only and settings.keys() - {only}:
        target.context.fail(f"With --only {only}, the other half's settings can't be changed.")
    if target.store:
        halves = rebuild_store(
            target.store, only=only, full=full, tune=tune, jobs=jobs, settings=settings, scheduler=scheduler
        )
    elif settings or scheduler:
        target.context.fail("Index settings and --scheduler need --store, which is safe beside a running server.")
    else:
        with target.open() as db, progress_bar("Reindexing on the server"):
            db.reindex(only, full=full, tune=tune)
        halves = [only] if only else ["documents", "users"]
    with target.open() as db:
        current = db.status()
    if as_json:
        print_json({"rebuilt": halves, "status": current})
    elif halves:
        print_rebuilt(current, halves)
    else:
        say("Nothing has changed since the last rebuild. --full rebuilds all the same.")


def rebuild_store(store: Path, **options: Any) -> list[Half]:
    from recsvc.rebuild.run import rebuild

    with progress_bar("Indexing") as progress:
        return rebuild(store, progress=progress, **options)


def print_rebuilt(current: Status, halves: Sequence[Half]) -> None:
    for half in halves:
        index: IndexStatus = getattr(current, half)
        recall = "" if index.recall is None else f", measured recall {index.recall:.3f}"
        say(f"Indexed {index.count:,} {half} in {index.build_seconds:.1f} s: {size_text(index.size_bytes)}{recall}.")


def _settings(flags: DocumentFlags | UserFlags) -> dict[str, Any]:
    settings = {}
    for name, value in asdict(flags).items():
        if value is not None:
            unset = value == 0 and name in ("rho", "half_life_days")
            settings["target_recall" if name.endswith("_recall") else name] = None if unset else value
    return settings
