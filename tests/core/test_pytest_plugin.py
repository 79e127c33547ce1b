"""The `door` fixture, as a plugin's own test suite meets it."""

import subprocess
import sys

SUITE = """
import pytest

@pytest.mark.parametrize("number", range(4))
def test_with_cases(door, number): ...

def test_plain(door): ...
"""


def test_each_door_starts_once_for_a_module(tmp_path):
    (tmp_path / "test_shop.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "--setup-plan", "--door", "mcp", "--door", "grpc"]
    plan = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert plan.count("SETUP    M door (") == 2
