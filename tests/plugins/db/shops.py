"""A small shop on each engine. The tools reach it in this process, which spares each case a boot."""

import asyncio
import contextlib
import json

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

from manydoor import App, Failure
from manydoor_app import _booting
from manydoor_app.actions import Booted
from manydoor_app.database.inside import answering
from manydoor_app.database.inside.sqlalchemy import SqlAlchemyDatabase
from manydoor_app.database.inside.sqlite import Sqlite

DATABASE = "db_shop"
SALES = 5000
PASSWORD, TOKEN, SESSION = "plain words chosen", "tokenvaluewithnolook", "cart of three things"

metadata = sa.MetaData()
user = sa.Table(
    "user",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("email", sa.String(50), unique=True),
    sa.Column("password", sa.String(50)),
)
sale = sa.Table(
    "sale",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("user_id", sa.ForeignKey("user.id"), nullable=False, index=True),
    sa.Column("sku", sa.String(20)),
    sa.Column("total", sa.Integer),
    sa.Column("made", sa.Integer),
    sa.Column("note", sa.Text),
)
auth_token = sa.Table("auth_token", metadata, sa.Column("key", sa.String(50)), sa.Column("owner", sa.Integer))
web_session = sa.Table("web_session", metadata, sa.Column("session_data", sa.Text))


def on(*drivers):
    """Run a test on the shops of some drivers."""
    params = [pytest.param(name, marks=() if name == "sqlite" else pytest.mark.slow) for name in drivers]
    return pytest.mark.parametrize("shop", params, indirect=True)


on_each_engine = on("sqlite", "psycopg", "pymysql")
on_each_driver = on("sqlite", "psycopg", "psycopg2", "asyncpg", "pymysql")


def open_shop(driver, server, root):
    if server is None:
        url = sa.make_url(f"sqlite:///{root}/shop.db")
    else:
        url = sa.make_url(server.url).set(drivername=f"{server.scheme}+{driver}")
        maintenance = sa.create_engine(_sync(url), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with maintenance.connect() as connection, contextlib.suppress(sa.exc.ProgrammingError):
            connection.exec_driver_sql(f"CREATE DATABASE {DATABASE}")
        url = url.set(database=DATABASE)
    shop = Shop(root, url)
    if not sa.inspect(shop.admin).has_table("sale"):
        shop.fill()
    return shop


def _sync(url):
    return url.set(drivername="postgresql+psycopg") if url.get_driver_name() == "asyncpg" else url


class Shop:
    def __init__(self, root, url):
        self.root, self.url, self.vendor = root, url, url.get_backend_name()
        self.admin = sa.create_engine(_sync(url), isolation_level="AUTOCOMMIT")
        self.app = App(root)

    def close(self):
        self.app.close()
        self.admin.dispose()

    def fill(self):
        metadata.create_all(self.admin)
        with self.admin.connect() as connection:
            connection.execution_options(isolation_level="SERIALIZABLE")
            users = [
                {"id": id, "email": f"u{id}@example.org", "password": f"{PASSWORD} {id}"} for id in range(50)
            ]
            connection.execute(user.insert(), users)
            sales = [
                {
                    "id": id,
                    "user_id": id % 50,
                    "sku": f"B{id}",
                    "total": id % 997,
                    "made": id,
                    "note": f"n{id}",
                }
                for id in range(SALES)
            ]
            connection.execute(sale.insert(), sales)
            connection.execute(auth_token.insert(), {"key": TOKEN, "owner": 1})
            connection.execute(web_session.insert(), {"session_data": SESSION})
            connection.commit()
        self.execute("CREATE VIEW logins AS SELECT id, password AS word FROM `user`")
        self.analyze()

    def analyze(self):
        self.execute("ANALYZE TABLE sale" if self.vendor == "mysql" else "ANALYZE")

    def spelt(self, sql):
        """Return SQL that has backticks with the engine's own quotes."""
        return sql if self.vendor == "mysql" else sql.replace("`", '"')

    def execute(self, sql):
        with self.admin.connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(self.spelt(sql))
            return result.fetchall() if result.returns_rows else None

    def database(self):
        create = create_async_engine if self.url.get_driver_name() == "asyncpg" else sa.create_engine
        engine = create(self.url, poolclass=sa.NullPool)
        return SqlAlchemyDatabase(
            "main", getattr(engine, "sync_engine", engine), metadata, None, self.root, None
        )

    def stand_in_for_the_boot(self, monkeypatch):
        async def run_action(ctx, action, arguments, **_):
            reply = await asyncio.to_thread(answering.answer, Booted(None, self.root), **arguments)
            result = json.loads(json.dumps(reply, allow_nan=False))
            return _booting.Outcome(None, [], [], ctx.redactor, booted=True, result=result)

        monkeypatch.setattr(_booting, "run_action", run_action)
        monkeypatch.setattr(answering, "_databases", lambda *_: [self.database()])
        monkeypatch.setattr(
            Sqlite, "connecting", contextlib.nullcontext
        )  # Its audit hook would stay for good.

    def call(self, tool, **arguments):
        if "sql" in arguments:
            arguments["sql"] = self.spelt(arguments["sql"])
        return self.app.call(f"db_{tool}", arguments)

    def rows(self, sql, **arguments):
        return self.call("query", sql=sql, **arguments)["rows"]

    def refusal(self, sql, tool="query"):
        with pytest.raises(Failure) as caught:
            pytest.fail(f"{sql} gave {self.call(tool, sql=sql)}")
        return caught.value

    def in_session(self, work, seconds=10):
        """Call a function with a session, beneath the checks of the tools."""
        database = self.database()

        def with_session():
            with database.session(seconds) as session:
                return work(session)

        return database.run(with_session)
