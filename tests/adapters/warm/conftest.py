import json
import shutil
import subprocess
from pathlib import Path

import pytest

from manydoor.testing import Stage
from tests.adapters.mounts.projects import project


class Shell(Stage):
    """A project with the plugin `desk`, whose commands may use warm processes."""

    def __init__(self, folder, config=""):
        project(folder, f'load = ["desk.py"]\naudit = "audit.jsonl"\n{config}')
        shutil.copy(Path(__file__).with_name("desk.py"), folder)
        (folder / "note.txt").write_text("a")
        for module in ("helper", "late"):
            (folder / f"{module}.py").write_text("WORD = 'a'")
        super().__init__(folder, {"MANYDOOR_WARM": "1"})
        del self.env["PYTEST_CURRENT_TEST"], self.command[1:]

    def call(self, *words, variables=None, **options):
        return self.run(
            "--format", "json", "tools", "call", *words, env=self.env | (variables or {}), **options
        )

    def result(self, *words, **options):
        done = self.call(*words, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["result"]

    def begin(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        command = [*self.command, "tools", "call", *words]
        return subprocess.Popen(command, cwd=self.project, env=self.env, text=True, **pipes | options)

    def status(self, command="status"):
        return json.loads(self.run("--format", "json", command).stdout)

    def edit(self, name, old, new):
        file = self.project / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def make_shell(tmp_path):
    """Makes a project, and ends its processes after the test."""
    shells = []

    def make(config=""):
        shells.append(Shell(tmp_path / f"project{len(shells)}", config))
        return shells[-1]

    yield make
    for shell in shells:
        if shell.project.exists():
            shell.run("down")


@pytest.fixture(scope="module")
def warm_shell(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("warm"))
    assert shell.status("up")["running"]
    yield shell
    shell.run("down")


@pytest.fixture
def shell(warm_shell):
    """A project that is up, which the tests of a module share."""
    for name in ("waiting", "go", "closed"):
        (warm_shell.project / name).unlink(missing_ok=True)
    return warm_shell
