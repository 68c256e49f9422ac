import numpy as np
import pytest

import recsvc
from tests.command_line import attempt, refusal, run, run_json


def test_an_import_says_what_was_stored_merged_and_skipped():
    summary = run_json("import purchases orders.csv --store new")
    assert [summary[name] for name in ("rows", "stored", "merged", "without_user")] == [8, 6, 1, 1]
    assert summary["columns"]["Customer ID"] == "user id"
    assert "1 skipped: no user" in run("import purchases orders.csv --store other")


def test_a_file_imported_again_counts_nothing_twice(at):
    summary = run_json(f"import purchases orders.csv orders.csv {at}")
    assert (summary["stored"], summary["merged"]) == (0, 14)
    history = run_json(f"history bo {at}")
    assert {entry["item_id"]: entry["weight"] for entry in history} == {"tea": 1, "mug": 1, "pot": 2}


def test_no_reindex_leaves_the_rows_pending():
    run("import documents items.csv --store new --no-reindex")
    documents = run_json("status --store new")["documents"]
    assert (documents["count"], documents["generation"], documents["pending_rows"]) == (6, 0, 6)


def test_a_bare_array_gets_numbered_ids_and_keeps_its_metric():
    np.save("base.npy", np.array([[0, 0], [3, 4], [30, 40]]))
    run("import documents base.npy --metric l2 --store new")
    hits = run_json("similar 0 --store new")
    assert (hits["ids"], hits["scores"]) == (["1", "2"], [-5, -50])
    assert "metric is l2" in refusal("import documents base.npy --metric dot --store new")


def test_a_bad_row_in_the_last_file_leaves_the_store_unchanged(folder, at):
    (folder / "good.csv").write_text("id,vector\nnew,[1 1 1]\n")
    (folder / "bad.csv").write_text("id,vector\nfine,[1 1 1]\nflat,[0 0 0]\n")
    before = run_json(f"status {at}")
    assert "bad.csv, line 3, column 'vector'" in refusal(f"import documents good.csv bad.csv {at}")
    assert run_json(f"status {at}") == before


@pytest.mark.parametrize(
    ("kind", "content"), [("documents", "id,vector\na,[0 0]\n"), ("purchases", "user,item,qty\nu,i,x\n")]
)
def test_a_failed_import_makes_no_store(folder, kind, content):
    (folder / "bad.csv").write_text(content)
    assert "line 2" in refusal(f"import {kind} bad.csv --store new")
    assert not (folder / "new").exists()


def test_replace_deletes_what_the_file_lacks(folder, at):
    (folder / "fewer.csv").write_text((folder / "items.csv").read_text().replace("pot,Pot,[0 1 0.2],Zed,30,S\n", ""))
    assert run_json(f"import documents fewer.csv --replace {at}")["deleted"] == 1
    assert "pot" not in run_json(f"recommend anna {at}")["ids"]


def test_replace_asks_before_it_deletes_a_large_share(folder, shop, monkeypatch):
    (folder / "one.csv").write_text("id,vector\nnew,[1 1 1]\n")
    line = "import documents one.csv --replace --store shop"
    assert "would delete 6 of the 6" in refusal(line)

    with monkeypatch.context() as terminal, (folder / "answer").open("w+") as answer:
        answer.write("n\n")
        answer.seek(0)
        terminal.setattr(answer, "isatty", lambda: True)
        terminal.setattr("sys.stdin", answer)
        assert "Go on?" in refusal(line)
    with recsvc.open(shop) as db:
        assert len(db.document_ids()) == 6
        run(f"{line} --yes")
        assert db.document_ids() == ["new"]


def test_a_price_list_does_not_wipe_the_vectors(folder, at):
    (folder / "prices.csv").write_text("sku,price\nchai,7\n")
    assert "--attributes-only" in refusal(f"import documents prices.csv {at}")
    run(f"import documents prices.csv --attributes-only {at}")
    hits = run_json(f"similar tea -k 1 --with-attributes {at}")
    assert (hits["ids"], hits["attributes"][0]["price"], hits["attributes"][0]["brand"]) == (["chai"], 7, "Acme")


def test_another_metric_is_refused(at):
    assert "cosine" in refusal(f"import documents items.csv --metric dot {at}")


def test_purchases_of_items_that_match_no_document_get_a_note(folder, shop):
    (folder / "numbers.csv").write_text("user,product_id\nanna,1001\n")
    assert "the same ids?" in attempt("import purchases numbers.csv --store shop").err
    assert attempt("import purchases orders.csv --store shop").err == ""


def test_documents_that_match_no_purchased_item_get_a_note(folder):
    (folder / "numbers.csv").write_text("user,product_id\nanna,1001\n")
    run("import purchases numbers.csv --store new")
    assert "the same ids?" in attempt("import documents items.csv --store new").err


def test_a_price_for_an_unknown_document_is_refused_with_its_line(folder, at):
    (folder / "prices.csv").write_text("sku,price\nchai,7\nnew,8\n")
    assert "prices.csv, line 3" in refusal(f"import documents prices.csv --attributes-only {at}")
