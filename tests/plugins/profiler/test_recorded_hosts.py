"""Servers and workers, with no line of Manydoor's in the app."""

import json
import socket
import sys
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from manydoor_profiler._sampling.liveness import has_died
from tests.plugins.profiler.recorded import (
    by_name,
    environment,
    guilty_code,
    profiles,
    python,
    states,
    stored_bytes,
    wait_for,
    write,
)
from tests.plugins.profiler.running import started

pytestmark = pytest.mark.slow

APPS = {
    "wsgi": "def app(environ, start):\n    start('200 OK', [])\n    return [b'ok']\n",
    "asgi": """
async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
""",
    "flask": "import flask\napp = flask.Flask('shop')\napp.get('/')(lambda: 'ok')\n",
    "fastapi": "import fastapi\napp = fastapi.FastAPI(title='shop')\napp.get('/')(lambda: 'ok')\n",
}
GUNICORN, UVICORN = "-m gunicorn -b 127.0.0.1:{} web:app", "-m uvicorn --port {} web:app"
OWN = "import manydoor_profiler as m\n"
SERVERS = {
    "wsgi-gunicorn": (f"{GUNICORN} --preload --threads 2", "", None),
    "wsgi-wsgiref": (
        "web.py {}",
        "import sys, wsgiref.simple_server as s\ns.make_server('127.0.0.1', int(sys.argv[1]), app).serve_forever()",  # noqa: E501
        None,
    ),
    "asgi-uvicorn": (f"{UVICORN} --lifespan off", "", None),
    "flask-reloader": ("-m flask --app web run --reload -p {}", "", "shop"),
    "flask-own": (GUNICORN, f"{OWN}app.wsgi_app = m.WsgiMiddleware(app.wsgi_app, name='own')", "own"),
    "fastapi-reloader": (f"{UVICORN} --reload", "", "shop"),
    "fastapi-own": (UVICORN, f"{OWN}app.add_middleware(m.AsgiMiddleware, name='own')", "own"),
}


@contextmanager
def serving(project, command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(project, sys.executable, *command.format(port).split(), env=environment(project)) as server:

        def answer():
            assert server.poll() is None, server.stderr.read()
            with (
                suppress(urllib.error.URLError),
                urllib.request.urlopen(f"http://127.0.0.1:{port}/") as reply,
            ):
                return reply.headers.get_all("X-Manydoor-Profile") or ["none"]

        yield wait_for(answer)


@pytest.mark.parametrize("server", SERVERS)
def test_a_request_is_recorded_once_and_its_server_never(project, server):
    command, ending, name = SERVERS[server]
    write(project, web=APPS[server.partition("-")[0]] + ending)
    with serving(project, command) as ids:
        wait_for(lambda: profiles(project, "request"))
    name = name or project.name
    assert [(row["id"], row["app"]) for row in profiles(project)] == [(id, name) for id in ids]
    (snapshot,) = (json.loads(file.read_text()) for file in project.glob(".manydoor/app/*.json"))
    assert snapshot["app"] == name
    assert ("middleware:manydoor" in json.dumps(snapshot)) == (name == "own")


@pytest.mark.parametrize("command", [GUNICORN, UVICORN])
def test_a_crash_at_start_up_is_a_profile(project, command):
    write(project, web="1 / 0")
    python(project, *command.format(0).split())
    assert {guilty_code(profile) for profile in profiles(project)} == {"1 / 0"}


TASKS = """
import os, signal, celery
app = celery.Celery(broker=os.environ["REDIS"])

def fails(password):
    int(password)

def dies():
    os.kill(os.getpid(), signal.SIGKILL)  # As a worker does at the time limit.

failing, dying = app.task(fails), app.task(dies)
"""


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_each_celery_job_is_a_profile(project, redis_server, pool):
    write(project, tasks=TASKS)
    die = "dying.delay()" if pool == "prefork" else ""
    send = f"from tasks import *\nfailing.delay('opensesame')\n{die}"
    python(project, "-c", send, REDIS=redis_server.url, PYTHONPATH="")
    worker = f"-m celery -A tasks worker -c 1 -P {pool} --without-mingle --without-gossip"
    with started(project, sys.executable, *worker.split(), env=environment(project, REDIS=redis_server.url)):
        wait_for(lambda: ("tasks.fails", "failed") in states(project))
        if die:
            wait_for(lambda: "tasks.dies" in by_name(project, "job"))
            wait_for(lambda: has_died(by_name(project, "job")["tasks.dies"]["parts"]["running"]))
    assert set(by_name(project, None)) == ({"tasks.fails", "tasks.dies"} if die else {"tasks.fails"})
    assert guilty_code(by_name(project, "job")["tasks.fails"]) == "int(password)"
    assert b"opensesame" not in stored_bytes(project)


def test_an_eager_celery_job_is_a_profile_inside_its_caller(project):
    write(project, tasks=TASKS)
    python(project, "-c", "from tasks import failing; failing.apply(['no'])", REDIS="memory://")
    command, job = profiles(project)
    assert (command["state"], job["state"], guilty_code(job)) == ("ok", "failed", "int(password)")
    assert job["parts"]["request"]["within"] == command["id"]


@pytest.mark.parametrize("worker", ["Worker", "SimpleWorker"])
def test_each_rq_job_is_a_profile(project, redis_server, worker):
    write(
        project,
        tasks="""
        import signal
        def fails(password, other_password):
            int(password + " " + other_password)
        def overruns():
            signal.raise_signal(signal.SIGALRM)  # As the timer does at the time limit.
        """,
        work=f"""
        import redis, rq
        queue = rq.Queue(connection=redis.Redis.from_url("{redis_server.url}"))
        queue.enqueue("tasks.fails", "opensesame", other_password="abracadabra")
        queue.enqueue("tasks.overruns")
        worker = rq.{worker}([queue], connection=queue.connection)
        worker.subscribe = lambda: None  # RQ's thread for commands can take a minute to stop.
        worker.work(burst=True)
        """,
    )
    python(project, "work.py")
    assert states(project) == [("tasks.fails", "failed"), ("tasks.overruns", "failed")]
    assert profiles(project)[1]["exception"] == "JobTimeoutException"
    assert guilty_code(profiles(project)[0]).startswith("int(password")
    assert b"abracadabra" not in stored_bytes(project)
    assert b"opensesame" not in stored_bytes(project)


def test_a_host_that_crashes_has_its_whole_duration(project):
    script = """
        import time, unittest
        unittest.TextTestRunner().run(unittest.TestSuite())
        time.sleep(0.05)
        raise RuntimeError
    """
    write(project, host=script)
    python(project, "host.py")
    (profile,) = profiles(project)
    assert (profile["state"], profile["ms"] >= 50) == ("failed", True)
