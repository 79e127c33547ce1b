"""Threads, child processes, HTTP calls, mail, and what a profile says that it lacks."""

import pytest

from manydoor_profiler._privacy.masking import key_shape, program_of, shape, statement
from tests.plugins.profiler.scripts import run_script


def test_threads_belong_to_the_recording_that_handed_work_over(project):
    found = run_script(
        project,
        """
        import asyncio, gc, queue, sqlite3, threading, weakref
        from concurrent.futures import ThreadPoolExecutor
        from multiprocessing.pool import ThreadPool

        def query(*_):
            sqlite3.connect(":memory:").execute("SELECT 1")  # query

        pool = ThreadPoolExecutor(1)
        with record("first") as first:
            thread = threading.Thread(target=query)
            thread.start()  # start
            thread.join()
            pool.submit(query).result()  # submit
        pool.submit(query).result()
        with record("second"), ThreadPool(2) as other_pool:
            list(pool.map(query, range(3)))
            other_pool.map(query, range(2))

        async def main():
            with record("async"):
                await asyncio.to_thread(query)
                await asyncio.get_running_loop().run_in_executor(None, query)

        asyncio.run(main())
        first = weakref.ref(first)
        gc.collect()
        assert first() is None and "run" not in vars(thread)
        done = threading.Event()
        with record("unfinished"):
            threading.Thread(target=done.wait).start()  # late
        done.set()

        def serve():
            while task := tasks.get():
                task()
                tasks.task_done()

        tasks = queue.Queue()
        threading.Thread(target=serve, daemon=True).start()
        with record("queued"):
            for _ in range(3):
                tasks.put(query)
            tasks.join()
        """,
    )
    started, submitted = found.place("start"), found.place("submit")
    assert [(entry["text"], entry["site"]) for entry in found.entries("first", "threads")] == [
        ("query", started),
        ("query", submitted),
    ]
    assert [(entry["site"], entry["via"], entry["count"]) for entry in found.entries("first", "sql")] == [
        (found.place("query"), started, 1),
        (found.place("query"), submitted, 1),
    ]
    assert (found["second"]["sql"]["count"], found["async"]["sql"]["count"]) == (5, 2)
    assert found.counts("async", "threads") == [("query", 1), ("query", 1)]
    assert [name for name, parts in found.items() if "unrecorded" in parts] == ["unfinished", "queued"]
    assert found.place("late") in found["unfinished"]["unrecorded"]["notes"][0]
    (note,) = found["queued"]["unrecorded"]["notes"]
    assert note.endswith(f"3 not counted, the last at {found.place('query')}.")


def test_child_processes_show_their_program_and_time(project):
    # A child sleeps only once it has its input, so that all of that time is waited for.
    found = run_script(
        project,
        """
        import asyncio, os, subprocess
        from subprocess import PIPE

        with suppress(subprocess.CalledProcessError), record("sync"):
            subprocess.run(["xargs", "sleep"], input=b"0.1")  # run
            os.system(f"TOKEN='{VALUE} x' false {VALUE}")
            subprocess.check_output(f"echo {VALUE}", shell=True)
            subprocess.run(["/bin/sh", "-c", "exit 3", VALUE], check=True)

        async def main():
            with record("async"):
                process = await asyncio.create_subprocess_exec("sh", "-c", "xargs sleep", VALUE, stdin=PIPE)
                await process.communicate(b"0.1")

        asyncio.run(main())
        """,
    )
    entries = found.entries("sync", "subprocess")
    assert [(entry["text"], entry["count"], entry.get("exit_status")) for entry in entries] == [
        ("xargs", 1, None),
        ("false", 1, 1),
        ("echo", 1, None),
        ("sh", 1, 3),
    ]
    assert (entries[0]["site"], entries[0]["ms"] >= 95) == (found.place("run"), True)
    assert found["sync"]["exception"]["message"] == "Command 'sh ...' returned non-zero exit status 3."
    (child,) = found.entries("async", "subprocess")
    assert (child["text"], child["count"], child["ms"] >= 50) == ("sh", 1, True)


@pytest.mark.slow
def test_loops_of_http_calls_fold(project):
    found = run_script(
        project,
        """
        import aiohttp, asyncio, http.client, itertools, urllib.request
        from aiohttp import web

        def fetch(port):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", f"/raw?key={VALUE}")
            connection.getresponse().close()
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/").close()

        async def answer(request):
            return web.Response()

        async def main():
            runner = web.ServerRunner(web.Server(answer, access_log=None))
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            port = runner.addresses[0][1]
            async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
                with record("numbers"):
                    for number in range(250):
                        await session.put(f"/f{number}?key={VALUE}")
                with record("words"):
                    for letters in itertools.product("abcdefg", repeat=3):
                        await session.get("/files/" + "".join(letters))
            with record("standard library"):
                await asyncio.to_thread(fetch, port)
            await runner.cleanup()

        asyncio.run(main())
        """,
    )
    (entry,) = found.entries("numbers", "http")
    server = entry["target"]
    assert (entry["text"], entry["count"], entry["status"]) == (f"PUT {server}/f?", 250, 200)
    *_, rest = entries = found.entries("words", "http")
    assert (len(entries), rest["text"], rest["count"], rest["varied"]) == (
        11,
        f"GET {server}/files/*",
        333,
        True,
    )
    assert found.counts("standard library", "http") == [(f"GET {server}/raw", 1), (f"GET {server}/", 1)]


def test_mail_templates_and_cache_outside_a_request(project):
    found = run_script(
        project,
        """
        import smtplib, socketserver, threading
        from django.conf import settings

        class Smtp(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 ready\\r\\n")
                for line in self.rfile:
                    if line.upper() == b"DATA\\r\\n":
                        self.wfile.write(b"354 go on\\r\\n")
                        while self.rfile.readline() != b".\\r\\n":
                            pass
                    self.wfile.write(b"221 bye\\r\\n" if line.upper() == b"QUIT\\r\\n" else b"250 ok\\r\\n")

        server = socketserver.TCPServer(("127.0.0.1", 0), Smtp)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host, port = server.server_address
        from django.core import mail
        from django.core.cache import cache
        from django.template import Context, Engine

        settings.configure(EMAIL_HOST=host, EMAIL_PORT=port, USE_I18N=False)
        with record("job"):
            mail.send_mail("One", VALUE, "shop@example.com", ["a@example.com"])
            mail.send_mass_mail([("Many", VALUE, None, [f"{n}@example.com"]) for n in range(15)])
            with smtplib.SMTP(host, port) as smtp:
                smtp.sendmail("shop@example.com", "b@example.com", f"Subject: Pin 4576\\r\\n\\r\\n{VALUE}")
            cache.set(f"user:{VALUE}@example.com", VALUE)
            Engine().from_string("text").render(Context())
        with record("no recipient"):
            mail.send_mail("Lost", VALUE, None, [])
        """,
    )
    assert found.counts("job", "mail") == [("One", 1), *[("Many", 1)] * 10, ("Many", 5), ("Pin ?", 1)]
    assert all(entry["sent"] and "127.0.0.1" in entry["target"] for entry in found.entries("job", "mail"))
    assert [(entry["text"], entry["sent"]) for entry in found.entries("no recipient", "mail")] == [
        ("Lost", False)
    ]
    assert found.counts("job", "cache") == [("set user:?", 1)]
    assert found.counts("job", "templates") == [("(from a string)", 1)]


def test_what_is_not_recorded_is_named(project):
    found = run_script(
        project,
        """
        from types import ModuleType
        from manydoor_profiler._recording.extensions import add_collector

        for name in ("pycurl", "MySQLdb", "django.db.backends.mysql.base"):
            sys.modules[name] = ModuleType(name)
        with record("through django"):
            pass
        import MySQLdb, colorsys
        add_collector("missing_package:Collector")
        with record("directly"):
            assert isinstance(early, sqlite3.Connection)
        """,
        before="""
        import functools, logging, sqlite3
        logging.disable()
        class Shop(sqlite3.Connection): ...
        opener = functools.partial(sqlite3.connect, ":memory:")
        early = sqlite3.connect(":memory:")
        """,
    )
    bound, opened, subclassed = found["start"]["unrecorded"]["notes"]
    assert "took sqlite3.connect" in bound
    assert "connection was opened before" in opened
    assert "calling Shop" in subclassed
    assert found["through django"]["unrecorded"]["libraries"] == ["pycurl"]
    assert found["directly"]["unrecorded"]["libraries"] == ["MySQLdb", "pycurl"]
    assert "missing_package:Collector did not start" in found["directly"]["unrecorded"]["notes"][-1]


def test_an_earlier_connection_that_an_orm_holds_is_no_gap(project):
    found = run_script(
        project,
        """
        with record("orm"), engine.connect() as db:
            db.execute(sqlalchemy.text("SELECT 1"))
        """,
        before="""
        import sqlalchemy, sqlite3
        Libraries = type("Libraries", (sqlite3.Connection,), {"__module__": "sqlalchemy"})
        engine = sqlalchemy.create_engine("sqlite:///a.db")
        engine.connect().close()
        """,
    )
    assert (found["orm"]["sql"]["count"], found["orm"].get("unrecorded")) == (1, None)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('SELECT "a" FROM "Order Lines" WHERE "t"."a" = "u"."b" AND "c" IN (SELECT "d" FROM "e")', None),
        (
            'INSERT INTO "t" ("a", "b") VALUES ("ann", 1), ("b""ob", 2)',
            'INSERT INTO "t" ("a", "b") VALUES (...)',
        ),
        ('WHERE a IN ("ann", "bob") OR b LIKE "ann"', "WHERE a IN (...) OR b LIKE ?"),
        ('WHERE a = lower("ann@example.com")', "WHERE a = lower(?)"),
        ('RELEASE SAVEPOINT "s14_x2"', "RELEASE SAVEPOINT ?"),
    ],
)
def test_sqlite_strings_in_double_quotes_are_masked(sql, expected):
    assert statement(sql, "sqlite") == (expected or sql)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        (["/usr/bin/git", "ann"], "git"),
        (["mysql -pann"], "mysql"),
        ('A="b c" ./bin/dump ann', "dump"),
        ("A=$(echo ann bob) dump", "(shell)"),
    ],
)
def test_only_the_program_of_a_command_is_kept(command, program):
    assert program_of(command) == program


def test_shapes_keep_versions_and_lose_ids():
    assert shape("/oauth2/v2/f10.json/3fa85f64") == "/oauth2/v2/f?.json/?"
    assert [key_shape(key) for key in ("user:ann:cart", "xKqzPwTr", "page_12")] == ["user:?:?", "?", "page_?"]
