"""Finds the method that a call's path names."""

import re
from functools import lru_cache, partial

import grpc

from manydoor import Gateway
from manydoor_grpc._calls import Admission, Handler, Route
from manydoor_grpc._generic import SERVICE, GenericService
from manydoor_grpc._names import PACKAGE
from manydoor_grpc._proto_file import SERVICE_NAME
from manydoor_grpc._reflection import Reflection
from manydoor_grpc._typed import TypedServices

_TYPED_PATH = re.compile(
    rf"/{re.escape(PACKAGE)}\.(?P<plugin>[a-z0-9_]+)\.{SERVICE_NAME}/(?P<method>\w{{1,200}})", re.ASCII
)
_MOST_CACHED_PATHS = 1024


class Router(grpc.GenericRpcHandler):
    """Routes to the generic service, the typed services and reflection."""

    def __init__(self, gateway: Gateway, admission: Admission) -> None:
        self._admission = admission
        self._typed = TypedServices(gateway)
        self._reflection = Reflection(gateway)
        self._typed_route = lru_cache(_MOST_CACHED_PATHS)(self._make_typed_route)
        generic_routes = GenericService(gateway).routes()
        self._routes = {f"/{SERVICE.full_name}/{name}": route for name, route in generic_routes.items()}
        for version in ("v1", "v1alpha"):
            path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
            self._routes[path] = Route(self._reflection.answer, streams_requests=True, streams_replies=True)

    def forget(self) -> None:
        """Drop all that was built from the tools, since they have changed. Safe on any thread."""
        self._typed.forget()
        self._reflection.forget()

    def service(self, details: grpc.HandlerCallDetails) -> "Handler | None":
        """The handler of a call that is arriving, or None if its path is not ours."""
        route = self._routes.get(details.method) or self._typed_route(details.method)
        if route is None:
            return None
        return self._admission.handler(route, dict(details.invocation_metadata))

    def _make_typed_route(self, path: str) -> Route | None:
        """Any path of the right form has a route, so that only an admitted caller learns what exists."""
        found = _TYPED_PATH.fullmatch(path)
        if found is None:
            return None
        plugin = found["plugin"].replace("_", "-")
        return Route(partial(self._typed.call, plugin, found["method"]))
