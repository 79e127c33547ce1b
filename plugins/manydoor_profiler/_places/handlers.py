"""The view that a route really leads to, behind its decorators and its framework's wrappers."""

from collections.abc import Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from manydoor_profiler._places.caching import cached
from manydoor_profiler._places.declarations import class_place, function_place
from manydoor_profiler._places.interfaces import Recording, Sites

#: The keys in `Recording.state` of the request's `Handler`, and of its Wagtail page's class.
HANDLER = "handler"
PAGE_CLASS = "page class"
#: The key of the first class-based view that Django set up.
VIEW_CLASS = "view class"
#: The key of the path that Django found a route for.
DJANGO_PATH = "path in Django"

_MAX_LAYERS = 30
_TAKES_ANY_ARGUMENTS = 0x04 | 0x08  # CO_VARARGS and CO_VARKEYWORDS
# What decorators call the function that they wrap.
_WRAPPED_NAMES = ("view_func", "view", "func", "function", "fn", "f", "endpoint", "handler", "method")


class Handler(NamedTuple):
    """A view. Its `place` is "" if it is a library's."""

    name: str
    place: str
    module: str
    function: object


def note_handler(recording: Recording, view: object) -> None:
    """Name the view behind a route's callable in the `request` part."""
    if handler := handler_of(recording, view):
        recording.state[HANDLER] = handler
        recording.parts["request"]["handler"] = f"{handler.name} ({handler.place or handler.module})"


def handler_of(recording: Recording, view: object) -> Handler | None:
    """Return what a route's callable leads to, for the recorded request's method."""
    page_class = recording.state.get(PAGE_CLASS)
    if page_class and getattr(view, "__module__", None) == "wagtail.views":
        return _method(recording.sites, page_class, "serve")
    is_hashable = isinstance(view, FunctionType | type)
    resolve = _resolve_once if is_hashable else _resolve
    verb = recording.parts["request"].get("method", "").lower()
    handler = resolve(recording.sites, view, verb)
    # A library's closure may choose among views for each request, as Wagtail's admin does.
    is_router = handler and not handler.place and "<locals>" in handler.name
    if is_router and (view_class := recording.state.get(VIEW_CLASS)):
        return _class_view(recording.sites, view_class, verb, {})
    return handler


def starlette_route(scope: Mapping[str, Any]) -> str | None:
    """Return the pattern of the route that matched, with the prefixes of its routers and mounts."""
    route = scope.get("route")
    # Newer FastAPI leaves an included router's routes as they are, and keeps the whole path beside them.
    included = scope.get("fastapi", {}).get("effective_route_context")
    is_included = getattr(included, "original_route", None) is route
    path: str | None = (is_included and getattr(included, "path", None)) or getattr(route, "path", None)
    if path is None or "app_root_path" not in scope:
        return path
    # A mount adds what it matched to `root_path`, with the values of its parameters.
    mounted_at = scope["root_path"].removeprefix(scope["app_root_path"])
    placeholders = {
        str(value): f"{{{name}}}"
        for name, value in scope.get("path_params", {}).items()
        if f"{{{name}}}" not in path or hasattr(route, "routes")
    }
    prefix = "/".join(placeholders.get(segment, segment) for segment in mounted_at.split("/"))
    return prefix + ("/{path}" if hasattr(route, "routes") else path)


def unwrapped(function: Any) -> Any:
    """Return the function inside all of its decorators."""
    for _ in range(_MAX_LAYERS):
        if (inner := _inside(function)) is None:
            break
        function = inner
    return function


def _resolve(sites: Sites, view: Any, verb: str) -> Handler | None:
    for _ in range(_MAX_LAYERS):
        attributes = vars(view) if isinstance(view, FunctionType) else {}
        if cls := attributes.get("view_class") or attributes.get("cls"):
            return _class_view(sites, cls, verb, attributes.get("actions") or {})
        if admin := attributes.get("model_admin"):
            return _method(sites, type(admin), view.__name__)
        if isinstance(view, type):
            return _class_view(sites, view, verb, {})
        if operations := _ninja_operations(view):
            matching = [operation for operation in operations if verb.upper() in operation.methods]
            view = (matching or operations)[0].view_func
        elif isinstance(view, MethodType):
            return _method(sites, type(view.__self__), view.__name__)
        elif (inner := _inside(view)) is not None:
            view = inner
        else:
            break
    return _function(sites, view) if isinstance(view, FunctionType) else None


_resolve_once = cached(_resolve)


def _function(sites: Sites, function: Any) -> Handler:
    return Handler(function.__qualname__, function_place(sites, function), function.__module__, function)


def _class_view(sites: Sites, cls: type, verb: str, actions: Mapping[str, str]) -> Handler:
    verbs = [verb, "get"] if verb == "head" else [verb]
    names = [*(actions.get(verb, verb) for verb in verbs), "dispatch_request", "dispatch"]
    name = next((name for name in names if hasattr(cls, name)), "__call__")
    if cls.__qualname__ == "WrappedAPIView":  # `@api_view` makes a class whose methods all call one function.
        own_verb = next(verb for verb in vars(cls)["http_method_names"] if verb in vars(cls))
        return _function(sites, unwrapped(vars(cls)[own_verb]))
    return _method(sites, cls, name)


def _method(sites: Sites, cls: type, name: str) -> Handler:
    function = unwrapped(getattr(cls, name, None))
    own_place = function_place(sites, function) if name in vars(cls) else ""
    return Handler(f"{cls.__name__}.{name}", own_place or class_place(sites, cls), cls.__module__, function)


def _ninja_operations(view: Any) -> list[Any]:
    """Return the operations of a Ninja path, whose view is a method of the path or a closure over it."""
    owner: Any = view.__self__ if isinstance(view, MethodType) else _closure(view).get("self")
    return list(owner.operations) if type(owner).__name__ == "PathView" else []


def _inside(function: Any) -> Any:
    """Return what one layer of decoration wraps, or None. Without `wraps`, only the closure tells."""
    if isinstance(function, partial):
        return function.func
    if hasattr(function, "__wrapped__"):
        return function.__wrapped__
    held = {
        name: value
        for name, value in _closure(function).items()
        if isinstance(value, FunctionType | MethodType | partial) and value is not function
    }
    for name in _WRAPPED_NAMES:
        if name in held:
            return held[name]
    if len(held) == 1 and function.__code__.co_flags & _TAKES_ANY_ARGUMENTS:
        return held.popitem()[1]
    return None


def _closure(function: object) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return {}
    held = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            held[name] = cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            continue
    return held
