"""Where a result goes: redirected stdout, `--output`, a full disk, and the audit log."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

from manydoor.testing import Stage

SOURCE = """
from manydoor import Image, Plugin, Text, WithContent
plugin = Plugin("f")

@plugin.tool(read_only=True)
def echo(text: str = "", times: int = 1) -> str: return text * times

@plugin.tool(read_only=True, untrusted=True)
def outside(text: str) -> str: return text

@plugin.tool(read_only=True)
def picture() -> Image: return Image(b"\\x89PNG")

@plugin.tool(read_only=True)
def shot() -> dict: return WithContent({"width": 3}, [Text("A caption"), Image(b"\\x89PNG")])

@plugin.tool
def denied(name: str = "") -> None: ...
"""
CONFIG = 'load = ["f.py"]\naudit = "audit.jsonl"\ndoors.cli.deny = ["f_denied"]\n'
BLOCKS = [
    {"type": "text", "mime_type": "text/plain", "text": "A caption"},
    {"type": "image", "mime_type": "image/png", "data": "iVBORw=="},
]


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "f.py").write_text(SOURCE)
    (tmp_path / "manydoor.toml").write_text(CONFIG)
    return Stage(tmp_path, {"TMPDIR": str(tmp_path)})


def redirected(stage, *words):
    """Return what `tools call WORDS > copy` leaves in the copy, and says on stderr."""
    copy = stage.project / "copy"
    with copy.open("wb") as file:
        command = [*stage.command, "tools", "call", *words]
        done = subprocess.run(command, env=stage.env, stdout=file, stderr=subprocess.PIPE, check=True)
    return copy.read_bytes(), done.stderr.decode()


@pytest.mark.parametrize("text", ["a\nb", "\ufeffa\r\nb\r\n", "\x1b[1m\x0c\ra\n\n", ""])
def test_a_file_gets_an_exact_copy(stage, text):
    assert redirected(stage, "f_echo", "--text", text) == (text.encode(), "")


def test_a_file_gets_the_bytes_of_a_picture(stage):
    assert redirected(stage, "f_picture") == (b"\x89PNG", "")


def test_notes_stay_out_of_the_copy(stage):
    copy, said = redirected(stage, "f_echo", "--text", "postgres://app:hunter2hunter2@db\n")
    assert (copy, said) == (b"postgres://app:[redacted]@db\n", "(1 secret redacted)\n")
    copy, said = redirected(stage, "f_shot")
    assert (copy, said[:15]) == (b"width: 3\nA caption\n", "Saved image/png")


def test_a_copy_that_is_not_exact_says_so(stage):
    assert redirected(stage, "f_echo", "--text", "one line") == (b"one line\n", "")
    copy, said = redirected(stage, "f_outside", "--text", "\x1b\n")
    assert b"\n\\u001b\n</untrusted-" in copy
    assert "fenced as untrusted, control characters are spelled out" in said


def test_a_pipe_gets_no_escapes_and_no_needless_note(stage):
    piped = stage.run("tools", "call", "f_echo", "--text", "\x1b[2J\n")
    assert piped.stdout == "\\u001b[2J\n"
    assert "control characters are spelled out" in piped.stderr
    assert stage.run("tools", "call", "f_echo", "--text", "word").stderr == ""


def test_content_beside_data_is_shown_in_every_form(stage):
    whole = {"result": {"width": 3}, "content": BLOCKS}
    assert json.loads(stage.run("--format", "json", "tools", "call", "f_shot").stdout) == whole
    assert json.loads(stage.run("tools", "batch", input='{"name": "f_shot"}').stdout) == whole
    data, caption, saved = stage.run("tools", "call", "f_shot").stdout.splitlines()
    assert (data, caption, Path(saved.split()[-1]).read_bytes()) == ("width: 3", "A caption", b"\x89PNG")
    assert "A caption\nSaved image/png" in stage.run("tools", "call", "f_shot", "-o", "out").stdout
    assert (stage.project / "out").read_text() == '{"width":3}'
    as_json = stage.run("--format", "json", "tools", "call", "f_shot", "-o", "out")
    assert json.loads(as_json.stdout)["content"] == BLOCKS
    raw = stage.run("tools", "call", "f_shot", "-o", "/dev/stdout")
    assert (raw.stdout, raw.stderr.splitlines()[0]) == ('{"width":3}', "A caption")


@pytest.mark.parametrize(
    ("line", "file", "said"),
    [
        ("tools call f_echo --text x --times 999 -o out.txt", "out.txt", "f_echo did run, but"),
        ("export json -o .", "catalog.json", "catalog.json: File too large"),
        ("plugins disable f", "manydoor.toml", "manydoor.toml: File too large"),
    ],
)
def test_a_full_disk_leaves_the_old_file(stage, line, file, said):
    old = 'load = ["f.py"]\n'
    for name in ("manydoor.toml", file):
        (stage.project / name).write_text(old)
    done = on_a_full_disk(stage, line)
    assert (done.returncode, (stage.project / file).read_text()) == (1, old)
    assert said in done.stderr
    assert set(os.listdir(stage.project)) == {"f.py", "manydoor.toml", file}


def test_a_package_that_did_not_fit_can_be_written_again(stage):
    assert on_a_full_disk(stage, "plugins new demo").returncode == 1
    assert stage.run("plugins", "new", "demo").returncode == 0


def on_a_full_disk(stage, line):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    env = stage.env | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would leave cut .pyc files.
    return stage.run(*line.split(), env=env, preexec_fn=limit_file_size)


@pytest.mark.parametrize(
    ("line", "outcomes"),
    [
        ("tools call f_denied --name x", ["permission_denied"]),
        ("tools call f_nothing stray", ["not_found"]),
        ("prompts get f_nothing", ["not_found"]),
        ("tools call f_echo --text", ["invalid_argument"]),
        ("tools call f_echo --json {", ["invalid_argument"]),
        ("tools call f_echo --txet a", ["invalid_argument"]),
        ("tools call f_echo", ["ok"]),
        ("tools call f_denied --help", []),
    ],
)
def test_each_call_has_one_audit_entry(stage, line, outcomes):
    stage.run(*line.split())
    entries = map(json.loads, (stage.project / "audit.jsonl").read_text().splitlines())
    assert [(entry["capability"], entry["outcome"]) for entry in entries] == [
        (line.split()[2], outcome) for outcome in outcomes
    ]
