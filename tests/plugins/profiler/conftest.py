import pytest

from manydoor import App
from tests.plugins.profiler.stored import storing


@pytest.fixture
def project(tmp_path):
    (tmp_path / "manydoor.toml").touch()
    return tmp_path


@pytest.fixture
def tools(project):
    """Call a profiler tool in the project: `tools("get", collector="sql")`."""
    with App(project=project) as app:
        yield lambda name, /, **arguments: app.call(f"profiler_{name}", arguments)


@pytest.fixture
def store(project):
    return storing(project)
