"""Times as logs write them: where one stands in a line, and which moment it means."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import Self

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12}
_ZONE_HOURS |= {"NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
# Each of these names several zones.
_AMBIGUOUS_ZONES = ("AST", "BST", "CST", "IST")

_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? "
_MONTH = rf"(?=[A-Z])(?ai:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_MONTH_AND_DAY = r"[01]\d[0-3]\d"
_COMPACT_DATE = rf"(?:20)?\d\d{_MONTH_AND_DAY}"
_DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d[-/.]\d\d"  # 2024-03-01, 1/3/24, 03-01
    rf"|\d{{1,4}}[-/ ]{_MONTH}(?:[-/ ]\d{{4}}|[-/]\d\d)?"  # 01/Mar/2024, 1 March, 2024-Mar-01
    rf"|{_MONTH}[-/ ] ?\d\d?,?(?:[-/ ]\d{{4}},?)?"  # Mar  1, March 01, 2024
    rf"|{_COMPACT_DATE}|{_MONTH_AND_DAY}"
)
_BEFORE_CLOCK = r"(?:,? {1,2}| - |[T_:,|\t-])"
_FRACTION = r"(?:[.,]\d+|:\d{1,3}(?![\d:]))?"
_OFFSET = r" ?[+-][01]\d:?[0-5]\d\b|(?: ?\+|-)[01]\d(?![\w:-])"
_ZONE_NAME = rf"(?:{'|'.join([*_ZONE_HOURS, *_AMBIGUOUS_ZONES])})\b"
_AFTER_CLOCK = rf"{_FRACTION}(?: ?[AP]M\b)?(?:{_OFFSET})?(?: ?{_ZONE_NAME})?"
_CLOCK = r"\d\d?:\d\d:\d\d"
#: A time in any usual notation. It may lack a year or a date, and its date may be ambiguous.
TIME = (
    rf"(?:{_WEEKDAY}{_MONTH} +\d\d? {_CLOCK}{_AFTER_CLOCK} \d{{4}}\b"  # C's ctime ends with the year.
    rf"|(?:(?:{_WEEKDAY})?(?!\d{{4}}\D\d\d?:)(?:{_DATE}){_BEFORE_CLOCK}"
    r"(?:\d\d?:\d\d?:\d\d?|\d\d[.-]\d\d[.-]\d\d|\d\d:\d\d(?![\d:]))"
    rf"|{_COMPACT_DATE}[T_ -]?[0-2]\d[0-5]\d[0-5]\d|{_CLOCK}(?!:\w\w:))(?!\d){_AFTER_CLOCK})"
)
# A time is no part of a longer word, but glog joins its level to it: E0301 10:00:00.
_TIME_IN_LINE = re.compile(
    rf"(?<![\w./-])(?<!\d:)(?=[\dADFJMNOSTW]){TIME}"
    rf"|(?<=^[IWEF])(?:20\d\d)?{_MONTH_AND_DAY} {_CLOCK}{_FRACTION}"
)
# Left for `re` to compile when it is needed, since most logs have ISO times.
_PARTS = (
    rf"(?:{_WEEKDAY})?(?P<date>{_DATE})(?:{_BEFORE_CLOCK}|(?=\d{{6}}(?!\d)))"
    r"(?P<hour>\d\d?)[:.-]?(?P<minute>\d\d?)(?:[:.-]?(?P<second>\d\d?))?(?P<fraction>[.,:]\d+)?"
    rf"(?: ?(?P<half>[AP]M))?(?P<offset>{_OFFSET})?(?: ?(?P<zone>{_ZONE_NAME}))?(?: (?P<year>\d{{4}}))?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?")
#: Seconds, or thousandths, millionths or billionths of a second, since 1970.
EPOCH = r"\d{10}(?:\.\d+|(?:\d{3}){0,3})"
_EPOCH = re.compile(EPOCH)
_NUMBER_OR_WORD = re.compile(r"\d+|[A-Za-z]+")
_YEAR_DIRECTIVE = re.compile(r"%[YyGcx]")
_DAY_DIRECTIVE = re.compile(r"%[dj]")

_HEADER_CHARACTERS = 200
_ORDERS = ("ymd", "mdy", "dmy")
# How far a file's last entry may seem from its last write, given that its zone may be unknown.
_ZONE_DOUBT = timedelta(days=2)
_DISORDER = timedelta(days=60)  # By how much an entry may be later than a file's last one.
_ONE_NIGHT = timedelta(hours=12)
_YEARS_BETWEEN_LEAP_DAYS = 8


def find_time(line: str) -> re.Match[str] | None:
    """Return the first time near the start of a line."""
    return _TIME_IN_LINE.search(line, 0, _HEADER_CHARACTERS)


def notation(written: str) -> str:
    """Return what times in one notation share: their punctuation, up to the hour."""
    return _NUMBER_OR_WORD.sub("", written.partition(":")[0]).replace(" ", "")


@dataclass(frozen=True)
class Clock:
    """Reads the times of one file."""

    #: The zone of times that name none. None is the machine's own.
    zone: tzinfo | None
    #: When the file was last written.
    written: datetime
    #: The order of day, month and year that the settings give to dates that could be read in several.
    date_order: str | None = None
    #: For each notation, the orders that the file's own dates leave possible.
    orders: Mapping[str, list[str]] = field(default_factory=dict)
    #: The time of the file's last entry, once that is known.
    last_entry: datetime | None = None

    def read(self, value: object, datefmt: str | None = None) -> datetime | None:
        """Return the moment that a value means, or None if it is no time, has no date or is ambiguous."""
        text = str(value).strip()
        try:
            if datefmt:
                return self._read_format(text, datefmt)
            if _ISO.fullmatch(text):
                return self._in_zone(datetime.fromisoformat(text))
            if _EPOCH.fullmatch(text):
                seconds, fraction = text[:10], text[10:].lstrip(".")
                return datetime.fromtimestamp(float(f"{seconds}.{fraction}")).astimezone(self.zone)
        except (ValueError, OverflowError, OSError):
            return None
        moments = self._possible_moments(text)
        return moments.pop() if len(moments) == 1 else None

    def doubt(self, text: str) -> str | None:
        """Return a phrase that says why a time was not read, or what was assumed in reading it."""
        parts = None if _ISO.fullmatch(text) or _EPOCH.fullmatch(text) else re.fullmatch(_PARTS, text)
        if not parts:
            return None
        if len(self._possible_moments(text)) > 1:
            return (
                f"has dates such as {parts['date']} whose order it does not show, so they were not read; "
                'set `date_order` to "dmy", "mdy" or "ymd" under [plugins.logs]'
            )
        moment = self.read(text)
        if moment and parts["zone"] in _AMBIGUOUS_ZONES and parts["zone"] != moment.tzname():
            return f"names the zone {parts['zone']}, which is ambiguous; set `timezone` under [plugins.logs]"
        if moment and not all("y" in date for date in _dates(parts).values()):
            return f"has no years, so they were worked out from its last write, on {self.written:%Y-%m-%d}"
        return None

    def taught_by(self, written_times: Iterable[str]) -> Self:
        """Return a clock that knows the order of ambiguous dates, from a file's times in their order."""
        by_notation: dict[str, list[dict[str, datetime]]] = {}
        for text in written_times:
            if not _ISO.fullmatch(text) and (readings := self._readings(text)).keys() - {""}:
                by_notation.setdefault(notation(text), []).append(readings)
        return replace(self, orders={key: self._likely_orders(times) for key, times in by_notation.items()})

    def _likely_orders(self, times: list[dict[str, datetime]]) -> list[str]:
        """Return the orders that no evidence tells apart. Weaker evidence only settles a tie."""

        def objections(order: str) -> tuple[int, bool, bool, bool]:
            moments = [readings[order] for readings in times if order in readings]
            impossible_dates = len(times) - len(moments)
            is_after_last_write = any(moment > self.written + _ZONE_DOUBT for moment in moments)
            ends_at_last_write = bool(moments) and abs(moments[-1] - self.written) < _ZONE_DOUBT
            runs_past_midnight = any(
                earlier.date() < later.date() and later - earlier < _ONE_NIGHT
                for earlier, later in pairwise(moments)
            )
            return impossible_dates, is_after_last_write, not runs_past_midnight, not ends_at_last_write

        by_order = {order: objections(order) for order in _ORDERS}
        return [order for order in _ORDERS if by_order[order] == min(by_order.values())]

    def _possible_moments(self, text: str) -> set[datetime]:
        readings = self._readings(text)
        if self.date_order in readings:
            return {readings[self.date_order]}
        likely = {readings[order] for order in self.orders.get(notation(text), ()) if order in readings}
        return likely or set(readings.values())

    def _readings(self, text: str) -> dict[str, datetime]:
        """Return the moment under each order in which the date exists. A clear date has the order ""."""
        readings = {}
        if parts := re.fullmatch(_PARTS, text):
            for order, date in _dates(parts).items():
                for year in [date["y"]] if "y" in date else self._recent_years():
                    with suppress(ValueError, OverflowError, OSError):
                        moment = self._in_zone(datetime(year, date["m"], date["d"], *_time_of_day(parts)))
                        if "y" in date or moment <= self._latest:
                            readings[order] = moment
                            break
        return readings

    def _read_format(self, text: str, datefmt: str) -> datetime | None:
        if _YEAR_DIRECTIVE.search(datefmt):
            return self._in_zone(datetime.strptime(text, datefmt))
        if _DAY_DIRECTIVE.search(datefmt):
            for year in self._recent_years():
                with suppress(ValueError):
                    moment = self._in_zone(datetime.strptime(f"{year} {text}", f"%Y {datefmt}"))
                    if moment <= self._latest:
                        return moment
        return None

    @property
    def _latest(self) -> datetime:
        """A time with no year is the latest such time up to this. A copy is newer than its entries."""
        latest = self.written + _ZONE_DOUBT
        return min(latest - _DISORDER, self.last_entry) + _DISORDER if self.last_entry else latest

    def _recent_years(self) -> range:
        return range(self._latest.year, self._latest.year - _YEARS_BETWEEN_LEAP_DAYS - 1, -1)

    def _in_zone(self, moment: datetime) -> datetime:
        if moment.tzinfo:
            return moment
        return moment.replace(tzinfo=self.zone) if self.zone else moment.astimezone()


def iso_text(moment: datetime) -> str:
    """Return a time as replies give it: to the millisecond if it has a fraction, else to the second."""
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def _dates(parts: re.Match[str]) -> dict[str, dict[str, int]]:
    """Return the year, month and day, by their initials, under each order that a date may have."""
    pieces = _NUMBER_OR_WORD.findall(parts["date"])
    if len(pieces) == 1:  # 20240301, 240301 or 0301
        pieces = [piece for piece in (pieces[0][:-4], pieces[0][-4:-2], pieces[0][-2:]) if piece]
        orders = ["ymd"]
    elif pieces[0].isalpha():
        orders = ["mdy"]
    elif len(pieces[0]) == 4:
        orders = ["ymd"]
    elif pieces[1].isalpha() or (len(pieces[-1]) == 4 and "." in parts["date"]):
        orders = ["dmy"]
    elif len(pieces) == 2 or len(pieces[-1]) == 4:
        orders = ["mdy", "dmy"]
    else:
        orders = list(_ORDERS)
    numbers = [_MONTHS.index(piece[:3].lower()) + 1 if piece.isalpha() else int(piece) for piece in pieces]
    dates = {}
    for order in orders:
        date = dict(zip(order if len(numbers) == 3 else order.replace("y", ""), numbers, strict=True))
        if parts["year"]:
            date["y"] = int(parts["year"])
        elif date.get("y", 100) < 100:
            date["y"] += 2000
        dates[order if len(orders) > 1 else ""] = date
    return dates


def _time_of_day(parts: re.Match[str]) -> tuple[int, int, int, int, tzinfo | None]:
    """Return the hour, minute, second, microsecond and zone."""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "PM" else 0)
    fraction = parts["fraction"] or ".0"
    # After a colon comes a count of milliseconds, which may lack its leading zeros.
    digits = fraction[1:].zfill(3) if fraction[0] == ":" else fraction[1:]
    microsecond = int(digits[:6].ljust(6, "0"))
    return hour, int(parts["minute"]), int(parts["second"] or 0), microsecond, _named_zone(parts)


def _named_zone(parts: re.Match[str]) -> tzinfo | None:
    if parts["offset"]:
        return datetime.strptime(parts["offset"].strip().replace(":", "").ljust(5, "0"), "%z").tzinfo
    hours = _ZONE_HOURS.get(parts["zone"])
    return None if hours is None else timezone(timedelta(hours=hours))
