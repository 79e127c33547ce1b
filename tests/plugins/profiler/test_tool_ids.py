"""Recording and watching each get an id of `sys.monitoring`, and leave other tools theirs."""

import subprocess
import sys

import pytest

from tests.plugins.profiler.running import RUN

APP = """import cProfile
with cProfile.Profile():
    try:
        1 / 0
    except Exception:
        number = 7
print(number)
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sys.monitoring came with Python 3.12.")
def test_both_work_beside_other_tools(monkeypatch, project):
    (project / "app.py").write_text(APP)
    (project / "tool").mkdir()
    (project / "tool/sitecustomize.py").write_text("import sys; sys.monitoring.use_tool_id(4, 'other')")
    monkeypatch.setenv("PYTHONPATH", str(project / "tool"))
    command = [*RUN, "--watch=app.py:7", "--", sys.executable, "app.py"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "7\n")
    assert "number = 7" in done.stderr
    assert "ZeroDivisionError" in done.stderr
