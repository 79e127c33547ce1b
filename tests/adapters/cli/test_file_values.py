"""Flags that take their values from files."""

import json
import shlex
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor.testing import Stage
from manydoor_cli.flags import split_flags

PLUGIN = """
from pydantic import Base64UrlBytes, BaseModel

from manydoor import Plugin

plugin = Plugin("post")

class Part(BaseModel):
    content: bytes = b""

@plugin.tool
def send(
    text: str = "",
    data: bytes | None = None,
    notes: list[str] = [],
    part: Part | None = None,
    safe: Base64UrlBytes | None = None,
    labels: dict[str, str] = {},
    sizes: list[int] = [],
) -> dict:
    given = dict(text=text, data=data, notes=notes, part=part and part.content, safe=safe)
    given |= dict(labels=labels, sizes=sizes)
    return {name: repr(value) for name, value in given.items() if value}
"""
BINARY = b"\xef\xbb\xbf\xff\xfe\x00\r\n"


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    project = tmp_path_factory.mktemp("post")
    (project / "post.py").write_text(PLUGIN)
    (project / "manydoor.toml").write_text("load = ['post.py']\nlimits.message_bytes = 20000")
    files = {"a.bin": BINARY, "a.txt": b"\xef\xbb\xbfcaf\xc3\xa9\r\n", "list.json": b"[1, 2]"}
    for name, data in (files | {"half": b"x" * 9000}).items():
        (project / name).write_bytes(data)
    return Stage(project)


def send(stage, line, *before, **options):
    done = stage.run(*before, "--format", "json", "tools", "call", "post_send", *shlex.split(line), **options)
    return json.loads(done.stdout), done.stderr


def sent(**values):
    return {"result": {name: repr(value) for name, value in values.items()}}


def test_files_become_text_or_bytes(post):
    line = "--text@ a.txt --data @a.bin --notes@=list.json --sizes@ list.json --part.content@ - --safe@ a.bin"
    document, stderr = send(post, line, input="in")
    assert document == sent(
        text="café\r\n", data=BINARY, notes=["[1, 2]"], part=b"in", safe=BINARY, sizes=[1, 2]
    )
    assert stderr == "(--data is the 8 bytes of a.bin)\n"


def test_text_that_starts_with_the_mark_stays_text(post):
    line = f"--text @a.txt --notes @types/node --labels.key@ a.txt --data {b64encode(BINARY).decode()}"
    document, stderr = send(post, line)
    assert document == sent(text="@a.txt", data=BINARY, notes=["@types/node"], labels={"key@": "a.txt"})
    assert stderr == "(--text is the text @a.txt. To send the file, write --text@ a.txt)\n"


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        ("--data=@a.bin", "invalid_argument", "must be base64"),
        ("--text@ missing", "invalid_argument", "cannot read 'missing'"),
        ("--text@ a.bin", "invalid_argument", "not UTF-8"),
        ("--text@ /dev/stdin --json -", "invalid_argument", "Only one flag"),
        ("--text@ /dev/zero", "too_large", "limits.message_bytes"),
        ("--text@ half --data@ half", "too_large", "room for 8250 bytes"),
    ],
)
def test_refusals(post, line, code, advice):
    error = send(post, line)[0]["error"]
    assert error["code"] == code
    assert advice in error["message"]


@settings(max_examples=30)
@given(st.text().map("@{}".format), st.sampled_from(["text", "either", "anything", "unknown", "odd@"]))
def test_no_value_makes_a_text_flag_read_a_file(value, name):
    text, data = {"type": "string"}, {"type": "string", "contentEncoding": "base64"}
    members = {"text": text, "either": {"anyOf": [data, text]}, "anything": {"anyOf": [data, {}]}}
    schema = {"properties": members | {"odd": text, "odd@": text}}
    (flag,), _ = split_flags([f"--{name}", value], schema, {})
    assert (flag.parameter.path, flag.value, flag.file) == ((name,), value, None)


@pytest.mark.slow
def test_a_server_gets_the_callers_file(post, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\xffmine")
    with post.serve("rest=127.0.0.1:0") as server:
        remote = Stage(tmp_path, {"MANYDOOR_TOKEN": server.token})
        remote.command = [remote.command[0], "--connect", f"http://{server.addresses['rest']}"]
        assert send(remote, "--data @a.bin --text@ -", input="in")[0] == sent(text="in", data=b"\xffmine")
