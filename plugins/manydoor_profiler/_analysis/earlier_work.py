"""What earlier work of the same run left behind for work that then failed: rows, or state in memory."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import Quote
from manydoor_profiler._analysis.profiles import Entry, Profile, entries
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.trails import beneath, listed, trail_of
from manydoor_profiler._analysis.wording import byte_size, name_of

_MAX_WRITERS = 3
_MAX_CHANGES = 3
_READ_TABLE = r'\b(?:FROM|JOIN) ["`]?(\w+)'
_WRITTEN_TABLE = r'(?:INSERT INTO|UPDATE|DELETE FROM) ["`]?(\w+)'


def earlier_work(profile: Profile, run: Sequence[Profile], sources: Sources, room: int) -> list[str]:
    """Quote what the profiles before one changed, in about `room` bytes. `run` has the oldest first."""
    within = profile.parts["request"].get("within")
    kinds = ("test",) if profile.row["kind"] == "test" else ("request", "job")
    earlier = [
        other
        for other in run
        if other.row["time"] < profile.row["time"]
        and other.row["kind"] in kinds
        and other.parts["request"].get("within") == within
    ]
    functions = Functions(sources, profile.row["time"])
    changes = _shared_changes(earlier, functions)
    if profile.row["kind"] == "test":  # Its rows are nearly always its own.
        return changes
    return changes + _written_rows(profile, earlier, functions, room - byte_size(*changes))


def _shared_changes(earlier: Sequence[Profile], functions: Functions) -> list[str]:
    """Quote the latest statements that changed what the whole process shares."""
    changers: dict[str, Profile] = {}
    for other in reversed(earlier):
        for ran in reversed(trail_of([other], functions)):
            for place in ran.function.shared_changes(ran.lines):
                changers.setdefault(place, other)
    places = list(changers)[:_MAX_CHANGES]
    if not places:
        return []
    names = ", ".join(dict.fromkeys(name_of(changers[place].row) for place in places))
    return [
        f"Before it, {names} changed shared state:",
        *(f"   {functions.quoted(Quote(place))}" for place in places),
    ]


def _written_rows(profile: Profile, earlier: Sequence[Profile], functions: Functions, room: int) -> list[str]:
    """Name the latest write to a table that the failed work read, and the code behind it."""
    found = _latest_write(profile, earlier)
    if found is None:
        return []
    table, writer, write = found
    label = f"It read the table {table}, which {name_of(writer.row)} had written to at"
    line = functions.quoted(Quote(write["site"], label))
    trail = trail_of([writer], functions)
    # An ORM may write at a commit, far from the code that names the model.
    makers = [ran.function for ran in trail if ran.function.mentions(table)] or [functions.at(write["site"])]
    called = beneath(trail, makers)
    suspects = [ran for ran in trail if ran.function in called or ran.function in makers]
    ranked = sorted(suspects, key=lambda ran: -ran.interest)[:_MAX_WRITERS]
    return [line, *listed("The code that ran for that write:", ranked, functions, room - byte_size(line))]


def _latest_write(profile: Profile, earlier: Sequence[Profile]) -> tuple[str, Profile, Entry] | None:
    writes = {
        written[1]: (other, entry)
        for other in earlier
        for entry in entries(other.parts, "sql")
        if "site" in entry and (written := re.match(_WRITTEN_TABLE, entry["text"]))
    }
    reads = [entry for entry in entries(profile.parts, "sql") if entry["text"].startswith("SELECT")]
    for read in sorted(reads, key=lambda entry: -entry["at_ms"]):
        for table in re.findall(_READ_TABLE, read["text"]):
            if table in writes:
                return table, *writes[table]
    return None
