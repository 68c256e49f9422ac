from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

import recsvc

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["embedded", "grpc"])
def open_face(request, tmp_path):
    """Opens the test's store, through each face in turn."""
    with ExitStack() as stack:

        def open_face(metric=None):
            engine = stack.enter_context(recsvc.open(tmp_path / "store", metric, text_model="none"))
            if request.param == "embedded":
                return engine
            from tests.serving import serve_in_process

            return stack.enter_context(recsvc.connect(stack.enter_context(serve_in_process(engine))))

        yield open_face
