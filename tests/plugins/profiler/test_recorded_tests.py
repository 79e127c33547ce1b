import re

import pytest

from tests.plugins.profiler.recorded import (
    by_name,
    guilty_code,
    profiles,
    python,
    states,
    stored_bytes,
    write,
)

PYTESTS = """
import sqlite3, pytest
db = sqlite3.connect(":memory:")

@pytest.fixture
def rows():
    db.execute("SELECT 1")

@pytest.fixture
def broken():
    raise KeyError

def test_fails(rows):
    db.execute("SELECT 2")
    assert 1 == 2

def test_errs(broken): ...

@pytest.mark.xfail
def test_known():
    assert False

@pytest.mark.parametrize("password", ["opensesame"])
def test_login(password): ...
"""
UNITTESTS = """
import sqlite3, unittest
db = sqlite3.connect(":memory:", check_same_thread=False)

class A(unittest.TestCase):
    def setUp(self):
        db.execute("SELECT 1")
    def test_fails(self):
        db.execute("SELECT 2")
        with self.subTest(n=1):
            self.assertEqual(1, 2)
    @unittest.skip("no")
    def test_skipped(self): ...
    @unittest.expectedFailure
    def test_surprise(self): ...

class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise KeyError
    def test_never(self): ...

class C(unittest.IsolatedAsyncioTestCase):
    async def test_async(self):
        db.execute("SELECT 3")
"""


def without_times(done):
    return re.sub(r"\d+\.\d+s|0x\w+", "", done.stdout + done.stderr)


def phases(profile):
    return [entry.get("phase") for entry in profile["parts"]["sql"]["entries"]]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n", "1")])
def test_each_pytest_test_is_a_profile(project, workers):
    write(project, test_it=PYTESTS)
    done = python(project, "-m", "pytest", *workers)
    assert states(project) == [
        ("test_it.py::test_errs", "failed"),
        ("test_it.py::test_fails", "failed"),
        ("test_it.py::test_known", "skipped"),
        ("test_it.py::test_login[[redacted]]", "ok"),
    ]
    found = by_name(project, "test")
    assert guilty_code(found["test_it.py::test_fails"]) == "assert 1 == 2"
    assert phases(found["test_it.py::test_fails"]) == ["setup", None]
    assert found["test_it.py::test_errs"]["parts"]["test"]["failed_in"] == "setup"
    assert b"opensesame" not in stored_bytes(project)
    if not workers:
        assert without_times(done) == without_times(python(project, "-m", "pytest", PYTHONPATH=""))


def test_each_unittest_test_is_a_profile(project):
    write(project, test_it=UNITTESTS)
    done = python(project, "-m", "unittest")
    assert states(project) == [
        ("test_it.A.test_fails", "failed"),
        ("test_it.A.test_skipped", "skipped"),
        ("test_it.A.test_surprise", "failed"),
        ("test_it.B.test_never", "failed"),
        ("test_it.C.test_async", "ok"),
    ]
    found = by_name(project, "test")
    assert guilty_code(found["test_it.A.test_fails"]) == "self.assertEqual(1, 2)"
    assert phases(found["test_it.A.test_fails"]) == ["setup", None]
    assert phases(found["test_it.C.test_async"]) == [None]
    assert without_times(done) == without_times(python(project, "-m", "unittest", PYTHONPATH=""))


def test_a_test_that_sets_the_clock_back_keeps_its_true_time(project):
    write(
        project,
        test_it="""
        import unittest, unittest.mock, manydoor_profiler
        class A(unittest.TestCase):
            def test_it(self):
                with unittest.mock.patch("time.time", lambda: 1.0), manydoor_profiler.record("block"):
                    pass
        """,
    )
    python(project, "-m", "unittest")
    assert [profile["kind"] for profile in profiles(project)] == ["test", "block"]


def test_a_failed_test_tells_why_its_request_was_refused(project, tools):
    write(
        project,
        test_it="""
        import sqlite3, unittest, flask
        app, db = flask.Flask("shop"), sqlite3.connect(":memory:")

        @app.get("/")
        def index():
            db.execute("SELECT 1")
            flask.abort(403)

        class A(unittest.TestCase):
            def test_it(self):
                for _ in range(20):
                    response = app.test_client().get("/")
                assert "X-Manydoor-Profile" not in response.headers
                self.assertEqual(response.status_code, 200)
        """,
    )
    python(project, "-m", "unittest")
    test, *requests = profiles(project)
    assert [request["queries"] for request in requests] == [1] * 20
    assert (test["queries"], test["parts"]["inner"]["count"], "sql" in test["parts"]) == (20, 20, False)
    reply = str(tools("get", id=test["id"]))
    assert "403 != 200" in reply
    assert "flask.abort(403)" in reply
