"""How a ranked list is printed."""

import dataclasses
import json
from typing import Final

from recsvc.cli.output import note, print_json, print_table
from recsvc.model.results import Hits, Reason

_TEXT_WIDTH: Final = 70


def print_hits(hits: Hits, as_json: bool = False) -> None:
    if as_json:
        print_json({name: value for name, value in dataclasses.asdict(hits).items() if value is not None})
        return
    if hits.missing_ids:
        note(f"Skipped, for lack of a document with a vector: {', '.join(hits.missing_ids)}")
    if not hits.ids:
        note("No results.")
        return
    columns: dict[str, list[object] | None] = {
        "#": list(range(1, len(hits) + 1)),
        "id": list(hits.ids),
        "score": [f"{score:.4f}" for score in hits.scores],
        "source": list(hits.sources) if hits.sources else None,
        "text": [_shortened(text or "") for text in hits.texts] if hits.texts and any(hits.texts) else None,
        "attributes": [json.dumps(one, ensure_ascii=False) for one in hits.attributes] if hits.attributes else None,
        "why": [_why(reason) for reason in hits.reasons] if hits.reasons else None,
    }
    shown = {name: cells for name, cells in columns.items() if cells is not None}
    print_table(list(shown), zip(*shown.values(), strict=True), right=("#", "score"))


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _TEXT_WIDTH else f"{line[: _TEXT_WIDTH - 3]}..."


def _why(reason: Reason) -> str:
    parts = [f"{reason.neighbors:,} neighbour{'s' * (reason.neighbors > 1)}"] if reason.neighbors else []
    return "; ".join([*parts, f"through {', '.join(reason.because_of)}"] if reason.because_of else parts)
