"""Damaged files give a clear error or the right answer. Each trial is in a child process, where a crash would show."""

import os
import random
import shutil

import numpy as np
import pytest

import recsvc
from recsvc.engine.maintenance import backup

TRIALS = int(os.environ.get("DAMAGE_TRIALS", 150))
UNHARMED, REPORTED, WRONG = 0, 10, 11


def everything(path):
    with recsvc.open(path) as db:
        return db.similar(np.ones(8), k=500), db.recommend_batch(range(20)), db.export_purchases().to_pylist()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    rng = np.random.default_rng(0)
    with recsvc.open(tmp_path_factory.mktemp("original")) as db:
        for turn in range(30):
            count = 200 if turn in (0, 20) else 1
            db.upsert_documents(rng.integers(0, 400, count), rng.normal(size=(count, 8)))
            db.record_purchases(rng.integers(0, 20, count), rng.integers(0, 400, count))
            if turn == 0:
                db.reindex()
        return db.path


def outcome(path, expected):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = WRONG
    try:
        code = UNHARMED if everything(path) == expected else WRONG
    except recsvc.DataLoss as error:
        code = REPORTED if f"{path}/" in str(error) else WRONG
    finally:
        os._exit(code)


def flip_a_bit(content, rng):
    # LMDB's structure is at the start of each page, and small values at its end.
    place = rng.choice([rng.randrange(160), 4095 - rng.randrange(160), rng.randrange(4096)])
    page = rng.choice([rng.randrange(2), rng.randrange(len(content) // 4096 + 1)])
    content[(4096 * page + place) % len(content)] ^= 1 << rng.randrange(8)


def cut_short(content, rng):
    del content[rng.choice([0, rng.randrange(len(content)), rng.randrange(len(content)) // 4096 * 4096]) :]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("damage", "trials"), [(flip_a_bit, TRIALS), (cut_short, TRIALS // 5)])
def test_damage_never_crashes_or_changes_an_answer(original, tmp_path, damage, trials):
    expected = everything(original)
    store = shutil.copytree(original, tmp_path / "store")
    files = sorted(path for path in store.iterdir() if path.stat().st_size)
    files += 3 * [path for path in files if path.suffix == ".journal"]
    rng = random.Random(0)
    outcomes = []
    for trial in range(trials):
        path = rng.choice(files)
        sound = path.read_bytes()
        damage(content := bytearray(sound), rng)
        path.write_bytes(content)
        outcomes.append(outcome(store, expected))
        assert outcomes[-1] in (UNHARMED, REPORTED), (trial, path.name)
        path.write_bytes(sound)
    print(f"{damage.__name__}: {outcomes.count(REPORTED)} reported, {outcomes.count(UNHARMED)} without effect")
    assert REPORTED in outcomes


@pytest.mark.parametrize("pattern", ["documents-*.generation", "users-*.journal", "manifest"])
def test_a_missing_file_is_named_and_never_backed_up(original, tmp_path, pattern):
    store = shutil.copytree(original, tmp_path / "store")
    (path,) = store.glob(pattern)
    path.unlink()
    for use in (everything, lambda store: backup(store, tmp_path / "backup")):
        with pytest.raises(recsvc.DataLoss, match=f"{path.name} is damaged: it is missing"):
            use(store)
    assert not (tmp_path / "backup" / "manifest").exists()
