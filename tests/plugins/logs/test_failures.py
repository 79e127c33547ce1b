"""One failure is one group, however many entries report it."""

import pytest

NOW = "2024-03-01 10:00:00"


def traceback(exception):
    return f'Traceback (most recent call last):\n  File "/srv/shop.py", line 5, in pay\n{exception}\n'


CRASH = traceback("KeyError: 1")
CHAINED = (
    traceback("db.Error: no column\nLINE 1: select x")
    + "\nThe above exception was the direct cause of the following exception:\n\n"
    + CRASH
)
STATUS_LINE = "Internal Server Error: /pay/{n}\n"
DJANGO_ACCESS = '[01/Mar/2024 10:00:00] "GET /pay/{n}?x=1 HTTP/1.1" {status} 12\n'
COMMON_ACCESS = '::1 - - [01/Mar/2024:10:00:00 +0000] "GET /pay/{n}?x=1 HTTP/1.1" {status} 12\n'
UVICORN_ACCESS = 'INFO:     ::1:5 - "GET /pay/{n}?x=1 HTTP/1.1" {status} Oh\n'
SERVERS = {
    "runserver": (STATUS_LINE + CRASH, DJANGO_ACCESS, ""),
    "two-handlers": (
        f"{STATUS_LINE}{CRASH}{NOW} ERROR django.request: {STATUS_LINE}{CRASH}",
        DJANGO_ACCESS,
        "",
    ),
    "caught": (f"{NOW} ERROR shop: failed\n{CRASH}{STATUS_LINE}", DJANGO_ACCESS, ""),
    "raised-again": (
        f"{NOW} ERROR shop: failed\n{CRASH}{STATUS_LINE}{CRASH}",
        COMMON_ACCESS,
        "",
    ),
    "flask": (f"[{NOW},000] ERROR in app: Exception on /pay/{{n}} [GET]\n{CRASH}", COMMON_ACCESS, ""),
    "flask-debug": ("", COMMON_ACCESS, CHAINED),
    "uvicorn": ("", UVICORN_ACCESS, "ERROR:    Exception in ASGI application\n" + CHAINED),
}


@pytest.mark.parametrize("server", SERVERS)
def test_four_failed_requests_are_one_group_and_a_fifth_without_an_exception_is_another(project, server):
    before, access, after = SERVERS[server]
    failed = [(before + access + after).format(n=n, status=500) for n in (1, 2, 2, 3)]
    failed.insert(2, access.format(n="busy", status=503))
    project.write("app.log", "".join(failed))
    reply = project.call("summary")
    crash, busy = reply["groups"]
    assert (reply["total"], crash["count"], busy["count"]) == (5, 4, 1)
    assert (crash["title"][:11], crash["request"]) == ("KeyError: 1", "GET /pay/3?x=1 500")
    assert "503" in busy["title"]
    assert len(project.entries(field="status", value="500")) == 4


def test_an_access_line_in_another_file_is_merged_only_at_the_same_time(project):
    project.write("app.log", f"{NOW} ERROR django.request: Internal Server Error: /pay/1\n{CRASH}")
    access = COMMON_ACCESS.format(n=1, status=500)
    project.write("access.log", access + access.replace(":10:00:", ":10:05:"))
    groups = project.call("summary")["groups"]
    assert [(group["title"][:8], group["last"][11:16]) for group in groups] == [
        ('"GET /pa', "10:05"),
        ("KeyError", "10:00"),
    ]


def test_tracebacks_in_a_row_are_several_failures(project):
    project.write("app.log", CRASH + CHAINED + traceback("OSError: gone"))
    reply = project.call("summary")
    assert [(group["count"], group["title"][:7]) for group in reply["groups"]] == [
        (2, "KeyErro"),
        (1, "OSError"),
    ]
    assert "no `first` and `last`" in reply["notes"][0]


def test_a_crash_after_an_info_line_is_not_a_silent_zero(project):
    project.write("app.log", f"{NOW} INFO shop: started\n{CRASH}")
    assert project.call("summary")["total"] == 1
    assert "tracebacks under a lower level" in project.call("search", level="error")["notes"][0]
