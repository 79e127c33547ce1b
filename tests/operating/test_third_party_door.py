"""The JSON lines door of docs/writing-doors.md, its settings, and the first release's form of it."""

import json
import runpy
import shutil
import socket
from pathlib import Path

import pytest

from manydoor import Failure
from manydoor.testing import DoorClient
from tests.operating.third_party import stage_with_doors

pytestmark = pytest.mark.slow

LINES = "lines=127.0.0.1:0"
RELEASED = Path(__file__).with_name("released_door")


def dial(server):
    host, port = server.addresses["lines"].split(":")
    return socket.create_connection((host, port), timeout=30)


def line(token, **request):
    return json.dumps({"token": token, "kind": "tool", "name": "desk_who", **request}).encode()


def test_each_refusal_has_its_own_code_and_the_connection_outlives_it(tmp_path):
    stage = stage_with_doors(tmp_path, "limits.message_bytes = 1000\naccess.calls_per_minute = 1")
    with stage.serve(LINES) as server, dial(server) as link, link.makefile() as replies:
        good = line(server.token)
        link.sendall(b"\r\n".join([line("wrong"), b"x" * 200_000, b"{", good, good, b""]))
        link.shutdown(socket.SHUT_WR)
        wrong, overlong, malformed, answered, limited = map(json.loads, replies)
    assert answered == {"value": "token", "content": []}
    assert [(reply["error"]["code"], reply["status"]) for reply in (wrong, overlong, malformed, limited)] == [
        ("permission_denied", 401),
        ("too_large", 413),
        ("invalid_argument", 400),
        ("unavailable", 429),
    ]


def test_a_setting_reaches_the_door_from_a_variable(tmp_path):
    stage = stage_with_doors(tmp_path, '[doors.lines.settings]\nidle_seconds = "${IDLE}"', IDLE="0.05")
    with stage.serve(LINES) as server, dial(server) as link:
        assert link.recv(1) == b""  # By default the door would wait for longer than the socket's timeout.


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        ("idle_second = 5", "Did you mean idle_seconds?"),
        ('idle_seconds = "${NOT_SET}"', "NOT_SET"),
        ('idle_seconds = "${IDLE}"', "idle_seconds"),
    ],
)
def test_wrong_settings_stop_the_server_and_show_no_variables_value(tmp_path, setting, hint):
    stage = stage_with_doors(tmp_path, f"[doors.lines.settings]\n{setting}", IDLE="private-words")
    done = stage.run("serve", LINES)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 7
    assert "manydoor.toml, [doors.lines.settings]" in message
    assert hint in message
    assert "private-words" not in message


@pytest.mark.parametrize("word", ["mcp", "mcp-http=127.0.0.1:0", "grpc=127.0.0.1:0"])
def test_settings_for_a_door_that_takes_none_are_refused(tmp_path, word):
    door, _, _ = word.partition("=")
    done = stage_with_doors(tmp_path, f"[doors.{door}.settings]\ncolour = 1").run("serve", word)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert f"door {door} cannot be served: it takes no settings. Remove [doors.{door}.settings]." in message


def test_the_released_door_and_client_run_unchanged(tmp_path):
    stage = stage_with_doors(tmp_path, "limits.message_bytes = 1000")
    shutil.copytree(RELEASED, tmp_path / "site", dirs_exist_ok=True)
    connect = runpy.run_path(str(tmp_path / "site/manydoor_lines/client.py"))["connect"]
    with connect(stage) as connection:
        door = DoorClient("lines", connection)
        assert "desk_total" in [tool["name"] for tool in door.list("tool")]
        with pytest.raises(Failure, match="over the limit"):
            door.call("desk_work", {"job": "x" * 5000})
        assert door.call("desk_total", {"size": 4}) == 6
