"""`db_explain`, given statements as a profile stores them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor_app.database.inside.syntax import render, tokens
from manydoor_profiler._privacy.masking import statement
from tests.plugins.db.shops import on, on_each_driver, on_each_engine

MANY_COLUMNS = ", ".join(f"`sale`.`total` AS `total_{number}`" for number in range(90))
MANY_SUBQUERIES = ", ".join(
    f"(SELECT max(id) + {number} FROM `user` WHERE id = sale.id)" for number in range(60)
)

# A statement as an app sends it, and the columns of the index that it lacks.
LACKING = {
    "SELECT * FROM `sale` WHERE `sale`.`sku` = %s": "`sku`",
    "SELECT * FROM sale WHERE sku = 'B7' LIMIT 21": "`sku`",
    "SELECT * FROM sale s WHERE s.total IN (%s, %s, %s)": "`total`",
    "SELECT * FROM sale WHERE (made > %(a)s AND total = %(b)s) ORDER BY note": "`total`, `made`",
    "SELECT * FROM sale WHERE made BETWEEN 1 AND 5 AND sku = $1": "`sku`, `made`",
    "SELECT * FROM sale WHERE total = %s ORDER BY made DESC LIMIT 10 OFFSET 20": "`total`, `made`",
    "SELECT id AS id, made AS made FROM sale WHERE total IN ((%s), (%s)) AND sku = %s": "`total`, `sku`",
    "SELECT id AS id, made AS made FROM sale ORDER BY 2 DESC LIMIT 10": "`made`",
    f"SELECT {MANY_COLUMNS} FROM `sale` WHERE `sale`.`sku` = %s ORDER BY 90": "`sku`",
    "SELECT * FROM sale ORDER BY total DESC, made ASC LIMIT 10": "`total` DESC, `made`",
    "SELECT * FROM sale WHERE sku = %s AND id %% 2 = 0 FOR UPDATE": "`sku`",
    "SELECT sku, COUNT(*) AS n FROM sale WHERE total = %s GROUP BY 1 ORDER BY 2 DESC": "`total`",
    "SELECT SUM(CASE WHEN id > 5 THEN 1 ELSE -1 END) FROM sale WHERE total = 3 AND %s IS NOT NULL": "`total`",
    "SELECT CAST(id AS decimal(10, 2)) FROM sale WHERE total = %s AND note LIKE %s ESCAPE '\\\\'": "`total`",
    "UPDATE `sale` SET note = %s, made = %s, total = 1 WHERE `sale`.`sku` = %s": "`sku`",
    "SELECT * FROM sale WHERE user_id = %s AND total = %s": "`user_id`, `total`",
    "SELECT * FROM `user` u JOIN sale s ON (s.user_id = u.id) WHERE s.sku = %s": "`sku`",
    "SELECT s.id, u.email AS e, count(*) FROM sale s, `user` u WHERE sku = %s GROUP BY s.id, 2": "`sku`",
    "SELECT id, made FROM sale WHERE sku = replace(%s, '-', '') UNION SELECT 1, 2 ORDER BY 2": "`sku`",
    "DELETE FROM sale WHERE sku = %s": "`sku`",
    "SELECT * FROM `user` WHERE id IN (SELECT U0.id FROM `user` U0 WHERE U0.email > %s) "
    "AND id = (SELECT max(U0.total) FROM sale U0 WHERE U0.sku = %s)": "`sku`",
    f"SELECT {MANY_COLUMNS} FROM `sale` WHERE `sale`.`sku` = %s": "`sku`",
    f"SELECT {MANY_SUBQUERIES} FROM `sale` WHERE `sale`.`sku` = %s": "`sku`",
}
# Statements that scan, and a word of the reason why no index is named.
INCURABLE = {
    "SELECT * FROM sale WHERE note LIKE %s": "LIKE",
    "SELECT * FROM sale WHERE sku = %s OR total = %s": "OR",
    "SELECT * FROM sale WHERE abs(total) = %s": "abs()",
    "SELECT * FROM sale ORDER BY made": "No condition",
}
SERVED = [
    "SELECT * FROM sale WHERE id = %s",
    "SELECT * FROM sale WHERE user_id = %s",
    "SELECT * FROM sale WHERE id = %s AND sku = %s",
    "SELECT * FROM `user` u JOIN sale s ON s.id = u.id WHERE u.id = %s AND s.total > %s",
    "SELECT * FROM user WHERE password = %s",  # A small table, and no quotes, as in a verdict.
]
POSTGRESQL = [
    "SELECT * FROM sale WHERE sku = $1::VARCHAR(20) AND made < $2::INTEGER LIMIT $3::INTEGER",
    "SELECT now() - INTERVAL '1 day', jsonb_build_object('a', %s) ? 'a' FROM sale WHERE sku = %s",
    "SELECT DISTINCT ON (sku) * FROM sale WHERE total = ANY(%s) AND note IS DISTINCT FROM %s",
]


def findings(shop, sql):
    return shop.call("explain", sql=statement(shop.spelt(sql), shop.vendor))["findings"]


@on_each_engine
def test_the_missing_index_is_named(shop):
    for sql, columns in LACKING.items():
        [finding] = findings(shop, sql)
        assert finding["index"].endswith(shop.spelt(f"ON {table_in(shop)} ({columns})")), sql
        assert "5,000 rows" in finding["problem"]


def table_in(shop):
    return "sale" if shop.vendor == "postgresql" else "`sale`"


@on_each_engine
def test_no_index_is_named_where_none_would_help(shop):
    for sql, reason in INCURABLE.items():
        [finding] = findings(shop, sql)
        assert "index" not in finding
        assert reason in finding["advice"], sql
    for sql in SERVED:
        assert findings(shop, sql) == [], sql


@on_each_driver
def test_the_named_index_cures_the_plan(shop):
    statements = [
        "SELECT * FROM sale WHERE total = %s ORDER BY made DESC LIMIT 10",
        "SELECT * FROM sale WHERE made >= %s AND made < %s",
        "SELECT * FROM sale WHERE note = %s",
    ]
    if shop.vendor != "mysql":
        statements.append("SELECT * FROM sale WHERE UPPER(`sale`.`sku`) = UPPER(%s)")
    for sql in statements:
        [finding] = findings(shop, sql)
        shop.execute(finding["index"])
        shop.analyze()
        remaining = findings(shop, sql)
        name = finding["index"].split()[2]
        shop.execute(f"DROP INDEX {name} ON sale" if shop.vendor == "mysql" else f"DROP INDEX {name}")
        assert remaining == [], sql


@on("sqlite", "psycopg")
def test_an_index_that_exists_is_not_named_again(shop):
    shop.execute("CREATE INDEX few ON sale (upper(sku), made) WHERE total = 1")
    [finding] = findings(shop, "SELECT * FROM sale WHERE UPPER(sku) = %s AND made = %s")
    shop.execute("DROP INDEX few")
    assert "index" not in finding
    assert "few has these columns already, but only where total = 1" in finding["advice"]


@on("psycopg")
@pytest.mark.parametrize("sql", POSTGRESQL)
def test_the_syntax_of_postgresql(shop, sql):
    assert "index" in findings(shop, sql)[0]


@on("sqlite")
def test_a_profile_of_an_earlier_release_has_no_column_numbers(shop):
    sql = "SELECT sku AS sku, COUNT(*) AS n FROM sale WHERE total = %s GROUP BY ? ORDER BY ? DESC"
    reply = shop.call("explain", sql=sql)
    assert reply["findings"][0]["index"].endswith('("total")')
    assert "that sort is not planned" in reply["note"]


@on("sqlite")
@pytest.mark.parametrize("spelt", [str.upper, str.lower])
def test_columns_that_were_cut_in_mid_expression_are_left_out(shop, spelt):
    sql = spelt("select sku, coalesce(total, … from") + " sale WHERE total = ?"
    assert findings(shop, sql)[0]["index"].endswith('("total")')


@on("sqlite")
def test_what_cannot_be_planned_says_why(shop):
    for sql, reason in {
        "INSERT INTO sale VALUES (...)": "Pass a SELECT",
        "SELECT * FROM sale WHERE (id = … [cut from 9000 characters]": "only the start",
        "SELECT (1": "parenthesis",
        "SELECT nope FROM sale": "no such column",
    }.items():
        assert reason in shop.refusal(sql, "explain").message


@settings(max_examples=100)
@given(st.text("ab '\"`$?%s:-/*#\\\n([…1"), st.sampled_from(["sqlite", "postgresql", "mysql"]))
def test_tokens_keep_every_character_up_to_the_last(sql, vendor):
    assert sql.startswith(render(tokens(sql, vendor)))
