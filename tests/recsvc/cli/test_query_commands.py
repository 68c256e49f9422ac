import pytest

import recsvc
from tests.command_line import attempt, refusal, run, run_json


def test_similar_takes_an_id_or_a_vector(at):
    assert run_json(f"similar tea -k 2 {at}")["ids"] == ["chai", "mate"]
    assert run_json(f"similar --vector '[0 0, 2]' --k 1 --exact {at}")["ids"] == ["tent"]
    assert run(f"similar tea -k 1 {at}").splitlines()[-1].split() == ["1", "chai", "0.9950", "Spiced", "tea"]


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--where brand=Acme", {"tea", "chai"}),
        ("--where 'brand=Acme|Nord' --where 'price >= 6'", {"chai", "tent"}),
        ("--where brand!=Zed --exclude tea", {"chai", "tent"}),
        ("--where size=38", {"tea", "mug"}),
        ("--where price=25", {"mate"}),
        ("""--filter '{"price": {"lt": 9}}' --where size=XL""", {"chai"}),
        ("--max-per brand=1", {"tea", "mate", "tent"}),
        ("--min-score 0.99", {"tea", "chai"}),
    ],
)
def test_flags_narrow_the_list(shop, flags, ids):
    assert set(run_json(f"similar --vector 1,0,0 {flags} --store shop")["ids"]) == ids


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("similar tea --where 'Price<20'", "Did you mean 'price'?"),
        ("similar tea --where brnd!=Acme", "Did you mean 'brand'?"),
        ("recommend anna --max-per Brand=1", "Did you mean 'brand'?"),
        ("similar tea --where brand=acme", 'brand has values such as "Zed", "Acme", "Nord"'),
        ("recommend Anna", "only the popular items"),
        ("delete Tea", "No document had the id 'Tea'"),
    ],
)
def test_a_slip_that_is_no_error_gets_a_note(at, line, note):
    outcome = attempt(f"{line} {at}")
    assert outcome.code == 0
    assert note in outcome.err


def test_a_right_query_gets_no_note(shop):
    assert attempt("recommend anna --where brand!=Nord --where 'price<50' --max-per size=1 --store shop").err == ""


def test_a_path_may_start_at_home(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop.parent))
    assert run_json("status --store=~/shop")["documents"]["count"] == 6


def test_pages_follow_each_other(at):
    token = run_json(f"similar tea -k 1 {at}")["next_page_token"]
    page = run_json(f"similar tea -k 1 --page-token={token} --with-attributes --with-text {at}")
    assert (page["ids"], page["texts"], page["attributes"][0]["price"]) == (["mate"], ["Mate"], 25)


def test_recommend_serves_users_and_baskets(at):
    hits = run_json(f"recommend anna --no-fallback --explain {at}")
    assert (hits["ids"], hits["sources"], hits["reasons"][0]["neighbors"]) == (["pot"], ["neighbors"], 1)
    assert set(run_json(f"recommend --basket pot --no-fallback {at}")["ids"]) == {"tea", "mug"}
    assert "tea" in run_json(f"recommend anna --allow-repeats {at}")["ids"]
    assert run_json(f"neighbors anna {at}")["ids"] == ["bo"]


def test_users_text_is_neither_markup_nor_a_terminal_command(folder):
    with recsvc.open(folder / "odd") as db:
        db.upsert_documents(["a", "\x1b[2J[bold]\nb"], [[1, 0], [1, 1]], texts=[None, "\x9b31m[/x] :smile:"])
    table = run("similar a --store odd")
    assert r"\x1b[2J[bold]\nb" in table
    assert r"\x9b31m[/x] :smile:" in table
    assert "\x1b" not in refusal("similar '\x1b[2Jgone' --store odd")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("similar nothing --store shop", "'nothing'"),
        ("similar --store shop", "Give one of"),
        ("similar --vector 1,0 --store shop", "dimension"),
        ("similar --vector 1,x --store shop", "--vector"),
        ("similar tea --where brand --store shop", "is not like brand=Acme"),
        ("similar tea --where 'price=>5' --store shop", "is not like brand=Acme"),
        ("similar tea --where 'price<cheap' --store shop", "needs a number"),
        ("similar tea --filter '{' --store shop", "not valid JSON"),
        ("similar tea --max-per brand --store shop", "is not like brand=2"),
        ("neighbors nobody --store shop", "'nobody'"),
        ("status", "Give --store DIR or --server"),
        ("status --store shop --server 127.0.0.1:1", "not both"),
    ],
)
def test_a_mistake_gets_a_message(shop, line, message):
    assert message in refusal(line)


@pytest.mark.parametrize(
    "line",
    ["status", "similar a", "recommend a", "reindex", "verify", "evaluate", "export purchases a.csv", "delete a"],
)
def test_a_mistyped_store_is_not_created(folder, line):
    assert "shpo" in refusal(f"{line} --store shpo")
    assert not (folder / "shpo").exists()


def test_a_flag_for_the_store_beats_a_variable_for_the_server(shop, monkeypatch):
    monkeypatch.setenv("RECSVC_SERVER", "127.0.0.1:1")
    assert run_json("status --store shop")["documents"]["count"] == 6
