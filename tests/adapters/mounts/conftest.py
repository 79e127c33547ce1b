import pytest

from tests.adapters.mounts.guarded import guarded_server


@pytest.fixture
def guarded():
    with guarded_server() as server:
        yield server
