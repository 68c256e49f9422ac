"""Keeps text from running as a formula when an exported CSV file is opened, and undoes that on import."""

from typing import Final

import pyarrow.compute as pc

from recsvc.files.sheet import Cells

# A file with exactly one of these headers is an export, whose cells are read back as they were written.
EXPORT_HEADERS: Final = (
    '"id"',
    '"id","text","attributes","vector"',
    '"user_id","item_id","timestamp","weight","event_id"',
)

# Text that already has the apostrophe gets one more, or import couldn't tell the two apart.
_FORMULA_START: Final = r"'*(?:[\t\r\n]|\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"


def guarded(texts: Cells) -> Cells:
    return pc.replace_substring_regex(texts, f"^({_FORMULA_START})", r"'\1")


def unguarded(texts: Cells) -> Cells:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA_START})", r"\1")
