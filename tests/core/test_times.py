import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from manydoor import Failure
from manydoor.toolkit import parse_time

TOKYO = timezone(timedelta(hours=9))


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2027-03-01", "2027-03-01T00:00+09:00"),
        (" 2027/03/01 14:30 ", "2027-03-01T14:30+09:00"),
        ("2027-03-01 14:30 UTC", "2027-03-01T14:30Z"),
        ("2027-03-01t14:30z", "2027-03-01T14:30Z"),
        ("2027-03-01 14:30 -0500", "2027-03-01T14:30-05:00"),
        ("1800000000.5", "2027-01-15T08:00:00.5Z"),
    ],
)
def test_dates_and_times(text, iso):
    assert parse_time(text, TOKYO) == datetime.fromisoformat(iso).timestamp()


@pytest.mark.parametrize(("text", "age"), [("now", 0), ("1h 30m", 5400), ("1.5 Days ago", 129_600)])
def test_ages(text, age):
    before = time.time()
    assert before - 0.001 <= parse_time(text, UTC) + age <= time.time() + 0.001


def test_the_end_of_yesterday_is_the_start_of_today():
    # A zone in which it is about noon, so that the date cannot change during the test.
    zone = timezone(timedelta(hours=12 - datetime.now(UTC).hour))
    today = parse_time("today", zone)
    assert parse_time("yesterday", zone, end=True) == pytest.approx(today, abs=0.001)
    assert parse_time("00:01", zone) == today + 60


@pytest.mark.parametrize("text", ["", "01/02/2027", "3 months", "2027-02-30", "25:00"])
def test_anything_else_is_refused_by_the_parameters_name(text):
    with pytest.raises(Failure, match="`until` is not a time"):
        parse_time(text, name="until")
