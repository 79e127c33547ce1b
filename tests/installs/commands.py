"""Runs installers. They download packages, so only where MANYDOOR_TEST_INSTALLS is set, as in CI."""

import os
import shutil
import subprocess

import pytest

NEEDS_AN_INDEX = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (os.environ.get("MANYDOOR_TEST_INSTALLS") and shutil.which("uv")),
        reason="Needs MANYDOOR_TEST_INSTALLS=1, uv and a package index.",
    ),
    pytest.mark.timeout(400),
]
_NOT_INHERITED = ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE", "COVERAGE_PROCESS_START")


def run(*words, cwd, input=None, **variables):
    """Return what a command prints, and fail the test if it fails."""
    env = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
    env |= {key: str(value) for key, value in variables.items()}
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=cwd, env=env, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
