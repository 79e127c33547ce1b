"""`Library`: all that a door can ask about skills."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from manydoor._model.channel import LOCAL, Caller
from manydoor.skills._skill import Skill

if TYPE_CHECKING:
    from manydoor._model.remote_skills import SkillFile
    from manydoor.skills._files import Child, Document


class Page(NamedTuple):
    """Some skills, and the cursor that gives the next ones, which is None on the last page."""

    skills: list[Skill]
    next_cursor: str | None


class Library(Protocol):
    """The skills of a project under one door's policy. Every gateway has one, as `gateway.skills`.

    It deals only in plain data, so one that forwards to another process can stand in for it.

    The methods block and are thread-safe: on an event loop, run them through `app.in_thread`. Each that takes
    a caller raises `Failure` if `manydoor.lock` is damaged. Every answer reflects local files as they are
    now, and bytes are never altered or redacted.
    """

    def __new__(cls, gateway: Any = None, *args: Any, **kwargs: Any) -> Any:
        """`Library(gateway)` gives `gateway.skills`. A subclass is made as any class is."""
        return gateway.skills if cls is Library else super().__new__(cls)

    def listing(self, caller: Caller = LOCAL) -> tuple[list[Skill], list[str]]:
        """Every skill that loads, by name; and warnings about flawed skills, skipped ones and clashes."""

    def page(self, caller: Caller = LOCAL, cursor: str | None = None, *, valid_only: bool = False) -> Page:
        """The next skills by name, opening no others. A page may be short or empty and still have a cursor.

        Each warning about them is logged once. Pass `valid_only` for MCP's `skills/list`.

        Raises:
            Failure: The cursor is not one that this method gave (`invalid_argument`).
        """

    def search(self, words: str, caller: Caller = LOCAL, limit: int = 10) -> list[Skill]:
        """The best matches for any of `words` in names, descriptions and local bodies, best first.

        Raises:
            Failure: There are no words or over 64, or the limit is below 1 (`invalid_argument`).
        """

    def get(self, skill: str, caller: Caller = LOCAL) -> Skill:
        """One skill, valid or not, by its name or the URI of its SKILL.md.

        Raises:
            Unknown: No single skill answers to that, or it is disabled or does not load.
            Failure: The policy refuses it (`permission_denied`), or its mount does not answer.
        """

    def read(self, skill: str, caller: Caller = LOCAL, path: str | None = None) -> "Document":
        """One file, by its URI, or by a skill's name or URI and a `path`, which is SKILL.md by default.

        Each read is audited. It fails as `get` does, and also in these ways.

        Raises:
            Unknown: The skill serves no such file.
            Failure: The file is `too_large`, or is mounted and cannot be fetched and verified
                (`unavailable`).
        """

    def directory(self, uri: str, caller: Caller = LOCAL) -> "list[Child]":
        """The direct children of a skill's folder or of a folder in it. The URI has no trailing slash.

        It fails as `get` does, and raises `Unknown` if the URI is not that of a folder.
        """

    def manifest(self, skill: Skill, *, log_omissions: bool = True) -> "list[SkillFile]":
        """Every file of a skill that this library gave, SKILL.md first, with its digest and size.

        Each of the skill's `omissions` is logged once, unless the door says that it shows them itself.
        Raises `OSError` if a local file cannot be read.
        """

    def paths(self, skill: Skill) -> list[str]:
        """The paths in a skill's manifest, without reading the files. Never fails."""

    def omissions(self, skill: Skill) -> list[str]:
        """A sentence for each thing in a skill's folder that is neither served nor installed. Never fails."""

    def revision(self, skill: Skill) -> str:
        """A digest that changes when a file of the skill is changed, added or removed. Fetches nothing.

        Raises `OSError` if a local file cannot be read.
        """
