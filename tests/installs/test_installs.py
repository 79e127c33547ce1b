"""The built wheel and the git URL, installed into clean environments outside the checkout."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.docs.pages import ROOT, fences, write_file
from tests.installs.commands import NEEDS_AN_INDEX, run

pytestmark = NEEDS_AN_INDEX
EVERY_DOOR = """
import json, sys
from manydoor.testing import Stage, connect

answers = {}
for door in ("cli", "mcp", "mcp-http", "grpc", "rest"):
    with connect(door, Stage(".")) as client:
        answers[door] = [client.call(name, arguments) for name, arguments in json.loads(sys.argv[1]).items()]
print(json.dumps(answers))
"""


def environment(folder):
    run("uv", "venv", "--python", sys.executable, folder / ".venv", cwd=folder.parent)
    return folder / ".venv/bin/python"


def install(python, *words):
    run("uv", "pip", "install", "--python", python, *words, cwd=python.parent)


def through_every_door(python, project, calls):
    first, *others = json.loads(run(python, "-c", EVERY_DOOR, json.dumps(calls), cwd=project)).values()
    assert others == [first] * 4
    return first


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("uv", "build", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def python(wheel):
    """An environment that holds the wheel and what it declares, and nothing more."""
    install(python := environment(wheel.parent), wheel)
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
    assert "7 passed" in run(python, "-m", "pytest", cwd=tmp_path / "manydoor-shop")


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


def test_as_a_tool_with_no_accelerator_it_reads_the_projects_environment(wheel, tmp_path):
    folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    run("uv", "tool", "install", "--python", sys.executable, wheel, cwd=tmp_path, **folders)
    python = tmp_path / "tools/manydoor/bin/python"
    run("uv", "pip", "uninstall", "--python", python, "msgspec", "uvloop", cwd=tmp_path)
    project = tmp_path / "project"
    project.mkdir()
    environment(project)
    (info,) = through_every_door(python, project, {"env_info": {}})
    assert str(project / ".venv") in json.dumps(info)

    run("uv", "pip", "uninstall", "--python", python, "grpcio", cwd=tmp_path)
    serve = [tmp_path / "bin/manydoor", "serve", "grpc=127.0.0.1:0"]
    refused = subprocess.run(serve, cwd=project, capture_output=True, text=True, timeout=60)
    assert "The gRPC door needs grpcio" in refused.stderr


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


def test_the_wheel_holds_the_profilers_page(wheel):
    folder = "manydoor_profiler/_report/assets"
    assets = {f"{folder}/{file.name}" for file in (ROOT / "plugins" / folder).iterdir()}
    with zipfile.ZipFile(wheel) as archive:
        assert assets <= set(archive.namelist())
