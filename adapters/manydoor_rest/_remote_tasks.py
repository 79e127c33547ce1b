"""The client's side of a server's tasks. `Tasks` documents the methods."""

from collections.abc import Callable, Mapping
from typing import Any

from manydoor import Caller, Channel, Client, Reply, Task
from manydoor.doors import exact_json
from manydoor_rest._link import Link, path_of
from manydoor_rest._reading import Reader, expecting_the_door
from manydoor_rest._wire import JSON

_ANYONE = Caller()
_SILENT = Channel()
_SECONDS = 120.0


class RemoteTasks:
    """The token says whose tasks they are, so each `caller` is ignored. `get` is the gateway's way to GET."""

    def __init__(self, link: Link, client: Client, get: Callable[..., Any]) -> None:
        self._link = link
        self._client = client
        self._get = get

    def list(self, caller: Caller = _ANYONE) -> list[Task]:
        """The caller's tasks, newest first."""
        documents = self._get("tasks", None, {}, lambda listing: listing["tasks"])
        with expecting_the_door(self._link.url):
            return [Task.from_json(document) for document in documents]

    def get(self, id: str, caller: Caller = _ANYONE) -> Task:
        """One task, as it stands."""
        task: Task = self._get("tasks", id, {}, lambda document: Task.from_json(document["task"]))
        return task

    async def wait(self, id: str, channel: Channel = _SILENT) -> Reply:
        """Follow a task to its end."""
        from manydoor_rest._remote_call import RemoteCall

        path = f"{path_of('tasks', id)}/wait"
        return await RemoteCall(self._link, self._client, "tool", path, channel).run({}, approve_all=False)

    def answer(
        self, id: str, fields: Mapping[str, Any] | None, caller: Caller = _ANYONE, key: str | None = None
    ) -> Task:
        """Fill in or decline one of the task's forms."""
        return self._post(id, "answer", {"fields": fields, "key": key})

    def cancel(self, id: str, caller: Caller = _ANYONE) -> Task:
        """Stop a task."""
        return self._post(id, "cancel", {})

    def _post(self, id: str, action: str, body: Mapping[str, Any]) -> Task:
        """Act on a task.

        Raises:
            Failure: The server refuses, or cannot be reached.
        """
        headers = {"content-type": JSON, "accept": JSON}
        reader = Reader(self._link, f"{path_of('tasks', id)}/{action}", headers, exact_json(body), _SECONDS)
        document = reader.next_document()
        with expecting_the_door(self._link.url):
            if "error" in document:
                raise reader.failure_in(document)
            return Task.from_json(document["task"])
