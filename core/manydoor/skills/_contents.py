"""What a skill holds, whether it lies in a folder or on a server. Nothing is fetched here."""

import json

from manydoor._model.remote_skills import RemoteSkill, SkillFile
from manydoor.skills._files import MAIN, text_digest, uri_of
from manydoor.skills._folder import FolderFiles
from manydoor.skills._skill import Skill


class RemoteFiles:
    """The files of a mounted skill, as its server's entry lists them. No method fails."""

    def __init__(self, skill: RemoteSkill) -> None:
        self._files = skill.files

    def paths(self) -> list[str]:
        """The path of each file, SKILL.md first."""
        return [MAIN, *sorted(self._files.keys() - {MAIN})]

    def omissions(self) -> dict[str, str]:
        """Nothing, since a mounted skill is served whole or not at all."""
        return {}

    def manifest(self, address: str) -> list[SkillFile]:
        """A row for each file, with a URI under `address` in place of the server's."""
        return [self._files[path]._replace(uri=uri_of(address, path)) for path in self.paths()]

    def revision(self) -> str:
        """A digest that changes when any file is changed, added or removed."""
        pairs = sorted((file.uri, file.digest) for file in self._files.values())
        return text_digest(json.dumps(pairs).encode())

    def size(self, path: str) -> int | None:
        """The length of a file in bytes, or None if the skill has no such file."""
        file = self._files.get(path)
        return file.size if file else None

    def is_executable(self, path: str) -> bool:
        """False, since MCP carries no file modes."""
        return False


def files_of(skill: Skill) -> FolderFiles | RemoteFiles:
    """The files of a skill. Each path in it has `/` between its parts."""
    return RemoteFiles(skill.remote) if skill.remote else FolderFiles(skill)


def omission_notes(skill: Skill, files: FolderFiles | RemoteFiles | None = None) -> list[str]:
    """A sentence for each thing in a skill's folder that is neither served nor installed.

    Pass `files` if they are at hand, so that the folder is listed once.
    """
    omitted = (files or files_of(skill)).omissions()
    return [f"The skill {skill.name} leaves out {path!r}: {reason}." for path, reason in omitted.items()]
