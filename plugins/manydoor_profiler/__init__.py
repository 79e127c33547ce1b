"""Record what each request, test, job or command of a program did, for the `profiler` tools to read.

One line turns recording on::

    MIDDLEWARE = ["manydoor_profiler.DjangoMiddleware", ...]  # Django
    app.add_middleware(AsgiMiddleware)  # FastAPI, Starlette
    app.wsgi_app = WsgiMiddleware(app.wsgi_app)  # Flask

`manydoor run -- COMMAND` does so with no edit, and `with record("name"):` records any block of code.
"""

from typing import TYPE_CHECKING

from manydoor.toolkit import export_lazily

if TYPE_CHECKING:
    # isort: off
    # Turning recording on
    from manydoor_profiler._web.asgi import AsgiMiddleware as AsgiMiddleware
    from manydoor_profiler._web.django import DjangoMiddleware as DjangoMiddleware
    from manydoor_profiler._web.wsgi import WsgiMiddleware as WsgiMiddleware
    from manydoor_profiler._work.blocks import record as record

    # Writing a collector
    from manydoor_profiler._recording.collector import Collector as Collector
    from manydoor_profiler._recording.recording import Recording as Recording
    from manydoor_profiler._recording.recording import current as current
    from manydoor_profiler._recording.tracing import trace as trace

# A tool call imports this package too, and must not pay for a recorder or a framework.
export_lazily(__name__)
