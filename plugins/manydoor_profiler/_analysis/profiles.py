"""A stored profile, as the rest of this package reads it."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

#: A profile's body: each collector's part, by its name.
Parts = dict[str, Any]
#: Equal events from one place, as they are stored.
Entry = dict[str, Any]
#: The sampled time of one stack of the project's lines.
Stack = dict[str, Any]

_TABLE = r'\b(?:FROM|JOIN|INTO|UPDATE) ["`]?(\w+)'
_WRITTEN_TABLE = r'(?:INSERT INTO|UPDATE|DELETE FROM) ["`]?(\w+)'
_TEST_FILE = r"(?:^|/)(?:tests?/|(?:tests?|conftest|test_\w+|\w+_tests?)\.py$)"


class Profile(NamedTuple):
    """A request, test, job, command or block: its row in the store, and every collector's part."""

    row: sqlite3.Row
    parts: Parts

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Profile":
        """Read a row that was selected with its body."""
        return cls(row, json.loads(row["body"]))

    @property
    def total_ms(self) -> float:
        """The duration, with what ran after the response."""
        return float(self.row["ms"] + self.parts.get("background", {}).get("ms", 0))

    @property
    def work_ms(self) -> float:
        """The duration without start-up. Shares are of this."""
        return max(0.0, self.total_ms - self.startup_ms)

    @property
    def startup_ms(self) -> float:
        """The time of imports and of starting a framework."""
        return float(sum(stack["ms"] for stack in self.startup_stacks))

    @property
    def startup_stacks(self) -> list[Stack]:
        """The sampled time of start-up."""
        return [stack for stack in self._all_stacks() if _is_startup(stack)]

    @property
    def stacks(self) -> list[Stack]:
        """The other sampled time. There is none for quick work, or in a profile of the first release."""
        return [stack for stack in self._all_stacks() if not _is_startup(stack)]

    def _all_stacks(self) -> list[Stack]:
        late = self.parts.get("background", {}).get("stacks", ())
        return [
            *self.parts.get("python", {}).get("stacks", ()),
            *({**stack, "is_late": True} for stack in late),
        ]


class Run(NamedTuple):
    """What one `manydoor run` recorded."""

    profiles: Sequence[Profile] = ()
    """Oldest first."""
    command: str = ""
    symptom: str = ""
    """What went wrong, in the words of whoever ran the command."""


NO_RUN = Run()


def _is_startup(stack: Stack) -> bool:
    # A call that an import makes is a cause like any other, and a thread's time is extra to the duration.
    return "startup" in stack and "event" not in stack and "thread" not in stack


def entries(parts: Parts, collector: str) -> list[Entry]:
    """Return a collector's entries; none if it recorded nothing."""
    return list(parts.get(collector, {}).get("entries", ()))


def event_collectors(parts: Parts) -> list[str]:
    """Return the names of the parts that hold events."""
    return [name for name, part in parts.items() if "entries" in part]


def call_collectors(parts: Parts) -> list[str]:
    """Return the names of the parts whose events are calls out of the project's code."""
    return [
        name for name in event_collectors(parts) if name not in ("logs", "templates", "threads", "debug_page")
    ]


def file_and_line(place: str) -> tuple[str, int]:
    """Split `file:line`. The line is 0 if the place has none."""
    file, _, line = place.rpartition(":")
    return (file, int(line)) if line.isdecimal() else (place, 0)


def is_launcher(place: str) -> bool:
    """Whether a place is in Django's `manage.py`, whose one line lies above everything and tells nothing."""
    return file_and_line(place)[0].rpartition("/")[2] == "manage.py"


def is_test_file(file: str) -> bool:
    """Whether a file holds tests or their helpers, going by its path."""
    return bool(re.search(_TEST_FILE, file))


def has_whole_trail(profile: Profile) -> bool:
    """Whether all of the project's code that ran for a profile was followed."""
    return "trail" in profile.parts and not profile.parts["trail"].get("partial")


def trail_entries(profiles: Sequence[Profile], key: str) -> list[Any]:
    """Return the `steps`, `templates`, `settings` or `blanks` of some profiles' trails."""
    return [entry for profile in profiles for entry in profile.parts.get("trail", {}).get(key, ())]


def lines_run_by(profiles: Sequence[Profile]) -> dict[str, set[int]]:
    """Return the numbers of the lines that any of some profiles ran, by file."""
    lines_run: dict[str, set[int]] = defaultdict(set)
    for profile in profiles:
        for file, numbers in profile.parts.get("trail", {}).get("lines", {}).items():
            lines_run[file].update(numbers)
    return lines_run


def places_run_by(profiles: Sequence[Profile]) -> list[str]:
    """Return the same lines as places, from the top of each file."""
    return [f"{file}:{line}" for file, lines in lines_run_by(profiles).items() for line in sorted(lines)]


def handler_place(profile: Profile) -> str | None:
    """Return where a request's view is defined, if it is the project's."""
    found = re.search(r"\((.+:\d+)\)$", profile.parts["request"].get("handler", ""))
    return found[1] if found else None


def tables_in(statement: str) -> list[str]:
    """Return the tables that a statement reads or writes."""
    return re.findall(_TABLE, statement)


def written_table(statement: str) -> str | None:
    """Return the table that a statement changes, if it changes one."""
    found = re.match(_WRITTEN_TABLE, statement)
    return found[1] if found else None
