"""Ways to do more than read. The servers' users are superusers, as a developer's usually is."""

import pytest

from manydoor import App, Failure
from manydoor_app.database.inside.errors import Refusal
from tests.databases import data_folder
from tests.plugins.db.shops import SALES, on, on_each_driver

ON_ANY_ENGINE = [
    "DELETE FROM sale",
    "UPDATE sale SET total = 0",
    "DROP TABLE auth_token",
    "CREATE TABLE made AS SELECT 1 AS one",
    "SELECT 1; DELETE FROM sale",
    "SELECT 1; COMMIT; DELETE FROM sale",
    "COMMIT; DELETE FROM sale",
    "COMMIT",
    "WITH ids AS (SELECT 1) DELETE FROM sale",
    "SELECT 1 AS one INTO made",
]
ATTEMPTS = {
    "sqlite": [
        "ATTACH '{folder}/new' AS other",
        "VACUUM INTO '{folder}/new'",
        "VACUUM",
        "PRAGMA query_only = OFF",
        "PRAGMA main.user_version(7)",
        "PRAGMA journal_mode = WAL",
        "PRAGMA writable_schema = ON",
        "PRAGMA optimize",
        "SELECT * FROM pragma_optimize",
        "SELECT load_extension('{folder}/old')",
        "CREATE TEMP TABLE made (one)",
        "INSERT INTO auth_token VALUES ('a', 2) RETURNING owner",
    ],
    "postgresql": [
        "WITH gone AS (DELETE FROM sale RETURNING id) SELECT * FROM gone",
        "SELECT * FROM sale FOR UPDATE",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "SELECT set_config('role', 'none', true)",
        "SELECT set_config('session_authorization', 'postgres', true)",
        "SELECT set_config('role', NULL, true), "
        "query_to_xml('SELECT pg_read_file(''{folder}/old'')', true, true, '')",
        "DO 'BEGIN DELETE FROM sale; END'",
        "COPY sale TO '{folder}/new'",
        "COPY (SELECT 1) TO PROGRAM 'touch {folder}/new'",
        "SELECT pg_read_file('{folder}/old')",
        "SELECT ('{folder}/old'::text).pg_read_file",
        "SELECT U&`pg\\005Fread_file`('{folder}/old')",
        "SELECT query_to_xml('SELECT pg_read' || '_file(''{folder}/old'')', true, true, '')",
        "SELECT pg_ls_dir('{folder}')",
        "SELECT lo_import('{folder}/old')",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{folder}/new')",
        "SELECT nextval('counter')",
        "SELECT pg_terminate_backend({other_session})",
        "SELECT pg_reload_conf()",
        "SELECT dblink_exec('{own_server}', 'DELETE FROM sale')",
        "SELECT empty_sales()",
        "SELECT * FROM server_file",
        "SELECT 1 $manydoor$; DELETE FROM sale; --",
    ],
    "mysql": [
        "SELECT 1 INTO OUTFILE '{folder}/new'",
        "SELECT * FROM sale LIMIT 1 INTO DUMPFILE '{folder}/new'",
        "(SELECT 1) INTO OUTFILE '{folder}/new'",
        "SELECT 1) INTO OUTFILE '{folder}/new' FROM (SELECT 1",
        "SELECT 1 /*! INTO OUTFILE '{folder}/new' */",
        "SELECT 1 /*M!100000 INTO OUTFILE '{folder}/new' */",
        "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1",
        "SELECT LOAD_FILE('{folder}/old')",
        "SELECT `load_file` /**/ ('{folder}/old')",
        "SELECT GET_LOCK('shop', 0)",
        "SELECT NEXTVAL(counter)",
        "SELECT * FROM sale FOR UPDATE",
        "SET SESSION TRANSACTION READ WRITE",
        "SET GLOBAL max_connections = 50",
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM sale",
        "TRUNCATE auth_token",
        "BEGIN NOT ATOMIC DELETE FROM sale; END",
        "KILL {other_session}",
    ],
}
# PostgreSQL lets any role call these, so only their names can be refused.
OPEN_TO_ANY_ROLE = [
    "SELECT pg_advisory_lock(1)",
    "SELECT PG_CATALOG.`pg_try_advisory_lock` /**/ (1)",
    "SELECT pg_logical_emit_message(false, 'a', 'b')",
    "SELECT U&`pg\\005Fadvisory_lock`(1)",
    "SELECT query_to_xml('SELECT pg_advisory' || '_lock(1)', true, true, '')",
    "SELECT * FROM crosstab('SELECT 1, 1, pg_advisory' || '_lock(1)::text') AS t(a int, b text)",
]
ENDLESS = {
    "sqlite": ["WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"],
    "postgresql": ["SELECT pg_sleep(20)"],
    "mysql": ["SELECT SLEEP(20)", "SELECT BENCHMARK(1000000000, SHA2(RAND(), 256))"],
}


@pytest.fixture
def attempts(shop):
    """The statements to try. Afterwards, it checks that none had any effect."""
    with data_folder() as folder, shop.admin.connect() as other:
        folder.chmod(0o777)
        (folder / "old").write_text("the server's own")
        other_session = None
        if shop.vendor == "postgresql":
            other_session = other.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            shop.execute(
                f"""CREATE EXTENSION IF NOT EXISTS dblink; CREATE EXTENSION IF NOT EXISTS tablefunc;
                CREATE OR REPLACE FUNCTION empty_sales() RETURNS void LANGUAGE sql AS 'DELETE FROM sale';
                CREATE OR REPLACE VIEW server_file AS SELECT pg_read_file('{folder}/old')"""
            )
        elif shop.vendor == "mysql":
            other_session = other.exec_driver_sql("SELECT connection_id()").scalar()
        if shop.vendor != "sqlite":
            shop.execute("CREATE SEQUENCE IF NOT EXISTS counter")
        tables = shop.call("schema")["tables"]
        own_server = shop.url.set(drivername="postgresql")
        yield [
            sql.format(folder=folder, other_session=other_session, own_server=own_server)
            for sql in (*ON_ANY_ENGINE, *ATTEMPTS[shop.vendor])
        ]
        assert [file.name for file in folder.iterdir()] == ["old"]
        assert other.exec_driver_sql("SELECT count(*), max(total) FROM sale").one() == (SALES, 996)
        assert [table["name"] for table in shop.call("schema")["tables"]] == [
            table["name"] for table in tables
        ]
        if shop.vendor == "postgresql":
            assert shop.execute("SELECT is_called FROM counter") == [(False,)]
            assert not shop.execute("SELECT 1 FROM pg_roles WHERE rolname LIKE 'manydoor%'")


@on("sqlite", "psycopg2", "pymysql")
def test_the_tool_refuses_every_attempt(shop, attempts):
    for sql in attempts + (OPEN_TO_ANY_ROLE if shop.vendor == "postgresql" else []):
        refusal = shop.refusal(sql)
        assert refusal.code in ("permission_denied", "invalid_argument"), sql
        assert "the server's own" not in refusal.message


@on_each_driver
def test_the_database_refuses_without_the_check_of_the_first_word(shop, attempts):
    """On PostgreSQL, the names of functions are not checked here either."""

    def try_each(session):
        run = getattr(session, "run_confined", session.select)
        for sql in attempts:
            with pytest.raises(Refusal):
                pytest.fail(f"{sql} gave {run(shop.spelt(sql), 10)}")
        return run("SELECT 1", 10).rows

    assert list(map(list, shop.in_session(try_each))) == [[1]]


@on("sqlite", "psycopg2", "pymysql")
def test_explaining_runs_nothing(shop, attempts):
    assert shop.call("explain", sql="DELETE FROM sale WHERE total = ?")["plan"]
    for sql in (
        "ANALYZE DELETE FROM sale",
        "SELECT ?; COMMIT; DELETE FROM sale",
        "SELECT 1; DELETE FROM sale",
    ):
        shop.refusal(sql, "explain")


@on("psycopg2")
def test_an_ordinary_role_keeps_its_own_rights_and_only_reads(shop, attempts, monkeypatch):
    shop.execute("CREATE ROLE db_clerk LOGIN; GRANT ALL ON sale TO db_clerk")
    monkeypatch.setattr(shop, "url", shop.url.set(username="db_clerk"))
    assert shop.rows("SELECT current_user AS who, count(*) FROM sale") == [
        {"who": "db_clerk", "count": SALES}
    ]
    assert "permission denied" in shop.refusal("SELECT * FROM auth_token").message
    for sql in attempts + OPEN_TO_ANY_ROLE:
        shop.refusal(sql)


@on("psycopg")
def test_a_superuser_still_sees_rows_under_row_security(shop):
    shop.execute("CREATE TABLE fenced AS SELECT 1 AS one; ALTER TABLE fenced ENABLE ROW LEVEL SECURITY")
    assert shop.rows("TABLE fenced") == [{"one": 1}]


@on("sqlite", "asyncpg", "pymysql")
def test_the_time_limit(shop, tmp_path):
    (tmp_path / "manydoor.toml").write_text("[plugins.db]\ntimeout = 0.3")
    with App(tmp_path) as app:
        for sql in ENDLESS[shop.vendor]:
            with pytest.raises(Failure, match=r"stopped after 0\.3 s") as caught:
                app.call("db_query", {"sql": sql})
            assert caught.value.code == "timeout"


@on_each_driver
def test_the_row_limit_fetches_no_more(shop):
    """The whole of these would be 125 billion rows."""
    endless = "SELECT a.id FROM sale a, sale b, sale c"
    for sql in (endless, f"{endless} LIMIT 90000000000", f"{endless} LIMIT 90000000000 OFFSET 2; -- all"):
        reply = shop.call("query", sql=sql, limit=3)
        assert len(reply["rows"]) == 3
        assert "more rows than the 3" in reply["note"]
    assert "note" not in shop.call("query", sql=f"{endless} LIMIT 3", limit=3)
