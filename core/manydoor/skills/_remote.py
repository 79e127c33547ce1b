"""Skills that live on a server, whose entries are listed at once and whose files are fetched on demand."""

import json

from manydoor._model.remote_skills import RemoteSkill, RemoteSkills, SkillFile
from manydoor.skills._files import MAIN, text_digest, uri_of


class RemoteFiles:
    """The files of one remote skill. All but `read` answer from its entry."""

    def __init__(self, server: RemoteSkills, skill: RemoteSkill) -> None:
        self._server = server
        self._skill = skill

    def paths(self) -> list[str]:
        return [MAIN, *sorted(self._skill.files.keys() - {MAIN})]

    def omissions(self) -> dict[str, str]:
        return {}

    def manifest(self, address: str) -> list[SkillFile]:
        return [self._skill.files[path]._replace(uri=uri_of(address, path)) for path in self.paths()]

    def revision(self) -> str:
        pairs = sorted((file.uri, file.digest) for file in self._skill.files.values())
        return text_digest(json.dumps(pairs).encode())

    def size(self, path: str) -> int | None:
        file = self._skill.files.get(path)
        return file.size if file else None

    def read(self, path: str) -> bytes:
        return self._server.fetch(self._skill, path)

    def is_executable(self, path: str) -> bool:
        return False  # MCP carries no file modes.
