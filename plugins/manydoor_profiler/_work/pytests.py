"""Makes a profile of each test that pytest runs. The plugin is registered unseen, and changes no report."""

from collections.abc import Generator
from typing import Any

from pluggy import HookimplMarker

from manydoor import REDACTED
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import Function, after, replace
from manydoor_profiler._work.process import process
from manydoor_profiler._work.tests import RunningTest

hookimpl = HookimplMarker("pytest")
Wrapper = Generator[None, Any, None]


def attach() -> None:
    """Add the plugin to each session, and so to each worker of pytest-xdist."""
    after("_pytest.config:PytestPluginManager.__init__", _register)
    replace("_pytest.assertion.rewrite:AssertionRewritingHook._warn_already_imported", _except_for_recorder)


def _register(manager: Any) -> None:
    if RunningTest.now is None:
        process.become_host()
        manager.register(_Plugin(), "manydoor-run")


def _except_for_recorder(warn: Function) -> Function:
    """Where Manydoor is installed it is a pytest plugin, and pytest would warn that it was imported early."""
    return lambda hook, name: None if name.startswith("manydoor") else warn(hook, name)


class _Plugin:
    """Its wrappers are of the old style, which every version of pytest knows and no traceback shows."""

    @hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            process.crash(_cause(outcome.excinfo[1]))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            test = RunningTest(node.nodeid or node.name)
            test.fail(_cause(call.excinfo.value))
            test.end()

    @hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        test = RunningTest(item.nodeid)
        with guard("begin a test"):
            test.is_pytest_case = type(item).__name__ == "TestCaseFunction"
            _hide_secret_parameters(test, item)
        outcome = yield
        if outcome.excinfo:  # Such as Ctrl-C in a test that hangs.
            test.fail(outcome.excinfo[1])
        test.end()

    @hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Wrapper:
        test = RunningTest.now
        if test and not test.is_pytest_case:  # Its `setUp` is still to come.
            test.enter("call")
        yield
        if test:
            test.enter("teardown")

    # Outermost, so that it sees the report after `xfail` has changed it.
    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        outcome = yield
        if (test := RunningTest.now) and not outcome.excinfo:
            with guard("note a test's outcome"):
                _note(test, call, outcome.get_result())


def _note(test: RunningTest, call: Any, report: Any) -> None:
    if call.when == "setup" and not report.passed:
        test.enter("teardown")
    if report.skipped:
        test.conclude("skipped", "expected to fail" if hasattr(report, "wasxfail") else "skipped")
    elif report.failed and call.excinfo:
        test.fail(call.excinfo.value, call.when)
    elif report.failed:
        test.conclude("failed", str(report.longrepr))


def _cause(error: BaseException) -> BaseException:
    """pytest wraps the error of a module that it cannot import."""
    is_wrapper = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return error.__cause__ if is_wrapper and error.__cause__ else error


def _hide_secret_parameters(test: RunningTest, item: Any) -> None:
    """An id gives a parameter's value without its name, so the redactor alone cannot tell a password."""
    if test.recording is None or not hasattr(item, "callspec"):
        return
    function, bracket, parameters = item.nodeid.partition("[")
    for name, value in item.callspec.params.items():
        if type(value) in (str, bytes, int) and test.recording.redactor.is_secret_key(name):
            text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
            test.recording.hide(text)
            if text:
                parameters = parameters.replace(text.encode("unicode_escape").decode(), REDACTED)
    test.recording.parts["request"]["name"] = function + bracket + parameters
