"""The command as a process."""

import gzip
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import typer

import index.users.join
import recsvc
from recsvc.cli.app import app
from tests.command_line import run, run_json
from tests.serving import serve_in_process

ROOT = Path(recsvc.__file__).parent.parent


def start(*arguments, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


COMMANDS = {" ".join(path): command for path, command in commands(typer.main.get_command(app))}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_with_real_flags(name):
    assert f"Example: recsvc {name}" in run(f"{name} --help")
    example = shlex.split(re.search(r"Example: (.*)", COMMANDS[name].help)[1])
    flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
    assert {word for word in example if word.startswith("-")} <= flags


def test_the_version_says_whether_the_index_is_compiled():
    assert ("compiled with mypyc" in run("--version")) == (not index.users.join.__file__.endswith(".py"))


def imported_by(*arguments):
    lines = start("-X", "importtime", "-m", "recsvc", *arguments).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_remote_commands_import_nothing_heavy(shop):
    heavy = {"numba", "pyarrow", "lmdb", "matplotlib", "onnxruntime"}
    assert not imported_by("--help") & {*heavy, "numpy", "grpc"}
    with recsvc.open(shop) as engine, serve_in_process(engine) as address:
        modules = imported_by("recommend", "anna", "--server", address)
    assert "grpc" in modules
    assert not modules & heavy


def test_the_demo_gets_both_answers_from_a_real_server(folder):
    done = start("-m", "recsvc", "demo", RECSVC_TOKEN_FILE="missing", TMPDIR=str(folder))
    similar, recommended = done.stdout.split("RecommendItems")
    assert "made-up" in similar
    assert re.search(r"1 +\w+-\w+-grinder", similar)
    assert re.search(r"1 +\S+ +\S+ +neighbors +\d+ neighbours; through", recommended)
    assert done.stderr == ""
    assert not list(folder.glob("recsvc-demo-*"))


def test_ctrl_c_on_a_terminal_ends_an_import_quietly_and_changes_nothing(folder, shop):
    # A million gzip members take seconds to read, and no time to make.
    (folder / "long.csv.gz").write_bytes(gzip.compress(b"user,item\n") + gzip.compress(b"u,i\n" * 40) * 1_000_000)
    before = run_json("status --store shop")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "recsvc", "import", "purchases", "long.csv.gz", "--store", "shop"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=environment, stderr=terminal, preexec_fn=heed) as process:
        os.close(terminal)
        shown = b""
        while b"Reading long.csv.gz" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert run_json("status --store shop") == before
