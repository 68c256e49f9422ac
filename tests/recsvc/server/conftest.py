import threading

import pytest

import recsvc


@pytest.fixture
def engine(tmp_path):
    with recsvc.open(tmp_path / "store") as opened:
        opened.upsert_documents(["a", "b", "c"], [[1, 0], [1, 1], [0, 1]])
        yield opened


class Held:
    """Makes a method of an engine wait until `release` is set, and counts the calls that reach it."""

    def __init__(self, engine, name):
        self.calls = []
        self.release = threading.Event()
        method = getattr(engine, name)

        def held(*arguments, **options):
            self.calls.append((arguments, options))
            assert self.release.wait(60)
            return method(*arguments, **options)

        setattr(engine, name, held)


@pytest.fixture
def hold(engine):
    return lambda name: Held(engine, name)
