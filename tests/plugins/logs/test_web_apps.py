"""What web frameworks' logs look like with their default settings."""

import os
import time
from datetime import UTC, datetime

import pytest

pytestmark = pytest.mark.slow

OWN = '  File "/srv/shop/views.py", line 19, in signup\n    create(name)\n    ~~~~~~^^^^^^\n'
LIBRARY = '  File "/srv/.venv/lib/python3.11/site-packages/orm/layer{}.py", line 1, in call\n    inner()\n'
WRAPPERS = (
    '  File "/src/plugins/manydoor_profiler/collectors/sql.py", line 25, in _execute\n    execute()\n'
    '  File "<sqlalchemy generated wrapper>", line 2, in _flush\n'
)


def crash(end="orm.IntegrityError: taken\n"):
    outer, inner = ("".join(map(LIBRARY.format, range(start, start + 30))) for start in (0, 30))
    frames = outer + OWN + WRAPPERS + inner
    return f"2024-03-01 10:00:00 ERROR shop: failed\nTraceback (most recent call last):\n{frames}{end}"


def test_a_deep_traceback_shows_and_blames_the_apps_own_frame(project):
    project.write("app.log", crash())
    (group,) = project.call("summary")["groups"]
    assert group["title"] == 'orm.IntegrityError: taken (File "/srv/shop/views.py", line 19, in signup)'
    assert group["example"]["message"] == (
        "failed\nTraceback (most recent call last):\n  [... 30 library frames left out ...]\n"
        '  File "/srv/shop/views.py", line 19, in signup\n    create(name)\n'
        f"  [... 31 library frames left out ...]\n{LIBRARY.format(59)}orm.IntegrityError: taken"
    )
    assert group["example"]["capped"]
    assert project.call("entry", file="app.log", place=0)["text"] == crash().partition("shop: ")[2].rstrip()
    for how in ("term", "regex"):
        assert "layer33" in project.messages(**{how: "layer33"})[0]


def test_an_error_whose_text_ends_with_a_frame(project):
    end = 'fastapi.Invalid: 1 error:\n  {}\n\n  File "/srv/api.py", line 50, in echo\n    POST /echo\n'
    project.write("app.log", crash(end))
    (group,) = project.call("summary")["groups"]
    assert group["title"] == 'fastapi.Invalid: 1 error: (File "/srv/api.py", line 50, in echo)'


@pytest.mark.parametrize(
    ("prefix", "logger"),
    [("INFO:werkzeug:", "werkzeug"), ("2024-03-01 10:00:00,000 INFO werkzeug: ", "werkzeug"), ("", "access")],
)
def test_an_access_line_inside_a_log_layout(project, prefix, logger):
    line = prefix + '127.0.0.1 - - [01/Mar/2024 10:00:00] "POST /pay HTTP/1.1" {} -\n'
    project.write("app.log", line.format(500) + line.format(200))
    (entry,) = project.entries(field="status", value="500", logger=logger)
    assert (entry["logger"], entry["place"]) == (logger, 0)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs tzset")
@pytest.mark.parametrize("zone", ["JST-9", "EST5"])
def test_a_log_in_utc_is_told_from_one_in_the_machines_zone(project, monkeypatch, zone):
    (project.root / "manydoor.toml").write_text("")
    now = int(time.time())
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            for name, writes in (("django", UTC), ("worker", None)):
                stamps = (datetime.fromtimestamp(now - age, writes) for age in (7200, 60))
                text = "".join(f"{stamp:%Y-%m-%d %H:%M:%S} INFO {name}\n" for stamp in stamps)
                os.utime(project.write(f"{name}.log", text), (now - 60, now - 60))
            entries = project.entries(since="15m")
    finally:
        time.tzset()
    assert [datetime.fromisoformat(entry["time"]).timestamp() for entry in entries] == [now - 60] * 2
