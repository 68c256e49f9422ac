import json
from dataclasses import fields

import pytest

import recsvc
from recsvc.cli.commands.reindex import DocumentFlags, UserFlags
from tests.command_line import refusal, run, run_json


def test_status_shows_both_halves(at):
    lines = [line.split() for line in run(f"status {at}").splitlines()]
    assert ["count", "6", "3"] in lines
    assert ["metric", "cosine"] in lines


def test_the_store_keeps_the_settings_of_a_reindex(shop):
    assert "Nothing has changed" in run("reindex --store shop")
    run("reindex --alpha 3 --document-recall 0.99 --neighbors 7 --half-life-days 30 --store shop")
    result = run_json("reindex --half-life-days 0 --store shop")
    documents, users = (result["status"][half]["settings"] for half in ("documents", "users"))
    assert result["rebuilt"] == ["users"]
    assert (documents["alpha"], documents["target_recall"]) == (3, 0.99)
    assert (users["neighbors"], users["half_life_days"]) == (7, None)
    assert "alpha must be" in refusal("reindex --alpha 1 --store shop")


def test_every_index_setting_has_a_flag(shop):
    status = run_json("status --store shop")
    for half, flags in (("documents", DocumentFlags), ("users", UserFlags)):
        names = {"target_recall" if field.name.endswith("_recall") else field.name for field in fields(flags)}
        assert names == set(status[half]["settings"])


def test_reindex_folds_in_what_is_pending(at):
    run(f"delete tent {at}")
    assert "Indexed 5 documents" in run(f"reindex --only documents {at}")
    assert run_json(f"status {at}")["documents"]["pending_rows"] == 0


def test_erasing_a_user_from_a_folder_clears_its_files(folder, shop):
    (folder / "more.csv").write_text("user,item\nsecret-name,tea\n")
    run("import purchases more.csv --store shop")
    run("erase-user secret-name --store shop")
    assert not any(b"secret-name" in file.read_bytes() for file in shop.rglob("*") if file.is_file())


def test_a_backup_restores_and_verifies(shop):
    run("backup copy --store shop")
    run("restore copy --store again")
    assert "6 documents, 3 users" in run("verify --store again")
    assert run("recommend anna --store again") == run("recommend anna --store shop")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_exported_store_fills_an_equal_one(shop, suffix):
    run("delete pot --store shop")
    for kind in ("documents", "purchases", "deleted"):
        run(f"export {kind} {kind}.{suffix} --store shop")
    for kind in ("documents", "purchases"):
        run(f"import {kind} {kind}.{suffix} --store copy")
    run(f"delete --from deleted.{suffix} --store copy")
    with recsvc.open(shop) as first, recsvc.open("copy") as second:
        assert second.get_documents(second.document_ids()) == first.get_documents(first.document_ids())
        assert second.export_purchases().to_pylist() == first.export_purchases().to_pylist()
        assert second.recommend("anna").ids == first.recommend("anna").ids


def test_everyones_lists_are_exported(folder, shop):
    def exported(line, *names):
        run(f"export {line} out.jsonl --force --store shop")
        rows = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
        return sorted(tuple(row[name] for name in names) for row in rows)

    lists = exported("recommendations --where brand=Zed --no-fallback", "user_id", "rank", "item_id", "source")
    assert lists == [("anna", 1, "pot", "neighbors")]
    assert exported("neighbors", "user_id", "neighbor_id") == [("anna", "bo"), ("bo", "anna")]


def test_export_overwrites_only_on_request(folder, shop):
    before = (folder / "orders.csv").read_text()
    assert "--force" in refusal("export purchases orders.csv --store shop")
    assert (folder / "orders.csv").read_text() == before


def test_evaluate_takes_a_test_file(folder, shop):
    (folder / "later.csv").write_text("user,item\nanna,pot\n")
    result = run_json("evaluate --test later.csv -k 1 --report report.html --store shop")
    assert (result["users"], result["recommender"]["recall"]) == (1, 1)
    assert "bought later" in (folder / "report.html").read_text()


def test_a_mistyped_user_is_not_reported_as_erased(at):
    assert run(f"erase-user Anna {at}").startswith("No user has the id 'Anna'")
    assert run_json(f"history anna {at}")


def test_delete_reads_only_the_ids_of_its_file(folder, shop):
    (folder / "gone.csv").write_text('code,price,vector\ntea,"1,000",none\n')
    run("delete --from gone.csv --id-column code --store shop")
    assert run_json("status --store shop")["documents"]["count"] == 5
