"""Attributes have no schema, so a misspelt one is no error. These notes point it out."""

import difflib
import json
from collections import Counter
from collections.abc import Callable
from typing import Any, Final

from recsvc.cli.output import note
from recsvc.cli.selection import Selection
from recsvc.model.results import Hits

_SAMPLE: Final = 200
_VALUES_SHOWN: Final = 5
_VALUE_WIDTH: Final = 40


def note_doubtful_attributes(selection: Selection, found_any: bool, ask: Callable[..., Hits]) -> None:
    """`ask` repeats the query without the selection. Its results are a sample that any token may read."""
    names = selection.doubtful_names(found_any)
    if not names or not (sample := ask(k=_SAMPLE, with_attributes=True).attributes):
        return
    known = {name.casefold(): name for attributes in sample for name in attributes}
    for name in names:
        values = [attributes[name] for attributes in sample if name in attributes]
        if not values:
            close = difflib.get_close_matches(name.casefold(), known, 1, cutoff=0.5)
            guess = f" Did you mean {known[close[0]]!r}?" if close else ""
            note(f"None of the first {len(sample):,} results without a filter has the attribute {name!r}.{guess}")
        elif not found_any:
            note(f"{name} has values such as {_commonest(values)}.")


def _commonest(values: list[Any]) -> str:
    """As JSON, which tells the text "38" from the number."""
    counts = Counter(json.dumps(value, ensure_ascii=False)[:_VALUE_WIDTH] for value in values)
    return ", ".join(text for text, _ in counts.most_common(_VALUES_SHOWN))
