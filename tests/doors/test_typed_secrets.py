"""A value that is typed as a secret leaves by no way, though nothing about it looks like one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from manydoor import App, Failure

PLUGIN = """
import logging
from dataclasses import dataclass
from pydantic import BaseModel, Secret, SecretBytes, SecretStr, field_validator
from manydoor import Context, Failure, Plugin

class Settings(BaseModel):
    signing: SecretStr
    spare: list[Secret[int]] = [Secret[int](73912846)]

@dataclass
class Inner:
    blob: SecretBytes

class Checked(BaseModel):
    word: SecretStr

    @field_validator("word")
    @classmethod
    def refuse(cls, word):
        raise ValueError("cannot use " + word.get_secret_value())

plugin = Plugin("p", settings=Settings)

@plugin.tool(read_only=True)
def spill(way: str, word: SecretStr, inner: list[Inner], settings: Settings, ctx: Context) -> list[str]:
    values = [word, inner[0].blob, settings.signing, settings.spare[0]]
    text = " and ".join(str(value.get_secret_value()) for value in values)
    print("printed", text)
    logging.getLogger("p").warning("logged %s", text)
    ctx.log("told " + text, "warning")
    print("unfinished", text, end="")
    if way == "failure":
        raise Failure(text)
    if way == "crash":
        raise ValueError(text)
    return [text]

@plugin.tool(read_only=True)
async def echo(text: str, word: SecretStr | None = None) -> str:
    return text

@plugin.tool(read_only=True)
def check(value: Checked) -> None: ...

@plugin.tool(read_only=True, reveals_secrets=True)
def reveal(word: SecretStr) -> str:
    return word.get_secret_value()
"""
HIDDEN = "[redacted] and b'[redacted]' and [redacted] and [redacted]"


def write_project(folder, settings=""):
    (folder / "p.py").write_text(PLUGIN)
    (folder / "manydoor.toml").write_text(f'load = ["p.py"]\n[plugins.p]\nsigning = "marmalade"\n{settings}')
    return folder


def run_python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("settings", ["", "isolate = true"])
@pytest.mark.parametrize("way", ["result", "failure", "crash"])
def test_typed_secrets_are_hidden_in_all_that_a_command_puts_out(tmp_path, way, settings):
    inner = json.dumps([{"blob": "Y3J1bXBldHM="}])
    call = ["tools", "call", "p_spill", "--way", way, "--word", "teacakes", "--inner", inner]
    done = run_python(write_project(tmp_path, settings), Path(sys.executable).with_name("manydoor"), *call)
    output = done.stdout + done.stderr
    assert output.count(HIDDEN) == 5, output
    assert not any(secret in output for secret in ("teacakes", "crumpets", "marmalade", "73912846"))


def test_an_argument_is_a_secret_in_its_own_call_only(tmp_path):
    with App(write_project(tmp_path), installed=False) as app:
        assert app.call("p_echo", {"text": "two teacakes", "word": "teacakes"}) == "two [redacted]"
        assert app.call("p_echo", {"text": "two teacakes"}) == "two teacakes"
        assert app.call("p_echo", {"text": "a cat", "word": "a"}) == "a cat"
        assert app.call("p_echo", {"text": "marmalade"}) == "[redacted]"
        assert app.call("p_reveal", {"word": "teacakes"}) == "teacakes"
        with pytest.raises(Failure, match=r"cannot use \[redacted\]"):
            app.call("p_check", {"value": {"word": "teacakes"}})


def test_a_call_with_no_text_to_redact_loads_no_rules(tmp_path):
    program = """
import sys
from manydoor import App, Plugin
plugin = Plugin("p")

@plugin.tool(read_only=True)
def add(a: int, b: int = 2) -> int:
    "Add."
    return a + b

with App(".", plugins=[plugin], installed=False) as app:
    print(app.call("p_add", {"a": 1}), "manydoor._redaction.scanner" in sys.modules)
"""
    assert run_python(tmp_path, "-c", program).stdout == "3 False\n"


def test_the_rules_load_at_first_use_and_a_line_printed_meanwhile_is_redacted(tmp_path):
    program = """
import sys
from manydoor import Redactor, hosting
redactor = Redactor()
hosting.redact_stderr(redactor)
assert "manydoor._redaction.names" not in sys.modules

class Noisy:
    def find_spec(self, name, *rest):
        if name == "manydoor._redaction.shapes":
            print("loading with password=hunter2")

sys.meta_path.insert(0, Noisy())
print("first with password=hunter3")
"""
    done = run_python(tmp_path, "-c", program)
    assert sorted(done.stderr.splitlines()) == [
        "first with password=[redacted]",
        "loading with password=[redacted]",
    ]
