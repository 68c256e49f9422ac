import os
import shutil

import pytest
from structlog.testing import capture_logs

import recsvc
from tests.command_line import run
from tests.serving import serve_in_process

ITEMS = """sku,name,vector,brand,price,size
tea,Green tea,[1 0 0],Acme,4,38
chai,Spiced tea,[1 0.1 0],Acme,6,XL
mate,Mate,[1 0.3 0],Zed,25,XL
mug,Mug,[0 1 0],Zed,9,38
pot,Pot,[0 1 0.2],Zed,30,S
tent,Tent,[0 0 1],Nord,200,S
"""
ORDERS = """Order ID,Customer ID,SKU,Order Date,Quantity
1,anna,tea,2026-01-01,1
1,anna,mug,2026-01-01,2
2,bo,tea,2026-01-02,1
2,bo,mug,2026-01-02,1
2,bo,pot,2026-01-02,1
2,bo,pot,2026-01-02,1
3,cy,tent,2026-01-03,1
4,,tea,2026-01-04,1
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test runs in a folder of its own, which holds items.csv and orders.csv."""
    for name in os.environ:
        if name.startswith("RECSVC_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.csv").write_text(ITEMS)
    (tmp_path / "orders.csv").write_text(ORDERS)
    return tmp_path


@pytest.fixture(scope="session")
def _built_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    for kind, content in (("documents", ITEMS), ("purchases", ORDERS)):
        (folder / "file.csv").write_text(content)
        run(f"import {kind} {folder}/file.csv --store {folder}/shop")
    return folder / "shop"


@pytest.fixture
def shop(folder, _built_shop):
    """The store `shop`, with both files imported."""
    return shutil.copytree(_built_shop, folder / "shop")


@pytest.fixture(params=["store", "server"])
def at(request, shop):
    """The flag that reaches the shop: as a folder, and through a server."""
    if request.param == "store":
        yield "--store shop"
    else:
        # The server would log into the output of the command.
        with capture_logs(), recsvc.open(shop) as engine, serve_in_process(engine) as address:
            yield f"--server {address}"
