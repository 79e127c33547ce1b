"""Django's database connections are replaced between calls, as between requests."""

import json

import pytest

from manydoor.testing import Stage

SOURCE = """
import os
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from manydoor import Plugin
database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "x.db", "CONN_MAX_AGE": eval(os.environ["AGE"])}
settings.configure(DATABASES={"default": database})
plugin = Plugin("db")

@plugin.tool
def query(drop: bool = False) -> int:
    "Count the queries that this connection has seen."
    with connection.cursor() as cursor:
        cursor.execute("create temp table if not exists seen (x)")
        cursor.execute("insert into seen values (1)")
        count = cursor.execute("select count(*) from seen").fetchone()[0]
    if drop:
        connection.connection.close()
    return count

@plugin.tool
async def query_async(drop: bool = False) -> int:
    return await sync_to_async(query)(drop)

class Held:
    def __init__(self): self.cursor = connection.cursor().cursor

@plugin.state
def held() -> Held: return Held()

@plugin.tool
def use_held(held: Held) -> int: return held.cursor.execute("select 1").fetchone()[0]
"""


def results(folder, calls, age="0", isolate="false"):
    (folder / "db.py").write_text(SOURCE)
    (folder / "manydoor.toml").write_text(f'load = ["db.py"]\nplugins.db.isolate = {isolate}')
    lines = "\n".join(json.dumps({"name": name, "arguments": arguments}) for name, arguments in calls)
    done = Stage(folder, {"AGE": age}).run("tools", "batch", input=lines)
    return [json.loads(line).get("result") for line in done.stdout.splitlines()]


@pytest.mark.parametrize("isolate", ["false", "true"])
def test_later_calls_reconnect(tmp_path, isolate):
    calls = [(tool, {"drop": drop}) for tool in ("db_query", "db_query_async") for drop in (True, False)]
    assert results(tmp_path, calls, isolate=isolate) == [1, 1, 1, 1]


def test_a_persistent_connection_lasts_until_it_fails(tmp_path):
    calls = [("db_query", {"drop": drop}) for drop in (False, True, False, False)]
    assert results(tmp_path, calls, age="None") == [1, 2, None, 1]


def test_a_connection_that_state_holds_stays_open(tmp_path):
    assert results(tmp_path, [("db_use_held", {}), ("db_query", {}), ("db_use_held", {})]) == [1, 1, 1]
