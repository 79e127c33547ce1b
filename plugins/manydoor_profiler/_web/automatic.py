"""Records the requests of an app that has no middleware line."""

import functools
from typing import Any

from manydoor_profiler._recording.imports import when_imported


def attach() -> None:
    """Put the middleware round each Django, Flask or Starlette app of this process."""
    when_imported("django.core.handlers.base", _attach_to_django)
    when_imported("flask.app", _attach_to_flask)
    when_imported("starlette.applications", _attach_to_starlette)


def _attach_to_django() -> None:
    from django.core.handlers.base import BaseHandler

    load_middleware = BaseHandler.load_middleware

    @functools.wraps(load_middleware)
    def load_and_wrap(handler: Any, *args: Any, **kwargs: Any) -> None:
        from manydoor_profiler._web.django import DjangoMiddleware

        load_middleware(handler, *args, **kwargs)
        handler._middleware_chain = DjangoMiddleware(handler._middleware_chain, always=True)

    BaseHandler.load_middleware = load_and_wrap


def _attach_to_flask() -> None:
    from flask.app import Flask

    from manydoor_profiler._web.wsgi import WsgiMiddleware

    initialise = Flask.__init__

    @functools.wraps(initialise)
    def initialise_and_wrap(app: Any, *args: Any, **kwargs: Any) -> None:
        initialise(app, *args, **kwargs)
        app.wsgi_app = WsgiMiddleware(app.wsgi_app)

    Flask.__init__ = initialise_and_wrap  # type: ignore[method-assign, assignment]


def _attach_to_starlette() -> None:
    from starlette.applications import Starlette

    from manydoor_profiler._web.asgi import AsgiMiddleware

    call = Starlette.__call__

    @functools.wraps(call)
    async def call_recorded(app: Any, scope: Any, receive: Any, send: Any) -> None:
        if "_manydoor_middleware" not in vars(app):
            unrecorded = functools.partial(call, app)
            unrecorded.app = app  # type: ignore[attr-defined]
            app._manydoor_middleware = AsgiMiddleware(unrecorded)
        await app._manydoor_middleware(scope, receive, send)

    Starlette.__call__ = call_recorded  # type: ignore[method-assign, assignment]
