"""`logs_follow`, while a log is written, rotated and emptied."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime

from manydoor import App

TRACEBACK = 'Traceback (most recent call last):\n  File "shop.py", line 3, in pay\nKeyError: 1\n'


def line(message, level="INFO"):
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S},000 {level} shop: {message}\n"


def append(path, text):
    with path.open("a") as log:
        log.write(text)


@contextmanager
def following(project, **arguments):
    """Yield what reads the next item. The log's line "Ready." is the first, and shows that it has begun."""
    with App(project.root) as app, closing(app.stream("logs_follow", {"since": "1m", **arguments})) as items:

        def read():
            item = next(items)
            return item["entry"]["message"] if "entry" in item else item

        assert read() == "Ready."
        yield read


def test_it_ends_at_a_match_that_the_filters_would_leave_out(project):
    log = project.write("app.log", "2020-01-01 00:00:00,000 ERROR shop: Old.\n" + line("Ready.", "ERROR"))
    with following(project, level="error", stop_at="listening on :\\d+") as read:
        append(log, line("Noise.") + line("Failed with password=hunter2x", "ERROR") + TRACEBACK)
        assert read() == f"Failed with password=[redacted]\n{TRACEBACK}".rstrip()
        append(log, line("Listening on :8000") + line("Too late.", "ERROR"))
        assert (read(), read()) == ("Listening on :8000", {"ended": "match"})


def test_it_follows_a_rotation_an_emptied_file_and_a_new_log(project):
    log = project.write("app.log", line("Ready."))
    with following(project, limit=5) as read:
        append(log, line("Before the rotation."))
        log.rename(log.with_name("app.log.1"))
        project.write("app.log", line("After the rotation, in a longer line."))
        assert {read(), read()} == {"Before the rotation.", "After the rotation, in a longer line."}
        log.write_text(line("Emptied."))
        assert read() == "Emptied."
        project.write("worker.log", line("Another log."))
        assert (read(), read()) == ("Another log.", {"ended": "limit"})


def test_a_line_that_is_written_in_two_parts_comes_once_and_whole(project):
    log = project.write("app.log", line("Ready."))
    other = project.write("other.log", "")
    with following(project) as read:
        append(log, line("Half of it.").removesuffix(" it.\n"))
        for message in ("One look.", "Another look."):
            append(other, line(message))
            assert read() == message
        append(log, " it.\n")
        assert read() == "Half of it."


def test_a_last_line_that_never_ends_comes_when_the_time_is_up(project):
    project.write("app.log", line("Unfinished.").rstrip())
    entry, ending = project.call("follow", seconds=0.1, since="1m")
    assert (entry["entry"]["message"], ending) == ("Unfinished.", {"ended": "time"})


def test_it_shows_nothing_old_and_says_what_it_could_not_see(project):
    (ending,) = project.call("follow", seconds=0.3)
    assert (ending["ended"], len(ending["notes"])) == ("time", 1)
    assert ending["notes"][0].startswith("No log files match")
    project.write("app.log", line("Old."))
    assert project.call("follow", seconds=0.3) == [{"ended": "time"}]
    assert project.call("follow", seconds=0.1, file="ap.log")[0]["notes"] == ["No log file matched 'ap.log'."]
