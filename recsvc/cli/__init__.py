"""The `recsvc` command. Its modules import what is heavy only inside a command, so that it starts quickly."""

import io
import os
import sys

from recsvc.errors import Error
from recsvc.overheads import cut_overheads


def main() -> None:
    """Exits with 1 for an error, 2 for wrong usage and 130 for Ctrl-C."""
    cut_overheads()
    from recsvc.cli.app import app
    from recsvc.cli.output import print_error

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        app(prog_name="recsvc")
    except (Error, OSError) as error:
        print_error(str(error))
        sys.exit(1)
