"""The code that a reply quotes for a symptom: which lines, in which order, and without which secrets."""

import ast
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

import manydoor
from manydoor_profiler._analysis.masking import masked_python, masked_template
from manydoor_profiler._analysis.slicing import python_code
from manydoor_profiler._analysis.slicing.passages import Passage
from manydoor_profiler._analysis.syntax import lines_of
from tests.plugins.profiler.running import RUN
from tests.plugins.profiler.stored import event, events

FRUITS = [
    f"{first}{second}" for first in ("red", "green", "sour", "wild") for second in "abcdefghijklmnopqrst"
]


@pytest.fixture
def verdict(project, store, tools):
    """Write some files, and explain a request that ran all of their lines but those that end in `# no`."""

    def explain(files, symptom="", **parts):
        lines = {}
        for name, text in files.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(source := dedent(text).lstrip("\n"))
            if name.startswith("views"):
                numbered = enumerate(source.split("\n"), 1)
                lines[name] = [number for number, line in numbered if not line.endswith("# no")]
        trail = {"steps": [], "lines": lines, "templates": [name for name in files if name.endswith(".html")]}
        store(ms=5, request={"handler": "page (views.py:1)"}, trail=trail, **parts)
        return tools("get", symptom=symptom)["verdict"]

    return explain


def test_the_words_of_a_symptom_lead_through_a_template_and_a_variable_to_a_distant_function(verdict):
    calls = "".join(f'    facts["{fruit}"] = count_{fruit}(request)\n' for fruit in FRUITS)
    counts = "".join(
        f"def count_{fruit}(request):\n    return len(request.{fruit}) + 1\n" for fruit in FRUITS
    )
    views = f"def page(request):\n    facts = {{}}\n{calls}    return render(facts)\n{counts}"
    page = "".join(f"<h2>Shelf {fruit}x</h2>\n{{{{ {fruit} }}}}\n\n" for fruit in FRUITS)
    files = {"views.py": views, "page.html": page.replace("Shelf wildsx", "Deliveries")}
    guilty = "return len(request.wilds) + 1"

    plain = verdict(files)
    assert guilty not in plain
    assert len(plain.encode()) < 1600

    answer = verdict(files, "One delivery too many is shown")
    assert answer.index(guilty) == answer.index("return len(")
    assert len(answer.encode()) < 10_500


def test_a_branch_that_did_not_run_is_marked(verdict):
    views = """
        def page(request):
            '''Show the page.'''
            total: int
            # Members pay less.
            if request.is_member:
                total = 1  # no
                total += 2  # no
                total += 3  # no
            else:
                total = 4
            return total
    """
    expected = """
        1  def page(request):
        3      total: int
        4      # Members pay less.
        5      if request.is_member:
        6-         total = 1  # no
        7-         total += 2  # no
        8-         total += 3  # no
        9      else:
        10          total = 4
        11      return total
    """
    assert dedent(expected) in verdict({"views.py": views}, "The total is wrong")


def test_a_long_branch_that_did_not_run_gives_way_to_what_did(verdict):
    skipped = "".join(f"        count_{fruit}(request)  # no\n" for fruit in FRUITS)
    views = f"def page(request):\n    if request.is_member:\n{skipped}    return 4"
    answer = verdict({"views.py": views})
    assert "4-         count_redb(request)" in answer
    assert "count_wildt" not in answer
    assert "83      return 4" in answer


def test_declarations_are_found_through_imports_tables_and_the_words_alone(verdict):
    files = {
        "views.py": "def page(request):\n    return CrateForm(request)\nfrom shop.forms import CrateForm",
        "shop/forms.py": "class CrateForm(Form):\n    weight = Number(most=1)",
        "shop/models.py": "class Crate:\n    class Meta:\n        ordering = ['-weight']\nclass Van: ...",
        "shop/settings.py": "PAGE_SIZE = 3\nLANGUAGE = 'is'",
        "main.py": "app.add_middleware(CORSMiddleware, allow_methods=['GET'])",
    }
    query = event("SELECT weight FROM shop_crate") | {"site": "views.py:2"}
    answer = verdict(files, "CORS fails, pages are short, and the order is wrong", sql=events(query))
    for line in ("weight = Number(most=1)", "ordering = ['-weight']", "PAGE_SIZE = 3", "allow_methods"):
        assert line in answer
    assert "Van" not in answer
    assert "LANGUAGE" not in answer


def test_a_function_that_could_not_be_called_is_found_by_the_message(verdict):
    files = {
        "views.py": "from parts import BLOCKS\ndef page(request):\n    return render(BLOCKS)",
        "parts.py": "class Text:\n    def draw(self, context): ...\nclass Image:\n    def draw(self): ...",
    }
    failure = {"type": "TypeError", "message": "Image.draw() takes 1 positional argument", "frames": []}
    answer = verdict(files, exception=failure)
    assert "parts.py, in Image:\n4  def draw(self): ...  <- was not seen to run" in answer
    assert "in Text" not in answer


def test_a_refusal_before_the_view_quotes_its_decorators_and_a_route_that_is_like_the_url(verdict):
    views = """
        @guarded  # no
        def page(request):  # no
            return 1  # no
        @router.get("/books/")  # no
        def listing(): ...  # no
        @router.get("/authors")  # no
        def others(): ...  # no
        from guards import guarded  # no
    """
    files = {"views.py": views, "guards.py": "def guarded(view):\n    return lambda request: view(request)"}
    answer = verdict(files, "It is forbidden", status=403, refusal={"reason": "no", "at": "views.py:1"})
    for line in ("def page(request):  # no  <- was not seen to run", "def guarded", '"/books/"'):
        assert line in answer
    assert "authors" not in answer


def test_a_symptom_cannot_draw_secrets_out_of_the_settings(verdict):
    settings = '''
        import os
        SIGNING_SALT = "canary-one"
        PEPPER = os.environ.get("PEPPER", 'canary-two')
        DATABASE = {"signing": "on", "PASSWORD": "canary-three"}
        PRIVATE_SIGNING = """canary-four
        canary-five"""

        MAIL = {"signing": "é", "password": (
            "canary-seven"
        )}
        app.add_signing(secret_key=env("X", default="canary-eight"), path="/shown")

        class Settings:
            signing_key: str = Field(default=b"canary-six", max_length=80)
    '''
    files = {"views.py": "def page(request):\n    return 1", "settings.py": settings}
    answer = verdict(files, "signing salt pepper database canary")
    assert "canary" not in answer
    assert 'default="[redacted]"), path="/shown")' in answer
    assert 'PEPPER = os.environ.get("PEPPER", "[redacted]")' in answer
    assert 'signing_key: str = Field(default=b"[redacted]", max_length=80)' in answer


@pytest.mark.parametrize(
    "code",
    [
        'USER, PASSWORD = "shown", "canary"',
        'MAIL_SALT += "canary"; USER = "shown"',
        'MAIL = {"KEY": "canary", "é": "shown"}',
        'def sign(salt="canary", key="shown"): ...',
        'def sign(): api_key = os.getenv("shown") or "canary"',
        'def sign(): token = os.getenv("shown", "canary")',
        'def sign(): secret_key = f"canary{user}"; token = headers["shown"]',
    ],
)
def test_each_way_to_give_a_string_a_secret_name_is_masked(code):
    (line,) = masked_python([code])
    assert "canary" not in line
    assert '"shown"' in line


def test_the_name_of_a_variable_is_kept_and_its_default_is_not():
    code = 'DATABASE = {"PASSWORD": os.getenv("DB_PASSWORD", "CANARY")}'
    assert masked_python([code]) == [code.replace("CANARY", "[redacted]")]


def test_a_template_loses_a_key_and_keeps_a_field():
    line = """const MAPS_KEY = 'canary'; <input name="password" data-token="{{ token }}">"""
    assert masked_template([line]) == [line.replace("'canary'", '"[redacted]"')]


def test_the_line_of_a_failure_is_masked_as_the_code_is(verdict):
    failure = {"type": "TypeError", "message": "no", "frames": []}
    failure["frames"] = [{"at": "views.py:2", "function": "page", "code": "salt = 'canary' + 1", "app": True}]
    answer = verdict({"views.py": "def page(request):\n    salt = 'canary' + 1"}, exception=failure)
    assert 'views.py:2  salt = "[redacted]" + 1' in answer
    assert "canary" not in answer


def test_lines_that_python_does_not_report_are_not_marked_and_an_inner_function_is_named(verdict):
    views = """
        def page(request, order="random"):
            if request.is_member:
                return 1  # no
            else:
                global total  # no
                class Form:
                    rate = 2  # no
            def helper():
                return 3  # no
            return Form
    """
    answer = verdict({"views.py": views}, "The rate is wrong")
    assert re.findall(r"(?m)^(\d+)-", answer) == ["3"]
    assert "8      def helper():\n10      return Form" in answer
    assert "<-" not in answer


def test_a_long_chain_of_branches_stays_within_the_size(verdict):
    branches = "".join(f"    elif request == {number}:\n        return 1  # no\n" for number in range(150))
    views = (
        f"def page(request):\n    if request:\n        return 0  # no\n{branches}    else:\n        fail()"
    )
    failure = {
        "type": "Error",
        "message": "no",
        "frames": [{"at": "views.py:305", "function": "page", "app": True}],
    }
    assert len(verdict({"views.py": views}, exception=failure)) < 1700


def test_source_is_read_in_the_encoding_that_it_declares(project, verdict, tools):
    verdict({"views.py": "def page(request):\n    return 1"})
    stored_at = (project / "views.py").stat().st_mtime
    (project / "views.py").write_text("def page(request):\n    return 'café'", "utf-8-sig", newline="\r\n")
    (project / "settings.py").write_text("# coding: latin-1\n\n\nDRINK = 'thé'", "latin-1")
    for name in ("views.py", "settings.py"):
        os.utime(project / name, (stored_at, stored_at))
    answer = tools("get", symptom="The drink is wrong")["verdict"]
    assert "2      return 'café'\n" in answer
    assert "4  DRINK = 'thé'\n" in answer


def test_a_guess_at_a_secret_gets_the_same_answer_whether_it_is_right_or_wrong(verdict):
    files = {"views.py": "def page(request):\n    return 1", "settings.py": "DB = {'PASSWORD': 'wild horse'}"}
    right, wrong = (verdict(files, guess).partition("\n")[2] for guess in ("horse", "zebra"))
    assert right == wrong


def test_a_file_whose_lines_a_secret_would_shift_is_named_and_not_quoted(verdict):
    pem = "\n".join(["-----BEGIN PRIVATE KEY-----", *["canary12" * 8] * 2, "-----END PRIVATE KEY-----"])
    answer = verdict({"views.py": f"def page(request):\n    return sign('''{pem}''')"}, "It is not signed")
    assert "Left out, as changed since or not readable: views.py." in answer
    assert "canary" not in answer


def test_a_file_that_has_changed_since_is_named_and_not_quoted(project, verdict, tools):
    verdict({"views.py": "def page(request):\n    return 1"})
    os.utime(project / "views.py", (time.time() + 60,) * 2)
    answer = tools("get", symptom="It is wrong")["verdict"]
    assert "Left out, as changed since or not readable: views.py." in answer
    assert "return 1" not in answer


@pytest.mark.parametrize("symptom", ['"', "NEAR(a b) OR * -", "é 日本語 \x1b[2J", "word " * 5000])
def test_a_symptom_is_only_ever_words(verdict, symptom):
    assert "2      return 1" in verdict({"views.py": "def page(request):\n    return 1"}, symptom)


@pytest.mark.parametrize("program", [["post.py"], ["-m", "post"]])
def test_a_run_takes_a_symptom_and_does_not_store_it(project, program):
    script = "def postage(grams):\n    return grams // 100\n\nprint(postage(50))\n"
    (project / "post.py").write_text(script)
    words = [*RUN, "--symptom", "The postage for canary7value is 0", "--", sys.executable, *program]
    done = subprocess.run(words, cwd=project, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "0\n")
    assert "post.py:\n1  def postage(grams):\n2      return grams // 100\n" in done.stderr
    assert "4  print(postage(50))" in done.stderr
    stored = [file for file in (project / ".manydoor").rglob("*") if file.is_file()]
    assert not any(b"canary7value" in file.read_bytes() for file in stored)


@pytest.mark.parametrize("seed", range(4))
def test_any_code_gives_lines_of_its_own_that_masking_does_not_move(seed):
    chance = random.Random(seed)
    for file in chance.sample(sorted(Path(manydoor.__file__).parent.rglob("*.py")), 5):
        source = file.read_text().split("\n")
        module = ast.parse("\n".join(source))
        assert len(masked_python(source)) == len(source)
        for statement in module.body:
            span = lines_of(statement)
            passage = Passage(file.name, "function")
            python_code.fill(passage, [statement], source, set(chance.sample(span, len(span) // 2)))
            for number, line in passage.lines.items():
                assert line.text == source[number - 1]
                assert number in span or re.match(r"\s*#", line.text)
                assert {other.passage for other in (*line.context, *line.links)} <= {passage}
