"""Keep a fault in the profiler from failing the app's request."""

LOGGER_NAME = "manydoor_profiler"

# A worker's signal handler raises these at a job's time limit, in whatever code is running.
_TIME_LIMITS = ("JobTimeoutException", "SoftTimeLimitExceeded")

_reported: set[tuple[str, type]] = set()


class guard:
    """A context manager that logs an exception in place of raising it, once for each task and type.

    Code that runs for every event catches the exception itself and calls `log`, since `try` costs nothing.
    """

    def __init__(self, task: str) -> None:
        self._task = task

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, Exception) or type(error).__name__ in _TIME_LIMITS:
            return False
        self.log(error)
        return True

    def log(self, error: Exception) -> None:
        """Log an exception that the caller caught, or raise it again if it is a job's time limit."""
        if type(error).__name__ in _TIME_LIMITS:
            raise error
        if (self._task, type(error)) not in _reported:
            _reported.add((self._task, type(error)))
            import logging

            log = logging.getLogger(LOGGER_NAME)
            log.warning("Manydoor's profiler could not %s: %s", self._task, error, exc_info=error)
