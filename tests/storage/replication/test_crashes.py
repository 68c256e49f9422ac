import multiprocessing
import random
import time

import pytest

from storage.manifest import HALVES

KILLS = 12


def keep_calling(make, method):
    call = getattr(make(), method)
    while True:
        call(patience=0)


# The children touch nothing of the other threads.
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_publishers_and_mirrors_killed_at_any_moment_leave_a_replica_that_catches_up(writer, writer_in, replica_in):
    chance, fork = random.Random(0), multiprocessing.get_context("fork")
    writer.publish()
    reader = replica_in("replica")
    duties = (lambda: writer_in("writer"), "publish"), (lambda: replica_in("replica"), "pull")
    for kill in range(KILLS):
        processes = [fork.Process(target=keep_calling, args=duty, daemon=True) for duty in duties]
        for process in processes:
            process.start()
        for number in range(chance.randint(3, 12)):
            writer.write(f"{kill}.{number}", chance.choice(HALVES))
            if chance.random() < 0.2:
                writer.rebuild(chance.choice(HALVES))
            time.sleep(chance.uniform(0, 0.02))
        for process in processes:
            process.kill()
            process.join()
        assert [process.exitcode for process in processes] == [-9, -9]
        for served, written in zip(reader.halves(), writer.halves(), strict=True):
            assert served == written[: len(served)]
    assert writer.publish()
    replica_in("replica").pull()
    assert reader.halves() == writer.halves()
