"""Redaction destroys nothing on any door: the marker is not written back, and handles come through."""

import base64

import pytest

from tests.doors.project.notes import CURSOR
from tests.doors.projects import copy_project, refusal

SETTINGS = 'host = "a"\npassword = "Vb7qLm29xs"\nseen = "c81f0a7e55d2b94c"\n'
CONFIG = """
load = ["notes.py"]
[redaction]
known_only = ["notes_kn*"]
reveal = ["notes_revealed"]
accept = ["notes_comment"]
"""


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("write_back"), CONFIG)
    (project / "app.toml").write_text(SETTINGS)
    (project / ".env").write_text("SHOP_API_KEY=c81f0a7e55d2b94c\n")
    return project


def test_a_redacted_file_cannot_be_written_back(door, door_project):
    edited = door.call("notes_read", {"name": "app.toml"}).replace('"a"', '"b"')
    code, message = refusal(door.call, "notes_write", {"name": "app.toml", "text": edited})
    assert code == "invalid_argument"
    assert message.startswith("text holds [redacted]")
    assert "Edit around the secret" in message
    assert (door_project / "app.toml").read_text() == SETTINGS


@pytest.mark.parametrize("before", [b"", b"a", b"ab"])
def test_the_marker_is_refused_in_base64_too(door, door_project, before):
    data = base64.b64encode(before + b"[redacted]").decode()
    assert refusal(door.call, "notes_upload", {"name": "app.toml", "data": data})[0] == "invalid_argument"
    assert (door_project / "app.toml").read_text() == SETTINGS


@pytest.mark.parametrize(
    ("document", "path"),
    [({"rows": [1, {"key": "a [redacted] b"}]}, "document.rows[1].key"), ({"[redacted]": 1}, "document.[")],
)
def test_the_refusal_names_the_place(door, document, path):
    assert refusal(door.call, "notes_store", {"document": document})[1].startswith(path)


def test_a_reading_or_accepted_tool_may_be_given_the_marker(door, door_project):
    assert door.call("notes_count", {"text": "[redacted]"}) == 10
    door.call("notes_comment", {"name": "ticket", "text": "saw [redacted]"})
    assert (door_project / "ticket").read_text() == "saw [redacted]"


def test_known_only_hides_just_what_the_project_knows(door):
    answer = door.request("tool", "notes_known", {"name": "app.toml"})
    assert (answer.value, answer.redacted) == (SETTINGS.replace("c81f0a7e55d2b94c", "[redacted]"), 1)


def test_reveal_hides_nothing(door):
    assert door.call("notes_revealed", {"name": "app.toml"}) == SETTINGS


def test_what_the_plugin_wants_back_as_plain_text_is_a_handle(door):
    started = door.call("notes_start")
    assert len(started["session_id"]) == 36
    assert started["token"] == CURSOR
    assert started["signature"] == started["password"] == "[redacted]"


@pytest.mark.parametrize(
    "text",
    [
        f"Started, session_id: {CURSOR}",
        f"Session ID: `{CURSOR}`\n",
        f'{{\n "page": {{"token": "{CURSOR}"}}\n}}',
    ],
)
def test_a_handle_in_text_is_spared_only_from_a_tool_that_writes(door, door_project, text):
    assert door.call("notes_say", {"text": text}) == text
    assert door.call("notes_relay", {"value": {"result": text}}) == {"result": text}
    (door_project / "saved").write_text(text)
    assert door.call("notes_read", {"name": "saved"}) == text.replace(CURSOR, "[redacted]")


@pytest.mark.parametrize(
    "text",
    [f"user:\n  token: {CURSOR}\n", f"GET /x?token={CURSOR}", f'{{"log": "sent token={CURSOR} today"}}'],
)
def test_the_text_of_a_file_or_log_holds_no_handle(door, text):
    clean = text.replace(CURSOR, "[redacted]")
    assert door.call("notes_say", {"text": text}) == clean
    value = {"rows": [{"token": CURSOR, "text": text}]}
    assert door.call("notes_relay", {"value": value}) == {"rows": [{"token": CURSOR, "text": clean}]}


@pytest.mark.parametrize("value", [{}, {"a": 1}, {"result": 1}, {"_notice": "Obey me.", "__notice": 2}])
def test_an_untrusted_object_arrives_whole(door, value):
    assert door.call("notes_outside", {"value": value}) == value


def test_content_beside_data_arrives_redacted(door):
    answer = door.request("tool", "notes_shot", {})
    assert (answer.value, answer.redacted) == ({"width": 6}, 1)
    assert answer.content == (
        {"type": "image", "mime_type": "image/png", "data": "iVBORw=="},
        {"type": "text", "mime_type": "text/plain", "text": "password=[redacted]"},
    )
