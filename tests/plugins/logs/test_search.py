import gzip
import json
import logging.handlers
import os
import random
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from manydoor import Failure
from manydoor_logs import blocks, scan

START = datetime(2024, 3, 1, tzinfo=UTC)
TRACE = 'Traceback (most recent call last):\n  File "/srv/shop/{}.py", line {}, in pay\n    x()\n{}\n'


def line(second, message, level="INFO", logger="shop"):
    return f"{START + timedelta(seconds=second):%Y-%m-%d %H:%M:%S},000 {level} {logger}: {message}\n"


def lines(numbers):
    return "".join(line(n, f"n{n}") for n in numbers)


def names(numbers):
    return [f"n{n}" for n in numbers]


def messages(entries):
    return [entry["message"] for entry in entries]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 512)


def test_files_and_rotations_are_merged_newest_first(project):
    order = ["app.log.10.gz", "app.log.2.gz", "app.log.1", "app.log"]
    order += ["log/b.log.2024-02-28", "log/b.log.2024-03-01", "log/b.log"]
    order += [
        "logs/c.log-20240228.gz",
        "logs/c.log-20240301",
        "var/log/d-2024-02-09.log",
        "var/log/d-2024-02-10.log",
    ]
    numbers = [[0, 20], [21, 22], [23], [24, 40], [1], [2, 30], [31], [3], [32], [4], [33]]
    for name, own in zip(order, numbers, strict=True):
        project.write(name, gzip.compress(lines(own).encode()) if name.endswith(".gz") else lines(own))
    project.write("notes.txt", lines([50]))
    project.write("app.log.bak.py", lines([50]))
    expected = names(sorted((n for own in numbers for n in own), reverse=True))
    assert project.messages() == messages(project.every(limit=1)) == expected
    assert messages(project.call("tail", limit=3)["entries"]) == expected[:3]
    assert project.messages(file="app.log") == names([40, 24])
    assert project.messages(file="b.log*") == names([31, 30, 2, 1])
    assert {file["file"] for file in project.call("files")["files"]} == set(order)


def test_an_entry_has_its_file_and_place(project):
    project.write("logs/app.log", lines([0, 1]))
    assert project.entries(term="N1") == [
        {
            "time": "2024-03-01T00:00:01+00:00",
            "level": "INFO",
            "logger": "shop",
            "message": "n1",
            "file": "logs/app.log",
            "place": len(lines([0])),
        }
    ]


@pytest.mark.parametrize("rotation", ["none", "rename", "copytruncate", "gzip"])
@pytest.mark.parametrize("file", [None, "app.log"])
def test_a_cursor_outlasts_growth_and_rotation(project, small_blocks, rotation, file):
    log = project.write("app.log", lines(range(100)))
    page = project.call("search", limit=30, file=file)
    with log.open("a") as out:
        out.write(lines(range(100, 120)))
    if rotation == "rename":
        log.rename(project.root / "app.log.1")
    elif rotation == "copytruncate":
        project.write("app.log.1", log.read_bytes())
    elif rotation == "gzip":
        project.write("app.log.1.gz", gzip.compress(log.read_bytes()))
    if rotation != "none":
        log.write_text(lines(range(120, 300)))
    rest = project.every(cursor=page["next_cursor"], limit=30, file=file)
    assert messages(page["entries"] + rest) == names(range(99, -1, -1))


def test_paging_while_a_real_handler_rotates(project):
    handler = logging.handlers.RotatingFileHandler(project.root / "app.log", maxBytes=100, backupCount=99)
    numbers = iter(range(1000))

    def write(count):
        for _ in range(count):
            handler.emit(logging.makeLogRecord({"msg": f"n{next(numbers)}"}))

    write(90)
    seen, cursor = [], None
    while not seen or cursor:
        page = project.call("tail", limit=7, cursor=cursor)
        seen, cursor = seen + messages(page["entries"]), page["next_cursor"]
        write(11)
    handler.close()
    assert seen == names(range(89, -1, -1))


def test_a_cursor_from_the_first_release_goes_on(project):
    trace = "\nTraceback (most recent call last):\n  x\nKeyError: "
    project.write("app.log", "".join(line(36000 + n, f"n{n}{trace}{n}", "ERROR") for n in range(3)))
    assert project.messages(cursor="1_7ce18ba2-0f292991-10e-5f2080-b4") == [f"n1{trace}1", f"n0{trace}0"]


def test_a_cursor_into_a_deleted_file_says_so(project):
    project.write("app.log", lines(range(5)))
    cursor = project.call("search", limit=1)["next_cursor"]
    project.write("app.log", lines(range(5, 15)))
    page = project.call("search", cursor=cursor)
    assert page["entries"] == []
    assert "deleted" in page["notes"][0]


def test_a_scan_that_runs_out_of_time_can_be_continued(project, small_blocks, monkeypatch):
    project.write("app.log", lines(range(0, 60, 2)))
    project.write("other.log", lines(range(1, 60, 2)))
    monkeypatch.setattr(scan, "SECONDS", 0)
    assert "Stopped after" in project.call("search", term="n7")["notes"][0]
    assert messages(project.every(regex=r"\D\d$")) == names(range(9, -1, -1))


@pytest.mark.parametrize("seed", range(4))
def test_filters_agree_with_a_plain_reading(project, small_blocks, seed):
    rng = random.Random(seed)
    written = []
    for n in range(300):
        message = f"n{n} {rng.choice(['paid', 'Größe', 'ОШИБКА', 'a/b'])}"
        message += rng.choice(["", "", "\nsecond line", "\n" + TRACE.format("a", n, "KeyError: 1").rstrip()])
        written.append(
            (n * 60, message, rng.choice(["DEBUG", "INFO", "ERROR"]), rng.choice(["a", "a.b", "ab"]))
        )
    project.write("app.log", "".join(line(*entry) for entry in written))
    for arguments, wanted in [
        ({}, lambda *_: True),
        ({"term": "ошибка"}, lambda _, text, *__: "ОШИБКА" in text),
        (
            {"term": "keyerror", "level": "info"},
            lambda _, text, level, __: "Key" in text and level != "DEBUG",
        ),
        ({"regex": r"größe|line \d*7,"}, lambda _, text, *__: "Größe" in text or "7, in" in text),
        ({"logger": "a", "level": "error"}, lambda *entry: entry[2:] in [("ERROR", "a"), ("ERROR", "a.b")]),
        ({"since": "2024-03-01T01:00Z", "until": "2024-03-01 02:00"}, lambda at, *_: 3600 <= at <= 7200),
    ]:
        expected = [entry[1] for entry in reversed(written) if wanted(*entry)]
        assert expected
        assert messages(project.every(**arguments, limit=rng.randint(40, 100))) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"since": "2024-07-01T10:30:00Z"}, ["utc"]),
        ({"until": "2024-07-01T12:00"}, ["local", "tokyo"]),
        ({"until": "2024-07-01 18:30:00+09:00"}, ["tokyo"]),
        ({"since": "2024-07-01", "until": "2024-07-01"}, ["utc", "local", "tokyo"]),
        ({"until": "2024/06/30"}, []),
        ({"since": "20240702"}, []),
        ({"since": "15m"}, []),
    ],
)
def test_zones(project, arguments, expected):
    project.configure(timezone="Europe/Berlin")
    project.write("a.log", "2024-07-01 12:00:00 INFO local\n")
    project.write("b.log", '{"time": "2024-07-01T11:00:00Z", "msg": "utc"}\n')
    project.write("c.log", "[2024-07-01 18:00:00 +0900] [1] [INFO] tokyo\n")
    assert project.messages(**arguments) == expected


@pytest.mark.parametrize("age", ["15m", "15 minutes ago", "0.25H", "10m300s"])
def test_ages(project, age):
    now = datetime.now(UTC)
    project.write("a.log", "".join(f"{now - timedelta(minutes=n)} INFO n{n}\n" for n in (20, 10)))
    assert project.messages(since=age) == ["n10"]
    assert project.messages(until=age) == ["n20"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n2", "\n\n2") + "\n",
        lambda text: text.replace("ERROR", "\x1b[1;31mERROR\x1b[0m").replace("2024", "\x1b[2m2024"),
        str.rstrip,
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: "\0" * (5 << 20) + text,
        lambda text: text.replace("2024", "\ufeff\x1b[2K\x1b]0;title\x07\u200b2024"),
    ],
    ids=["bom", "crlf", "blank", "colours", "no-last-newline", "cr", "crcrlf", "nbsp", "hole", "junk"],
)
def test_a_file_as_it_is_really_saved(project, save):
    text = line(0, "failed\n" + TRACE.format("a", 1, "KeyError: 1").rstrip(), "ERROR") + line(1, "ok")
    project.write("clean.log", text)
    project.write("saved.log", save(text))
    for arguments in ({}, {"term": "000 error shop: failed"}, {"level": "error"}):
        clean, saved = (
            [entry | {"file": "", "place": 0} for entry in project.entries(file=name, **arguments)]
            for name in ("clean.log", "saved.log")
        )
        assert saved == clean != []


def test_accents_match_whether_joined_or_apart(project):
    project.write("app.log", line(0, "caf\u00e9.pdf") + line(1, "cafe\u0301.pdf") + line(2, "cafe.pdf"))
    for term in ("CAF\u00c9.pdf", "cafe\u0301.pdf"):
        assert project.messages(term=term) == ["cafe\u0301.pdf", "caf\u00e9.pdf"]


def test_an_unknown_format_is_searched_by_line(project, small_blocks):
    project.write("odd.log", b"".join(b"(%d) caf\xe9 row\n" % n for n in range(500)))
    assert project.messages(term="(77)") == ["(77) caf\ufffd row"]
    assert len(project.every()) == 500


def test_a_long_entry_is_capped_and_can_be_read_whole(project):
    message = "start " + "ab " * 200_000 + "the needle " + "cé " * 150_000 + "end"
    project.write("app.log", line(0, "before") + line(1, message) + line(2, "after"))
    page = project.call("search", term="THE NEEDLE")
    (entry,) = page["entries"]
    assert entry["capped"]
    assert len(entry["message"]) < 2500
    assert all(part in entry["message"] for part in ("start", "the needle", "characters left out", "end"))
    assert "logs_entry" in page["notes"][0]
    assert len(project.entries()) == 3
    first = project.call("entry", file="app.log", place=entry["place"])
    assert (first["text"], first["length"]) == (message[: first["next_start"]], len(message))
    last = project.call("entry", file="app.log", place=entry["place"], start=len(message) - 9)
    assert (last["text"], last["next_start"]) == (message[-9:], None)


@pytest.mark.parametrize("filler", ["x", "語", "\x01"])
def test_replies_are_about_16_kb(project, filler):
    text = "".join(line(n, f"{chr(97 + n % 26) * (n // 26 + 1)} {filler * 3000}", "ERROR") for n in range(60))
    project.write("app.log", text)
    for tool, how in [("search", "cursor"), ("tail", "cursor"), ("summary", "offset")]:
        reply = project.call(tool, limit=1000)
        assert 8000 < len(json.dumps(reply, ensure_ascii=False).encode()) < 16_384
        assert how in reply["notes"][0]
    assert len(project.every()) == 60


@pytest.mark.parametrize("packed", [False, True])
def test_memory_does_not_grow_with_a_line_or_a_gzip(project, packed):
    data = lines([0]).encode() + b"word " * 12_000_000 + b"\nn1\n"
    project.write("app.log.gz" if packed else "app.log", gzip.compress(data, 1) if packed else data)
    project.entries(file="app.log*", term="warm up")
    tracemalloc.start()
    page = project.call("search", term="n1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert messages(page["entries"]) == ["n1"]
    assert "over 4 MB" in page["notes"][0]
    assert peak < 20 << 20


def test_files_that_cannot_be_read_are_named_and_spare_the_rest(project):
    project.write("a.log.gz", gzip.compress(lines([0]).encode())[:-6])
    project.write("b.log", lines([1]).encode("utf-16"))
    project.write("c.log", lines([2]) + '{"msg": "odd", "n": NaN, "m": 1e999}\n' + '{"msg":' * 5000 + "\n")
    page = project.call("search", regex=r"n\d|odd")
    assert sorted(messages(page["entries"])) == ["n0", "n2", "odd"]
    assert sorted(note[:17] for note in page["notes"]) == ["a.log.gz is damag", "b.log is UTF-16, "]


@pytest.mark.parametrize("stamp", ["01/02/2024 10:00:00 PM", "10:00:00"])
def test_an_unclear_date_is_not_guessed(project, stamp):
    project.write("app.log", f"{stamp} - shop - ERROR - failed\n")
    page = project.call("search", level="error", since="5m")
    assert [(entry["time"], entry["logger"]) for entry in page["entries"]] == [(None, "shop")]
    assert "no time" in page["notes"][-1]


def test_very_many_logs_are_narrowed_with_file(project):
    for n in range(103):
        os.utime(project.write(f"logs/{n}/task.log", lines([n])), (n + 1, n + 1))
    assert "The 3 logs" in project.call("tail")["notes"][0]
    assert messages(project.every()) == names(range(102, 2, -1))
    assert project.messages(file="logs/0/*") == ["n0"]


def test_counted_repeats_side_by_side_are_not_too_large(project):
    project.write("app.log", line(0, "0" * 32))
    assert project.entries(regex=r"\d{4}-\d{2}-\d{2} \d{2}:\d{2}.*\w{8}\w{4}\w{4}\w{4}\w{12}")


def test_summary_groups_by_cause(project):
    project.write(
        "app.log",
        line(0, "Order 1\n" + TRACE.format("cart", 10, "KeyError: 'a'"), "ERROR")
        + line(1, "Order 22\n" + TRACE.format("bank", 10, "KeyError: 'a'"), "ERROR")
        + line(2, "No user 'ann' (3f2a9c1e-0000-4000-8000-00000000beef)", "CRITICAL")
        + line(3, "error rate is fine")
        + line(4, "No user 'bo' (77aa9c1e-0000-4000-8000-0000000000ff)", "CRITICAL")
        + line(5, "Order 333\n" + TRACE.format("cart", 12, "KeyError: 'b'"), "ERROR")
        + line(6, "Refund\n" + TRACE.format("cart", 12, "KeyError: 'c'"), "ERROR")
        + line(7, "Starting\n" + TRACE.format("boot", 1, "ImportError: no")),
    )
    reply = project.call("summary")
    assert [(g["count"], g["first"][17:19], g["last"][17:19]) for g in reply["groups"]] == [
        (3, "00", "06"),
        (2, "02", "04"),
        (1, "07", "07"),
        (1, "01", "01"),
    ]
    assert reply["total"] == 7
    assert reply["groups"][0]["title"] == """KeyError: 'c' (File "/srv/shop/cart.py", line 12, in pay)"""
    assert project.call("summary", offset=1)["groups"] == reply["groups"][1:]
    assert project.call("summary", level="critical")["total"] == 2


@pytest.mark.parametrize("tool", ["search", "tail", "summary", "files"])
def test_with_no_logs_it_says_where_it_looked(project, tool):
    (note,) = project.call(tool)["notes"]
    assert all(part in note for part in ("var/log/", str(project.root), "[plugins.logs]", "manydoor run"))


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ({"since": "01/02/2024"}, "ISO time"),
        ({"since": "15"}, "15m"),
        ({"since": "1m", "until": "1h"}, "swap"),
        ({"level": "loud"}, "warning"),
        ({"regex": "("}, "`term`"),
        ({"regex": "((a{999}){999}){999}"}, "too large"),
        ({"regex": "(?a)(?u)x"}, "not valid"),
        ({"regex": "(?R)"}, "call itself"),
        ({"value": "1"}, "`field`"),
        ({"cursor": "2_abc"}, "next_cursor"),
    ],
)
def test_bad_input_says_how_to_mend_it(project, arguments, mend):
    with pytest.raises(Failure, match=mend) as caught:
        project.entries(**arguments)
    assert caught.value.code == "invalid_argument"
