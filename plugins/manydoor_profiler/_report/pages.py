"""The text of each kind of page: one profile, two side by side, or an index."""

import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

from manydoor import Failure, Redactor
from manydoor.toolkit import json_size
from manydoor_profiler._analysis import queries
from manydoor_profiler._analysis.changes import changes
from manydoor_profiler._analysis.profiles import Profile
from manydoor_profiler._analysis.ranking import ranking
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import counted
from manydoor_profiler._report.documents import file_page
from manydoor_profiler._report.profile import Data, profile_data

MAX_RECENT = 100
#: A page takes no further profile once its data has this size.
FULL_BYTES = 2_000_000
_RANKED = 5


class Page(NamedTuple):
    """A whole HTML document."""

    #: "profile", "comparison" or "index".
    kind: str
    #: What it holds, in a few words with no recorded text.
    shows: str
    html: str


class Pages:
    """Makes pages from an open store. All their data passes through `redactor`, as a reply would."""

    def __init__(self, db: sqlite3.Connection, sources: Sources, redactor: Redactor) -> None:
        self._db = db
        self._sources = sources
        self._redactor = redactor

    def profile(self, profile: Profile) -> Page:
        """Return the page of a profile, which also holds those that were made inside it."""
        id = profile.row["id"]
        inner = [listed["id"] for listed in profile.parts.get("inner", {}).get("profiles", ())]
        data = {"profile": id, "profiles": self._profiles([id, *reversed(inner)])}
        return Page("profile", f"profile {id}", file_page(data))

    def comparison(self, before: Profile, after: Profile) -> Page:
        """Return the page that sets two profiles side by side."""
        old, new = before.row["id"], after.row["id"]
        sentences = changes(self._db, before, after)
        data = {
            "comparison": {"before": old, "after": new, "changes": self._redacted(sentences)},
            "profiles": {old: self._profile(before), new: self._profile(after)},
        }
        return Page("comparison", f"profile {old} beside {new}", file_page(data))

    def index(self, conditions: queries.Conditions) -> Page:
        """Return the ranking of the profiles that meet the conditions, with the worst and the newest of them.

        Raises:
            Failure: None meets them.
        """
        total = queries.count(self._db, conditions)
        if not total:
            raise Failure(queries.no_match(self._db), "not_found")
        sections = cast(Data, ranking(self._db, conditions, self._sources, _RANKED))
        note = sections.pop("note")
        worst = [entry["id"] for section in sections.values() for entry in section]
        newest = [summary["id"] for summary in queries.summaries(self._db, conditions, MAX_RECENT)]
        profiles = self._profiles([*newest[:1], *worst, *newest])
        index = {
            "total": total,
            "is_filtered": total < queries.count(self._db, {}),
            "ranking": sections,
            "note": note,
        }
        shows = f"an index of {counted(total, 'profile')}, of which {len(profiles)} can be opened"
        return Page("index", shows, file_page({"index": self._redacted(index), "profiles": profiles}))

    def _profiles(self, ids: Iterable[str]) -> dict[str, Data]:
        """Return the data of profiles by id, until the page is full."""
        found, size = {}, 0
        for id in dict.fromkeys(ids):
            # A running app may have dropped it from the store meanwhile.
            if profile := queries.newest(self._db, {"id = ?": id}):
                found[id] = self._profile(profile)
                size += json_size(found[id])
            if size >= FULL_BYTES:
                break
        return found

    def _profile(self, profile: Profile) -> Data:
        return cast(Data, self._redacted(profile_data(profile, self._sources)))

    def _redacted(self, data: object) -> Any:
        return self._redactor.data(data)[0]
