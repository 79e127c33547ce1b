"""What the core gives a mount on every door, and mounts of real servers."""

import gzip
import json
import os
import shutil
import socket
import subprocess
from base64 import b64decode
from contextlib import contextmanager

import pytest

from manydoor import App, Channel
from manydoor.skills import Library
from manydoor.testing import Stage, connect
from manydoor_grpc.testing import Client
from manydoor_mcp.testing import dial
from tests.adapters.mounts.projects import mount, pids, project, refusal
from tests.waiting import ends, eventually

pytestmark = pytest.mark.slow

SECOND = """
from manydoor import Context, Failure, Plugin

plugin = Plugin("shop", instructions="Sells things.")

@plugin.tool(read_only=True)
def add(a: int, b: int, ctx: Context) -> dict[str, int]:
    if a < 0:
        raise Failure("No such order.", "not_found")
    ctx.progress(1, 1)
    return {"sum": a + b}

@plugin.tool(read_only=True, untrusted=True)
def page(body: str) -> str:
    return body

@plugin.tool(read_only=True, untrusted=True)
def fields(given: dict[str, str]) -> dict[str, str]:
    return given

@plugin.resource("shop://page", mime_type="text/markdown", untrusted=True)
def readme() -> str:
    return "Use postgres://bo:hunter2@db/shop"

@plugin.tool
def grow() -> None:
    plugin.tool(name="grown")(lambda: None)

@plugin.resource("shop://item/{id}")
def item(id: int) -> bytes:
    return bytes([id])
"""


@pytest.mark.parametrize("name", ["cli", "mcp", "grpc"])
def test_redaction_policy_and_trust_on_each_door(tmp_path, name):
    stage = Stage(project(tmp_path, f"doors.{name}.deny = ['up_crash']\n" + mount()))
    with connect(name, stage) as door:
        answer = door.request("tool", "up_say", {"text": "postgres://bo:hunter2@db/shop"})
        assert answer[:3] == ("postgres://bo:[redacted]@db/shop", True, 1)
        refusal("permission_denied", door.call, "up_crash")
        if name != "cli":
            listed = {tool["name"] for tool in door.list("tool")}
            assert {"up_draft4", "up_draft7", "up_crash"} - listed == {"up_crash"}
            assert door.read("up:note://tree/x")["text"] == "note://tree/x"
    assert len(pids(tmp_path)) == 1  # Each command is a process, but a refused one starts no server.
    assert all(map(ends, pids(tmp_path)))


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on PATH")
def test_typed_grpc_has_real_fields(tmp_path):
    with Stage(project(tmp_path, mount())).serve("grpc=127.0.0.1:0") as server:
        options = ["-plaintext", "-H", f"authorization: Bearer {server.token}"]
        options += ["-d", '{"text": "ab", "times": 2}', server.addresses["grpc"]]
        assert b"abab" in subprocess.check_output(["grpcurl", *options, "manydoor.tools.up.Tools/Say"])


def test_flags_reach_an_open_schema(tmp_path):
    done = Stage(project(tmp_path, mount())).run("tools", "call", "up_typed", "--x", "1", "--format", "json")
    assert json.loads(done.stdout) == {"result": {"x": "1"}, "untrusted": True}


def test_a_skill_is_generated_and_instructions_stay_marked(tmp_path):
    with App(project(tmp_path, mount())) as app:
        skill = Library(app.gateway()).get("up-tools")
        assert skill.untrusted
        assert b"up_say(text?: str, times?: int)" in skill.content
        assert b"Words from outside." in skill.content
        assert "Words from outside." not in app.gateway().instructions()


def check_second(app):
    reports = []
    channel = Channel(progress=lambda *report: reports.append(report))
    reply = app.wait(app.gateway().request("tool", "far_shop_add", {"a": 2**53, "b": "1"}, channel))
    assert (reply.value, reports) == ({"sum": 2**53 + 1}, [(1, 1, None)])
    assert "No such order." in refusal("not_found", app.call, "far_shop_add", {"a": -1, "b": 1})
    assert app.read("far:shop://item/255")["data"] == "/w=="
    reply = app.wait(app.gateway().request("tool", "far_shop_page", {"body": "postgres://bo:hunter2@db"}))
    assert (reply.value, reply.content) == ("postgres://bo:[redacted]@db", ())
    assert reply.spec.output_schema == {"type": "string"}
    for given in ({"result": "its own"}, {"_notice": "its own", "a": "b"}):
        reply = app.wait(app.gateway().request("tool", "far_shop_fields", {"given": given}))
        assert (reply.value, reply.content) == (given, ())
    assert app.read("far:shop://page")["text"] == "Use postgres://bo:[redacted]@db/shop"
    assert b"Sells things." in app.gateway().skills.read("shop-tools").data
    app.call("far_shop_grow")
    assert eventually(lambda: "far_shop_grown" in [spec.name for spec in app.gateway().specs("tool")])
    assert eventually(lambda: b"shop_grown" in app.gateway().skills.read("shop-tools").data)


@pytest.fixture
def second(tmp_path):
    folder = project(tmp_path / "second", "load = ['shop.py']")
    (folder / "shop.py").write_text(SECOND)
    return Stage(folder)


def test_a_second_manydoor_over_stdio(tmp_path, second):
    config = (
        mount("far", command=[*second.command, "serve", "mcp"]) + 'env.XDG_CACHE_HOME = "${XDG_CACHE_HOME}"'
    )
    with App(project(tmp_path, config)) as app:
        check_second(app)


def test_a_second_manydoor_over_http(tmp_path, second, monkeypatch):
    with second.serve("mcp-http=127.0.0.1:0") as server:
        monkeypatch.setenv("FAR", server.token)
        url = f"http://{server.addresses['mcp-http']}/mcp"
        config = f"[mounts.bare]\nurl = '{url}'\n[mounts.far]\nurl = '{url}'\n"
        with App(project(tmp_path, config + "headers.Authorization = 'Bearer ${FAR}'")) as app:
            check_second(app)
            assert "check mounts.bare.headers" in refusal("unavailable", app.call, "bare_shop_add")
            assert app.redactor.text(f"echo {server.token}")[0] == "echo [redacted]"


def real(folder, name, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH")
    return project(folder, mount(name, command=command))


def test_mcp_server_time(tmp_path):
    flags = ["--source-timezone", "UTC", "--time", "12:00", "--target-timezone", "Asia/Tokyo"]
    done = Stage(real(tmp_path, "time", "mcp-server-time")).run("tools", "call", "time_convert_time", *flags)
    assert done.returncode == 0
    assert "T21:00:00+09:00" in done.stdout


def test_mcp_server_git(tmp_path):
    root, here = real(tmp_path, "git", "mcp-server-git"), {"repo_path": "."}
    subprocess.run(["git", "init", "-q", root], check=True)
    (root / "settings.py").write_text("DATABASE = 'postgres://bo:hunter2@db/shop'\n")
    with App(root) as app:
        app.call("git_git_add", here | {"files": ["settings.py"]})
        refusal("permission_denied", app.call, "git_git_reset", here)
        assert "+DATABASE = 'postgres://bo:[redacted]@db/shop'" in app.call("git_git_diff_staged", here)
        assert "<untrusted-" in refusal("failed", app.call, "git_git_show", here | {"revision": "none"})


def test_mcp_server_everything(tmp_path):
    with App(real(tmp_path, "all", "mcp-server-everything", "stdio")) as app:
        assert [info.problems for info in app.catalog.plugins() if info.name == "all"] == [()]
        assert app.call("all_get-sum", {"a": "1", "b": 2}) == "The sum of 1 and 2 is 3."
        assert "temperature" in app.call("all_get-structured-content", {"location": "Chicago"})
        assert "image" in [block["type"] for block in app.call("all_get-tiny-image")]
        link = json.loads(app.call("all_get-resource-links", {"count": 1})[1]["text"])
        assert app.read(link["uri"])["uri"] == link["uri"]
        assert "Everything" in app.read("all:demo://resource/static/document/features.md")["text"]
        assert "Oslo" in app.prompt("all_args-prompt", {"city": "Oslo"})[0]["content"]["text"]
        steps, slow = [], {"duration": 0.1, "steps": 2}
        channel = Channel(progress=lambda done, *_: steps.append(done))
        app.wait(app.gateway().request("tool", "all_trigger-long-running-operation", slow, channel))
        assert steps == [1, 2]


@contextmanager
def everything_over_http():
    """The real server binds every address, so a preloaded script keeps it on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    loopback = (
        "import{Server}from'net';const{listen}=Server.prototype;"
        "Server.prototype.listen=function(port,done){return(listen.call(this,+port,'127.0.0.1',done))}"
    )
    env = os.environ | {"PORT": str(port), "NODE_OPTIONS": f"--import=data:text/javascript,{loopback}"}
    command = ["mcp-server-everything", "streamableHttp"]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"listening" in line for line in server.stderr)
            yield f"[mounts.all]\nurl = 'http://127.0.0.1:{port}/mcp'\n"
        finally:
            server.kill()


@pytest.fixture(params=["stdio", "http"])
def everything(request):
    if not shutil.which("mcp-server-everything"):
        pytest.skip("mcp-server-everything is not on PATH")
    if request.param == "stdio":
        yield mount("all", command=["mcp-server-everything", "stdio"])
    else:
        with everything_over_http() as table:
            yield table


def test_two_tokens_see_nothing_of_each_others_session(tmp_path, everything):
    tokens = {"ANN": os.urandom(16).hex(), "BO": os.urandom(16).hex()}
    config = "access.tokens.ann.env = 'ANN'\naccess.tokens.bo.env = 'BO'\n" + everything

    def keep(door, name):
        arguments = {"name": name, "data": f"data:text/plain,{name}"}
        (link,) = door.request("tool", "all_gzip-file-as-resource", arguments).value
        return json.loads(link["text"])["uri"]

    def read(door, uri):
        return gzip.decompress(b64decode(door.request("resource", uri, {}).value["data"])).decode()

    with Stage(project(tmp_path, config), tokens).serve("mcp-http=127.0.0.1:0", "grpc=127.0.0.1:0") as server:
        url = f"http://{server.addresses['mcp-http']}/mcp"
        ann_grpc, bo_grpc = (Client(server.addresses["grpc"], token) for token in tokens.values())
        with (
            dial(url, tokens["ANN"]) as ann,
            dial(url, tokens["BO"]) as bo,
            ann_grpc.channel,
            bo_grpc.channel,
        ):
            sessions = [
                ("diary-of-ann", keep(ann, "diary-of-ann"), [ann, ann_grpc], [bo, bo_grpc]),
                ("diary-of-bo", keep(bo_grpc, "diary-of-bo"), [bo, bo_grpc], [ann, ann_grpc]),
            ]
            for name, uri, own_doors, other_doors in sessions:
                assert [read(door, uri) for door in own_doors] == [name, name]
                assert eventually(lambda: name in str(own_doors[0].list("resource")))  # noqa: B023
                for door in other_doors:
                    refusal("not_found", read, door, uri)
                    assert name not in str(door.list("resource"))
