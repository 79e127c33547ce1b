"""Routes, middleware and dependencies of Starlette and FastAPI."""

import gc
import sys
from collections.abc import Iterator
from typing import Any

from .code import Code
from .entries import Entry, entry, middleware, route
from .objects import is_a, layers
from .settings import project_settings


def app_of(router: object) -> Any:
    """Return the app that has a router, or else the router.

    Middleware that `add_middleware` installs has a reference to the router, and none to the app.
    """
    referrers = gc.get_referrers(router)
    # An instance's attributes are held either by the instance itself or by its `__dict__`.
    dicts = [referrer for referrer in referrers if type(referrer) is dict]
    for candidate in (*referrers, *gc.get_referrers(*dicts)):
        if is_a(candidate, "starlette.applications.Starlette") and candidate.router is router:
            return candidate
    return router


def describe(app: Any, outer_layers: list[object], code: Code) -> Iterator[Entry]:
    """Yield the entries of an app or a router. `outer_layers` are the middleware that wrap the app itself."""
    dependencies = _Dependencies(code)
    yield from _routes(app, "", code, dependencies)
    stack = list(outer_layers)
    for added in getattr(app, "user_middleware", ()):
        # `@app.middleware` adds a library's class, with the project's function as its `dispatch`.
        stack.append(getattr(added, "kwargs", {}).get("dispatch") or added.cls)
    yield from middleware(code, [(layer, "") for layer in stack])
    yield from dependencies.entries.values()
    yield from project_settings(code)


class _Dependencies:
    """Gathers FastAPI's dependencies as the routes are read."""

    def __init__(self, code: Code) -> None:
        self._code = code
        #: By name and source, since two lambdas in one module have the same name.
        self.entries: dict[tuple[str, str | None], Entry] = {}

    def add(self, dependant: Any, route_id: str, overrides: dict[Any, Any]) -> list[str]:
        """Note that a route uses all that lies below a dependant, and name its direct dependencies."""
        names = []
        for dependency in dependant.dependencies:
            name, source = self._code.name(dependency.call), self._code.source(dependency.call)
            names.append(name)
            described = self.entries.setdefault((name, source), entry("dependency", name, "", source))
            routes = described.setdefault("routes", [])
            if routes and routes[-1] == route_id:  # The route reaches it in more than one way.
                continue
            routes.append(route_id)
            described["summary"] = "used by 1 route" if len(routes) == 1 else f"used by {len(routes)} routes"
            if inner_names := self.add(dependency, route_id, overrides):
                described["dependencies"] = inner_names
            for original, override in overrides.items():
                if original is dependency.call and override:
                    described["overridden_by"] = self._code.name_and_source(override)
        return names


def _routes(app: Any, prefix: str, code: Code, dependencies: _Dependencies) -> Iterator[Entry]:
    # Newer FastAPI keeps an included router whole, and has this function to list its routes.
    flatten = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)
    for declared in flatten(app.routes):
        path = prefix + (getattr(declared, "path", None) or "")
        original = getattr(declared, "original_route", declared)
        if not getattr(declared, "endpoint", None):
            mounted = layers(getattr(declared, "app", original))[-1]
            if hasattr(mounted, "routes"):
                yield from _routes(mounted, path, code, dependencies)
            else:
                yield route(code, None, f"{path}/{{path:path}}", mounted, mounted=True)
            continue
        methods = ["WEBSOCKET"] if is_a(original, "starlette.routing.WebSocketRoute") else declared.methods
        described = route(code, methods, path, declared.endpoint, name=declared.name)
        if dependant := getattr(declared, "dependant", None):
            overrides = getattr(app, "dependency_overrides", {})
            if names := dependencies.add(dependant, described["id"], overrides):
                described["dependencies"] = names
        yield described
