"""Runs `recsvc` in the test's own process, which spares each command the start of Python and Numba."""

import io
import json
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from recsvc.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def attempt(line):
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.object(sys, "argv", ["recsvc", *shlex.split(line)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            return Outcome(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("main returned without an exit code")


def run(line):
    outcome = attempt(line)
    assert outcome.code == 0, outcome.err
    return outcome.out


def run_json(line):
    return json.loads(run(f"{line} --json"))


def refusal(line):
    """The message of a command that must fail."""
    outcome = attempt(line)
    assert outcome.code in (1, 2)
    assert "Traceback" not in outcome.err
    return " ".join(outcome.err.replace("│", " ").split())
