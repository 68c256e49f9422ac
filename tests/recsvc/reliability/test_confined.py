"""A store works in a process that may use less than usual."""

import os
import subprocess
import sys

JOB = """
import sys, recsvc
with recsvc.open(sys.argv[1]) as db:
    db.record_purchases(["anna", "bert", "bert"], ["tea", "tea", "cup"])
    db.reindex()
    print(db.recommend("anna").ids)
"""


def output_of(program, store, **variables):
    command = [sys.executable, "-c", program, store]
    return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_with_a_limit_on_address_space(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (64 << 30, 64 << 30))"
    assert output_of(limit + JOB, tmp_path / "store") == "['cup']\n"


def test_with_nowhere_to_keep_compiled_kernels(tmp_path):
    # This locator takes only a notebook's cells, so Numba finds no folder.
    assert output_of(JOB, tmp_path / "store", NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == "['cup']\n"
