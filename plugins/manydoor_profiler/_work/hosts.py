"""Notices that a process is a server, a worker, a test runner or a reloader, or that it failed to start."""

import os
import sys
from typing import Any

from manydoor_profiler._recording.patches import Function, before, replace
from manydoor_profiler._work.process import process

#: A process whose main thread calls one of these does no work of its own from then on.
_MAIN_LOOPS = (
    # Servers
    "gunicorn.arbiter:Arbiter.run",
    "socketserver:BaseServer.serve_forever",
    "uvicorn.server:Server.main_loop",
    "uvicorn.supervisors.multiprocess:Multiprocess.run",
    "waitress.server:BaseWSGIServer.run",
    # Reloaders
    "django.utils.autoreload:run_with_reloader",
    "uvicorn.supervisors.basereload:BaseReload.run",
    "werkzeug._reloader:run_with_reloader",
    # Workers
    "celery.beat:Service.start",
    "celery.worker.worker:WorkController.start",
    "rq.worker:Worker.work",
    "rq.worker:BaseWorker.work",
    "rq.worker_pool:WorkerPool.start",
    # Test runners
    "django.test.runner:DiscoverRunner.run_tests",
    "unittest.runner:TextTestRunner.run",
)


def attach() -> None:
    """Wait for each library that makes a process a host."""
    for loop in _MAIN_LOOPS:
        before(loop, lambda *_: process.become_host())
    # These catch an error at start-up, and keep the process alive or end it without the exception.
    replace("django.core.management.commands.runserver:Command.inner_run", _reporting_crash)
    replace("flask.cli:ScriptInfo.load_app", _reporting_crash_under_reloader)
    before("uvicorn.lifespan.on:LifespanOn.send", _report_failed_lifespan)


def _reporting_crash(start: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return start(*args, **kwargs)
        except Exception as error:
            process.crash(error)
            raise

    return call


def _reporting_crash_under_reloader(load: Function) -> Function:
    return _reporting_crash(load) if os.environ.get("WERKZEUG_RUN_MAIN") else load


def _report_failed_lifespan(_lifespan: object, message: dict[str, Any]) -> None:
    if message["type"] == "lifespan.startup.failed":
        process.crash(sys.exception())
