"""Times and levels in layouts that nobody configured."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from manydoor import App
from manydoor_logs import blocks, file_scan

START = datetime(2024, 3, 14, 15, 4, 5, tzinfo=UTC)
LEVELS = ["INFO", "INFO", "WARNING", "INFO", "ERROR", "INFO"]
MESSAGES = ["started", "Error count is 0", "slow", "saw ERROR in the input", "disk is gone", "E 40 #1"]
UPPER, LOWER, TITLE = "INFO WARN ERROR", "info warn error", "Info Warning Error"

# A layout, and how it spells INFO, WARNING and ERROR.
LAYOUTS = [
    ("[{t:%a %b %d %X %Y}] [{level}] {message}", "notice warn error"),
    ("[{t:%a %b %d %X.%f %Y}] [core:{level}] [pid {n}] {message}", LOWER),
    ("{t:%Y/%m/%d %X} [{level}] {n}#0: {message}", LOWER),
    ("{t:%F %X}.000 UTC [{n}] ann@shop {level}:  {message}", "LOG WARNING ERROR"),
    ("{t:%F %X} {n} [{level}] {message}", "Note Warning ERROR"),
    ("{t:%y%m%d %H%M%S} {n} {level} store.Disk: {message}", UPPER),
    ("{t:%F %X},000 [pool {n} [x]] {level:5} org.shop.Cart - {message}", UPPER),
    ("{t:%F %X}  {level} {n} --- [main] o.s.Cart : {message}", UPPER),
    ("{t:%d-%b-%Y %X}.000 {level} [main] {message}", "INFO WARNING SEVERE"),
    ("{t:%b %d, %Y %I:%M:%S %p} shop.Cart pay {level}: {message}", "INFO WARNING SEVERE"),
    ("{t:%m/%d/%Y %X};{n};shop;{level};{message}", TITLE),
    ('"{t:%F %X}","{n}","{level}",{message}', UPPER),
    ('{t:%F %X} {{"n":{n},"level":"{level}","msg":"{message}"}}', LOWER),
    ("{t:%d.%m.%Y %X}\t{level}\t{message}", LOWER),
    ("{t:%F %X}, {level:10} CART  {message}", TITLE),
    ("{t:%m-%d %X}.000 {n} {n} {level} Cart: {message}", "I W E"),
    ("{t:%m-%d %X}.000 {level}/Cart( {n}): {message}", "I W E"),
    ("{level}{t:%m%d %X}.000000 {n} cart.go:7] {message}", "I W E"),
    ("[{level} {t:%y%m%d %X} web:{n}] {message}", "I W E"),
    ("{level[0]}, [{t:%FT%X}.000000 #{n}] {level:>5} -- : {message}", UPPER),
    ("[{t:%FT%X}Z {level:5} shop::cart] {message}", UPPER),
    ("{t:%F %X}.000 +00:00 [{level}] {message}", "INF WRN ERR"),
    ("{t:%F %X} {level} shop {message}", "20 30 40"),
    ("{epoch}.000 host-{n} <{level}> {message}", LOWER),
    ("node{n} {epoch} rack 7 kernel {level} {message}", UPPER),
    ("web-{n} app.log {t:%F %X} {level} {message}", UPPER),
    ("<{level}>{t:%b %d %X} host shop[{n}]: {message}", "14 12 11"),
    ("<{level}>1 {t:%FT%X}Z host shop {n} - - {message}", "134 132 131"),
    ("{t:%FT%X}+00:00 host local0.{level} shop: {message}", "info warning err"),
    ('{{"level":{level},"time":{epoch}000,"pid":{n},"hostname":"h","msg":"{message}"}}', "30 40 50"),
    ('{{"levelno": {level}, "created": {epoch}.0, "msg": "{message}"}}', "20 30 40"),
    ('{{"level":{level},"timestamp":{epoch},"short_message":"{message}"}}', "6 4 3"),
    ('{{"t":{{"$date":"{t:%FT%X}Z"}},"s":"{level}","msg":"{message}"}}', "I W E"),
    ('{{"When":"{t:%FT%X}Z","log":{{"Kind":"{level}"}},"Message":"{message}"}}', "Information Warning Error"),
    ('ts={t:%FT%X}Z lvl={level} msg="{message}"', "info warn eror"),
]


def write(project, name, text, written=START + timedelta(days=1)):
    os.utime(project.write(name, text), (written.timestamp(), written.timestamp()))


def log_in(layout, spellings, repeats=1):
    spelling = dict(zip(["INFO", "WARNING", "ERROR"], spellings.split(), strict=True))
    text = ""
    for n, (level, message) in enumerate(list(zip(LEVELS, MESSAGES, strict=True)) * repeats):
        t = START + timedelta(seconds=n)
        text += layout.format(
            t=t, epoch=int(t.timestamp()), n=n + 700, level=spelling[level], message=message
        )
        text += "\n"
    return text


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    root = tmp_path_factory.mktemp("layouts")
    (root / "manydoor.toml").write_text('[plugins.logs]\ntimezone = "UTC"\n')
    with App(project=root) as app:
        yield app


@pytest.mark.parametrize(("layout", "spellings"), LAYOUTS, ids=[layout for layout, _ in LAYOUTS])
def test_a_time_and_a_level_are_found_wherever_they_stand(app, monkeypatch, layout, spellings):
    path = app.config.root / "app.log"
    path.write_text(log_in(layout, spellings, repeats=3))
    os.utime(path, (START.timestamp() + 60,) * 2)
    entries = app.call("logs_tail", {})["entries"][::-1]
    assert [entry["level"].replace("NOTICE", "INFO") for entry in entries] == LEVELS * 3
    assert [datetime.fromisoformat(entry["time"]) - START for entry in entries] == [
        timedelta(seconds=n) for n in range(18)
    ]
    assert all(entry["message"].endswith(text) for entry, text in zip(entries, MESSAGES * 3, strict=True))
    # As in a large file, where only the search of raw bytes finds the levels.
    monkeypatch.setattr(blocks, "BLOCK", 512)
    monkeypatch.setattr(file_scan, "_CHECKED_BLOCKS", 0)
    for level, total in (("error", 3), ("warning", 6)):
        reply = app.call("logs_summary", {"level": level})
        assert reply["total"] == total
        assert not any("understood" in note for note in reply.get("notes", []))


@pytest.mark.parametrize(
    ("layout", "spellings", "levels"),
    [
        ("7:M {t:%d %b %Y %X}.000 {level} {message}", "* # #", {"INFO": 4, "WARNING": 2}),
        ("{level}: Cart[0]\n      {message}", "info warn fail", {"INFO": 4, "WARNING": 1, "ERROR": 1}),
        ("{t:%F %X} {level} {message}", "E E E", {"ERROR": 6}),
        ("{t:%F %X} {level} {message}", "T F F", {None: 6}),
        ("{level}: {message}", LOWER, {"INFO": 4, "WARNING": 1, "ERROR": 1}),
        ("{t:%F %X} {message}", UPPER, {None: 6}),
        ("{t:%F %X} the peer sent ERROR twice", UPPER, {None: 6}),
        ("{t:%F %X} \u0130nfo {message}", UPPER, {None: 6}),
        ("{t:%F %X} - {message}", UPPER, {None: 6}),
        ("{t:%F %X} Error reading {message}", UPPER, {None: 6}),
        ("{t:%b %d %X} host shop[7]: {message}", UPPER, {None: 6}),
    ],
)
def test_only_a_steady_field_is_a_level(project, layout, spellings, levels):
    write(project, "app.log", log_in(layout, spellings))
    found = [entry["level"] for entry in project.entries()]
    assert {level: found.count(level) for level in found} == levels


def test_a_time_in_a_sentence_is_not_the_entrys_own(project):
    write(project, "app.log", log_in("{level}:shop:the trial ends at {t:%F %X}", "INFO WARNING ERROR"))
    assert {entry["time"] for entry in project.entries()} == {None}


def times_of(project, stamps, written):
    write(
        project, "app.log", "".join(f"{stamp} INFO x\n" for stamp in stamps), datetime.fromisoformat(written)
    )
    page = project.call("search", since="2000-01-01")
    entries = sorted(page["entries"], key=lambda entry: entry["place"])
    return [entry["time"] and entry["time"][:10] for entry in entries], " ".join(page.get("notes", []))


@pytest.mark.parametrize(
    ("stamps", "written", "dates"),
    [
        (["Dec 31 23:59:00", "Jan  1 00:01:00"], "2025-01-01T00:01Z", ["2024-12-31", "2025-01-01"]),
        (["Feb 29 10:00:00"], "2025-06-01T00:00Z", ["2024-02-29"]),
        # Copied on a day of the year that lies between two entries.
        (["Jun 14 10:00:00", "Jul 27 10:00:00"], "2025-07-01T00:00Z", ["2024-06-14", "2024-07-27"]),
        (["Jun 14 10:00:00", "2005-07-27 10:00:00"], "2025-07-01T00:00Z", ["2005-06-14", "2005-07-27"]),
        # Written in a zone where the new year has begun.
        (["Jan  1 08:00:00"], "2024-12-31T23:00Z", ["2025-01-01"]),
    ],
)
def test_the_year_comes_from_the_last_write(project, stamps, written, dates):
    found, notes = times_of(project, stamps, written)
    assert found == dates
    assert "has no years" in notes


@pytest.mark.parametrize(
    ("stamps", "written", "first_date"),
    [
        (["01/02/2024 10:00:00", "13/02/2024 10:00:00"], "2025-01-01T00:00Z", "2024-02-01"),
        (["01/02/2024 10:00:00", "01/13/2024 10:00:00"], "2025-01-01T00:00Z", "2024-01-02"),
        (["01/02/2024 10:00:00"], "2024-02-01T10:00Z", "2024-02-01"),
        (["01/02/2024 10:00:00"], "2024-01-20T10:00Z", "2024-01-02"),
        (["01/02/2024 23:00:00", "02/02/2024 01:00:00"], "2025-01-01T00:00Z", "2024-02-01"),
        (["17/06/09 23:00:00", "17/06/10 01:00:00"], "2025-01-01T00:00Z", "2017-06-09"),
    ],
    ids=["day-13", "month-first", "last-write", "not-the-future", "midnight", "year-first"],
)
def test_the_order_of_a_date_comes_from_the_files_evidence(project, stamps, written, first_date):
    dates, notes = times_of(project, stamps, written)
    assert (dates[0], notes) == (first_date, "")


def test_an_order_that_the_file_does_not_show_is_named_and_can_be_set(project):
    stamps = ["01/02/2024 10:00:00", "01/03/2024 10:00:00"]
    dates, notes = times_of(project, stamps, "2025-01-01T00:00Z")
    assert dates == [None, None]
    assert "`date_order`" in notes
    assert "`date_order`" in project.call("search", until="2024-06-01")["notes"][0]
    project.configure('date_order = "dmy"')
    assert times_of(project, stamps, "2025-01-01T00:00Z") == (["2024-02-01", "2024-03-01"], "")


def test_a_zone_is_read_by_its_name_unless_that_is_ambiguous(project):
    project.write("a.log", "2024-07-01 12:00:00 CEST INFO x\n2024-07-01 13:00:00 IST INFO y\n")
    page = project.call("tail")
    assert page["entries"][1]["time"] == "2024-07-01T12:00:00+02:00"
    assert "IST, which is ambiguous" in page["notes"][0]
    project.configure(timezone="Asia/Kolkata")
    assert "notes" not in project.call("tail")


def test_a_configured_time_with_no_year_gets_one(project):
    project.configure('format = "%(asctime)s~%(message)s"\ndatefmt = "%d.%m %Hh%M"')
    write(project, "app.log", "29.02 10h30~x\n")
    assert project.entries()[0]["time"] == "2024-02-29T10:30:00+00:00"


@pytest.mark.parametrize(("level", "spellings"), [("%(levelname).1s", "I W E"), ("%(levelno)s", "20 30 40")])
def test_a_configured_level_may_be_a_letter_or_a_number(project, monkeypatch, level, spellings):
    monkeypatch.setattr(file_scan, "_CHECKED_BLOCKS", 0)
    project.configure(f'format = "%(asctime)s~{level}~%(message)s"')
    project.write("app.log", log_in("{t:%F %X}~{level}~{message}", spellings))
    assert project.messages(level="error") == ["disk is gone"]


GOOD = log_in("{t:%F %X} {level} shop: {message}", "INFO INFO INFO", repeats=20)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14 15:00:00 !! disk is gone\n",
        GOOD + "2024-03-14 15:10:00 !! disk is gone\n" + GOOD,
        GOOD + json.dumps({"level": "sev1", "msg": "disk is gone"}) + "\n",
        GOOD + "fatal: disk is gone\n",
        GOOD + "3|disk is gone\n" * 20,
        json.dumps({"__REALTIME_TIMESTAMP": "1709287200123456", "PRIORITY": "6", "MESSAGE": "error: gone"}),
    ],
    ids=["whole", "part", "unknown-name", "swallowed-word", "swallowed-lines", "default-priority"],
)
def test_a_level_that_was_not_understood_is_never_a_silent_zero(project, text):
    project.write("app.log", text)
    for tool, arguments in [("summary", {}), ("search", {"level": "error"}), ("tail", {"level": "warning"})]:
        reply = project.call(tool, **arguments)
        assert not reply.get("groups", reply.get("entries"))
        assert "level was not understood" in reply["notes"][0]
    assert "notes" not in project.call("search", term="no such text")


@pytest.mark.parametrize("odd", ["2024-03-14 15:00:00 error 5\n", "2024-03-14 15:00:00 !! gone\n" * 40])
def test_levels_that_were_not_understood_are_noticed_deep_in_a_file(project, monkeypatch, odd):
    monkeypatch.setattr(blocks, "BLOCK", 512)
    project.write("app.log", GOOD + odd + GOOD)
    assert "level was not understood" in project.call("summary")["notes"][0]


def test_postgresqls_details_stay_with_their_error(project):
    head = "2024-03-14 15:00:00.000 UTC [7] "
    project.write("pg.log", f"{head}LOG:  ready\n{head}ERROR:  no table\n{head}STATEMENT:  select 1\n")
    error, _ = project.entries()
    assert (error["level"], error["message"]) == ("ERROR", f"no table\n{head}STATEMENT:  select 1")
