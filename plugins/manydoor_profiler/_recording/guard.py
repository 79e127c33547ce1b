"""Keep a fault in the profiler from failing the app's request."""

LOGGER_NAME = "manydoor_profiler"

# A worker's signal handler raises these at a job's time limit, in whatever code is running.
_TIME_LIMITS = ("JobTimeoutException", "SoftTimeLimitExceeded")

_reported: set[tuple[str, type]] = set()


class guard:
    """A context manager that logs an exception in place of raising it, once for each task and type.

    It is a class because it is entered for every event, and a generator would cost more.
    """

    def __init__(self, task: str) -> None:
        self._task = task

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> bool:
        if kind is None or not issubclass(kind, Exception) or kind.__name__ in _TIME_LIMITS:
            return False
        if (self._task, kind) not in _reported:
            _reported.add((self._task, kind))
            import logging

            log = logging.getLogger(LOGGER_NAME)
            log.warning("Manydoor's profiler could not %s: %s", self._task, error, exc_info=error)
        return True
