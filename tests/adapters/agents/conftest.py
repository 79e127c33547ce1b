import os
import sysconfig

import pytest

from tests.core.skills.projects import Project


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """What `init` writes depends on the secrets in the environment, on CI and on finding `manydoor`."""
    for name in os.environ.keys() - {"PATH", "HOME", "XDG_CACHE_HOME", "TMPDIR"}:
        if not name.startswith(("PYTEST_", "COVERAGE_", "LD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
