import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from index.documents.codes.fitting import Cloud
from index.documents.search import beam
from index.documents.search.desk import Desk
from index.documents.spaces import code_space
from index.documents.codes.codec import on_grid
from index.documents.exact import ExactIndex
from tests.index.documents.oracle import embeddings, true_scores

vectors, query = embeddings(203, 150), embeddings(1, 150, seed=1)
for bits in 4, 8:
    codec, desk = Cloud(vectors, False).plain_codec(bits), Desk(150)
    desk.aim(desk.address, 1, codec.address, 0, query, desk.rows_address, 1)
    beam.scan(desk, code_space(codec.encode(vectors)), np.arange(203, dtype=np.int32), 1, 203)
    order = [beam.node_of(key) for key in desk.pools[:203]]
    distances = -true_scores(codec.coordinates(query), on_grid(codec.coordinates(vectors), bits), "l2")[0]
    np.testing.assert_allclose(distances[order], np.sort(distances), rtol=0.005)
for stored in vectors, vectors.astype(np.float16), (20 * vectors).astype(np.int8):
    nodes, scores = ExactIndex(stored, "cosine").search(query, 5)
    np.testing.assert_allclose(scores[0], np.sort(true_scores(query, stored, "cosine")[0])[:-6:-1], rtol=1e-6)
"""

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
BASELINE = {"NUMBA_CPU_NAME": "generic"}


@pytest.mark.parametrize("processor", [{}, AVX2, BASELINE], ids=["this", "avx2", "baseline"])
def test_kernels_agree_with_numpy_on_any_processor(processor):
    if processor is AVX2 and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | processor, check=True)
