"""Logs that a container runtime, a process manager or a system log has wrapped."""

import json
import random

import pytest

from manydoor_logs import blocks, file_scan

STAMP = "2024-03-01T10:00:00.123456789Z"


def docker(text, stream="stderr", end="\n"):
    return json.dumps({"log": text + end, "stream": stream, "time": STAMP}, separators=(",", ":"))


def journald(text, service="web", **fields):
    usual = {"__REALTIME_TIMESTAMP": "1709287200123456", "PRIORITY": "6", "SYSLOG_IDENTIFIER": service}
    return json.dumps(usual | {"MESSAGE": text} | fields)


# Each takes a line and which of two writers it comes from.
ENVELOPES = {
    "docker": lambda text, n: docker(text, ["stdout", "stderr"][n]),
    "cri": lambda text, n: f"{STAMP} {['stdout', 'stderr'][n]} F {text}",
    "journald": lambda text, n: journald(text, f"web{n}"),
    "short": lambda text, n: f"Mar  1 10:00:00 host web[7{n}]: {text}",
    "short-iso": lambda text, n: f"2024-03-01T10:00:00+0000 host web{n}[7]: {text}",
    "rsyslog": lambda text, n: f"2024-03-01T10:00:00.123456+00:00 host{n} web: {text}",
    "short-full": lambda text, n: f"Fri 2024-03-01 10:00:00 UTC host web{n}[7]: {text}",
    "priority": lambda text, n: f"<14>Mar  1 10:00:00 host web{n}: {text}",
    "compose": lambda text, n: f"\x1b[36m{['web-1 ', 'db    '][n]} | \x1b[0m{text}",
    "compose-timestamps": lambda text, n: f"web-{n}  | {STAMP} {text}",
    "kubectl": lambda text, n: f"[pod/web-5d{n}/app] {text}",
    "honcho": lambda text, n: f"10:00:00 web.{n}    | {text}",
}


def failure(function, exception):
    return [
        f"2024-03-01 10:00:00,123 ERROR shop.{function}: failed",
        "Traceback (most recent call last):",
        f'  File "/srv/shop.py", line 5, in {function}',
        f"{exception}: 'café'",
        "",
        "During handling of the above exception, another exception occurred:",
        "",
        "Traceback (most recent call last):",
        f'  File "/srv/shop.py", line 7, in {function}',
        f"{exception}: again",
    ]


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_interleaved_writers_are_kept_apart(project, monkeypatch, envelope):
    monkeypatch.setattr(blocks, "BLOCK", 4096)
    monkeypatch.setattr(file_scan, "_CHECKED_BLOCKS", 0)
    rng = random.Random(1)
    written = [failure("pay", "KeyError"), failure("ship", "OSError")]
    lines = []
    for _ in range(6):
        remaining = [iter(entry) for entry in written]
        writers = rng.sample([0, 1], counts=[10, 10], k=20)
        lines += [ENVELOPES[envelope](next(remaining[n]), n) for n in writers]
        lines += [ENVELOPES[envelope]("2024-03-01 10:00:00,123 INFO shop: fine", n % 2) for n in range(20)]
    project.write("app.log", "\n".join(lines) + "\n")
    groups = project.call("summary")["groups"]
    assert sorted((group["count"], group["title"][:14]) for group in groups) == [
        (6, "KeyError: agai"),
        (6, "OSError: again"),
    ]
    entries = project.every(term="keyerror: 'CAFÉ'")
    assert [entry["message"] for entry in entries] == ["\n".join(["failed", *written[0][1:]])] * 6
    assert {(entry["logger"], entry["time"][:19]) for entry in entries} == {
        ("shop.pay", "2024-03-01T10:00:00")
    }
    whole = project.call("entry", file="app.log", place=entries[0]["place"])
    assert whole["text"].startswith(entries[0]["message"])


@pytest.mark.parametrize(
    ("first", "other", "last"),
    [
        (f"{STAMP} stderr P {{}}", f"{STAMP} stdout F {{}}", f"{STAMP} stderr F {{}}"),
        (docker("{}", end=""), docker("{}", "stdout"), docker("{}")),
        (journald("{}", CONTAINER_PARTIAL_MESSAGE="true"), journald("{}", "db"), journald("{}")),
    ],
    ids=["cri", "docker", "journald"],
)
def test_a_line_that_was_split_is_searched_and_redacted_whole(project, first, other, last):
    parts = [(first, "ERROR:shop:pass"), (other, "fine"), (first, "word=hunter2hunter2 dead"), (last, "lock")]
    project.write("app.log", "".join(line.replace("{}", text) + "\n" for line, text in parts))
    assert project.messages(term="deadlock", level="error") == ["password=[redacted] deadlock"]
    assert project.entries(term="hunter2") == []


def test_json_inside_json(project):
    inner = json.dumps({"level": 50, "time": 1709287200000, "msg": 'Größe "XL"', "user": 7})
    project.write("app.log", docker(inner) + "\n")
    (entry,) = project.entries(term='größe "xl"', level="error", field="user", value="7")
    assert (entry["message"], entry["time"]) == ('Größe "XL"', "2024-03-01T10:00:00.123+00:00")


def test_an_envelope_says_what_the_line_does_not(project):
    coloured = list(b"\x1b[31mout of memory\x1b[0m")
    lines = [journald("ready"), journald(coloured, PRIORITY="3", _SYSTEMD_UNIT="shop.service")]
    project.write("app.log", "\n".join([*lines, journald("INFO:shop:on stderr", PRIORITY="3")]))
    (entry,) = project.entries(level="error")
    assert (entry["message"], entry["logger"], entry["fields"]) == (
        "out of memory",
        "web",
        {"service": "web"},
    )
    assert project.entries(term="memory") == project.entries(field="_SYSTEMD_UNIT") == [entry]


def test_a_prefix_is_searched_and_its_service_is_a_field(project):
    project.write("app.log", "web-1  | INFO:shop:user=7\ndb-1   | INFO:pg:ready\n")
    assert (
        project.messages(field="service", value="db-1") == project.messages(term="db-1   | info") == ["ready"]
    )
    assert project.messages(field="user", value="7") == ["user=7"]


@pytest.mark.parametrize(
    "text",
    [
        "Mar  1 10:00:00 host web[7]: "
        + "\n                             ".join(failure("pay", "KeyError")[:4]),
        "Mar  1 10:00:00 host web[7]: " + "#012".join(failure("pay", "KeyError")[:4]),
    ],
    ids=["journalctl", "rsyslog"],
)
def test_a_message_of_several_lines_in_one_envelope(project, text):
    project.write("app.log", f"{text}\nMar  1 10:00:01 host cron[8]: ran\n")
    (group,) = project.call("summary")["groups"]
    assert (group["count"], group["title"][:16]) == (1, "KeyError: 'café'")
