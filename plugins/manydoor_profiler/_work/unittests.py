"""Makes a profile of each test that unittest or Django runs. No test's traceback shows this file."""

import sys
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import Function, before, replace
from manydoor_profiler._work.tests import RunningTest


def attach() -> None:
    """Wrap the running of a test, of each of its parts, and of its class's set-up."""
    replace("unittest.case:TestCase.run", _recording_test)
    # Django loads fixtures before `run`, and empties the database after it.
    replace("django.test.testcases:SimpleTestCase.__call__", _recording_test)
    replace("unittest.case:_Outcome.testPartExecutor", _watching_part)
    replace("unittest.suite:TestSuite._handleClassSetUp", _recording_class_setup)
    before("unittest.result:TestResult.addError", _note_error)


class _Case(RunningTest):
    """A test that unittest itself runs."""

    is_running = False


def _begin(case: Any) -> _Case:
    test = _Case(_name(case))
    test.case = case
    return test


def _name(case: Any) -> str:
    with guard("name a test"):
        return str(case.id())
    return type(case).__qualname__


def _recording_class_setup(set_up: Function) -> Function:
    """Count `setUpClass` and `setUpTestData` as set-up of the class's first test, as pytest does."""

    def set_up_recorded(suite: Any, case: Any, result: Any) -> None:
        _end_if_never_run()
        is_new_class = type(case) is not getattr(result, "_previousTestClass", None)
        if is_new_class and RunningTest.now is None:
            _begin(case)
        set_up(suite, case, result)
        if getattr(case, "_classSetupFailed", False) or getattr(result, "_moduleSetUpFailed", False):
            _end_if_never_run()

    return set_up_recorded


def _end_if_never_run() -> None:
    test = RunningTest.now
    if isinstance(test, _Case) and not test.is_running:
        test.conclude("skipped", "its class or module was not set up")
        test.end()


def _recording_test(run: Function) -> Function:
    def run_recorded(case: Any, *args: Any, **kwargs: Any) -> Any:
        test = RunningTest.now or _begin(case)
        if test.is_pytest_case and test.case is None:
            test.case = case
        if not isinstance(test, _Case) or test.is_running:
            return run(case, *args, **kwargs)
        test.is_running = True
        try:
            return run(case, *args, **kwargs)
        except BaseException as error:
            test.fail(error)
            raise
        finally:
            if not test.parts_begun:
                test.conclude("skipped", "skipped")
            test.end()

    return run_recorded


def _watching_part(execute: Function) -> Function:
    def execute_watched(outcome: Any, case: Any, *args: Any, **kwargs: Any) -> Any:
        part = execute(outcome, case, *args, **kwargs)
        test = RunningTest.now
        parent = getattr(case, "test_case", None) if type(case).__name__ == "_SubTest" else case
        return _Part(test, outcome, part) if test and test.case is parent else part

    return execute_watched


class _Part:
    """Wraps the context manager in which unittest runs `setUp`, the test, a subtest, or a clean-up."""

    def __init__(self, test: RunningTest, outcome: Any, part: Any) -> None:
        self._test = test
        self._outcome = outcome
        self._part = part
        self._is_test_method = False

    def __enter__(self) -> None:
        test = self._test
        if test.open_parts == 0:
            self._is_test_method = test.parts_begun == 1 and self._outcome.success
            if test.parts_begun:
                test.enter("call" if self._is_test_method else "teardown")
            test.parts_begun += 1
        test.open_parts += 1
        self._part.__enter__()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        self._test.open_parts -= 1
        if not self._test.is_pytest_case:
            self._judge(error)
        return self._part.__exit__(kind, error, traceback)

    def _judge(self, error: BaseException | None) -> None:
        outcome, test = self._outcome, self._test
        if isinstance(error, sys.modules["unittest.case"].SkipTest):
            if test.open_parts == 0:
                test.conclude("skipped", "skipped")
        elif type(error).__name__ == "_ShouldStop":  # A subtest has failed, and was judged.
            return
        elif error and outcome.expecting_failure:
            test.conclude("skipped", "expected to fail")
        elif error:
            test.fail(error)
        elif self._is_test_method and outcome.expecting_failure and not outcome.expectedFailure:
            test.conclude("failed", "It was expected to fail, and passed.")


def _note_error(_result: object, case: Any, error: Any) -> None:
    """Note an error outside a test's parts, such as one in `setUpClass` or in Django's fixtures."""
    test = RunningTest.now
    is_of_class = type(case).__name__ == "_ErrorHolder"
    # The parent of Django's parallel workers is told of their errors, which they have recorded.
    if test is None and is_of_class and error[1] is sys.exception():
        test = _begin(case)
        test.fail(error[1])
        test.end()
    elif isinstance(test, _Case) and (case is test.case or (is_of_class and not test.is_running)):
        test.fail(error[1])
