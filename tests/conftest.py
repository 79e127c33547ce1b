import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.databases"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the tests' own processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Each of these starts a process for every call, or one more MCP server for every module.
COSTLY_DOORS = {"cli", "mcp-http", "mcp-legacy"}


def pytest_collection_modifyitems(items):
    """Among the quick tests, only those of parity go through the costly doors."""
    for item in items:
        door = item.callspec.params.get("manydoor_door") if hasattr(item, "callspec") else None
        if door in COSTLY_DOORS and item.path.name != "test_parity.py":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MANYDOOR_WARM", "0")  # A test that wants a warm process must also end it.
        yield
