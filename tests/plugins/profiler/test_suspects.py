"""Causes that lie far from their symptom: constants, shared state, and mistakes that a library silences."""

import ast
import textwrap

import pytest

from manydoor_profiler._analysis.run_report import report
from manydoor_profiler._analysis.shared_state import SharedState
from tests.plugins.profiler.recorded import profiles, python, write

FILES = {
    "shop/settings.py": """\
        import os
        ROUNDS = os.environ.get("ROUNDS", "Vik, Hof").split(",")
        SIGNING_SALT = "canarysalt"
        """,
    "shop/tables.py": """\
        from shop import settings
        TOWNS = [town for town in settings.ROUNDS]
        SEEN = {}
        """,
    "shop/delivery.py": """\
        from shop import settings
        from .tables import SEEN, TOWNS

        def stop(town):
            return next((found for found in TOWNS if found == town), None)

        def signed(text):
            return text + settings.SIGNING_SALT

        def remember(town):
            SEEN[town] = True

        def label(words=[]):
            return " ".join(words)

        def weight(crates):
            return sum(crate * 2 + 1 for crate in crates if crate > 0)

        def hour_of(hour):
            return hour % 12

        class Van:
            @property
            def driver(self):
                return self.crew[0]

        class Record:
            def __getattr__(self, name):
                return {}.missing
        """,
    "depot.py": """\
        import sys
        from flask import Flask, render_template_string
        from shop import delivery

        app = Flask(__name__)

        @app.get("/visit")
        def visit():
            delivery.remember("Vik")
            return ""

        @app.get("/stop")
        def stop():
            town = "hof".title()
            return delivery.signed(delivery.stop(town))

        @app.get("/facts")
        def facts():
            found = {"weight": delivery.weight([1]), "label": delivery.label()}
            found["arrival"] = delivery.hour_of(12)
            return found

        @app.get("/van")
        def van():
            return render_template_string("{{ van.driver }}", van=delivery.Van())

        @app.get("/record")
        def record():
            return render_template_string("{{ record.driver }}", record=delivery.Record())

        for path in sys.argv[1:]:
            app.test_client().get(path)
        """,
}


@pytest.fixture
def reply(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(textwrap.dedent(text))

    def run(*paths, command=""):
        python(tmp_path, "depot.py", *paths)
        return report(tmp_path, profiles(tmp_path, "request")[0]["time"], command)

    return run


def test_a_failure_leads_through_imports_to_the_setting_behind_it(reply):
    text = reply("/stop")
    assert '14      town = "hof".title()' in text
    assert "shop/tables.py:\n2  TOWNS = " in text
    assert "2  ROUNDS = " in text
    assert '3  SIGNING_SALT = "[redacted]"' in text
    assert "canarysalt" not in text


def test_a_failure_names_the_shared_state_that_earlier_work_changed(reply):
    expected = "Before it, GET /visit changed shared state:\n   shop/delivery.py:11  SEEN[town] = True"
    assert expected in reply("/visit", "/stop")


def test_a_default_that_is_made_once_is_quoted(reply):
    assert "13  def label(words=[]):  <- a default is made once, for all calls" in reply("/facts")


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("curl http://localhost/facts/arrival", "def weight", "def hour_of"),
        ("curl http://localhost/facts | grep arrival", "def hour_of", "def weight"),
    ],
)
def test_code_behind_a_field_that_the_command_names_comes_sooner(reply, command, first, second):
    text = reply("/facts", command=command)
    assert text.index(first) < text.index(second)


def test_a_mistake_that_a_template_silences_is_told_and_a_failed_lookup_is_not(reply):
    text = reply("/van", "/record")
    assert "Caught, and not raised again: AttributeError: 'Van' object has no attribute 'crew'" in text
    assert "shop/delivery.py:25  return self.crew[0]\n   silenced by the library that called this" in text
    assert "no attribute 'missing'" not in text


def test_an_earlier_test_that_changed_shared_state_is_named(tmp_path):
    tests = """
        FLAGS = {}

        def test_first():
            FLAGS["beta"] = True

        def test_second():
            assert not FLAGS
    """
    write(tmp_path, test_flags=tests)
    python(tmp_path, "-m", "pytest", "-q")
    assert "test_flags.py::test_first changed shared state:\n   test_flags.py:4" in report(tmp_path, 0)


def test_a_slow_line_comes_with_its_function(tmp_path):
    script = """
        import time
        from manydoor_profiler import record

        def bake(password="canary7value"):
            minutes = 0.8

            time.sleep(minutes)
            return "bread"

        with record("baking"):
            bake()
    """
    write(tmp_path, oven=script)
    python(tmp_path, "oven.py")
    text = report(tmp_path, profiles(tmp_path, "block")[0]["time"])
    assert 'oven.py:\n4  def bake(password="[redacted]"):\n5      minutes = 0.8\n7      time.sleep' in text
    assert '8      return "bread"' in text


def test_the_async_wrapper_that_puts_plain_code_on_the_loop_is_named(tmp_path):
    script = """
        import asyncio, time
        from manydoor_profiler import record

        def job(function):
            async def run(*args, **kwargs):
                function(*args, **kwargs)
            return run

        @job
        def bake():
            time.sleep(0.8)

        async def main():
            with record("baking"):
                await bake()

        asyncio.run(main())
    """
    write(tmp_path, oven=script)
    python(tmp_path, "oven.py")
    text = report(tmp_path, profiles(tmp_path, "block")[0]["time"])
    assert "function(*args, **kwargs)  <- this `async def` runs it on the event loop" in text


SHADOWED = {
    "fastapi": """
        from fastapi import APIRouter, FastAPI
        from fastapi.testclient import TestClient
        router = APIRouter(prefix="/items")

        @router.get("/{id}")
        def item(id: int): ...

        @router.get("/summary")
        def summary(): ...

        app = FastAPI()
        app.include_router(router)
        for path in ("/items/other", "/items/summary"):
            TestClient(app).get(path)
    """,
    "django": """
        import django.conf, django.http, django.test
        from django.urls import include, path

        def item(request, slug):
            raise django.http.Http404


        def summary(request): ...

        urlpatterns = [path("items/", include([path("<slug>", item), path("summary", summary)]))]
        django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="x")
        django.setup()
        for url in ("/items/other", "/items/summary"):
            django.test.Client().get(url)
    """,
}


@pytest.mark.parametrize("framework", SHADOWED)
def test_a_route_that_an_earlier_one_hides_is_named(tmp_path, framework):
    write(tmp_path, web=SHADOWED[framework])
    python(tmp_path, "web.py")
    other, summary = profiles(tmp_path, "request")
    assert "hidden_handler" not in other["parts"]["request"]
    assert "fits the path better: summary (web.py:" in report(tmp_path, summary["time"])


@pytest.mark.parametrize(
    ("body", "is_shared"),
    [
        ("CACHE[key] = 1", True),
        ("del os.environ[key]", True),
        ("global total; total += 1", True),
        ("options = DEFAULTS; options |= key", True),
        ("options = DEFAULTS['a']; options.update(key)", True),
        ("kept.append(key)", True),
        ("self.of_class.add(key)", True),
        ("cls.latest = key", True),
        ("options = dict(DEFAULTS); options.update(key)", False),
        ("count = LIMIT; count += 1", False),
        ("key.append(1)", False),
        ("self.replaced.append(key)", False),
        ("self.name = key", False),
        ("db.session.add(key)", False),
        ("Order.objects.filter(key).update(done=True)", False),
    ],
)
def test_which_statements_change_shared_state(body, is_shared):
    source = f"""
        class Thing:
            of_class = set()
            replaced = []

            def __init__(self):
                self.replaced = []

            def method(self, key, kept=[]):
                {body}
    """
    (owner,) = ast.parse(textwrap.dedent(source)).body
    method = owner.body[-1]
    assert SharedState(method, owner).is_changed_by(method.body[-1]) is is_shared
