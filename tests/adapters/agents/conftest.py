import os

import pytest

from tests.core.skills.projects import Project


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """What `init` writes depends on the secrets in the environment, and on whether this is CI."""
    for name in os.environ.keys() - {"PATH", "HOME", "XDG_CACHE_HOME", "TMPDIR"}:
        if not name.startswith(("PYTEST_", "COVERAGE_", "LD_")):
            monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
