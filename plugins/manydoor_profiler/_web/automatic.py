"""Records the requests of an app that has no middleware line, and leaves those of one that has to it.

Django, Flask and Starlette are entered inside their own classes, so that no app sees another layer in its
stack, and their test clients are recorded too. Any other app is wrapped where a server takes it.
"""

import functools
from typing import Any

from manydoor_profiler._recording.patches import Function, after, replace
from manydoor_profiler._recording.recorder import CLAIM, Recorder
from manydoor_profiler._recording.recording import current

# The attribute in which an app keeps the middleware that it was given here.
_MIDDLEWARE = "_manydoor_middleware"
_GUNICORN_WSGI_WORKERS = ("SyncWorker", "ThreadWorker", "AsyncWorker")

_has_framework_app = False


def attach() -> None:
    """Wait for each framework and server."""
    after("django.core.handlers.base:BaseHandler.load_middleware", _wrap_django)
    after("flask.app:Flask.__init__", _note_framework_app)
    replace("flask.app:Flask.wsgi_app", _recording_flask)
    after("starlette.applications:Starlette.__init__", _note_framework_app)
    after("fastapi.applications:FastAPI.__init__", _note_framework_app)
    replace("starlette.applications:Starlette.__call__", _recording_starlette)
    after("gunicorn.workers.base:Worker.load_wsgi", _wrap_gunicorn_app)
    after("gunicorn.workers.gasgi:ASGIWorker.load_wsgi", functools.partial(_wrap_asgi_app, "asgi"))
    after("uvicorn.config:Config.load", functools.partial(_wrap_asgi_app, "loaded_app"))
    after("werkzeug.serving:BaseWSGIServer.__init__", functools.partial(_wrap_wsgi_app, "app"))
    after("wsgiref.simple_server:WSGIServer.set_app", functools.partial(_wrap_wsgi_app, "application"))


def _note_framework_app(*_: object) -> None:
    global _has_framework_app
    _has_framework_app = True


def _automatic(middleware: Any) -> Any:
    middleware._recorder.is_automatic = True
    return middleware


def _is_passed_on(method: str, path: str) -> bool:
    """Whether an ASGI app that records this request has handed it to a WSGI app, in a new environ."""
    outer = current()
    if outer is None or outer.kind != "request":
        return False
    outer_method, outer_path, *_ = outer.state["request"]
    return bool(method == outer_method and outer_path.endswith(path))


def _wrap_django(handler: Any, *_: object) -> None:
    from django.conf import settings

    from manydoor_profiler._web.django import DjangoMiddleware

    _note_framework_app()
    if not (settings.DEBUG and "manydoor_profiler.DjangoMiddleware" in settings.MIDDLEWARE):
        handler._middleware_chain = _automatic(DjangoMiddleware(handler._middleware_chain, always=True))


def _recording_flask(wsgi_app: Function) -> Function:
    def call(app: Any, environ: dict[str, Any], start_response: Any) -> Any:
        if CLAIM in environ or _is_passed_on(environ.get("REQUEST_METHOD", ""), environ.get("PATH_INFO", "")):
            return wsgi_app(app, environ, start_response)
        if _MIDDLEWARE not in vars(app):
            from manydoor_profiler._web.wsgi import WsgiMiddleware

            setattr(app, _MIDDLEWARE, _automatic(WsgiMiddleware(wsgi_app.__get__(app))))
        return getattr(app, _MIDDLEWARE)(environ, start_response)

    return call


def _recording_starlette(call_app: Function) -> Function:
    async def call(app: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if CLAIM in scope or _meets_own_middleware(app, scope):
            await call_app(app, scope, receive, send)
            return
        if _MIDDLEWARE not in vars(app):
            from manydoor_profiler._web.asgi import AsgiMiddleware

            unrecorded: Any = functools.partial(call_app, app)
            unrecorded.app, unrecorded.title = app, vars(app).get("title")
            setattr(app, _MIDDLEWARE, _automatic(AsgiMiddleware(unrecorded)))
        await getattr(app, _MIDDLEWARE)(scope, receive, send)

    return call


def _meets_own_middleware(app: Any, scope: dict[str, Any]) -> bool:
    """Whether the app, or the mounted app that a request is for, has the middleware already."""
    if _has_own_middleware(app):
        return True
    if scope["type"] == "lifespan":  # A middleware round the app does not claim this.
        return Recorder.has_own_middleware()
    mounts = (route for route in app.routes if type(route).__name__ == "Mount")
    return any(
        scope["path"].startswith(f"{mount.path}/") and _has_own_middleware(mount.app) for mount in mounts
    )


def _has_own_middleware(app: Any) -> bool:
    layers = [type(app), *(entry.cls for entry in getattr(app, "user_middleware", ()))]
    return any(getattr(layer, "__module__", "").startswith("manydoor_profiler.") for layer in layers)


def _wrap_gunicorn_app(worker: Any) -> None:
    classes = [kind.__name__ for kind in type(worker).__mro__]
    if any(name in _GUNICORN_WSGI_WORKERS for name in classes):
        _wrap_wsgi_app("wsgi", worker)


def _wrap_wsgi_app(attribute: str, server: Any, *_: object) -> None:
    from manydoor_profiler._web.wsgi import WsgiMiddleware

    if not _is_recorded_inside():
        app = getattr(server, attribute)
        setattr(server, attribute, _automatic(WsgiMiddleware(app)))


def _wrap_asgi_app(attribute: str, server: Any) -> None:
    from manydoor_profiler._web.asgi import AsgiMiddleware

    if not _is_recorded_inside():
        app = getattr(server, attribute)
        setattr(server, attribute, _automatic(AsgiMiddleware(app)))


def _is_recorded_inside() -> bool:
    """Whether the app that a server has loaded records its requests, under whatever layers it has."""
    return _has_framework_app or Recorder.has_own_middleware()
