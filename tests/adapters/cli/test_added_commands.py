"""Any package can add a command through the entry-point group `manydoor.commands`."""

import os
import subprocess
import sys

import pytest

PACKAGE = '''
import sys
from manydoor import Failure

def greet(words):
    """Greet someone.

    Usage: manydoor greet NAME
    """
    if not words:
        raise Failure("Name someone.", "invalid_argument")
    print(words, "click" in sys.modules)
    return 9
'''
ENTRY_POINTS = """[manydoor.commands]\r
greet = greeter : greet [extra]\r
broken = greeter:missing\r
tools = greeter:greet\r
\r
[other]\r
stray = greeter:greet\r
"""


@pytest.fixture
def manydoor(tmp_path):
    (tmp_path / "greeter.py").write_text(PACKAGE)
    (tmp_path / "greeter-1.dist-info").mkdir()
    (tmp_path / "greeter-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "manydoor_cli"]
    return lambda *words: subprocess.run(
        [*command, *words], cwd=tmp_path, env=env, capture_output=True, text=True
    )


def test_it_gets_its_words_without_click_and_sets_the_status(manydoor):
    done = manydoor("greet", "--", "--help")
    assert (done.returncode, done.stdout) == (9, "['--', '--help'] False\n")
    assert manydoor("--project", ".", "greet", "--", "x").stdout == "['--project', '.', '--', 'x'] True\n"


def test_its_failure_is_reported_like_any_other(manydoor):
    done = manydoor("greet")
    assert (done.returncode, done.stderr) == (2, "error (invalid_argument): Name someone.\n")


def test_the_help_lists_it_and_survives_a_broken_one(manydoor):
    listing = manydoor("--help").stdout
    assert listing.count("Greet someone.") == 1
    assert "greeter:missing did not load" in listing
    assert manydoor("greet", "--help").stdout == "Greet someone.\n\nUsage: manydoor greet NAME\n"
