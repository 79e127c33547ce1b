import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import Redactor
from manydoor.toolkit import without_echoes
from manydoor_profiler._privacy.masking import database_message, shape, statement
from manydoor_profiler._privacy.sanitiser import Sanitiser
from manydoor_profiler._privacy.submitted import Submitted
from manydoor_profiler._privacy.urls import UrlSecrets

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
values = st.text("ab1 '\"\\$-/*#\n;()")


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        (
            "sqlite",
            "SELECT t1.a2 FROM t1 WHERE b = 'it''s' AND c > 1.5e3",
            "SELECT t1.a2 FROM t1 WHERE b = ? AND c > ?",
        ),
        (
            "sqlite",
            r"""WHERE "a'1" LIKE %s ESCAPE '\' AND b = 'x'""",
            """WHERE "a'1" LIKE %s ESCAPE ? AND b = ?""",
        ),
        ("sqlite", "WHERE id IN (1, 2,3) -- it's ann\nLIMIT 0x1F", "WHERE id IN (...) LIMIT ?"),
        ("sqlite", "VALUES (%s, %s), (%s, %s), (%s, %s)", "VALUES (...)"),
        ("sqlite", "WHERE id IN ((%s), (%s), (7))", "WHERE id IN (...)"),
        ("sqlite", "GROUP BY 1, a, 3 ORDER BY 2 DESC,\n1", "GROUP BY 1, a, 3 ORDER BY 2 DESC, 1"),
        ("sqlite", "ORDER BY a = 7, 7 - a, f(a, 7), 2", "ORDER BY a = ?, ? - a, f(a, ?), 2"),
        ("sqlite", "SELECT 'order by', 7, (SELECT a ORDER BY 1), 7", "SELECT ?, ?, (SELECT a ORDER BY 1), ?"),
        ("sqlite", "GROUP BY 1 UNION SELECT a, 7 ORDER BY 7777", "GROUP BY 1 UNION SELECT a, ? ORDER BY ?"),
        (
            "postgresql",
            "ORDER BY a = ANY(ARRAY[7, 7]), ARRAY[7, 7, 7]",
            "ORDER BY a = ANY(ARRAY[?, ?]), ARRAY[?, ?, ?]",
        ),
        ("mysql", "ORDER BY 2 LIMIT 7, 7", "ORDER BY 2 LIMIT ?, ?"),
        ("sqlite", "SELECT 'never closed", "SELECT ?"),
        ("sqlite", "SELECT x'00ff', :name, :1", "SELECT x?, :name, :1"),
        ("postgresql", r"SELECT $1, E'a\'b', $$it's$$, $q$ $$ $q$, '1'::int", "SELECT $1, ?, ?, ?, ?::int"),
        ("mysql", r"""SELECT `a1`, "ann", 'a\'b' # ann""", "SELECT `a1`, ?, ?"),
    ],
)
def test_statement_keeps_its_shape_and_loses_its_values(dialect, sql, expected):
    assert statement(sql, dialect) == expected


@quick
@given(values, values)
def test_any_quoted_value_vanishes(first, second):
    def check(dialect, quote):
        sql = f"SELECT a FROM t WHERE b = {quote(first)} AND c = {quote(second)}"
        assert statement(sql, dialect) == "SELECT a FROM t WHERE b = ? AND c = ?"

    check("sqlite", lambda text: "'" + text.replace("'", "''") + "'")
    check("postgresql", lambda text: f"$tag${text}$tag$")
    check("mysql", lambda text: "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("UNIQUE constraint failed: author.name", None),
        ('relation "shop_book2" does not exist', None),
        (
            'duplicate key value violates unique constraint "u_key"\nDETAIL:  Key (a)=(ann) exists.',
            'duplicate key value violates unique constraint "u_key"',
        ),
        ('invalid input syntax for type integer: "a"nn"', "invalid input syntax for type integer: ?"),
        ("Duplicate entry 'o'brien' for key 'u.name'", "Duplicate entry ? for key 'u.name'"),
        ("Table 'shop.book' doesn't exist", None),
        (
            "<class 'asyncpg.DataError'>: invalid input: 'ann'",
            "<class 'asyncpg.DataError'>: invalid input: ?",
        ),
        ('near "ann": syntax error', "near ?: syntax error"),
        ("value 4111111111111111 is out of range", "value ? is out of range"),
    ],
)
def test_database_message_keeps_names_and_loses_values(message, expected):
    assert database_message(message) == (expected or message)


@quick
@given(values)
def test_no_value_survives_in_a_database_message(value):
    for template in ("Duplicate entry '{}' for key 'k'", 'invalid input syntax for type uuid: "{}"'):
        assert "Z" not in database_message(template.format(f"Z{value}Z"))


def test_echoes_of_sqlalchemy_and_pydantic_are_dropped():
    assert (
        without_echoes("failed\n[SQL: SELECT 'a']\n[parameters: ('b]',)]\n(Background)", statements=True)
        == "failed\n[redacted]"
    )
    refused = "Field required [type=missing, input_value={'card': 4}, input_type=dict]"
    assert without_echoes(refused) == "Field required [type=missing, input_value=[redacted], input_type=dict]"


def test_shape_hides_ids_and_session_keys():
    assert shape("/v1/users/42") == "/v1/users/?"
    assert shape("django.contrib.sessions.cache" + "k" * 32) == "django.contrib.sessions.?"


@pytest.mark.parametrize(
    ("learn", "secret"),
    [
        (lambda sanitiser: sanitiser.hide("k7q9zr2mx8w3"), "k7q9zr2mx8w3"),
        (lambda sanitiser: sanitiser.hide_path_parameter("ab"), "/ab"),
        (lambda sanitiser: sanitiser.hide_database_values(ValueError("no row 'Ann'")), "Ann"),
    ],
)
def test_a_text_that_was_clean_loses_a_secret_that_is_learnt_later(learn, secret):
    redactor = Redactor()
    sanitiser = Sanitiser(redactor, UrlSecrets(redactor), Submitted(redactor))
    entry = {"text": "k7q9zr2mx8w3 at /ab, no row 'Ann'"}
    assert sanitiser.clean(entry) == entry
    learn(sanitiser)
    assert secret not in sanitiser.clean(entry)["text"]


def test_a_text_that_was_clean_is_searched_again_as_a_message():
    redactor = Redactor()
    submitted = Submitted(redactor)
    submitted.feed(b'{"password": "opensesame"}')
    sanitiser = Sanitiser(redactor, UrlSecrets(redactor), submitted)
    cleaned = sanitiser.clean({"text": "opensesame", "message": "opensesame"})
    assert cleaned == {"text": "opensesame", "message": "[redacted]"}
