"""status."""

from datetime import UTC, datetime, timedelta

from recsvc.cli.output import AsJson, print_json, print_table, size_text
from recsvc.cli.target import Target
from recsvc.model.results import IndexStatus, Status


def status(*, as_json: AsJson = False, target: Target) -> None:
    """Show counts, sizes, index age, measured recall and pending changes.

    Example: recsvc status --store shop
    """
    with target.open() as db:
        current = db.status()
    if as_json:
        print_json(current)
    else:
        _print_status(current)


def _print_status(current: Status) -> None:
    documents, users = _facts(current.documents), _facts(current.users)
    print_table(("", "documents", "users"), [(name, documents[name], users[name]) for name in documents])
    print()
    rows = {
        "metric": current.metric,
        "dimension": current.dimension,
        "text model": current.text_model,
        "purchases indexed": current.purchases,
        "items bought": current.items,
        "erasures pending": current.pending_erasures,
        "rebuilding": current.rebuilding,
        "last rebuild failed": current.rebuild_error,
        "replica lag (s)": current.replica_lag_seconds,
        "document settings": _pairs(current.documents.settings),
        "document index": _pairs(current.documents.details),
        **{f"layer {level}": _pairs(layer) for level, layer in enumerate(current.documents.details.get("layers", ()))},
        "user settings": _pairs(current.users.settings),
        "user graph": _pairs(current.users.details),
    }
    print_table(None, [(name, value) for name, value in rows.items() if value not in (None, "")])


def _facts(half: IndexStatus) -> dict[str, object]:
    return {
        "count": half.count,
        "size": size_text(half.size_bytes),
        "generation": half.generation,
        "index age": _age(half.built_at) if half.built_at else "never built",
        "build time": f"{half.build_seconds:.1f} s" if half.built_at else None,
        "measured recall": None if half.recall is None else f"{half.recall:.3f}",
        "rows pending": half.pending_rows,
    }


def _age(built_at: datetime) -> str:
    return str(timedelta(seconds=max(0, int((datetime.now(UTC) - built_at).total_seconds()))))


def _pairs(values: dict[str, object]) -> str:
    """What is nested is left to --json."""
    shown = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in values.items()}
    return "  ".join(f"{name}={value}" for name, value in shown.items() if isinstance(value, str | int))
