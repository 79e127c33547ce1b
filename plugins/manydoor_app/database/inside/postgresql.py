"""PostgreSQL, through psycopg 2, psycopg 3 or asyncpg.

The caller's statement is opened as a cursor by PL/pgSQL, which takes only one statement and cannot end the
transaction. That transaction is read-only, and is rolled back.

A superuser could still reach the server's files, and `set_config` undoes a plain SET ROLE. So for a
superuser the PL/pgSQL is the body of a SECURITY DEFINER function, inside which the role cannot be changed.
The function and the role that owns it are made in the same transaction, and no other session ever sees them.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from .errors import Refusal
from .session import (
    LOCK_SECONDS,
    MAX_BYTES,
    MAX_PLAN_LINES,
    OWN_SECONDS,
    Column,
    ForeignKey,
    Index,
    Result,
    Sample,
    Session,
    Step,
    Table,
    refuse_functions,
)
from .syntax import Node, render, walk

# It leaves two cursors open: `statement`, rewound, to describe the columns, and `fetched` with the rows.
_FETCHING = """
DECLARE
    statement refcursor := 'manydoor_statement';
    fetched refcursor := 'manydoor_fetched';
    current record;
    texts text[] := '{{}}';
    size bigint := 0;
BEGIN
    {preparation}
    OPEN statement SCROLL FOR EXECUTE {sql};
    LOOP
        FETCH statement INTO current;
        EXIT WHEN NOT FOUND;
        IF cardinality(texts) = {limit} OR size > {max_bytes} THEN
            texts := array_append(texts, NULL);
            EXIT;
        END IF;
        texts := array_append(texts, current::text);
        size := size + octet_length(texts[cardinality(texts)]);
    END LOOP;
    MOVE ABSOLUTE 0 IN statement;
    OPEN fetched FOR SELECT unnest(texts);
END"""
# A function that may have an effect must be declared volatile. `tablefunc` and `xml2` run SQL from a string.
_FUNCTIONS_WITH_EFFECTS = """
SELECT DISTINCT proname::text FROM pg_proc
WHERE provolatile = 'v' AND prorettype::regtype::text !~ '(trigger|internal|_handler)$'
    OR proname ~ '^(crosstab[234]?|connectby|xpath_table)$'"""
_HARMLESS_FUNCTIONS = re.compile(
    r"random(?:_normal)?|clock_timestamp|timeofday|gen_random_uuid|uuidv\d|uuid_generate_v\d|pg_sleep"
    r"|pg_\w+_size|pg_blocking_pids|pg_is_in_recovery|pg_partition_tree"
)
_TABLE_NAME = "CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname"
_TABLES = f"""
SELECT {_TABLE_NAME}, c.oid::regclass::text, c.relkind IN ('v', 'f'),
    pg_stat_get_live_tuples(c.oid), c.reltuples::bigint
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'm', 'v', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
    AND has_schema_privilege(n.oid, 'USAGE')"""
_COLUMNS = """
SELECT attrelid::regclass::text, attname::text, format_type(atttypid, atttypmod), NOT attnotnull,
    pg_get_expr(adbin, adrelid)
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = ANY (ARRAY[{}]::regclass[]) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_INDEXES = """
SELECT relname::text,
    ARRAY(SELECT pg_get_indexdef(indexrelid, n, true) FROM generate_series(1, indnkeyatts) n),
    indisunique, indisprimary, pg_get_expr(indpred, indrelid, true)
FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = {}::regclass AND indisvalid ORDER BY NOT indisprimary, 1"""
_KEY_COLUMNS = """ARRAY(SELECT attname::text FROM unnest({0}) WITH ORDINALITY AS keys(number, place)
    JOIN pg_attribute ON (attrelid, attnum) = ({1}, number) ORDER BY place)"""
_FOREIGN_KEYS = f"""
SELECT {_KEY_COLUMNS.format("conkey", "conrelid")}, {_TABLE_NAME},
    {_KEY_COLUMNS.format("confkey", "confrelid")}
FROM pg_constraint JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE conrelid = {{}}::regclass ORDER BY 1"""

# By the OIDs of bool, int8, int2, int4, oid, float4 and float8. Other values stay as PostgreSQL prints them.
_READERS: dict[int, Callable[[str], object]] = {
    16: lambda text: text == "t",
    **dict.fromkeys((20, 21, 23, 26), int),
    **dict.fromkeys((700, 701), float),
}
_FIELD_OF_RECORD = re.compile(r'[(,](?:"(?P<quoted>(?:[^"]++|"")*+)"|(?P<bare>[^,)]*+))')
_NAME = r'"(?:[^"]|"")+"|\S+'
_READ = re.compile(rf"(Seq|Index|Index Only|Heap) Scan (?:.*using .+ )?on ({_NAME})(?: ({_NAME}))?  \(cost")
_SORT = re.compile(r"(?:^|->  )Sort  \(cost=\S+ rows=(\d+)")
_UNTYPED_PARAMETER = re.compile(r"could not determine data type of parameter \$(\d+)")
# Where PostgreSQL takes a parameter for text, or cannot choose an operator, as in SUM(CASE … THEN $1 END).
_LIKELY_NUMBER = re.compile(r"(?i)(\bTHEN|\bELSE|[-+*/]) ?\$\d+")


class Postgresql(Session):
    """A connection that stays inside a read-only transaction."""

    vendor = "postgresql"
    reading_keywords = ("SELECT", "WITH", "VALUES", "TABLE", "SHOW")
    denial = "read-only transaction|as cursor|permission denied for function|security-definer|SCROLL"

    def __init__(self, connection: Any, seconds: float) -> None:
        super().__init__(connection, seconds)
        self.recover()

    def recover(self) -> None:
        """Drop whatever the transaction did, and begin another."""
        self._begin("READ ONLY")

    def identity(self) -> dict[str, str]:
        """Return the server's version and the database's name."""
        [(version, name)] = self.fetch("SELECT current_setting('server_version'), current_database()::text")
        return {"engine": f"PostgreSQL {version.split()[0]}", "name": name}

    def select(self, sql: str, limit: int) -> Result:
        """Run a statement, unless it names a function that may have an effect."""
        self._refuse_functions_with_effects(sql)
        return self.run_confined(sql, limit)

    def run_confined(self, sql: str, limit: int, preparation: str = "") -> Result:
        """Run a statement with only the database's own guards. `preparation` is PL/pgSQL to run before."""
        body = _FETCHING.format(preparation=preparation, sql=_literal(sql), limit=limit, max_bytes=MAX_BYTES)
        with self._as_a_reader(body) as running, self.reporting_errors():
            self._limit_time(self.seconds)
            self.fetch(running)
            records = [record for (record,) in self.fetch("FETCH ALL FROM manydoor_fetched")]
            with closing(self.connection.cursor()) as cursor:
                cursor.execute("FETCH 0 FROM manydoor_statement")
                description = list(cursor.description or ())
        readers = [_READERS.get(column[1], str) for column in description]
        rows = [_values(record, readers) for record in records if record is not None]
        return Result([column[0] for column in description], rows, has_more=len(rows) < len(records))

    def plan(self, statement: list[Node], samples: dict[Node, Sample]) -> list[Step]:
        """Return the plan. With placeholders it is the generic one, which holds for any values."""
        placeholders = [node for node in walk(statement) if node.kind == "placeholder"]
        for number, placeholder in enumerate(placeholders, 1):
            placeholder.text = f"${number}"
        sql = render(statement)
        self._refuse_functions_with_effects(sql)
        if placeholders:
            result = self._generic_plan(sql, len(placeholders))
        else:
            result = self.run_confined(f"EXPLAIN {sql}", MAX_PLAN_LINES)
        return _steps([line for (line,) in result.rows])

    def read_tables(self) -> list[Table]:
        """Return the tables of every schema. Those outside the search path have their schema's name."""
        return [
            Table(name, sql_name, is_view, estimate=analyzed_rows if analyzed_rows > 0 else live_rows)
            for name, sql_name, is_view, live_rows, analyzed_rows in self.fetch(_TABLES)
        ]

    def columns(self, tables: Sequence[Table]) -> dict[str, list[Column]]:
        """Return the columns, by one query."""
        found: dict[str, list[Column]] = {table.sql_name: [] for table in tables}
        for sql_name, *facts in self.fetch(_COLUMNS.format(", ".join(map(_literal, found)))):
            found[sql_name].append(Column(*facts))
        return {table.name: found[table.sql_name] for table in tables}

    def indexes(self, table: Table) -> list[Index]:
        """Return the indexes, without one whose building failed."""
        rows = self.fetch(_INDEXES.format(_literal(table.sql_name)))
        return [Index(name, list(map(_unquoted, columns)), *facts) for name, columns, *facts in rows]

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        """Return the references."""
        return [ForeignKey(*row) for row in self.fetch(_FOREIGN_KEYS.format(_literal(table.sql_name)))]

    def _begin(self, access: str) -> None:
        # These are sent as text, because the drivers differ in when they begin a transaction themselves.
        self.fetch("ROLLBACK")
        self.fetch(f"BEGIN {access}")
        self.fetch(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
        self._limit_time(OWN_SECONDS)

    def _limit_time(self, seconds: float) -> None:
        self.fetch(f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}")

    def _refuse_functions_with_effects(self, sql: str) -> None:
        # Any role may end its app's connections, take a lock or write to the log, and no rollback helps.
        if 'u&"' in sql.lower():
            raise Refusal('A name with Unicode escapes, as in U&"...", is refused.', "permission_denied")
        names = [name for (name,) in self.fetch(_FUNCTIONS_WITH_EFFECTS)]
        refuse_functions([name for name in names if not _HARMLESS_FUNCTIONS.fullmatch(name)], sql)

    @contextmanager
    def _as_a_reader(self, body: str) -> Iterator[str]:
        """Yield the statement that runs some PL/pgSQL as a role that is no superuser. Then roll back.

        Raises:
            Refusal: A superuser is connected to a standby, where no function can be made.
        """
        is_superuser = "(SELECT rolsuper FROM pg_roles WHERE rolname = {})".format
        [(signed_in_as_superuser, acts_as_superuser, is_standby)] = self.fetch(
            f"SELECT {is_superuser('session_user')}, {is_superuser('current_user')}, pg_is_in_recovery()"
        )
        if signed_in_as_superuser and is_standby:
            reason = "On a standby server a superuser cannot be kept to reading."
            raise Refusal(f"{reason} Connect the app as an ordinary role.", "permission_denied")
        try:
            if signed_in_as_superuser:
                self._begin("READ WRITE")
                self._define_function(body, needs_owner=acts_as_superuser)
                self.fetch("SET TRANSACTION READ ONLY")
                yield "SELECT pg_temp.manydoor_read()::text"
            else:
                yield f"DO $manydoor${body}$manydoor$"
        finally:
            self.recover()

    def _define_function(self, body: str, *, needs_owner: bool) -> None:
        self.fetch(
            "CREATE FUNCTION pg_temp.manydoor_read() RETURNS void LANGUAGE plpgsql SECURITY DEFINER "
            f"AS $manydoor${body}$manydoor$"
        )
        if not needs_owner:
            return
        # "$user" in the path would come to mean the new role.
        self.fetch(
            "SELECT set_config('search_path', string_agg(quote_ident(name), ','), true) "
            "FROM unnest(current_schemas(false)) name"
        )
        [(process,)] = self.fetch("SELECT pg_backend_pid()")
        role = f"manydoor_reader_{process}"
        # Without BYPASSRLS, rows that the superuser sees would silently be missing.
        self.fetch(f"CREATE ROLE {role} BYPASSRLS IN ROLE pg_read_all_data, pg_read_all_stats")
        self.fetch(f"ALTER FUNCTION pg_temp.manydoor_read() OWNER TO {role}")

    def _generic_plan(self, sql: str, parameters: int) -> Result:
        # PREPARE is no cursor, so PostgreSQL would go on to a second statement.
        if ";" in sql:
            raise Refusal("A statement with placeholders may hold no semicolon.", "permission_denied")
        types = ["unknown"] * parameters
        while True:
            preparing = f"PREPARE manydoor_plan ({', '.join(types)}) AS {sql}"
            preparation = f"SET LOCAL plan_cache_mode = force_generic_plan; EXECUTE {_literal(preparing)};"
            explaining = f"EXPLAIN EXECUTE manydoor_plan ({', '.join(['NULL'] * parameters)})"
            try:
                return self.run_confined(explaining, MAX_PLAN_LINES, preparation)
            except Refusal as refusal:
                untyped = _UNTYPED_PARAMETER.match(str(refusal))
                if untyped and types[int(untyped[1]) - 1] != "text":
                    types[int(untyped[1]) - 1] = "text"
                elif (with_numbers := _LIKELY_NUMBER.sub(r"\1 1", sql)) != sql:
                    sql = with_numbers
                else:
                    raise
            finally:
                self.try_fetch("DEALLOCATE manydoor_plan")  # It outlives a rollback.


def _literal(text: str) -> str:
    """Spell a text so that no setting, quote or driver's placeholder can change its meaning."""
    return f"convert_from(decode('{text.encode().hex()}', 'hex'), 'UTF8')"


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', name) else name


def _values(record: str, readers: list[Callable[[str], object]]) -> Sequence[object]:
    """Read a row from the text of a record, such as `(1,"a b",)`. An empty field is NULL."""
    values: list[object] = []
    for field, read in zip(_FIELD_OF_RECORD.finditer(record), readers, strict=False):
        if field["quoted"] is not None:
            values.append(read(field["quoted"].replace('""', '"').replace("\\\\", "\\")))
        else:
            values.append(read(field["bare"]) if field["bare"] else None)
    return values


def _steps(lines: list[str]) -> list[Step]:
    steps = []
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        if read := _READ.search(line):
            method, table, alias = read[1], _unquoted(read[2]), _unquoted(read[3] or read[2])
            walks_whole_index = method.startswith("Index") and "Index Cond:" not in next_line
            steps.append(Step(line, alias, table, is_scan=method == "Seq" or walks_whole_index))
        elif sort := _SORT.search(line):
            steps.append(Step(line, is_sort=True, rows=int(sort[1])))
        else:
            steps.append(Step(line))
    return steps
