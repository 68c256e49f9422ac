"""The manual's examples run, and its links and limits are true."""

import re
from pathlib import Path

import pytest

from recsvc.model import limits
from tests.command_line import run
from tests.serving import ServerProcess

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_goes_from_files_to_answers(tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("Customer ID,SKU\nanna,mug-1\nben,mug-1\nben,tea-9\nben,saw-2\n")
    Path("products.csv").write_text(
        "sku,description,price\ntea-7,Green tea,6\ntea-9,Black tea,5\nmug-1,Stoneware mug,9\nsaw-2,Hand saw,25\n"
    )
    lines = [line for block in examples("README.md", "sh") for line in block.splitlines() if line.startswith("recsvc ")]
    *commands, serve = (line.removeprefix("recsvc ").partition("#")[0].strip() for line in lines)
    *_, similar, recommended = map(run, commands)
    assert similar.index("tea-7") < similar.index("tea-9") < similar.index("saw-2")
    assert "tea-9" in recommended
    assert "saw-2" not in recommended

    assert serve == "serve --store shop"
    with ServerProcess("shop") as server:
        (program,) = examples("README.md", "python")
        exec(program.replace("127.0.0.1:50051", server.address), {})
    assert capsys.readouterr().out.splitlines()[-1] == "['tea-9', 'mug-1']"


def test_the_api_example_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = examples("docs/api.md", "python")
    assert "assert" in program
    exec(program, {})


def test_every_whole_number_limit_is_stated():
    stated = (ROOT / "docs/api.md").read_text().partition("## Limits")[2]
    for name, limit in vars(limits).items():
        assert not (name.isupper() and isinstance(limit, int)) or re.search(rf" {limit:,} ", stated), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
