"""`manydoor.lock`: what was installed from where, and which skills the project dropped or owns."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._model.errors import Failure
from manydoor.skills._files import may_hold_skills

LOCK = "manydoor.lock"
"""The name of the lock's file, in the project's root."""
INSTALLED = ".agents/skills"
"""The folder that skills are installed to, from the project's root."""
MIRRORED = ".claude/skills"
"""The folder that mirrors them for Claude Code."""
PROJECT = "project"
"""The source of the skills that the `skills` setting names."""
VERSION = 1


class LockRecord(NamedTuple):
    """One installed skill. A field that is empty is not stored."""

    source: str
    """Its plugin or mount, or `project`."""
    files: dict[str, str]
    """The digest of each file copied. The keys are only ever compared, never opened."""
    overridden: bool = False
    """Whether the installed folder is the project's own, and is served in place of the source's."""
    origin: str = ""
    """For a mounted skill its URI on the server, and for another with a qualified name its path."""
    approved: str = ""
    """The revision of an untrusted skill that a person approved."""
    granted: tuple[str, ...] = ()
    """Which of that revision's requests, such as `allowed-tools`, the person approved too."""

    @property
    def is_from_project(self) -> bool:
        """Whether the skill comes from the project's `skills` setting, and not from a plugin or mount."""
        return self.source == PROJECT

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "LockRecord":
        """Read the stored form. Raises `TypeError` if a field is missing, unknown or of the wrong type."""
        record = cls(**{"files": {}, **stored})
        return cls(
            _typed(record.source, str),
            _typed(record.files or {}, dict),
            _typed(record.overridden, bool),
            _typed(record.origin, str),
            _typed(record.approved, str),
            tuple(_typed(grant, str) for grant in _typed(record.granted or [], list)),
        )

    def to_json(self) -> dict[str, Any]:
        """The stored form."""
        return {key: value for key, value in self._asdict().items() if value}


class Lock:
    """The lock's content, to be changed in place and then written as `to_text` gives it.

    `Lock.read` gives a project's lock, and `Lock({})` an empty one.

    Args:
        stored: The file's JSON. `TypeError` or `ValueError` is raised for a value that a lock cannot hold.
    """

    def __init__(self, stored: dict[str, Any]) -> None:
        self.managed: set[str] = {_typed(part, str) for part in _typed(stored.get("managed", []), list)}
        """What `sync` keeps fresh: `skills`, `instructions`, and the names of MCP clients."""
        self.command: str = _typed(stored.get("command", ""), str)
        """The command that agents were last told to run."""
        self.disabled = {_checked_name(name) for name in _typed(stored.get("disabled", []), list)}
        """The skills that no door serves."""
        self.skills = {
            _checked_name(name): LockRecord.from_json(record)
            for name, record in stored.get("skills", {}).items()
        }
        """Each installed skill, by the name of its folder."""

    def to_text(self) -> str:
        """The file's text, the same for the same content."""
        stored = {
            "version": VERSION,
            "managed": sorted(self.managed),
            "command": self.command,
            "disabled": sorted(self.disabled),
            "skills": {name: record.to_json() for name, record in sorted(self.skills.items())},
        }
        return json.dumps(stored, indent=2) + "\n"

    @classmethod
    def read(cls, file: Path) -> "Lock":
        """Read a lock from its file. A missing file is an empty lock.

        Raises:
            Failure: The file is damaged or newer. It is never ignored, since it may disable a skill.
        """
        try:
            stored = json.loads(file.read_bytes())
            version = _typed(stored["version"], int)
            if version != VERSION:
                raise Failure(
                    f"{file.name} has version {version}; this release reads {VERSION}. Upgrade manydoor."
                )
            return cls(stored)
        except FileNotFoundError:
            return cls({})
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
            raise Failure(
                f"{file.name} is damaged ({cause}). Restore it from version control; after a merge conflict, "
                "take either side and run `manydoor sync`."
            ) from None


def can_record(name: str) -> bool:
    """Whether a lock may hold a skill of this name. It must be a plain folder's name on every system."""
    return may_hold_skills(name) and not names_drive(name)


def names_drive(name: str) -> bool:
    """Whether Windows reads the start of `name` as a drive, as in `c:notes`."""
    return name[1:2] == ":"


def _checked_name(name: str) -> str:
    if not can_record(name):
        raise ValueError(f"{name!r} is not the name of a skill's folder")
    return name


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{value!r:.60} is not a {kind.__name__}")
    return value
