import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import recsvc
from tests.recsvc.reliability import workload

KILLS = int(os.environ.get("KILLS", 5))
KILLS_PER_STORE = 10


def stored_rows(db, step):
    if step % 2:
        return len(db.get_user(f"user{step}")) if f"user{step}" in db.user_ids() else 0
    documents = db.get_documents(workload.ids_of(step))
    if documents:
        np.testing.assert_array_equal([document.vector for document in documents], workload.vectors_of(step))
    return len(documents)


@pytest.mark.parametrize("first_kill", range(0, KILLS, KILLS_PER_STORE))
def test_no_acknowledged_write_is_lost_and_none_is_half_stored(tmp_path, first_kill):
    rng = random.Random(first_kill)
    store, step = tmp_path / "store", 0
    for _ in range(min(KILLS_PER_STORE, KILLS - first_kill)):
        command = [sys.executable, "-m", workload.__name__, store, str(step)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            acknowledged = [process.stdout.readline()]
            time.sleep(rng.uniform(0, 0.6))
            process.kill()
            acknowledged += process.stdout.readlines()
        assert process.returncode == -signal.SIGKILL
        step = int([line for line in acknowledged if line.endswith("\n")][-1]) + 1
        with recsvc.open(store) as db:
            assert [stored_rows(db, done) for done in range(step)] == [workload.rows_of(done) for done in range(step)]
            assert stored_rows(db, step) in (0, workload.rows_of(step))

    with recsvc.open(store) as db:
        db.reindex()
        assert db.status().documents.generation > 1
    assert (
        sorted(path.suffix for path in store.iterdir() if path.suffix in (".generation", ".journal", ".tmp"))
        == [".generation"] * 2
    )
