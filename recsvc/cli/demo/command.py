"""Runs the demo against a real server in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import recsvc
from recsvc.cli.hits import print_hits
from recsvc.cli.output import progress_bar, say


def demo() -> None:
    """Index a made-up shop, serve it on this machine, and make both calls over gRPC.

    Example: recsvc demo
    """
    from recsvc.cli.demo import shop

    with tempfile.TemporaryDirectory(prefix="recsvc-demo-") as folder:
        store = Path(folder, "shop")
        with progress_bar("Indexing a made-up shop"), recsvc.open(store) as local:
            shop.stock(local)
            local.reindex()
            status = local.status()
        say(
            f"A made-up shop: {status.documents.count:,} products, and {status.purchases:,} purchases "
            f"by {status.users.count:,} customers."
        )
        with _serving(store) as address, recsvc.connect(address) as db:
            say(f"A gRPC server is answering on {address}.")
            print()
            say(f"SimilarDocuments: what is like {shop.VIEWED}?")
            print_hits(db.similar(ids=[shop.VIEWED], k=5, with_attributes=True))
            print()
            bought = ", ".join(entry.item_id for entry in db.get_user(shop.CUSTOMER))
            say(f"RecommendItems: what else, under 50, for {shop.CUSTOMER}? She bought {bought}.")
            print_hits(db.recommend(shop.CUSTOMER, k=5, filter={"price": {"lt": 50}}, explain=True))
    print()
    say("The server has stopped and the shop is gone. For your own files, see: recsvc import --help")


@contextmanager
def _serving(store: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "recsvc", "serve", f"--store={store}", "--listen=127.0.0.1:0", "--workers=1"]
    # Settings meant for a real server, such as its tokens or where it publishes, must not reach this one.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RECSVC_")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            with progress_bar("Starting the server"):
                address = _address_when_ready(server)
            yield address
        finally:
            server.terminate()
            server.communicate()


def _address_when_ready(server: "subprocess.Popen[str]") -> str:
    line = ""
    for line in server.stderr or ():
        if line.startswith("{") and (entry := json.loads(line)).get("event") == "ready":
            return str(entry["address"])
    raise recsvc.Unavailable(f"the demo's server did not start: {line.strip()}")
