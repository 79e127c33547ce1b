"""Record what each request of a web app did, for the `profiler` tools to read.

One line turns recording on::

    MIDDLEWARE = ["manydoor_profiler.DjangoMiddleware", ...]  # Django
    app.add_middleware(AsgiMiddleware)  # FastAPI, Starlette
    app.wsgi_app = WsgiMiddleware(app.wsgi_app)  # Flask
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._asgi import AsgiMiddleware
    from ._django import DjangoMiddleware
    from ._recording import Collector, Recording, current
    from ._tracing import trace
    from ._wsgi import WsgiMiddleware

__all__ = [
    "AsgiMiddleware",
    "Collector",
    "DjangoMiddleware",
    "Recording",
    "WsgiMiddleware",
    "current",
    "trace",
]

_MODULE_BY_NAME = {
    "Collector": "_recording",
    "Recording": "_recording",
    "current": "_recording",
    "AsgiMiddleware": "_asgi",
    "DjangoMiddleware": "_django",
    "WsgiMiddleware": "_wsgi",
    "trace": "_tracing",
}


def __getattr__(name: str) -> Any:
    # Loaded on demand: a tool call imports this package and must not pay for a recorder or a framework.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)
