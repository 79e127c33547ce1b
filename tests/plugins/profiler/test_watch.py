"""`--watch` shows values, runs none of the app's code, stores no secret, and ends with its command."""

import json
import os
import signal
import subprocess
import sys
from base64 import b64encode, encodebytes, urlsafe_b64encode
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import pytest

from manydoor import Redactor, Rules
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._watching.hiding import Secrets
from manydoor_profiler._watching.locating import Locator, Unreachable
from manydoor_profiler._watching.values import Describer
from tests.plugins.profiler.running import RUN, started, stored

APP = Path(__file__).with_name("watched_app.py").read_text()
VALUES = """
import dataclasses, datetime, decimal, enum, django, pydantic, sqlalchemy as sa
from django.conf import settings
from django.utils.functional import SimpleLazyObject
settings.configure(INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"])
django.setup()
from django.contrib.auth.models import User

class Touchy:
    def __getattribute__(self, name): print("RAN")
    def __repr__(self): print("RAN")
class Rows(list):
    def __iter__(self): print("RAN")
class Account(pydantic.BaseModel):
    id: int
    api_key: str

def show(value, password=None, headers=None):
    pass
def each(value):
    pass

book = sa.table("book", sa.column("year"), sa.column("token"))
show("is " + "tulip" + "-river", "tulip" + "-river", {"X-Own": "maple" + "-stone"})
each([Touchy(), Rows([1]), SimpleLazyObject(lambda: print("RAN"))])
each(Account(id=1, api_key="cedar" + "-field"))
each(User.objects.filter(is_staff=False).exclude(id__gt=3).order_by("-id")[:5])
each(sa.select(book).where(book.c.year > 1990, book.c.token == "birch" + "-lake").limit(2))
each([decimal.Decimal("1.50"), datetime.date(2020, 1, 2), enum.Enum("Size", "BIG").BIG, "x " * 10**6])
"""
RESULTS = """
import hashlib, types

class Model:
    __module__ = "django.db.models"
    def __init__(self, **fields): vars(self).update(fields)
class User(Model): pass
class TokenPair(Model): pass

def check_token(number): return results[number]
def _hash(text, password=None): return hashlib.sha256(text).hexdigest()[:8], "sha256"

word = "cedar" + "-field"
results = [User(id=1, password=word), TokenPair(access=word), types.SimpleNamespace(value=word), [word]]
for number in range(len(results)):
    check_token(number)
_hash(b"a")
_hash(b"b", password=word)
"""
SERVER = """
import socket, sys, fastapi, uvicorn
from manydoor_profiler import AsgiMiddleware
app = fastapi.FastAPI()
app.add_middleware(AsgiMiddleware)

@app.get("/double")
def double(number: int):
    return number * 2

@app.get("/watched")
async def watched():
    if sys.version_info < (3, 12):
        return bool(sys.gettrace())
    return "manydoor" in map(sys.monitoring.get_tool, range(6))

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""
FETCH = "import sys, urllib.request as u; [u.urlopen(url).read() for url in sys.argv[1:]]"
PASSWORD = "tulip???>>>rivière".encode()


@pytest.fixture(autouse=True)
def without_coverage(monkeypatch):
    """On Python 3.11, coverage would take the one trace function."""
    if sys.version_info < (3, 12):
        for name in [name for name in os.environ if name.startswith("COVERAGE_")]:
            monkeypatch.delenv(name)


def line(marker):
    return f"app.py:{APP[: APP.index(f'# {marker}')].count(chr(10)) + 1}"


def command(watches, *arguments):
    return [*RUN, *(f"--watch={spec}" for spec in watches), "--", sys.executable, *arguments]


def watch(project, watches, *arguments):
    words = command(watches, *arguments)
    return subprocess.run(words, cwd=project, capture_output=True, text=True, timeout=60)


def shown(value):
    """Describe a value of a hit that also has a password, in a project that knows another secret."""
    secrets = Secrets(Redactor(Rules(values=["maple-stone"])))
    describer = Describer(secrets, Sites(Path.cwd()), [])
    describer.describe("password", PASSWORD, 200)
    pieces = describer.describe("value", value, 200)
    return secrets.redaction(describer.secret_values, None)(pieces)


@pytest.mark.parametrize(
    "encoded",
    [
        *(b64encode(user + PASSWORD) for user in (b"al:", b"ann:", b"anna:")),
        "/next/" + urlsafe_b64encode(b"ann:" + PASSWORD).decode().rstrip("="),
        encodebytes(b"." * 50 + PASSWORD),
        quote(b64encode(PASSWORD)),
        b64encode(b64encode(PASSWORD)),
        b64encode(b"ann:maple-stone"),
        b64encode(b'{"api_key": "cedar-field-77"}'),
        "a" + PASSWORD.hex().upper(),
        PASSWORD.hex(":"),
        quote(PASSWORD).lower(),
    ],
)
def test_an_encoded_secret_is_hidden(encoded):
    assert shown({"sent": [encoded]}) == "{'sent': [[redacted]]}"


def test_what_encodes_no_secret_is_shown():
    harmless = [b64encode(b"ann:hello there"), b"hello there".hex(), "/a%20b"]
    assert shown(harmless) == repr(harmless)
    assert shown("/a%20b/maple-stone") == "'/a%20b/[redacted]'"


def test_each_shape_of_code_is_watched(project):
    (project / "app.py").write_text(APP)
    expected = {
        line("awaits"): ["reached once", "number = 7"],
        line("loops"): ["reached 3 times", "start = 0"],
        line("element"): ["reached 3 times", "row = 1\n    RATE = 3", "row = 4"],
        line("one-liner"): ["reached once"],
        line("opens"): ["reached once", f"called from {line('calls')[:-1]}"],
        line("continues"): ["reached once", ":\n    same = [1, 2, 4]"],
        line("closes"): ["reached once", "total = max("],
        line("enters"): ["reached once", "total = 3"],
        line("many"): ["reached 500 times. 495 not shown", "discount = None\n    number = 317"],
        line("unreached"): ["not reached"],
        "app.Cart.total": ["returned 7"],
        "app.Cart.decorated": ["self = Cart(prices=[2, 5])", "more = (8,)", "returned 18"],
        "app.Cart.inherited": ["returned 2"],
        "app.outer.inner": ["step = 4", "returned 7"],
        "app.fetch": ["called once", "returned 70"],
        "app.stream": ["yielded 'item'"],
        "app.countdown": ["called once", "yielded 2, 1"],
        "app.fails": ["key = 'missing'", "raised KeyError('missing')"],
        "app.in_thread": ["returned 'SIDE'"],
        "contextlib.nullcontext.__init__": ["enter_result = 3"],
    }
    done = watch(project, expected, "app.py")
    sections = dict(section.split(": ", 1) for section in f"\n{done.stderr}".split("\nWatch ")[1:])
    for spec, texts in expected.items():
        assert [text for text in texts if text not in sections[spec]] == [], sections[spec]
    assert not (project / ".manydoor/watches").exists()


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        (line("only a comment"), "is a comment. Try app.py:.*return total"),
        ("app.py:2", "is blank"),
        ("app.py:999", "has lines 1 to"),
        ("ap.py:8", "no file ap.py. Try app.py:8"),
        ("app.fetsh", "Try app.fetch"),
        ("app.total", "Try app.Cart.total"),
        ("nowhere.countdown", "Try app.countdown"),
        ("1 + 1", "FILE:LINE or module.function"),
    ],
)
def test_a_watch_that_cannot_hit_names_the_nearest(project, spec, advice):
    (project / "app.py").write_bytes(APP.replace("\n", "\r\n").encode("utf-8-sig"))
    with pytest.raises(Unreachable, match=advice):
        Locator(project).locate(spec)


def test_a_wrong_watch_keeps_the_command_from_running(project):
    done = watch(project, ["gone.py:1"], "-c", "print('ran')")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Cannot watch gone.py:1" in done.stderr


def test_another_trace_function_is_kept_or_named(project):
    (project / "app.py").write_text("import sys\nsys.settrace(lambda *_: None)\ndef f(): return 5\nf()")
    report = watch(project, ["app.f"], "app.py").stderr
    assert ("returned 5" if sys.version_info >= (3, 12) else "Coverage or a debugger") in report


def test_a_result_is_hidden_only_where_it_may_be_a_secret(project):
    (project / "app.py").write_text(RESULTS)
    report = watch(project, ["app.check_token", "app._hash"], "app.py").stderr
    assert "returned User(id=1, password=[redacted])" in report
    assert "cedar-field" not in report
    assert "text = b'a'\n    password = None\n    returned ('ca978112', 'sha256')" in report
    assert "text = b'b'\n    password = [redacted]\n    returned [redacted]" in report


@pytest.mark.slow
def test_values_run_no_code_and_keep_no_secret(project):
    (project / "app.py").write_text(VALUES)
    done = watch(project, ["app.show", "app.each"], "app.py")
    assert (done.returncode, done.stdout) == (0, "")
    for text in (
        "[<Touchy>, Rows[1], <SimpleLazyObject, not evaluated>]",
        "Account(id=1, api_key=[redacted]",
        "not evaluated, where is_staff = False AND NOT (id > 3), order by '-id', slice [0:5]",
        "WHERE book.year > 1990 AND book.token = [redacted]",
        "Decimal('1.50'), date(2020-01-02), Size.BIG",
        "(2000000 long)",
    ):
        assert text in done.stderr
    on_disk = b"".join(file.read_bytes() for file in project.glob(".manydoor/**/*") if file.is_file())
    for secret in ("tulip-river", "maple-stone", "cedar-field", "birch-lake"):
        assert secret not in done.stderr
        assert secret.encode() not in on_disk


@pytest.mark.slow
def test_a_running_server_is_watched_for_as_long_as_its_owners_run_lives(project):
    (project / "server.py").write_text(SERVER)
    with started(project, sys.executable, "server.py") as server:
        url = f"http://127.0.0.1:{server.stdout.readline().strip()}"

        def get(path):
            with urlopen(url + path, timeout=30) as response:
                return json.load(response)

        assert get("/double?number=1") == 2
        urls = [f"{url}/double?number=21", f"{url}/watched"]
        report = watch(project, ["server.double", "server.watched"], "-S", "-c", FETCH, *urls).stderr
        assert "number = 21\n    returned 42" in report
        assert "returned True" in report
        before, during, _ = (json.loads(row["body"]) for row in stored(project, "request"))
        assert "watches" not in before
        assert during["watches"]["hits"][0]["values"] == {"number": "21"}
        assert get("/watched") is False

        waiting = command(["server.double"], "-S", "-c", "print(flush=True); input()")
        with started(project, *waiting, stdin=subprocess.PIPE) as run:
            run.stdout.readline()
            [announcement] = project.glob(".manydoor/watches/*.json")
            announcement.chmod(0o666)
            assert get("/watched") is False
            announcement.chmod(0o600)
            assert get("/watched") is True
            run.send_signal(signal.SIGKILL)
            run.wait()
            assert get("/watched") is False
        assert not announcement.parent.exists()
