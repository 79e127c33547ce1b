"""What earlier work of the same run left behind for work that then failed: rows, or state in memory."""

from collections.abc import Sequence

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import Quote
from manydoor_profiler._analysis.profiles import Profile, entries, lines_run_by, tables_in, written_table
from manydoor_profiler._analysis.wording import name_of

_MAX_CHANGES = 3


def earlier_work(profile: Profile, run: Sequence[Profile], functions: Functions) -> list[str]:
    """Quote what the profiles before one changed. `run` has the oldest first."""
    within = profile.parts["request"].get("within")
    kinds = ("test",) if profile.row["kind"] == "test" else ("request", "job")
    earlier = [
        other
        for other in run
        if other.row["time"] < profile.row["time"]
        and other.row["kind"] in kinds
        and other.parts["request"].get("within") == within
    ]
    changes = _shared_changes(earlier, functions)
    if profile.row["kind"] == "test":  # Its rows are nearly always its own.
        return changes
    return changes + _latest_write(profile, earlier, functions)


def _shared_changes(earlier: Sequence[Profile], functions: Functions) -> list[str]:
    """Quote the latest statements that changed what the whole process shares."""
    changers: dict[str, Profile] = {}
    for other in reversed(earlier):
        for file, lines_run in lines_run_by([other]).items():
            for function in functions.that_ran(file, lines_run):
                for place in function.shared_changes(lines_run):
                    changers.setdefault(place, other)
    places = list(changers)[:_MAX_CHANGES]
    if not places:
        return []
    names = ", ".join(dict.fromkeys(name_of(changers[place].row) for place in places))
    return [
        f"Before it, {names} changed shared state:",
        *(f"   {functions.quoted(Quote(place))}" for place in places),
    ]


def _latest_write(profile: Profile, earlier: Sequence[Profile], functions: Functions) -> list[str]:
    """Name the latest write to a table that the failed work read."""
    writes = {
        table: (other, entry["site"])
        for other in earlier
        for entry in entries(other.parts, "sql")
        if "site" in entry and (table := written_table(entry["text"]))
    }
    reads = [entry for entry in entries(profile.parts, "sql") if entry["text"].startswith("SELECT")]
    for read in sorted(reads, key=lambda entry: -entry["at_ms"]):
        for table in tables_in(read["text"]):
            if table in writes:
                writer, site = writes[table]
                label = f"It read the table {table}, which {name_of(writer.row)} had written to at"
                return [functions.quoted(Quote(site, label))]
    return []
