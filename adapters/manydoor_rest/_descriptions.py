"""The requests that run nothing: lists, specs, skills, tasks and the OpenAPI document."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from manydoor import Caller, Channel, Failure, Gateway, skills
from manydoor.doors import Kind
from manydoor_rest._openapi import openapi

Query = Mapping[str, str]
Json = dict[str, Any]
Describe = Callable[[Caller, Query], Json]

_KINDS: dict[str, Kind] = {"tools": "tool", "resources": "resource", "prompts": "prompt"}
_DEFAULT_LIMIT = "10"


class Descriptions:
    """Describes what one caller may use. A `Describe` may block, and raises `Failure` as the gateway does."""

    def __init__(self, gateway: Gateway, wants_token: bool) -> None:
        self._gateway = gateway
        self._wants_token = wants_token

    def at(self, route: str, root_path: str) -> Describe | None:
        """What answers a GET of `route`, if anything does. The door is mounted at `root_path`."""
        match route.split("/", 3)[1:]:
            case ["openapi.json"]:
                return partial(self._openapi, root_path)
            case ["v1", "plugins"]:
                return self._plugins
            case ["v1", "skills"]:
                return self._skills
            case ["v1", "skills", name]:
                return partial(self._skill, name)
            case ["v1", "tasks"]:
                return self._tasks
            case ["v1", "tasks", id] if "/" not in id:
                return partial(self._task, id)
            case ["v1", collection] if collection in _KINDS:
                return partial(self._specs, _KINDS[collection])
            case ["v1", "tools" | "prompts" as collection, name]:
                return partial(self._spec, _KINDS[collection], name)
        return None

    def _openapi(self, root_path: str, caller: Caller, query: Query) -> Json:
        return openapi(self._gateway.served(caller), root_path, self._wants_token)

    def _plugins(self, caller: Caller, query: Query) -> Json:
        """Only those that the caller may use. Their origins and problems are kept back."""
        offered = [info for info in self._gateway.plugins(caller) if info.specs]
        fields = ("name", "instructions", "untrusted")
        return {"plugins": [{field: getattr(info, field) for field in fields} for info in offered]}

    def _specs(self, kind: Kind, caller: Caller, query: Query) -> Json:
        return {f"{kind}s": [spec.to_json() for spec in self._gateway.served(caller) if spec.kind == kind]}

    def _spec(self, kind: Kind, name: str, caller: Caller, query: Query) -> Json:
        try:
            return self._gateway.spec(kind, name, caller).to_json()
        except Failure as failure:
            # A client that is calling needs the spec for its flags, so its call ends here.
            if query.get("calling") == "true":
                self._gateway.record_refusal(kind, name, failure, Channel(caller))
            raise

    def _tasks(self, caller: Caller, query: Query) -> Json:
        return {"tasks": [task.to_json() for task in self._gateway.tasks.list(caller)]}

    def _task(self, id: str, caller: Caller, query: Query) -> Json:
        return {"task": self._gateway.tasks.get(id, caller).to_json()}

    def _skills(self, caller: Caller, query: Query) -> Json:
        library = self._gateway.skills
        if "query" in query:
            found = library.search(query["query"], caller, _limit_in(query))
        else:
            found, warnings = library.listing(caller)
            self._gateway.report(*warnings)  # They name the server's paths.
        return {"skills": [skill.to_json() for skill in found]}

    def _skill(self, name: str, caller: Caller, query: Query) -> Json:
        library = self._gateway.skills
        document = library.read(name, caller, query.get("file"))
        skill = library.get(document.skill, caller)
        self._gateway.report(*library.omissions(skill))
        return skills.document_json(library, skill, document)


def _limit_in(query: Query) -> int:
    try:
        return int(query.get("limit", _DEFAULT_LIMIT))
    except ValueError:
        raise Failure("The limit must be a whole number.", "invalid_argument") from None
