"""One suite for `recsvc.open` and `recsvc.connect`."""

import pytest


@pytest.fixture
def db(open_face):
    return open_face()


@pytest.fixture(params=["journalled", "indexed"])
def settle(request):
    """Called after writes, so that a test meets them both before and after a rebuild."""
    return lambda db: db.reindex() if request.param == "indexed" else None
