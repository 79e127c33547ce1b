"""The audit log tells the truth on every door, in process and isolated, and holds no secret."""

import json
import os
from pathlib import Path

import pytest

from manydoor.testing import Stage, connect
from tests.adapters.mounts.projects import mount
from tests.doors.projects import copy_project, every_door, refusal

PIN = "four-seven-one"
RULES = 'deny = ["ledger_denied"]\napprove = ["ledger_wipe", "up_*"]\nignore_unknown_arguments = true'


def ledger(folder, audit="audit.jsonl", more=""):
    return copy_project(folder, f'load = ["ledger.py"]\naudit = "{audit}"\n{more}\n{every_door(RULES)}')


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    return ledger(tmp_path_factory.mktemp("audit"), more=mount())


@pytest.fixture
def entries(door_project):
    """Reads what this test has added to the log."""
    log = door_project / "audit.jsonl"
    log.write_text("")
    return lambda: read(log)


def read(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_writing_call_is_recorded_before_it_runs_with_what_it_will_get(door, entries):
    assert door.call("ledger_wipe", {"dryRun": True}) is False
    started, ended = entries()
    assert (started["outcome"], ended["outcome"]) == ("started", "ok")
    assert started["id"] == ended["id"]
    assert started["ran_with"] == {"note": "", "dry_run": False, "reach": {"depth": 3, "word": None}}
    assert ended["arguments"] == {"dryRun": True}
    assert ended["approved_by"] == "policy"


@pytest.mark.parametrize(
    ("name", "code"), [("ledger_denied", "permission_denied"), ("ledger_unlok", "not_found")]
)
def test_a_call_refused_by_name_has_one_entry_and_no_values(door, entries, name, code):
    assert refusal(door.call, name, {"pin": PIN, "force": True})[0] == code
    [entry] = entries()
    assert (entry["capability"], entry["outcome"]) == (name, code)
    # Without the tool's schema, the CLI cannot even tell flags from their values.
    assert entry["arguments"] == (None if door.name == "cli" else {"pin": "[redacted]", "force": True})


@pytest.mark.parametrize(
    "arguments",
    [
        {"tree": {"label": "a", "children": [{"label": "b", "children": [{"label": "c", "pin": PIN}]}]}},
        {"tree": {"label": "a", "children": [{"label": "b", "pinn": PIN}]}},
        {"tree": {"label": "a", "children": json.dumps([{"label": "b", "pin": PIN}])}},
        {"tree": {"label": "a"}, "digits": 90817263},
    ],
)
def test_a_typed_secret_is_in_no_entry(door, entries, arguments):
    door.call("ledger_unlock", arguments)
    [entry] = entries()
    assert entry["arguments"]["tree"]["label"] == "a"
    assert PIN not in json.dumps(entry)
    assert "90817263" not in json.dumps(entry["arguments"])


def test_a_typed_secret_is_hidden_under_an_alias_and_in_a_uri(door, entries):
    door.call("ledger_wipe", {"reach": {"phrase": PIN}})
    door.read(f"ledger://safe/{PIN}")
    assert refusal(door.read, f"ledger://vault/{PIN}")[0] == "permission_denied"
    assert [entry["capability"] for entry in entries()[-2:]] == [
        "ledger://safe/{pin}",
        "ledger://vault/{pin}",
    ]
    assert PIN not in json.dumps(entries())


def test_an_entry_is_bounded_and_says_what_it_left_out(door, entries, door_project):
    door.call("ledger_wipe", {"note": "word " * 400_000, "dry_run": True})
    assert (door_project / "audit.jsonl").stat().st_size < 30_000
    arguments = entries()[-1]["arguments"]
    assert arguments["note"].endswith("… (2000000 characters in all)")
    assert arguments["dry_run"] is True


def test_a_refused_marker_never_starts(door, entries):
    refusal(door.call, "ledger_wipe", {"note": "[redacted]"})
    assert [entry["outcome"] for entry in entries()] == ["invalid_argument"]


def test_a_line_is_never_glued_to_a_fragment(door, door_project):
    log = door_project / "audit.jsonl"
    log.write_text('{"version": 1, "ti')
    door.call("ledger_unlock", {"tree": {"label": "a"}})
    assert json.loads(log.read_text().splitlines()[1])["outcome"] == "ok"


def test_a_mounted_call_is_recorded_alike(door, entries):
    assert refusal(door.call, "up_unmarked", {"text": "[redacted]"})[0] == "invalid_argument"
    door.call("up_unmarked", {"password": "Vb7qLm29xs"})
    assert [entry["outcome"] for entry in entries()] == ["invalid_argument", "started", "ok"]
    assert entries()[1]["ran_with"] == {"password": "[redacted]"}


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_on_a_full_disk_nothing_writes_but_reading_goes_on(manydoor_door, tmp_path):
    with connect(manydoor_door, Stage(ledger(tmp_path, audit="/dev/full"))) as door:
        code, message = refusal(door.call, "ledger_wipe")
        assert (code, "audit log" in message) == ("unavailable", True)
        assert door.call("ledger_unlock", {"tree": {"label": "a"}}) is True
    assert not (tmp_path / "wiped").exists()


def test_half_an_entry_is_taken_back(tmp_path):
    resource = pytest.importorskip("resource")
    stage, log = Stage(ledger(tmp_path)), tmp_path / "audit.jsonl"
    log.write_text("{}\n" * 100_000)

    def leave_room_for_half():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_100, 300_100))

    assert stage.run("tools", "call", "ledger_wipe", preexec_fn=leave_room_for_half).returncode == 7
    assert log.read_text() == "{}\n" * 100_000
    assert not (tmp_path / "wiped").exists()


def test_a_log_that_stays_locked_refuses_a_writing_call(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    stage = Stage(ledger(tmp_path))
    with (tmp_path / "audit.jsonl").open("a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        assert "keeps it locked" in stage.run("tools", "call", "ledger_wipe").stderr
    assert not (tmp_path / "wiped").exists()


@pytest.mark.parametrize(("isolate", "outcomes"), [("false", ["started"]), ("true", ["started", "internal"])])
def test_a_call_that_kills_its_process_has_an_entry(tmp_path, isolate, outcomes):
    Stage(ledger(tmp_path, more=f"plugins.ledger.isolate = {isolate}")).run("tools", "call", "ledger_die")
    assert [entry["outcome"] for entry in read(tmp_path / "audit.jsonl")] == outcomes


def test_a_log_of_version_1_is_continued(tmp_path):
    released = Path(__file__).with_name("audit_v1.jsonl").read_text()
    stage, log = Stage(ledger(tmp_path)), tmp_path / "audit.jsonl"
    log.write_text(released)
    stage.run("tools", "call", "ledger_wipe")
    assert log.read_text().startswith(released)
    old, *new = read(log)
    assert [(entry["version"], old.keys() <= entry.keys()) for entry in new] == [(1, True)] * 2
