"""The door's ASGI app: admits each request, and passes it to a call or a description."""

import logging
import re

from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from manydoor import Caller, Failure, Gateway
from manydoor.access import Guard
from manydoor.doors import Kind, Unknown, error_json, status_of
from manydoor.http import OAuthDiscovery, admit, headers_of, refusal_headers, route_of
from manydoor_rest._calls import Calls
from manydoor_rest._descriptions import Descriptions
from manydoor_rest._responses import Responder, to_line
from manydoor_rest._wire import READ_RESOURCE

_CALLED_BY_NAME: list[tuple[str, Kind]] = [("/v1/tools/", "tool"), ("/v1/prompts/", "prompt")]
_ACTION_ON_TASK = re.compile(r"/v1/tasks/(?P<id>[^/]+)/(?P<action>wait|answer|cancel)")
# A shared cache knows that `Authorization` makes a response private, but not that a key's own header does.
_PRIVATE = {"cache-control": "no-store"}
_METHOD_NOT_ALLOWED = 405


class _WrongMethod(Failure):
    def __init__(self, allowed: list[str]) -> None:
        self.allowed = ", ".join(allowed)
        super().__init__(f"This path takes only {self.allowed}.", "invalid_argument")


class Routes:
    """The ASGI app of `/v1`, `/openapi.json` and the OAuth metadata, below wherever it is mounted.

    Args:
        gateway: What it serves.
        guard: Decides who is admitted.
        behind_proxy: A proxy ends TLS, so the URLs that clients are told begin with `https`.
    """

    def __init__(self, gateway: Gateway, guard: Guard, *, behind_proxy: bool = False) -> None:
        self._host = gateway.app
        self._guard = guard
        self._discovery = OAuthDiscovery(guard, "/v1", behind_proxy=behind_proxy)
        self._calls = Calls(gateway, guard)
        self._descriptions = Descriptions(gateway, guard.wants_token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one HTTP request."""
        request = Request(scope, receive)
        responder = Responder(headers_of(scope).get(b"accept", b""), send)
        route = route_of(scope)
        try:
            if route.startswith("/.") and (metadata := self._discovery.document_for(request)):
                await responder.finish(to_line(metadata))
                return
            caller = await admit(request, self._guard)
            called = _called_at(route)
            if called and scope["method"] == "POST":
                await responder.finish(*await self._calls.answer(*called, request, caller, responder))
            elif scope["method"] == "POST" and (found := _ACTION_ON_TASK.fullmatch(route)):
                outcome = await self._calls.answer_on_task(
                    found["id"], found["action"], request, caller, responder
                )
                await responder.finish(*outcome)
            else:
                await responder.finish(await self._describe(scope, route, caller), headers=_PRIVATE)
        except ClientDisconnect:
            return
        except _WrongMethod as wrong:
            await responder.finish(to_line(error_json(wrong)), _METHOD_NOT_ALLOWED, {"allow": wrong.allowed})
        except Failure as failure:
            headers = refusal_headers(failure, request, self._discovery.url(request))
            await responder.finish(to_line(error_json(failure)), status_of(failure).http, headers)

    async def _describe(self, scope: Scope, route: str, caller: Caller) -> bytes:
        """Answer a request that is not a call.

        Raises:
            Unknown: There is no such path.
            _WrongMethod: The path takes another method.
            Failure: What it names is missing or refused.
        """
        describe = self._descriptions.at(route, scope.get("root_path", ""))
        methods = ["GET", "HEAD"] if describe else []
        if _called_at(route) or _ACTION_ON_TASK.fullmatch(route):
            methods.append("POST")
        if not methods:
            raise Unknown(
                "There is no such path. GET /v1/tools lists the tools, and /openapi.json all paths."
            )
        if describe is None or scope["method"] not in methods:
            raise _WrongMethod(methods)
        query = QueryParams(scope["query_string"])
        try:
            return await self._host.in_thread(lambda: to_line(describe(caller, query)))
        except OSError as error:  # Such as a skill's file that went while it was read.
            logging.getLogger("manydoor").exception("A description could not be read.")
            raise Failure(f"{type(error).__name__} was raised. See the server's log.", "internal") from None


def _called_at(route: str) -> tuple[Kind, str] | None:
    """The kind and the name that a POST to `route` calls. A resource's URI comes later, in the body."""
    if route == READ_RESOURCE:
        return "resource", ""
    for prefix, kind in _CALLED_BY_NAME:
        if route.startswith(prefix):
            return kind, route.removeprefix(prefix)
    return None
