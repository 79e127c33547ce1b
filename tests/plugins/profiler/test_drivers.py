"""Queries and commands that go straight to a driver, against real servers."""

import pytest

from tests.plugins.profiler.scripts import run_script


def test_sqlite3_and_aiosqlite(project):
    found = run_script(
        project,
        """
        import asyncio, logging, sqlite3, time, aiosqlite
        logging.basicConfig(handlers=[logging.NullHandler()])

        class Cursor(sqlite3.Cursor):
            pass

        class Connection(sqlite3.Connection):
            def cursor(self):
                return super().cursor(Cursor)

            def execute(self, *args):
                return sqlite3.Connection.execute(self, *args)

        db = open_database("shop.db")
        db.create_function("slow", 1, lambda number: time.sleep(0.01) or number)
        traced = []
        db.set_trace_callback(traced.append)
        db.row_factory = sqlite3.Row
        assert repr(db).startswith("<sqlite3.Connection object") and isinstance(db, sqlite3.Connection)
        with record("plain"):
            db.executescript("CREATE TABLE t (a, b)")
            db.executemany("INSERT INTO t VALUES (?, ?)", [(n, VALUE) for n in range(10)])
            for n in range(3):
                rows = db.execute(f'SELECT a FROM t WHERE a = {n} AND b = "{VALUE}"')  # loop
                assert rows.fetchone()["a"] == n
            db.commit()
        assert sum(sql.startswith("SELECT") for sql in traced) == 3
        with record("lazy"):
            assert len(list(db.execute("SELECT slow(a) FROM t"))) == 10
            db.cursor().execute("SELECT slow(b) FROM t").fetchall()
        with record("factories"):
            own = sqlite3.connect(":memory:", factory=Connection)
            assert isinstance(own, Connection) and isinstance(own.cursor().execute("SELECT 1"), Cursor)
            own.execute("SELECT 1, 2")
        with record("classes"):
            sqlite3.Connection("shop.db").execute("SELECT 1")
            Connection("shop.db").execute("SELECT 1")
        with suppress(sqlite3.Error), record("errors"):
            try:
                db.execute(f"SELECT '{VALUE}")
            except sqlite3.Error as error:
                logging.error("failed: %s", error)
            db.execute("SELECT json_extract('{}', CASE a WHEN 5 THEN b ELSE '$' END) FROM t").fetchall()

        async def main():
            with record("async"):
                async with aiosqlite.connect("shop.db") as db:
                    await db.create_function("slow", 1, lambda number: time.sleep(0.01) or number)
                    async with db.execute("SELECT slow(a) FROM t WHERE b = ?", [VALUE]) as rows:  # async
                        await rows.fetchall()

        asyncio.run(main())
        """,
        before="from sqlite3 import connect as open_database\n",
    )
    assert found.counts("plain", "sql") == [
        ("CREATE TABLE t (a, b)", 1),
        ("INSERT INTO t VALUES (...)", 1),
        ("SELECT a FROM t WHERE a = ? AND b = ?", 3),
    ]
    loop = found.entries("plain", "sql")[-1]
    assert (loop["site"], loop["target"]) == (found.place("loop"), "sqlite:shop.db")
    assert [entry["max_ms"] >= 95 for entry in found.entries("lazy", "sql")] == [True, True]
    assert found.counts("factories", "sql") == [("SELECT ?", 1), ("SELECT ?, ?", 1)]
    assert [entry["target"] for entry in found.entries("classes", "sql")] == ["sqlite:shop.db"] * 2
    assert [entry["error"][:16] for entry in found.entries("errors", "sql")] == ["OperationalError"] * 2
    (query,) = found.entries("async", "sql")
    assert (query["count"], query["site"], query["target"]) == (1, found.place("async"), "sqlite:shop.db")
    assert query["ms"] >= 95
    assert not any("unrecorded" in parts for parts in found.values())


ORMS = """
    import asyncio, django, sqlalchemy
    from django.conf import settings
    from sqlalchemy.ext.asyncio import create_async_engine

    backend, name, port, user, sync_urls, async_urls = ARGUMENTS
    if backend == "mysql":
        import pymysql
        pymysql.version_info = (2, 2, 1)
        pymysql.install_as_MySQLdb()
    database = {"ENGINE": f"django.db.backends.{backend}", "NAME": name, "HOST": "127.0.0.1", "PORT": port}
    settings.configure(DEBUG=True, DATABASES={"default": {**database, "USER": user, "PASSWORD": VALUE}})
    django.setup()
    from django.db import connection, transaction
    from django.db.backends.base.base import BaseDatabaseWrapper

    BaseDatabaseWrapper.check_database_version_supported = lambda self: None
    connection.ensure_connection()
    connection.features.__dict__.update(is_sql_auto_is_null_enabled=False)
    with record("django"), connection.cursor() as cursor:
        cursor.execute("SELECT %s", [VALUE])
    for url in sync_urls.split():
        with record(url), sqlalchemy.create_engine(url, pool_pre_ping=True).begin() as db:
            db.execute(sqlalchemy.text("SELECT :a"), {"a": VALUE})
            db.connection.cursor().execute("SELECT 1, 2")

    async def main(url):
        engine = create_async_engine(url)
        with record(url):
            async with engine.begin() as db:
                await db.execute(sqlalchemy.text("SELECT 1"))
        await engine.dispose()

    for url in async_urls.split():
        asyncio.run(main(url))
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite3", "postgresql", "mysql"])
def test_a_query_through_an_orm_is_recorded_once(project, request, backend):
    if backend == "sqlite3":
        login, target = ("a.db", "", ""), "sqlite:a.db"
        sync_urls, async_urls = ["sqlite:///a.db"], ["sqlite+aiosqlite:///a.db"]
    else:
        server = request.getfixturevalue("mariadb" if backend == "mysql" else backend)
        login, target = (server.database, server.port, server.user), server.url.replace(f"{server.user}@", "")
        sync_drivers, async_drivers = ["pymysql"], []
        if backend == "postgresql":
            sync_drivers, async_drivers = ["psycopg2", "psycopg"], ["asyncpg", "psycopg_async"]
        sync_urls = [server.url.replace("://", f"+{driver}://") for driver in sync_drivers]
        async_urls = [server.url.replace("://", f"+{driver}://") for driver in async_drivers]
    found = run_script(project, ORMS, backend, *login, " ".join(sync_urls), " ".join(async_urls))
    del found["start"]
    # A query on the ORM's raw connection is the driver's to record.
    counts = [parts["sql"]["count"] for parts in found.values()]
    assert counts == [1, *[2] * len(sync_urls), *[1] * len(async_urls)]
    assert {entry["target"] for name in found for entry in found.entries(name, "sql")} == {target}
    assert not any("unrecorded" in parts for parts in found.values())


def test_psycopg2(project, postgresql):
    found = run_script(
        project,
        """
        import io, logging, psycopg2
        from psycopg2 import extensions, extras, pool, sql
        logging.basicConfig(handlers=[logging.NullHandler()])

        db = pool.SimpleConnectionPool(1, 1, ARGUMENTS[0], password=VALUE).getconn()
        extras.register_uuid(conn_or_curs=db)
        extras.register_default_jsonb(db)
        assert isinstance(db, extensions.connection) and db.cursor_factory is None
        with record("plain"):
            cursor = db.cursor(cursor_factory=extras.DictCursor)
            assert isinstance(cursor, extras.DictCursor)
            cursor.execute("CREATE TEMP TABLE t (a text UNIQUE DEFERRABLE INITIALLY DEFERRED)")
            cursor.executemany("INSERT INTO t VALUES (%s)", [[VALUE], ["b"]])
            extras.execute_values(cursor, "INSERT INTO t VALUES %s", [[f"\\\\'{VALUE}"]])
            query = sql.SQL("SELECT {} FROM t WHERE a = {}")
            cursor.execute(query.format(sql.Identifier("a"), sql.Literal(VALUE)))
            assert cursor.fetchone()["a"] == VALUE
            cursor.copy_from(io.StringIO(f"{VALUE}2"), "t")
            db.commit()
        with record("server"), db.cursor("named") as rows:
            rows.itersize = 2
            rows.execute("SELECT pg_sleep(0.025) FROM t")
            assert len(list(rows)) == 4
        with record("factory"):
            other = psycopg2.connect(ARGUMENTS[0], connection_factory=extras.RealDictConnection)
            cursor = other.cursor()
            cursor.execute("SELECT 1 AS a")
            assert isinstance(other, extras.RealDictConnection) and cursor.fetchall() == [{"a": 1}]
        with record("classes"):
            for connection_class in (extensions.connection, extras.RealDictConnection):
                connection_class(ARGUMENTS[0]).cursor().execute("SELECT 1")
        with suppress(psycopg2.Error), record("errors"):
            raises = "DO $$BEGIN RAISE 'no %%', %s; END$$"
            for query in ("SELECT %s::int", raises, "INSERT INTO t VALUES (%s)"):
                try:
                    db.cursor().execute(query, [VALUE])
                    db.commit()
                except psycopg2.Error as error:
                    logging.error("%s %r %s", error, error, error.diag.message_detail)
                    db.rollback()
        with suppress(psycopg2.Error), record("commit"):
            db.cursor().execute("INSERT INTO t VALUES (%s)", [VALUE])
            db.commit()
        """,
        postgresql.url,
    )
    assert [text for text, _ in found.counts("plain", "sql")][1:] == [
        "INSERT INTO t VALUES (%s)",
        "INSERT INTO t VALUES (?)",
        'SELECT "a" FROM t WHERE a = ?',
        "COPY t FROM STDIN",
    ]
    (query,) = found.entries("server", "sql")
    assert query["ms"] >= 95
    assert query["target"] == f"postgresql://127.0.0.1:{postgresql.port}/postgres"
    assert found.counts("factory", "sql") == [("SELECT ? AS a", 1)]
    assert found.counts("classes", "sql") == [("SELECT ?", 2)]
    assert found.entries("errors", "sql")[0]["error"].startswith("InvalidTextRepresentation")
    assert found["commit"]["exception"]["type"].endswith("UniqueViolation")


def test_psycopg_and_asyncpg(project, postgresql):
    found = run_script(
        project,
        """
        import asyncio, asyncpg, psycopg
        from psycopg import sql

        SLOW = "SELECT pg_sleep(0.025) FROM generate_series(1, 4)"
        db = psycopg.connect(ARGUMENTS[0], cursor_factory=psycopg.ClientCursor)
        with record("plain"):
            db.execute("CREATE TEMP TABLE t (a text UNIQUE)")
            db.cursor().executemany("INSERT INTO t VALUES (%s)", [[VALUE], ["b"]])
            db.execute(sql.SQL("SELECT {}, {} FROM t").format(sql.Identifier("a"), VALUE))
            with db.cursor().copy("COPY t FROM STDIN") as copy:  # copy
                copy.write_row([VALUE * 2])
        with record("lazy"):
            with db.cursor("named") as rows:
                assert len(list(rows.execute(SLOW))) == 4
            assert len(list(psycopg.Cursor(db).stream(SLOW))) == 4
        with suppress(psycopg.Error), record("failed copy"), db.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write_row([VALUE])
        db.close()

        async def main():
            with record("async"):
                async with await psycopg.AsyncConnection.connect(ARGUMENTS[0]) as db:
                    await db.execute("SELECT %s", [VALUE])  # async
                    async with db.cursor("named") as rows:
                        await rows.execute(SLOW)
                        await rows.fetchall()
            async with asyncpg.create_pool(ARGUMENTS[0], min_size=1, max_size=1) as pool:
                with record("asyncpg"):
                    for _ in range(3):
                        await pool.fetchval("SELECT $1::text", VALUE)  # pool
                    async with pool.acquire() as db, db.transaction():
                        prepared = await db.prepare("SELECT $1::varchar")
                        for _ in range(2):
                            await prepared.fetchrow(VALUE)
                        await db.execute("CREATE TEMP TABLE u (a text)")
                        await db.executemany("INSERT INTO u VALUES ($1)", [[VALUE]])
                        await db.copy_records_to_table("u", records=[[VALUE]])
                        assert len([row async for row in db.cursor(SLOW, prefetch=1)]) == 4
                refused = {"$1::uuid": VALUE, "$1::int": VALUE.encode(), "$1::text::int": VALUE}
                for query, value in refused.items():
                    with suppress(asyncpg.PostgresError), record(query):
                        await pool.fetch(f"SELECT {query}", value)

        asyncio.run(main())
        """,
        postgresql.url,
    )
    assert found.counts("plain", "sql")[1:] == [
        ("INSERT INTO t VALUES (%s)", 1),
        ('SELECT "a", ? FROM t', 1),
        ("COPY t FROM STDIN", 1),
    ]
    assert found.entries("plain", "sql")[-1]["site"] == found.place("copy")
    assert [entry["ms"] >= 95 for entry in found.entries("lazy", "sql")] == [True, True]
    assert found.entries("failed copy", "sql")[0]["error"].startswith("UniqueViolation")
    quick, slow = found.entries("async", "sql")
    assert (quick["site"], slow["ms"] >= 95) == (found.place("async"), True)
    pooled, *_, cursor = entries = found.entries("asyncpg", "sql")
    assert [entry["count"] for entry in entries] == [3, 2, 1, 1, 1, 1]
    assert (pooled["site"], cursor["ms"] >= 95) == (found.place("pool"), True)
    assert {entry["target"] for entry in entries} == {quick["target"]}
    assert found.entries("$1::uuid", "sql")[0]["error"].startswith("DataError")


def test_pymysql(project, mariadb):
    found = run_script(
        project,
        """
        import pymysql

        db = pymysql.connect(host="127.0.0.1", port=int(ARGUMENTS[0]), user="root", database="test")
        with suppress(pymysql.Error), record("plain"):
            cursor = db.cursor(pymysql.cursors.SSDictCursor)
            cursor.execute("CREATE TEMPORARY TABLE t (a varchar(40) UNIQUE)")
            cursor.executemany("INSERT INTO t VALUES (%s)", [[VALUE], ["b"]])
            cursor.execute(f'SELECT a FROM t WHERE a = "{VALUE}"')
            assert list(cursor) == [{"a": VALUE}]
            cursor.execute("INSERT INTO t VALUES (%s)", [VALUE])
        with suppress(pymysql.Error), record("syntax"):
            cursor.execute("SELECT FROM %s", [f"it's\\n{VALUE}"])
        """,
        mariadb.port,
    )
    _, inserted, selected, failed = found.entries("plain", "sql")
    assert (inserted["count"], selected["text"]) == (1, "SELECT a FROM t WHERE a = ?")
    assert selected["target"] == f"mysql://127.0.0.1:{mariadb.port}/test"
    assert "Duplicate entry ?" in failed["error"]
    assert found.entries("syntax", "sql")[0]["error"].startswith("ProgrammingError")


def test_redis(project, redis_server):
    found = run_script(
        project,
        """
        import asyncio, redis, redis.asyncio
        from django.core.cache.backends.redis import RedisCache

        client = redis.Redis.from_url(ARGUMENTS[0])
        client.ping()
        with record("plain"):
            for number in range(3):
                client.set(f"user:{number}:{VALUE}", VALUE)  # loop
            client.echo(VALUE)
            client.eval("return ARGV[1]", 0, VALUE)
            client.pipeline().get("user:1").get("user:2").lpush(VALUE, VALUE).execute()
            client.pipeline().execute()
        with suppress(redis.ResponseError), record("failed pipeline"):
            client.pipeline().set("text", "a").lpush("text", VALUE).execute()
        with suppress(redis.ResponseError), record("unknown"):
            client.execute_command("NOPE", "key", VALUE)
        with record("subscription"), client.pubsub() as news:
            news.subscribe(f"news:{VALUE}")
            assert news.get_message(timeout=30)["type"] == "subscribe"
            for _ in range(3):
                news.get_message(timeout=0.02)
        with record("cache"):
            RedisCache(ARGUMENTS[0], {}).set("greeting", VALUE)

        async def main():
            async with redis.asyncio.Redis.from_url(ARGUMENTS[0]) as client:
                with record("async"):
                    await client.hset("cart:7", "item", VALUE)  # async
                    await client.pipeline().incr("visits").execute()

        asyncio.run(main())
        """,
        redis_server.url,
    )
    assert found.counts("plain", "redis") == [
        ("SET user:?:?", 3),
        ("ECHO", 1),
        ("EVAL", 1),
        ("PIPELINE GET user:?, LPUSH canary?", 1),
    ]
    loop = found.entries("plain", "redis")[0]
    assert (loop["site"], loop["target"]) == (found.place("loop"), redis_server.url)
    assert "WRONGTYPE" in found.entries("failed pipeline", "redis")[0]["error"]
    assert found.counts("subscription", "redis") == [("SUBSCRIBE news:?", 1), ("(waiting for messages)", 1)]
    assert found.entries("subscription", "redis")[1]["ms"] >= 55
    assert (found.counts("cache", "cache"), found.counts("cache", "redis")) == ([("set greeting", 1)], [])
    assert found.counts("async", "redis") == [("HSET cart:?", 1), ("PIPELINE INCRBY visits", 1)]
    assert found.entries("async", "redis")[0]["site"] == found.place("async")
