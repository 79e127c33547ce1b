"""Past `reply_bytes`, a caller on any door gets the start, the size and a way to read on."""

import json
import os
import re
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import App, Caller, Channel, Failure, File, Image, Plugin
from manydoor._calls import kept_replies
from manydoor._model.config import Config, DoorConfig
from manydoor.doors import CutReply
from manydoor.testing import Stage
from tests.doors.projects import every_door, refusal

READ = "project_read_reply"
PLUGIN = """
from pydantic import BaseModel
from manydoor import Context, Plugin

plugin = Plugin("long")

class Rows(BaseModel):
    numbers: list[int]

@plugin.tool
def rows(count: int, ctx: Context) -> Rows:
    with open(ctx.root / "runs", "a") as runs:
        runs.write(".")
    return Rows(numbers=list(range(count)))

@plugin.resource("long://page", untrusted=True)
def page() -> str:
    return "é\\n" * 1200 + "password = Vb7qLm29xs"
"""


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    project = tmp_path_factory.mktemp("budget")
    (project / "long.py").write_text(PLUGIN, encoding="utf-8")
    rules = every_door('reply_bytes = 4000\nallow = ["long_*"]')
    (project / "manydoor.toml").write_text(f'load = ["long.py"]\n{rules}')
    return project


def how_to_read_on(message):
    return json.loads(re.search(READ + r" with (\{.*?\})", message)[1])


def pages(request, arguments):
    answers = [request("tool", READ, arguments)]
    while "next_offset" in answers[-1].value:
        answers.append(request("tool", READ, arguments | {"offset": answers[-1].value["next_offset"]}))
    return answers


def joined(answers):
    return "".join(answer.value["text"] for answer in answers)


def test_a_structured_result_is_read_whole_from_one_run(door, door_project):
    (door_project / "runs").write_text("")
    assert READ in [tool["name"] for tool in door.list("tool")]
    code, message = refusal(door.call, "long_rows", {"count": 1100})
    start = message.partition("\n\n")[2]
    whole = start + joined(pages(door.request, how_to_read_on(message)))
    assert code == "too_large"
    assert start.startswith('{"numbers":[0,1,2')
    assert json.loads(whole) == {"numbers": list(range(1100))}
    assert f"reply of {len(whole)} bytes" in message
    assert (door_project / "runs").read_text() == "."


def test_a_resource_stays_redacted_and_untrusted(door):
    _, message = refusal(door.read, "long://page")
    start = re.search(r"<(untrusted-\w+)>\n(.*)\n</\1>$", message, re.DOTALL)[2]
    rest = pages(door.request, how_to_read_on(message))
    assert start + joined(rest) == "é\n" * 1200 + "password = [redacted]"
    assert {(answer.untrusted, answer.redacted) for answer in rest} == {(True, 1)}


@pytest.fixture
def echo(tmp_path, monkeypatch):
    """A plugin that returns what the test last gave it, and a way to call it on doors with budgets."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plugin, results, apps = Plugin("echo"), [], {}

    @plugin.tool
    def last():
        return results[-1]

    def request(name, arguments, caller=Caller("ann"), door="mcp", **rules):  # noqa: B008
        key = repr((door, rules))
        if key not in apps:
            config = Config(tmp_path, doors={door: DoorConfig(**{"reply_bytes": 1000, **rules})})
            apps[key] = App(config, plugins=[plugin], installed=False)
        return apps[key].wait(apps[key].gateway(door).request("tool", name, arguments, Channel(caller)))

    def call(result, **options):
        results.append(result)
        try:
            return request("echo_last", {}, **options)
        except CutReply as cut:
            return cut

    def read_all(cut):
        return pages(lambda _, name, arguments: request(name, arguments), {"id": cut.id})

    yield SimpleNamespace(request=request, call=call, read_all=read_all, folder=tmp_path / "cache")
    for app in apps.values():
        app.close()


@settings(max_examples=15)
@given(st.text('a"\\\n\x01é語😀', min_size=1, max_size=8), st.integers(1, 300))
def test_any_text_comes_whole_and_never_over_the_budget(echo, unit, times):
    text = unit * times
    outcome = echo.call(text)
    if isinstance(outcome, CutReply):
        replies = echo.read_all(outcome)
        assert joined(replies) == text
        assert len(outcome.message.encode()) <= 1000
    else:
        replies = [outcome]
        assert outcome.value == text
    assert max(len(reply.json.encode()) for reply in replies) <= 1002


def test_media_is_not_counted_and_comes_with_the_last_page(echo):
    picture = Image(b"\xff" * 5000)
    assert echo.call(["A chart", picture]).value[1] == picture.to_json()
    *earlier, last = replies = echo.read_all(echo.call(["a" * 900, picture, File(b"b" * 900)]))
    assert joined(replies) == "a" * 900 + "\n" + "b" * 900
    assert last.content == (picture.to_json(),)
    assert not any(reply.content for reply in earlier)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"caller": Caller("bob")}, "not_found"),
        ({"door": "grpc"}, "not_found"),
        ({"caller": Caller("ann", allow=("other_*",))}, "permission_denied"),
        ({"deny": ["echo_*"]}, "permission_denied"),
        ({"read_only": True}, "permission_denied"),
        ({"reply_bytes": None}, "not_found"),
    ],
)
def test_only_the_same_caller_reads_on_and_only_while_allowed(echo, options, code):
    cut = echo.call("x" * 2000)
    assert refusal(lambda: echo.request(READ, {"id": cut.id}, **options))[0] == code


def test_wrong_ids_and_offsets_are_refused(echo):
    cut = echo.call("é" * 2000)
    assert refusal(echo.request, READ, {"id": "../" + cut.id})[0] == "not_found"
    for offset in (-1, 1, 4001):
        assert refusal(echo.request, READ, {"id": cut.id, "offset": offset})[0] == "invalid_argument"


def test_what_is_kept_is_private_and_expires(echo):
    cut = echo.call("x" * 2000)
    [file] = echo.folder.glob("manydoor/replies/*")
    assert file.stat().st_mode & 0o077 == 0
    long_ago = time.time() - kept_replies.KEPT_SECONDS - 1
    os.utime(file, (long_ago, long_ago))
    assert refusal(echo.request, READ, {"id": cut.id})[0] == "not_found"
    assert not file.exists()


def test_a_busy_caller_loses_its_own_replies_first(echo, monkeypatch):
    monkeypatch.setattr(kept_replies, "MOST_BYTES", 1024 * 1024)
    cut = echo.call("x" * 2000)
    for _ in range(8):
        echo.call("y" * 2000, caller=Caller("bob"))
    assert len(list(echo.folder.glob("manydoor/replies/*"))) == 4
    assert joined(echo.read_all(cut)) == "x" * 2000


def test_a_reply_that_is_not_kept_says_so(echo):
    denied = echo.call("x" * 2000, deny=[READ])
    echo.folder.write_text("A file, where the folder should be.")
    for cut in (denied, echo.call("x" * 2000)):
        assert "could not be kept" in cut.message
        assert cut.message.endswith("x" * 400)


def test_no_budget_lists_nothing_more_and_a_tiny_one_is_refused(tmp_path):
    assert App(tmp_path, installed=False).gateway("mcp").served(Caller()) == []
    (tmp_path / "manydoor.toml").write_text("[doors.mcp]\nreply_bytes = 0")
    with pytest.raises(Failure, match=r"doors\.mcp\.reply_bytes must be at least 1000"):
        App(tmp_path)


@pytest.mark.slow
def test_a_mounted_tool_is_read_on_by_other_workers(tmp_path, door_project):
    from manydoor_mcp.testing import dial

    command = [*Stage(door_project).command[:1], "--project", str(tmp_path / "far"), "serve", "mcp"]
    (tmp_path / "far").mkdir()
    (tmp_path / "far/manydoor.toml").write_text(f'load = ["{door_project.as_posix()}/long.py"]')
    config = f"[mounts.far]\ncommand = {json.dumps(command)}\n[doors.mcp-http]\nreply_bytes = 1000"
    (tmp_path / "manydoor.toml").write_text(config)
    with Stage(tmp_path).serve("mcp-http=127.0.0.1:0", "--workers", "2") as server:
        url = f"http://{server.addresses['mcp-http']}/mcp"

        def request(*arguments):
            with dial(url, server.token) as connection:
                return connection.request(*arguments)

        with dial(url, server.token) as connection:
            _, message = refusal(connection.request, "tool", "far_long_rows", {"count": 800})
        whole = joined(pages(request, how_to_read_on(message) | {"offset": 0}))
    assert json.loads(whole) == {"numbers": list(range(800))}
    assert (tmp_path / "far/runs").read_text() == "."
