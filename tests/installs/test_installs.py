"""The built wheel and the git URL, installed into clean environments outside the checkout.

These download packages, so they run only where MANYDOOR_TEST_INSTALLS is set, as in CI.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT, fences, write_file

pytestmark = [
    pytest.mark.skipif(
        not (os.environ.get("MANYDOOR_TEST_INSTALLS") and shutil.which("uv")),
        reason="Needs MANYDOOR_TEST_INSTALLS=1, uv and a package index.",
    ),
    pytest.mark.timeout(400),
]
EVERY_DOOR = """
import json, sys
from manydoor.testing import Stage, connect

answers = {}
for door in ("cli", "mcp", "mcp-http", "grpc"):
    with connect(door, Stage(".")) as client:
        answers[door] = [client.call(name, arguments) for name, arguments in json.loads(sys.argv[1]).items()]
print(json.dumps(answers))
"""


def run(*words, cwd):
    env = {
        key: value
        for key, value in os.environ.items()
        if key not in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    }
    done = subprocess.run([str(word) for word in words], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder):
    run("uv", "venv", "--python", sys.executable, folder / ".venv", cwd=folder.parent)
    return folder / ".venv/bin/python"


def install(python, *words):
    run("uv", "pip", "install", "--python", python, *words, cwd=python.parent)


def through_every_door(python, project, calls):
    first, *others = json.loads(run(python, "-c", EVERY_DOOR, json.dumps(calls), cwd=project)).values()
    assert others == [first] * 3
    return first


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment that holds the wheel and what it declares, and nothing more."""
    folder = tmp_path_factory.mktemp("wheel")
    run("uv", "build", "--out-dir", folder, cwd=ROOT)
    install(python := environment(folder), *folder.glob("*.whl"))
    return python


def test_a_new_plugin_and_env_packages_answer_alike_on_every_door(python, tmp_path):
    run(python.with_name("manydoor"), "plugins", "new", "shop", cwd=tmp_path)
    install(python, tmp_path / "manydoor-shop")
    project = tmp_path / "project"
    project.mkdir()
    install(environment(project), "click")
    (project / "requirements.txt").write_text("click<7\nflask\n")
    greeting, packages = through_every_door(
        python, project, {"shop_greet": {"person": "Ada"}, "env_packages": {}}
    )
    assert greeting == "Hello, Ada!"
    assert all(word in json.dumps(packages) for word in ("click", "<7", "flask", "missing"))
    assert "shop-guide" in run(python.with_name("manydoor"), "skills", "list", cwd=project)
    run(python.with_name("manydoor"), "doctor", "--strict", cwd=project)
    install(python, "pytest")
    assert "6 passed" in run(python, "-m", "pytest", cwd=tmp_path / "manydoor-shop")


def test_the_tutorials_door_passes_the_parity_suite(python, tmp_path):
    files = [name for fence in fences("docs/writing-doors.md") if (name := write_file(*fence, tmp_path))]
    assert sum(len((tmp_path / name).read_text().splitlines()) for name in files) < 100
    install(python, tmp_path, "pytest", "pytest-timeout", "pytest-xdist", "hypothesis", "pandas")
    only_this_door = ["--door", "lines", "-k", "lines"]
    report = run(
        python, "-m", "pytest", "tests/doors", *only_this_door, "-v", "-p", "no:cacheprovider", cwd=ROOT
    )
    assert "test_generated_values_round_trip[lines] PASSED" in report

    (tmp_path / "manydoor.toml").write_text("[doors.lines.settings]\nidle_second = 5")
    serve = [python.with_name("manydoor"), "serve", "lines=127.0.0.1:0"]
    refused = subprocess.run(serve, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert "Did you mean idle_seconds?" in refused.stderr


def test_the_git_url_installs_with_pip(tmp_path):
    python = environment(tmp_path)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        f"git+{ROOT.as_uri()}",
        cwd=tmp_path,
    )
    (info,) = through_every_door(python, tmp_path, {"env_info": {}})
    assert str(tmp_path / ".venv") in json.dumps(info)
