import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from loguru import logger

from manydoor import Failure
from manydoor_logs import blocks, patterns

HEAD = "2024-03-01 10:00:00 ERROR"
PEM = "-----BEGIN PRIVATE KEY-----\n" + ("{0}" * 5 + "AAAA\n") * 2 + "{0}==\n-----END PRIVATE KEY-----"


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        HEAD + " db: cannot reach postgres://app:{0}@db/shop",
        HEAD + " password: {0}",
        HEAD + " shop: login \x1b[36mpassword\x1b[0m=\x1b[35m{0}\x1b[0m",
        HEAD + " shop: failed\nTraceback (most recent call last):\n  x\nValueError: password={0}",
        '::1 - - [01/Mar/2024:10:00:00 +0000] "GET /?api_key={0} HTTP/1.1" 500 1',
        '{{"level": "error", "msg": "x", "body": {{"password": "{0}"}}}}',
        '{{"level": "error", "msg": "body {{\\"pass\\u0077ord\\": \\"{0}\\"}}"}}',
        '{{"level": "error", "logger": "redis://:{0}@cache", "msg": "x"}}',
        'level=error msg="body {{\\"password\\": \\"{0}\\"}}"',
        '[2024-03-01T10:00:00+00:00] app.ERROR: x {{"cookie":["{0}"]}} []',
        HEAD + " sqlalchemy.engine.Engine: [generated in 0.00012s] ('ann', '{0}')",
        '{{"level": "info", "msg": "[cached since 2s ago] [(1, \\"{0}\\")]", "n": 1}}',
        HEAD + " django.db.backends: (0.001) SELECT 1; args=('{0}',); alias=default",
        HEAD + " db: failed\n[SQL: INSERT INTO u VALUES (?, ?)]\n[parameters: ('ann', '{0}')]\n(Background)",
        '{{"level": "error", "msg": "failed\\n[parameters: [(1, \\"{0}\\")]]\\nmore", "n": 1}}',
        HEAD + " api: bad\npin\n  Too short [type=too_short, input_value='{0}', input_type=str]",
        PEM,
        "\n".join(f"web-1  | {line}" for line in PEM.replace("AAAA", "AAAAAAAAAA").split("\n")),
        "Mar  1 10:00:00 host password: {0}",
        '{{"__REALTIME_TIMESTAMP": "1", "MESSAGE": "x", "_CMDLINE": "app --password={0}"}}',
        "web-1  |     connect(user, password)\nweb-1  |     │       │     └ '{0}'",
        '{{"log":"    connect(password)\\n"}}\n{{"log":"    │       └ \'{0}\'\\n","stream":"stderr"}}',
    ],
)
def test_no_reply_depends_on_a_secret(project, template):
    """Two logs that differ only in a secret give the same replies, to right and wrong guesses alike."""
    guess = "dactQ7xk2Zp9"
    calls = [("search", {"term": term}) for term in (guess, guess[:6], "dact", "d", "=[", "[redacted]")]
    calls += [("search", {"term": term}) for term in ("dact[redacted]", f"[redacted]{guess[-4:]}")]
    calls += [("search", {"regex": regex}) for regex in (guess, r"[Q]7\w{4}", "dact")]
    calls += [("search", {"field": field, "value": guess}) for field in ("password", "cookie", "api_key")]
    calls += [("search", {"logger": f"redis://:{guess}@cache"}), ("summary", {"term": guess})]
    calls += [
        ("summary", {}),
        ("tail", {"limit": 1}),
        ("files", {}),
        ("entry", {"file": "a.log", "place": 0}),
    ]
    replies = []
    for secret in (guess, "m4Hb81LwyT5c"):
        os.utime(project.write("a.log", f"{template.format(secret)}\n{HEAD} later\n"), (2e9, 2e9))
        replies.append([project.call(tool, **arguments) for tool, arguments in calls])
        assert secret not in json.dumps(replies[-1])
    assert replies[0] == replies[1]
    assert project.entries(term="[redacted]")


def test_a_field_that_only_the_format_names_is_redacted_before_matching(project):
    project.configure('format = "%(password)s|%(message)s"')
    project.write("a.log", "hunter2|signed in\n")
    assert project.entries(term="hunter2") == []
    assert project.entries(term="signed")[0]["fields"] == {"password": "[redacted]"}


def test_a_cursor_does_not_tell_of_a_hit_in_a_secret(project, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 512)
    project.write("a.log", "2024-03-01 10:15:00 INFO hunter2\n" * 2)
    cursors = set()
    for secret in ("hunter2", "hunter3"):
        lines = [f"2024-03-01 10:{n // 10:02}:00 INFO password={secret}\n" for n in range(300)]
        project.write("b.log", "".join(lines))
        cursors.add(project.call("search", term="hunter2", limit=1)["next_cursor"])
    assert len(cursors) == 1


def test_a_timeout_does_not_confirm_a_guess(project, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    project.write("a.log", "a" * 200 + "! password=hunter2\n")
    assert project.entries(regex="(?=(a|aa)+$).*(hunter2|zzzzzzz)") == []


def test_an_entry_cannot_be_read_from_its_middle(project):
    text = f"{HEAD} password=hunter2hunter2\n{HEAD} later\n"
    project.write("a.log", text)
    with pytest.raises(Failure, match="No entry begins"):
        project.call("entry", file="a.log", place=text.index("hunter"))
    cursor = project.call("tail", limit=1)["next_cursor"].rpartition("-")[0]
    assert project.messages(cursor=f"{cursor}-{text.index('hunter') + 3:x}") == ["password=[redacted]"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and pipes")
@pytest.mark.parametrize("settings", ["", 'paths = ["logs"]', 'paths = ["logs/*.log", "logs/*/*.log"]'])
def test_nothing_outside_the_paths_is_read(project, settings):
    project.configure(settings)
    outside = project.write("../outside/other.log", "private\n")
    project.write("notes.txt", "private\n")
    logs = project.write("logs/app.log", "public\n").parent
    (logs / "current.log").symlink_to("app.log")
    (logs / "out.log").symlink_to(outside)
    (logs / "app.log.1").symlink_to("../notes.txt")
    (logs / "folder").symlink_to(outside.parent)
    (logs / "loop.log").symlink_to("loop.log")
    (project.root / "log").symlink_to(outside.parent)
    os.mkfifo(logs / "pipe.log")
    page = project.call("search")
    assert [entry["message"] for entry in page["entries"]] == ["public"]
    assert any("logs/out.log was not read" in note for note in page["notes"])
    for name in ("../outside/other.log", str(outside), "notes.txt", "logs/out.log", "logs/../notes.txt"):
        for tool, arguments in [("search", {}), ("entry", {"place": 0})]:
            with pytest.raises(Failure, match="No log file matches"):
                project.call(tool, file=name, **arguments)


def test_configured_paths_replace_the_defaults_and_bring_their_rotations(project):
    elsewhere = project.write("../elsewhere/out.txt", "new\n").resolve()
    project.write("../elsewhere/out.txt.1", "old\n")
    project.write("app.log", "default\n")
    project.configure(f"paths = ['{elsewhere}']")
    assert project.messages() == ["new", "old"]


def test_a_slow_regex_is_stopped(project, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    project.write("a.log", "a" * 200 + "!\n")
    with pytest.raises(Failure, match="nested") as caught:
        project.entries(regex="(a|aa)+$")
    assert caught.value.code == "timeout"


@pytest.mark.parametrize(
    "copied",
    [
        {"term": "GET /ping/[redacted]/c3"},
        {"regex": r"/ping/[redacted]/c\d"},
        {"field": "path", "value": "/ping/[redacted]/c3"},
    ],
)
def test_a_path_copied_from_a_redacted_reply_finds_its_entries(project, copied):
    line = '::1 - - [01/Mar/2024:10:00:00 +0000] "GET {} HTTP/1.1" 500 1\n'
    project.write("a.log", "".join(map(line.format, ["/ping/abc/c3", "/ping/abc/other", "/pong/abc/c3"])))
    page = project.call("search", **copied)
    assert [entry["fields"]["path"] for entry in page["entries"]] == ["/ping/abc/c3"]
    assert page["notes"] == ["In the filters, [redacted] stood for any text within a line."]


@pytest.mark.parametrize(
    "options", [{}, {"serialize": True}, {"colorize": True}, {"format": "{message}"}], ids=str
)
def test_a_value_that_loguru_draws_is_neither_returned_nor_confirmed(project, options):
    password = secret = "Vb7qLm29xsT4"

    def connect(user, password, padding):
        raise ConnectionError(user)

    def log_in(password, padding):
        connect("ann", password, padding)

    @logger.catch
    def job():
        log_in(password, "long " * 1000)

    sink = logger.add(project.root / "a.log", encoding="utf-8", **options)
    try:
        # In a thread, so that pytest's own frames are not in the traceback.
        with ThreadPoolExecutor() as pool:
            pool.submit(job).result()
    finally:
        logger.remove(sink)
    assert secret in (project.root / "a.log").read_text(encoding="utf-8")
    (entry,) = project.entries(term="ConnectionError")
    whole = project.call("entry", file="a.log", place=entry["place"])
    assert "[redacted]" in whole["text"]
    assert secret not in json.dumps([entry, whole, project.call("summary")])
    assert project.entries(term=secret) == project.entries(regex=secret[:8]) == []
