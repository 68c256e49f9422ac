"""Real processes that are stuck or busy in each way. `PyDLL` and `sum` keep the interpreter lock, as a search does."""

import ctypes
import itertools
import time
from contextlib import contextmanager

import pytest

from recsvc.server.calls.lanes import Lane
from recsvc.server.processes.child import Child
from recsvc.server.processes.periodic import periodic
from recsvc.server.processes.watchdog import PULSES_PER_TIMEOUT, Pulse, Stuck, Watchdog


def pulsing(pipe, timeout, calls):
    lane = Lane("queries", 1)
    pipe.send("ready")
    with periodic("pulse", timeout / PULSES_PER_TIMEOUT, lambda: pipe.send(Pulse(lane.moves()))):
        for call in calls:
            lane.submit(*call)
        lane.shutdown()
    pipe.send("done")


@contextmanager
def watched(timeout, *calls):
    child = Child("worker", "error", pulsing, timeout, calls)
    try:
        assert child.receive() == "ready"
        yield Watchdog(child.pipe, child.pid, timeout)
    finally:
        child.kill_after(0)
        child.wait()


def deadlock():
    ctypes.PyDLL(None).sleep(600)


def compute(seconds):
    began = time.monotonic()
    sum(itertools.repeat(1, 5_000_000))
    sum(itertools.repeat(1, int(5_000_000 * seconds / (time.monotonic() - began))))


def test_a_worker_that_is_silent_and_idle_is_stuck():
    with watched(0.6, (deadlock,)) as watchdog, pytest.raises(Stuck, match="doing no work"):
        watchdog.receive()


@pytest.mark.parametrize("long_call", [(compute, 2), (time.sleep, 1.5)])
def test_a_long_call_that_computes_or_waits_for_a_lock_is_left_alone(long_call):
    with watched(0.6, long_call, (int,)) as watchdog:
        assert watchdog.receive() == "done"


@pytest.mark.parametrize("endless_call", [(compute, 600), (time.sleep, 600)])
def test_queries_may_not_stand_still_for_ever(endless_call):
    with watched(0.1, endless_call, (int,)) as watchdog, pytest.raises(Stuck):
        watchdog.receive()


def test_a_queue_that_never_empties_but_moves_is_no_stall():
    with watched(0.2, *[(time.sleep, 0.05)] * 100) as watchdog:
        assert watchdog.receive() == "done"
