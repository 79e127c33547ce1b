"""Projects that mount `upstream.py`, and what that server noted."""

import json
import sys
from pathlib import Path

import pytest

from manydoor import Failure

UPSTREAM = [sys.executable, "-S", str(Path(__file__).with_name("upstream.py"))]
BOXED_OFF = "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))


def mount(name="up", *quirks, command=UPSTREAM):
    return f"[mounts.{name}]\ncommand = {json.dumps([*command, *quirks])}\n"


def project(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "manydoor.toml").write_text(BOXED_OFF + config)
    return folder


def events(folder, kind):
    lines = (folder / "events").read_text().splitlines() if (folder / "events").exists() else []
    return [line.removeprefix(kind).strip() for line in lines if line.startswith(kind)]


def pids(folder):
    return [int(pid) for pid in events(folder, "start")]


def refusal(code, work, *arguments):
    with pytest.raises(Failure) as raised:
        work(*arguments)
    assert raised.value.code == code, raised.value.message
    return raised.value.message
