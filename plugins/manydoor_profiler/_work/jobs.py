"""Makes a profile of each Celery and RQ job."""

import sys
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import Function, replace
from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._work.unit import Work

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


def _begin_job(name: str, args: object, kwargs: object) -> Work:
    work = Work("job", name)
    work.hide_arguments({"arguments": args, "named": kwargs})
    # A worker kills a job at its time limit, perhaps before the sampler has stored it.
    if work.recording and work.recording.enclosing is None:
        work_recorder().save_begun(work.recording)
    return work


def _begin_task(sender: Any, args: object = (), kwargs: object = None, **_: object) -> None:
    with guard("begin a job"):
        _running[id(sender.request)] = _begin_job(sender.name, args, kwargs)


def _end_task(sender: Any, **details: Any) -> None:
    with guard("end a job"):
        work = _running.pop(id(sender.request), None)
        if work is None:
            return
        state = details.get("state")
        if "result" in details:
            work.end()
        elif state == "IGNORED" and work.recording:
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
        try:
            return perform(job, *args, **kwargs)
        except BaseException as error:
            if work:
                work.end(error)
            raise
        finally:
            if work:
                work.end()

    return perform_recorded


def _rq_name(job: Any) -> str:
    if job.instance is None:
        return str(job.func_name)
    owner = job.instance if isinstance(job.instance, type) else type(job.instance)
    return f"{owner.__module__}.{owner.__qualname__}.{job.func_name}"
