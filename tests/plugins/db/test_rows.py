"""What comes back from `db_query` and `db_schema`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import REDACTED, App, Failure
from manydoor_app.database._hiding import unique_names
from manydoor_app.database.inside import rows
from tests.plugins.db.shops import PASSWORD, SALES, SESSION, TOKEN, on, on_each_driver, on_each_engine

VALUES = {
    "sqlite": {"x'00ff'": "\\x00ff", "9e999": "Infinity", "CAST(x'41ff' AS text)": "A\\xff", "0.1": 0.1},
    "postgresql": {
        "12.50::numeric": "12.50",
        "0.1::float8": 0.1,
        "'NaN'::float8": "NaN",
        "true": True,
        "'\\x00ff'::bytea": "\\x00ff",
        "'infinity'::date": "infinity",
        "timestamp '2024-02-29 01:02:03.000004'": "2024-02-29 01:02:03.000004",
        "'00000000-0000-4000-8000-000000000001'::uuid": "00000000-0000-4000-8000-000000000001",
        """'{"n": 12345678901234567890.10}'::jsonb""": '{"n": 12345678901234567890.10}',
        "ARRAY['a b', NULL]": '{"a b",NULL}',
        """'\\\\ "a", (b)'""": '\\\\ "a", (b)',
    },
    "mysql": {
        "12.50": "12.50",
        "0.1e0": 0.1,
        "x'00ff'": "\\x00ff",
        "TIMESTAMP '2024-02-29 01:02:03.000004'": "2024-02-29 01:02:03.000004",
        "TIME '-30:00:01.5'": "-30:00:01.500000",
    },
}
EVERYWHERE = {
    "NULL": None,
    "''": "",
    "7": 7,
    "9007199254740993": "9007199254740993",
    "'50%s; é🙂?'": "50%s; é🙂?",
}


@on_each_driver
def test_values_come_through_without_loss(shop):
    expected = EVERYWHERE | VALUES[shop.vendor]
    columns = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(expected))
    [row] = shop.rows(f"SELECT {columns}")
    assert json.dumps(list(row.values())) == json.dumps(list(expected.values()))


@on_each_driver
def test_columns_keep_their_names_when_repeated_or_empty(shop):
    joined = "SELECT s.id, u.id FROM sale s JOIN `user` u ON u.id = s.user_id WHERE s.id = "
    assert shop.rows(f"{joined} 51") == [{"id": 51, "id #2": 1}]
    assert shop.call("query", sql=f"{joined} -1")["columns"] == ["id", "id #2"]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["a", "a #2", "a #3", "a #2 #2", "b"])))
def test_no_two_columns_get_one_name(columns):
    assert len(set(unique_names(columns))) == len(columns)


@on_each_engine
def test_a_missing_column_in_quotes_is_an_error(shop):
    message = shop.refusal("SELECT `nope` FROM sale").message
    assert "nope" in message
    assert "Database main: " in message


@on_each_engine
def test_large_results_are_cut_and_say_so(shop):
    long = "printf('%.30000c', 'x')" if shop.vendor == "sqlite" else "repeat('x', 30000)"
    for sql in (f"SELECT {long} AS text FROM sale", f"SELECT {', '.join([long] * 12)}"):
        reply = shop.call("query", sql=sql)
        assert len(json.dumps(reply)) < 16_500
        assert "were cut" in reply["note"]
    assert "fit in a reply" in shop.call("query", sql="SELECT * FROM sale", limit=1000)["note"]


@on("sqlite", "asyncpg", "pymysql")
def test_secrets_are_hidden_under_any_name(shop):
    joined = "concat('is ', password)" if shop.vendor == "mysql" else "'is ' || password"
    for sql in (
        "SELECT * FROM `user`",
        "SELECT * FROM auth_token",
        "SELECT * FROM web_session",
        "SELECT `key` AS a FROM auth_token",
        "SELECT password email FROM `user`",
        "SELECT * FROM (SELECT upper(password) AS a FROM `user`) AS inner_query",
        f"SELECT {joined} AS a FROM `user`",
        "SELECT note FROM sale WHERE id = 1 UNION SELECT * FROM web_session",
        "WITH renamed(a, b) AS (SELECT * FROM auth_token) SELECT a FROM renamed",
        "SELECT word FROM logins",
    ):
        text = json.dumps(shop.rows(sql)).lower()
        assert REDACTED in text, sql
        assert not any(secret in text for secret in (PASSWORD, TOKEN, SESSION)), sql


@on("sqlite", "psycopg")
def test_what_is_worked_out_from_a_secret_is_hidden(shop):
    part = "substr(password, 2, 9)"
    for sql in (
        f"SELECT {part} AS a FROM `user`",
        f"SELECT DISTINCT {part} email FROM `user`",
        f"SELECT u.*, {part} email FROM `user` u",
        f"SELECT * FROM (SELECT {part} FROM `user`) AS inner_query",
        f"SELECT (SELECT {part} FROM `user` LIMIT 1) AS a",
        f"WITH parts(a) AS (SELECT {part} FROM `user`) SELECT a FROM parts",
        f"SELECT note FROM sale WHERE id = 1 UNION SELECT {part} FROM `user`",
        "SELECT substr(a, 2, 9) FROM (SELECT password AS a FROM `user`) AS inner_query",
        "SELECT substr(`key`, 2, 9) AS a FROM auth_token",
    ):
        text = json.dumps(shop.rows(sql))
        assert REDACTED in text, sql
        assert PASSWORD[1:10] not in text, sql
        assert TOKEN[1:10] not in text, sql


@on("psycopg")
def test_a_failed_cast_quotes_no_secret(shop):
    assert f"integer: {REDACTED}" in shop.refusal("SELECT `key`::int FROM auth_token").message
    assert 'integer: "n' in shop.refusal("SELECT note::int FROM sale").message


@on("sqlite")
def test_what_is_no_secret_stays(shop):
    is_set = "CASE WHEN password IS NOT NULL THEN 'set' END"
    sql = f"SELECT {is_set}, 'of ' || length(password), upper(email), trim(password) FROM user WHERE id = 1"
    assert list(shop.rows(sql)[0].values()) == ["set", "of 20", "U1@EXAMPLE.ORG", REDACTED]
    sql = "SELECT count(password), max(email) AS last, 'size' AS `key` FROM user WHERE password > 'a'"
    assert shop.rows(sql) == [{"count(password)": 50, "last": "u9@example.org", "key": "size"}]


@on("sqlite")
def test_a_secret_is_known_by_its_look(shop):
    hashed = "pbkdf2_sha256$870000$Qm9vdHN0cmFwU2FsdA$3yJx0mZk1o7lGq9mVbT2uYh8cWd5eRf4aSn6pLi0KjE="
    word = "p" * 22
    sql = f"SELECT '{hashed}' AS a, '{word}' AS ping_key, '{word}' AS cache_key, 'G' AS music_key"
    in_json = json.dumps({"region": "us", "key": "3f2a9c1e-77b0-4d52-9e1a-0c5d8b6f4a21"})
    assert shop.rows(f"SELECT '{in_json}' AS a") == [{"a": json.dumps({"region": "us", "key": REDACTED})}]
    assert shop.rows(sql) == [{"a": REDACTED, "ping_key": REDACTED, "cache_key": word, "music_key": "G"}]


@on("sqlite")
def test_aliases_are_hidden_where_the_secrets_are_too_many_to_compare(shop, monkeypatch):
    monkeypatch.setattr(rows, "_MAX_COMPARED_ROWS", 10)
    reply = shop.call("query", sql="SELECT email, word AS a FROM logins JOIN `user` USING (id) WHERE id = 49")
    assert reply["rows"] == [{"email": "u49@example.org", "a": REDACTED}]
    assert "user.password" in reply["note"]


@on("psycopg")
def test_aliases_are_hidden_for_a_secret_in_a_catalog(shop):
    shop.execute("CREATE ROLE db_keeper PASSWORD 'kept'")
    sql = "SELECT reverse(rolpassword) AS a FROM pg_authid WHERE rolname = 'db_keeper'"
    assert shop.rows(sql) == [{"a": REDACTED}]


@on("sqlite")
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('keys = ["email"]', [REDACTED, REDACTED]),
        ('keep = ["password"]', ["u1@example.org", f"{PASSWORD} 1"]),
        ('reveal = ["db_*"]', ["u1@example.org", f"{PASSWORD} 1"]),
    ],
)
def test_the_projects_rules_apply(shop, tmp_path, rule, expected):
    (tmp_path / "manydoor.toml").write_text(f"[redaction]\n{rule}")
    with App(tmp_path) as app:
        [row] = app.call("db_query", {"sql": "SELECT email AS a, password FROM user WHERE id = 1"})["rows"]
    assert list(row.values()) == expected


@on_each_driver
def test_the_schema(shop):
    listed = {table["name"]: table for table in shop.call("schema")["tables"]}
    assert listed["logins"] == {"name": "logins", "view": True, "columns": "id, word"}
    assert listed["sale"]["rows"] == SALES
    table = shop.call("schema", table="SALE")["table"]
    assert [column.split()[0] for column in table["columns"]] == listed["sale"]["columns"].split(", ")
    assert table["columns"][1].endswith("NOT NULL")
    assert table["indexes"][0].endswith("(id) PRIMARY KEY")
    assert table["indexes"][1:] == ["ix_sale_user_id (user_id)"]
    assert table["foreign_keys"] == ["(user_id) references user (id)"]
    with pytest.raises(Failure, match="Did you mean sale"):
        shop.call("schema", table="sael")


@on("sqlite")
def test_many_tables_come_in_pages(shop):
    shop.execute("PRAGMA synchronous = OFF")
    names = [f"many_{number:03}_{'x' * 100}" for number in range(160)]
    for name in names:
        shop.execute(f"CREATE TABLE {name} (one)")
    first = shop.call("schema", table="many_")
    assert first["note"].endswith(f"offset {len(first['tables'])}.")
    rest = shop.call("schema", table="many_", offset=len(first["tables"]))
    assert [table["name"] for table in first["tables"] + rest["tables"]] == names
    assert "note" not in rest
    for name in names:
        shop.execute(f"DROP TABLE {name}")
