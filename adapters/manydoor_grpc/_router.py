"""Finds the method that a call's path names."""

import re
from functools import lru_cache, partial
from typing import Any

import grpc

from manydoor import Gateway
from manydoor_grpc._calls import Admission, Handler, Route
from manydoor_grpc._generic import SERVICE, GenericService
from manydoor_grpc._names import PACKAGE, plugin_of
from manydoor_grpc._proto_file import SERVICE_NAME, STREAMS_NAME
from manydoor_grpc._reflection import Reflection
from manydoor_grpc._spans import span_attributes, typed_span_attributes
from manydoor_grpc._typed import TypedServices

_TYPED_PATH = re.compile(
    rf"/{re.escape(PACKAGE)}\.(?P<plugin>[a-z0-9_]+)\."
    rf"(?P<service>{SERVICE_NAME}|{STREAMS_NAME})/(?P<method>\w{{1,200}})",
    re.ASCII,
)
_MOST_CACHED_PATHS = 1024


class Router(grpc.GenericRpcHandler):
    """Routes to the generic service, the typed services and reflection."""

    def __init__(self, gateway: Gateway, admission: Admission) -> None:
        self._admission = admission
        self._typed = TypedServices(gateway)
        self._reflection = Reflection(gateway)
        self._typed_route = lru_cache(_MOST_CACHED_PATHS)(self._make_typed_route)
        self._routes: dict[str, Route] = {}
        for name, route in GenericService(gateway).routes().items():
            path = f"/{SERVICE.full_name}/{name}"
            self._routes[path] = route._replace(span_attributes=partial(span_attributes, path))
        for version in ("v1", "v1alpha"):
            path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
            self._routes[path] = Route(self._reflection.answer, streams_replies=True)

    def forget(self) -> None:
        """Drop all that was built from the tools, since they have changed. Safe on any thread."""
        self._typed.forget()
        self._reflection.forget()

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        """The `Handler` of a call that is arriving, or None if its path is not ours."""
        route = self._routes.get(details.method) or self._typed_route(details.method)
        if route is None:
            return None
        return Handler(self._admission, route, dict(details.invocation_metadata))

    def _make_typed_route(self, path: str) -> Route | None:
        """Any path of the right form has a route, so that only an admitted caller learns what exists."""
        found = _TYPED_PATH.fullmatch(path)
        if found is None:
            return None
        streams = found["service"] == STREAMS_NAME
        call = partial(self._typed.call, plugin_of(found["plugin"]), found["method"], streams)
        return Route(call, streams_replies=streams, span_attributes=partial(typed_span_attributes, path))
