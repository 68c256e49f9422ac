import json
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from recsvc.settings import Configurable

app = typer.Typer(rich_markup_mode=None)


@app.command(cls=Configurable)
def show(
    store: Annotated[str, typer.Option()],
    count: Annotated[int, typer.Option("--max-count", "-k")] = 10,
    full: bool = False,
    tag: list[str] | None = None,
):
    print(json.dumps([store, count, full, tag]))


@app.command(cls=Configurable)
def other(workers: int = 1):
    print(workers)


def run(tmp_path, toml, *arguments, **environment):
    path = tmp_path / "recsvc.toml"
    path.write_text(toml)
    return CliRunner().invoke(app, ["show", *arguments], env={"RECSVC_CONFIG": str(path), **environment})


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    toml = 'store = "file"\nmax-count = 3\nfull = true\ntag = "a b"\nworkers = 2'
    assert json.loads(run(tmp_path, toml).output) == ["file", 3, True, ["a b"]]
    variables = {"RECSVC_STORE": "variable", "RECSVC_MAX_COUNT": "4", "RECSVC_FULL": "false"}
    assert json.loads(run(tmp_path, toml, **variables).output) == ["variable", 4, False, ["a b"]]
    assert json.loads(run(tmp_path, toml, "-k", "5", **variables).output) == ["variable", 5, False, ["a b"]]


def test_a_file_saved_with_a_byte_order_mark_is_read(tmp_path):
    assert json.loads(run(tmp_path, '\ufeffstore = "a"\r\n').output)[0] == "a"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('stor = "a"', "did you mean 'store'"),
        ('[show]\nstore = "a"', "section [show]"),
        ("store = a", "line 1"),
        ('store = "a"\nmax_count = 1.5', "--max-count"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, toml, cause):
    result = run(tmp_path, toml)
    assert result.exit_code == 2
    assert cause in result.output
