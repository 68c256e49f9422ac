from dataclasses import replace

import pytest

from recsvc.server.rebuilds.queue import Order, Progress
from recsvc.server.rebuilds.schedule import Schedule
from storage.store import Backlog


class Simulation:
    """A schedule over a store and a queue that exist only as numbers, on a clock of whole seconds."""

    def __init__(self, interval=900, indexed=1_000_000):
        self.backlogs = dict.fromkeys(("documents", "users"), Backlog(0, 0, 0, None, indexed))
        self.schedule = Schedule(self.backlogs.get, self, interval)
        self.now = 0
        self.started = []
        self.duration = 1
        self.outcome = "succeeded"

    def write(self, half, rows, erasures=0):
        old = self.backlogs[half]
        oldest = self.now if old.oldest is None else old.oldest
        self.backlogs[half] = Backlog(old.writes + 1, old.rows + rows, old.erasures + erasures, oldest, old.indexed)

    def run(self, seconds, each_second=lambda: None):
        for _ in range(seconds):
            each_second()
            self.schedule.check(self.now)
            self.now += 1
        return self.started

    def request(self, order):
        self.started.append((self.now, order.only))
        assert replace(order, only=None) == Order()
        if self.outcome == "succeeded":
            for half in [order.only] if order.only else self.backlogs:
                self.backlogs[half] = Backlog(0, 0, 0, None, self.backlogs[half].indexed + self.backlogs[half].rows)
        return "id"

    def is_busy(self):
        return bool(self.started) and self.now < self.started[-1][0] + self.duration

    def progress(self, _):
        return Progress("running" if self.is_busy() else self.outcome)


def test_nothing_is_rebuilt_without_a_change():
    assert Simulation(indexed=0).run(3000) == []


@pytest.mark.parametrize("half", ["documents", "users"])
def test_a_small_change_waits_for_the_interval(half):
    server = Simulation()
    server.write(half, 5)
    assert server.run(3000) == [(900, half)]


def test_a_store_without_an_index_gets_one_once_the_writes_pause():
    server = Simulation(indexed=0)
    server.write("documents", 1)
    server.run(10, lambda: server.write("documents", 1))
    assert server.run(100) == [(11, "documents")]


def test_a_pile_that_keeps_growing_does_not_wait_for_ever():
    server = Simulation()
    assert server.run(45, lambda: server.write("documents", 1_000)) == [(39, "documents")]


@pytest.mark.parametrize("interval", [0, 900])
def test_an_erasure_is_rebuilt_at_once(interval):
    server = Simulation(interval)
    server.write("users", 0, erasures=1)
    assert server.run(100) == [(0, "users")]


def test_an_interval_of_zero_leaves_other_writes_alone():
    server = Simulation(interval=0, indexed=0)
    server.write("documents", 1_000_000)
    assert server.run(3000) == []


def test_rebuilds_take_at_most_half_of_the_time():
    server = Simulation()
    server.duration = 20
    assert [time for time, _ in server.run(100, lambda: server.write("users", 0, erasures=1))] == [0, 40, 80]


def test_failures_are_retried_ever_more_slowly():
    server = Simulation()
    server.outcome = "failed"
    server.write("users", 0, erasures=1)
    assert [time for time, _ in server.run(100)] == [0, 12, 34, 76]


def test_after_a_failure_an_erasure_is_rebuilt_without_the_documents():
    server = Simulation(interval=1)
    server.outcome = "failed"
    server.write("documents", 1)
    server.now = 1
    server.write("users", 0, erasures=1)
    assert [only for _, only in server.run(20)] == [None, "users"]
