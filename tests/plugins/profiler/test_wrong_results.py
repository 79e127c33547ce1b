"""What a verdict quotes for results that are wrong with no error: in templates, transactions and commands."""

import ast
import textwrap

import pytest

from manydoor import Redactor, load_config
from manydoor_profiler._analysis.modules import Modules
from manydoor_profiler._analysis.profiles import Run
from manydoor_profiler._analysis.run_report import report
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.topic import is_about_value
from tests.plugins.profiler.recorded import by_name, profiles, python, stored_bytes, write

PAGE = """\
{% if van.absent %}{% endif %}{{ van.trailer.name }}{{ van.colour|default("red") }}
<p>{{ van.drivre }}</p>
<h2 class="Weight">Load</h2>
{{ optional }}

<h2>Weight</h2>
<p>{{ van.wheels }}</p>
"""
RENDERERS = {
    "django": """
        import django.conf
        django.conf.settings.configure(
            TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."]}]
        )
        django.setup()
        from django.template.loader import render_to_string as render
    """,
    "jinja": """
        import jinja2
        def render(name, context):
            return jinja2.Environment(loader=jinja2.FileSystemLoader(".")).get_template(name).render(context)
    """,
}
RENDERING = """
    import sys
    from manydoor_profiler import record

    class Van:
        trailer, wheels = None, 4

    with record("page"):
        render("child.html", {"van": Van(), "prices": {}, "code": sys.argv[1]})
"""


@pytest.mark.parametrize("engine", RENDERERS)
def test_a_template_is_quoted_for_a_missing_name_and_for_the_searched_word(tmp_path, engine):
    page = PAGE.replace('("red")', ':"red"') if engine == "django" else PAGE + "{{ prices[code] }}"
    (tmp_path / "page.html").write_text(page)
    (tmp_path / "child.html").write_text('{% extends "page.html" %}')
    write(tmp_path, script=textwrap.dedent(RENDERERS[engine]) + textwrap.dedent(RENDERING))
    python(tmp_path, "script.py", "canary7value")
    (block,) = profiles(tmp_path, "block")
    assert block["parts"]["trail"]["blanks"] == [
        {"at": "page.html:2", "name": "drivre", "of": "Van"},
        {"at": "page.html:4", "name": "optional"},
    ]
    text = report(tmp_path, block["time"], "sh -c 'curl localhost | grep -A 2 Weight'")
    assert "2  <p>{{ van.drivre }}</p>  <- prints nothing for Van.drivre: no such name" in text
    assert "6  <h2>Weight</h2>\n7  <p>{{ van.wheels }}</p>" in text
    assert b"canary7value" not in stored_bytes(tmp_path)


@pytest.mark.slow
def test_changes_that_a_session_drops_are_told(tmp_path):
    script = """
        from sqlalchemy import create_engine, orm
        from manydoor_profiler import record

        class Base(orm.DeclarativeBase): ...

        class Van(Base):
            __tablename__ = "van"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

        engine = create_engine("sqlite://")
        Base.metadata.create_all(engine)
        for ending in ("commit", "rollback", "flush", "get_bind"):
            with record(ending), orm.Session(engine) as session:
                session.add(Van())
                getattr(session, ending)()
        with record("lent"), engine.begin() as connection, orm.Session(connection) as session:
            session.add(Van())
            session.flush()
        eager = engine.execution_options(isolation_level="AUTOCOMMIT")
        with record("autocommit"), orm.Session(eager) as session:
            session.add(Van())
            session.flush()
    """
    write(tmp_path, script=script)
    assert python(tmp_path, "script.py").stderr == ""
    blocks = by_name(tmp_path, "block")
    dropped = {
        name: block["parts"]["uncommitted"]
        for name, block in blocks.items()
        if "uncommitted" in block["parts"]
    }
    assert dropped == {"flush": {"written_at": "script.py:15"}, "get_bind": {"models": ["Van"]}}
    assert "session was closed, which dropped its writes\n   written at script.py:15" in report(tmp_path, 0)


def test_a_command_is_quoted_before_what_its_imports_ran(tmp_path):
    setup = """
        def parse(text):
            return sorted(word.strip().lower() for word in text.split(",") if word)[:3]

        for _ in range(3):
            parse("a,b")
    """
    script = """
        import setting_up

        def total(crates):
            heavy = crates[1:]
            print(f"Loaded {len(heavy)} crates")

        total([1, 2])
    """
    write(tmp_path, setting_up=setup, script=script)
    python(tmp_path, "script.py")
    text = report(tmp_path, 0, "python script.py | grep Loaded")
    assert "did not run):\nscript.py:\n3  def total(crates):\n4      heavy = crates[1:]" in text


def test_a_refusal_names_the_exception_and_the_constant_behind_it(tmp_path):
    script = """
        import sys
        from flask import Flask, abort, request
        import shop_keys

        app = Flask(__name__)

        def make_token():
            return shop_keys.WIDTH * "x"

        def stock(crates):
            return sum(crate * 2 for crate in crates if crate > 0)

        @app.before_request
        def sign_in():
            make_token(), stock([1])

        @app.post("/")
        def check_token():
            try:
                int(request.json["pin"], shop_keys.WIDTH)
            except ValueError:
                abort(401)

        app.test_client().post("/", json={"pin": sys.argv[1]})
    """
    write(tmp_path, script=script, shop_keys="WIDTH = 8")
    python(tmp_path, "script.py", "canary7value")
    assert b"canary7value" not in stored_bytes(tmp_path)
    text = report(tmp_path, profiles(tmp_path, "request")[0]["time"])
    assert "caused by ValueError: invalid literal" in text
    assert "raised at script.py:20" in text
    assert "shop_keys.py:\n1  WIDTH = 8" in text
    assert "Caught" not in text


def test_a_refusal_before_the_view_quotes_the_plumbing_that_was_asked(tmp_path):
    script = """
        from fastapi import Depends, FastAPI
        from fastapi.security import HTTPBearer
        from fastapi.testclient import TestClient

        def load_user(age: int = 0):
            return age > 18 or None

        app = FastAPI()

        @app.get("/", dependencies=[Depends(load_user), Depends(HTTPBearer())])
        def home():
            return ""

        TestClient(app).get("/")
    """
    write(tmp_path, script=script)
    python(tmp_path, "script.py")
    assert "6      return age > 18 or None" in report(tmp_path, profiles(tmp_path, "request")[0]["time"])


@pytest.mark.slow
def test_a_search_is_answered_with_the_code_that_decided_even_if_the_work_was_slow(tmp_path):
    script = """
        import time
        from manydoor_profiler import record

        def is_wanted(crate):
            return bool(crate)

        def label(crate):
            return str(crate * 2)

        def load():
            time.sleep(0.75)
            if is_wanted(1):
                return label(1)

        with record("loading"):
            load()
    """
    write(tmp_path, script=script)
    python(tmp_path, "script.py")
    text = report(tmp_path, profiles(tmp_path, "block")[0]["time"], "python script.py | grep crates")
    assert "5      return bool(crate)" in text
    assert "8      return str(crate * 2)" in text


@pytest.mark.parametrize(
    "line",
    [
        "try: ...\nexcept KeyError, os.error: ...",
        "def first[T: (int, str)](items: list[T]) -> T: ...",
        "class Box[T]: ...",
        "type Pair[T] = tuple[T, T]",
        'print(f"{row["a"]} and {row["b"]}", t"{row}")',
    ],
)
def test_a_file_of_a_newer_python_is_still_read(tmp_path, line):
    (tmp_path / "new.py").write_text(f"{line}\ndef last(): ...\n")
    sources = Sources(tmp_path, Redactor.for_project(load_config(tmp_path)))
    last = Modules(sources, float("inf")).tree("new.py").body[-1]
    assert isinstance(last, ast.FunctionDef)
    assert (last.name, last.lineno) == ("last", line.count("\n") + 2)


@pytest.mark.parametrize(
    ("command", "symptom", "expected"),
    [
        ("curl localhost/total", "", False),
        ("sh -c 'curl -sS localhost | grep -i Total | head -n 3'", "", True),
        ("curl localhost | jq .items[0].price", "", True),
        ("curl localhost", "The total leaves out the discount", True),
        ("curl localhost", "The second page of the 1990s does not take effect", True),
        ("curl localhost", "It runs forever", False),
        ("curl localhost", "The export needs 2 minutes", False),
        ("curl localhost | grep total", "The total takes 2 s to load", False),
    ],
)
def test_whether_a_question_is_about_a_value(command, symptom, expected):
    assert is_about_value(Run((), command, symptom)) is expected


def test_the_settings_are_not_quoted_for_a_command_that_has_nothing_to_do_with_the_app(project):
    write(project, settings="POSTAGE = 3")
    python(project, "-c", "1 / 0")
    answer = report(project, 0, "python -c", "The postage is wrong")
    assert "ZeroDivisionError" in answer
    assert "POSTAGE" not in answer


def test_the_settings_of_another_deployment_are_not_quoted(project):
    (project / "settings").mkdir()
    write(project / "settings", __init__="", local="POSTAGE = 3", production="POSTAGE = 5")
    write(project, app="import settings.local\ndef total():\n    return 1\nprint(total())")
    python(project, "app.py")
    answer = report(project, 0, "python app.py", "The postage is wrong")
    assert "POSTAGE = 3" in answer
    assert "production" not in answer
