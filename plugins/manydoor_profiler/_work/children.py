"""Makes a command of each child of `multiprocessing`, which runs no exit handler."""

from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import before
from manydoor_profiler._recording.recording import current
from manydoor_profiler._work.process import process

# An attribute of the process object, which reaches the child whichever way that is started.
_PARENT = "_manydoor_parent"


def attach() -> None:
    """Wrap the start of a child, on both sides."""
    before("multiprocessing.process:BaseProcess.start", _note_parent)
    before("multiprocessing.process:BaseProcess._bootstrap", _record_child)


def _note_parent(child: Any) -> None:
    setattr(child, _PARENT, (process.name, current() is not None))


def _record_child(child: Any, *_: object) -> None:
    process.program, is_started_by_work = vars(child).pop(_PARENT, (process.program, False))
    target = getattr(child, "_target", None)
    function = getattr(target, "__qualname__", type(child).__qualname__)
    process.name_subcommand(f"(child: {function})")
    # The children of a host are hosts too, such as a server's or a test runner's workers.
    if is_started_by_work:
        process.begin()
    if recording := current():
        recording.state["is_pool_worker"] = getattr(target, "__module__", "") == "multiprocessing.pool"
    run = child.run

    def run_recorded() -> None:
        try:
            run()
        except BaseException as error:
            with guard("save a command"):
                process.end(error)
            raise
        process.end()

    child.run = run_recorded
