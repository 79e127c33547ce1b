"""What a run is about to install, so that one that dies before it writes the lock never disowns its work."""

import json
from contextlib import suppress

from manydoor.skills import Lock, LockRecord
from manydoor_cli.agents._workspace import Workspace

_FILE = ".manydoor/sync.journal"


class Journal:
    """Its file exists from the start of a run until that run, or a later one, has written the lock."""

    def __init__(self, space: Workspace) -> None:
        self._file = space.root / _FILE
        self._dry_run = space.dry_run
        self.interrupted = self._file.exists()
        """Whether the last run failed or was killed."""
        self.records: dict[str, list[LockRecord]] = {}
        """What such runs were about to install, by skill, oldest first."""
        if self.interrupted:
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill may have cut the line short.
                    name, record = _parse(line)
                    self.records.setdefault(name, []).append(record)

    def begin(self) -> None:
        """Note that a run is under way."""
        if not self._dry_run:
            self._file.touch()

    def add(self, name: str, record: LockRecord) -> None:
        """Note a skill's record before its folder is put in place."""
        if not self._dry_run:
            with self._file.open("a") as stream:
                stream.write("\n" + json.dumps([name, record.source, record.files, record.to_json()]))

    def end(self) -> None:
        """Forget all notes, once the lock holds them."""
        if not self._dry_run:
            self._file.unlink(missing_ok=True)


def _parse(line: bytes) -> tuple[str, LockRecord]:
    """Read `[NAME, SOURCE, FILES]`, which the whole record may follow. A lock checks the name and fields."""
    name, source, files, *whole_record = json.loads(line)
    stored = dict(*whole_record, source=source, files=files)
    return name, Lock({"skills": {name: stored}}).skills[name]
