"""Makes a profile of each Celery and RQ job."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import Function, replace
from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._recording.recording import current
from manydoor_profiler._work.unit import Work, hide_arguments

#: Celery's jobs by the `id` of their `task.request`, which is new for each run of a task.
_running: dict[int, Work] = {}


def attach_to_celery() -> None:
    """Listen to Celery's signals, which every pool and eager mode send in the task's own thread."""
    signals = sys.modules["celery.signals"]
    signals.task_prerun.connect(_begin_task, weak=False)
    # The first three come before Celery logs the task's result, which must not be stored.
    for signal in (signals.task_success, signals.task_failure, signals.task_retry, signals.task_postrun):
        signal.connect(_end_task, weak=False)


def attach_to_rq() -> None:
    """Wrap the method that every kind of RQ worker calls, and so does a queue that is not async."""
    replace("rq.job:Job.perform", _recording_rq_job)
    replace("rq.job:Job._execute", _hiding_rq_arguments)


def _begin_job(name: str, args: object, kwargs: object) -> Work:
    work = Work("job", name)
    hide_arguments(work.recording, {"arguments": args, "named": kwargs})
    # A worker kills a job at its time limit, perhaps before the sampler has stored it.
    if work.recording and work.recording.enclosing is None:
        work_recorder().save_begun(work.recording)
    return work


def _hide_by_parameter(function: Function, args: Sequence[object]) -> None:
    """Judge positional arguments by their parameters too, since only a name tells a password from a word."""
    with suppress(TypeError, ValueError):  # The arguments do not fit, or the function is written in C.
        hide_arguments(current(), inspect.signature(function).bind_partial(*args).arguments)


def _begin_task(sender: Any, args: Sequence[object] = (), kwargs: object = None, **_: object) -> None:
    with guard("begin a job"):
        _running[id(sender.request)] = _begin_job(sender.name, args, kwargs)
        _hide_by_parameter(sender.run, args)


def _end_task(sender: Any, **details: Any) -> None:
    with guard("end a job"):
        work = _running.pop(id(sender.request), None)
        if work is None or work.recording is None:
            return
        state = details.get("state")
        if "result" in details:
            work.end()
        elif state == "IGNORED":
            work.recording.outcome = "skipped"
            work.end()
        else:
            error = details.get("retval") if state == "REJECTED" else sys.exception()
            work.end(getattr(error, "exc", None) or error)  # A retry carries its cause.


def _recording_rq_job(perform: Function) -> Function:
    def perform_recorded(job: Any, *args: Any, **kwargs: Any) -> Any:
        work = None
        with guard("begin a job"):
            work = _begin_job(_rq_name(job), job.args, job.kwargs)
        if work is None:
            return perform(job, *args, **kwargs)
        try:
            return perform(job, *args, **kwargs)
        except BaseException as error:
            work.end(error)
            raise
        finally:
            work.end()

    return perform_recorded


def _hiding_rq_arguments(execute: Function) -> Function:
    def execute_hidden(job: Any) -> Any:
        # This imports the job's module, which must happen no sooner, and fails as the job would.
        function = job.func
        with guard("hide a job's arguments"):
            _hide_by_parameter(function, job.args)
        return execute(job)

    return execute_hidden


def _rq_name(job: Any) -> str:
    if job.instance is None:
        return str(job.func_name)
    owner = job.instance if isinstance(job.instance, type) else type(job.instance)
    return f"{owner.__module__}.{owner.__qualname__}.{job.func_name}"
