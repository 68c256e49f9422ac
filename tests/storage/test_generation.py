import gc
import mmap
from pathlib import Path

import lmdb
import numpy as np
import pytest

from storage import generation as module
from storage.errors import Damaged
from storage.generation import Generation, read_generation, write_generation
from storage.manifest import GenerationFile

NAME = "documents-1-ab.generation"


def written(folder, arrays, facts=None):
    size, checksum = write_generation(folder / NAME, Generation(arrays, facts or {}))
    return GenerationFile(
        name=NAME, number=1, size=size, checksum=checksum, last_write=0, rows=0, built_at=0, build_seconds=0
    )


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    return {
        "empty": np.empty((0, 7), np.float32),
        "small": np.arange(5, dtype=np.int16),
        "large": rng.normal(size=(10_001, 33)).astype(np.float32),
        "strided": rng.integers(0, 255, (400, 600), np.uint8)[:, ::2],
    }


@pytest.mark.parametrize("piece_bytes", [1 << 16, 1 << 25])
def test_arrays_come_back_whole_aligned_and_read_only(tmp_path, monkeypatch, arrays, piece_bytes):
    monkeypatch.setattr(module, "PIECE_BYTES", piece_bytes)
    generation = read_generation(tmp_path, written(tmp_path, arrays, {"ef": 40}))
    assert generation.facts == {"ef": 40}
    for name, array in arrays.items():
        stored = generation.arrays[name]
        np.testing.assert_array_equal(stored, array, strict=True)
        assert not stored.flags.writeable
        assert not stored.size or stored.ctypes.data % 64 == 0


def test_a_file_from_a_machine_with_smaller_pages_is_read(tmp_path, monkeypatch, arrays):
    described = written(tmp_path, arrays)
    monkeypatch.setattr(mmap, "PAGESIZE", 1 << 30)
    np.testing.assert_array_equal(read_generation(tmp_path, described).arrays["large"], arrays["large"])


def test_an_array_outlives_its_file_and_is_unmapped_with_its_last_user(tmp_path, arrays):
    row = read_generation(tmp_path, written(tmp_path, arrays)).arrays["large"][-1]
    (tmp_path / NAME).unlink()
    gc.collect()
    np.testing.assert_array_equal(row, arrays["large"][-1])
    assert is_mapped(tmp_path / NAME)
    del row
    assert not is_mapped(tmp_path / NAME)


def test_the_file_is_plain_lmdb(tmp_path, arrays):
    written(tmp_path, arrays)
    with lmdb.open(str(tmp_path / NAME), subdir=False, readonly=True, lock=False, lib_version=0) as env:
        assert env.begin().get(b"small/0") == arrays["small"].tobytes()


def test_a_flipped_bit_or_a_cut_is_found_before_lmdb_reads(tmp_path, arrays):
    described = written(tmp_path, arrays)
    path = tmp_path / NAME
    content = bytearray(path.read_bytes())
    path.write_bytes(content[:-1])
    with pytest.raises(Damaged, match="bytes instead of"):
        read_generation(tmp_path, described)
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(Damaged, match="checksum"):
        read_generation(tmp_path, described)
