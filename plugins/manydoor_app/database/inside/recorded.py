"""Turns a statement as a profile stores it into one that a database can plan.

A profile has `?` for each literal, `(...)` for a list of values, and `…` where columns are left out.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from .errors import Refusal
from .session import Session
from .syntax import Node, clauses, parse, render, selects, split, tokens, walk

# While the text is rewritten, this stands for a placeholder, since a string may hold a `?`.
_VALUE = "\0"
_THREE_VALUES = ", ".join(_VALUE * 3)
_SIZED_TYPE = "char|varchar|varying|binary|numeric|decimal|datetime|timestamp|time|current_timestamp|now"
_REWRITES = (
    (rf"(?i)\b({_SIZED_TYPE})\({_VALUE}(?:, {_VALUE})?\)", r"\1"),
    # A list of values is taken to have two, but these functions need three.
    (rf"(?i)\b(replace|translate|lpad|rpad|convert_tz|i?if)\({_VALUE}, {_VALUE}\)", rf"\1({_THREE_VALUES})"),
    (rf"(?i) ESCAPE {_VALUE}", ""),
    (rf"(?i)\bLIMIT {_VALUE}, ?{_VALUE}", "LIMIT 20"),
    # PostgreSQL would take an unknown limit for a tenth of the table.
    (rf"(?i)\b(LIMIT|FETCH FIRST|FETCH NEXT) (?:-?{_VALUE}|\({_VALUE}\))", r"\1 20"),
    (rf"(?i)\bOFFSET (?:{_VALUE}|\({_VALUE}\))", "OFFSET 0"),
    (rf"(?i){_VALUE} (PRECEDING|FOLLOWING)\b", r"1 \1"),
    (r", …", ""),
)
_TYPED_LITERAL = rf"(?i)\b(interval|date|time|timestamp|timestamptz) {_VALUE}"
_AGGREGATE = re.compile(r"COUNT|SUM|AVG|MIN|MAX|STDDEV\w*|VAR\w*|\w+_AGG|GROUP_CONCAT|BOOL_\w+|OVER")

_WRITE_NOTE = "This is the plan of a SELECT that finds the same rows."
_FOLDED_NOTE = "Columns that the profile left out are left out here, so an index may seem to cover the query."
_POSITION_NOTE = (
    "ORDER BY named a column by its number, which is lost here, so that sort is not planned. "
    "Put the column in place of the ? or the number to plan it."
)


def restore(sql: str, session: Session) -> tuple[list[Node], list[str]]:
    """Return a SELECT whose every placeholder is `?`, and a note on each thing that had to be supposed.

    Raises:
        Refusal: The statement finds no rows, as an INSERT does, or the profile lacks its end.
    """
    if re.search(r"… \[cut from \d+ characters\]$", sql):
        raise Refusal("The profile holds only the start of this statement. Pass the whole of it.")
    notes = [_FOLDED_NOTE] if "…" in sql else []
    found = tokens(_with_whole_columns(sql, session.vendor), session.vendor)
    if any(token.keyword == ";" for token in found):
        raise Refusal("Pass one statement.")
    text = "".join(_marked(found, session))
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    if session.vendor == "postgresql":
        text = re.sub(_TYPED_LITERAL, rf"{_VALUE}::\1", text)
    statement = parse(_as_select(parse(text, session.vendor), notes), session.vendor)
    for node in walk(statement):
        if node.kind == "placeholder":
            node.kind = "symbol"  # PostgreSQL's operator.
        elif node.text == _VALUE:
            node.kind, node.text = "placeholder", "?"
    has_union = any(node.keyword == "UNION" for node in statement)
    for select in selects(statement):
        _replace_positions(clauses(select), notes, has_union=has_union, is_folded="…" in sql)
    return statement, list(dict.fromkeys(notes))


def _with_whole_columns(sql: str, vendor: str) -> str:
    """Replace a list of columns that was cut in the middle of an expression."""
    for cut in re.finditer(r"(?i)… (?=FROM )", sql):
        start, rest = sql[: cut.start()], sql[cut.end() :]
        is_only_folded = start.endswith(", ") and start.count("(") == start.count(")")
        with suppress(Refusal):  # A subquery's FROM is followed by the parenthesis that closes it.
            columns = "1" if "GROUP" in clauses(parse(rest, vendor)) else "*"
            return sql if is_only_folded else f"SELECT {columns} {rest}"
    return sql


def _marked(found: list[Node], session: Session) -> Iterator[str]:
    """Yield the text of each token, with one mark for every style of placeholder."""
    has_format_style = any(token.kind == "placeholder" and token.text[0] == "%" for token in found)
    edge = Node("symbol")
    for previous, (token, following) in zip([edge, *found], pairwise([*found, edge]), strict=False):
        text = token.text
        is_json_operator = session.vendor == "postgresql" and following.kind in ("placeholder", "string")
        is_place_of_table = previous.keyword in ("FROM", "JOIN", "UPDATE") or following.keyword == "."
        if token.kind == "placeholder" and not is_json_operator:
            text = _VALUE
        elif token.keyword == "...":
            text = f"{_VALUE}, {_VALUE}"
        elif token.keyword == "%%" and has_format_style:
            text = "%"
        elif token.kind == "word" and is_place_of_table and text in session.tables:
            text = session.quote(text)  # A verdict leaves out the quotes, which a table called `user` needs.
        yield token.space + text


def _as_select(statement: list[Node], notes: list[str]) -> str:
    """Return a SELECT without its locks, or the SELECT that finds the rows of an UPDATE or DELETE.

    Raises:
        Refusal: It is another kind of statement.
    """
    found = clauses(statement)
    first = next(walk(statement[:1]), Node("symbol"))
    if first.keyword not in ("SELECT", "WITH", "UPDATE", "DELETE") and first.kind != "group":
        raise Refusal("Pass a SELECT, UPDATE or DELETE, without EXPLAIN before it.")
    if "UPDATE" not in found and "DELETE" not in found:
        return render([node for keyword, nodes in found.items() if keyword != "FOR" for node in nodes])
    notes.append(_WRITE_NOTE)
    sources = [found[keyword][1:] for keyword in ("UPDATE", "FROM") if keyword in found]
    if "DELETE" in found and sources:
        sources = split(sources[0], ["USING"])
    rest = [node for keyword in ("WHERE", "ORDER", "LIMIT") for node in found.get(keyword, ())]
    return f"{render(found[''])} SELECT * FROM {','.join(map(render, sources))}{render(rest)}"


def _replace_positions(
    select: dict[str, list[Node]], notes: list[str], *, has_union: bool, is_folded: bool
) -> None:
    """Mend `GROUP BY 1 ORDER BY 2` where the numbers are of no use.

    A profile of an earlier release has masked them. Where columns are left out, they would mean others.
    """
    lost = ("placeholder", "number") if is_folded else ("placeholder",)
    outputs = split(select.get("SELECT", [])[1:], [","])
    groupable = {place: output for place, output in enumerate(outputs, 1) if not _has_aggregate(output)}
    # Django refers by number only to the columns that have an alias.
    aliased = [place for place, output in groupable.items() if any(node.keyword == "AS" for node in output)]
    for term in split(select.get("GROUP", [])[2:], [","]):
        if _is_position(term, lost):
            term[0].kind, term[0].text = "number", ", ".join(map(str, aliased or groupable))
    for term in split(select.get("ORDER", [])[2:], [","]):
        if not _is_position(term, lost):
            continue
        # A constant sorts nothing. A UNION takes none, but is sorted alike by any of its columns.
        is_guess = (is_folded or len(outputs) > 1) and not has_union
        term[0].kind, term[0].text = "number", "(0 + 0)" if is_guess else "1"
        if is_guess:
            notes.append(_POSITION_NOTE)


def _has_aggregate(output: list[Node]) -> bool:
    for node, following in pairwise([*output, Node("symbol")]):
        is_call = following.kind == "group" and _AGGREGATE.fullmatch(node.keyword)
        if is_call or (not node.is_query and _has_aggregate(node.nodes)):
            return True
    return False


def _is_position(term: list[Node], kinds: tuple[str, ...]) -> bool:
    directions = ("ASC", "DESC", "NULLS", "FIRST", "LAST")
    nodes = [node for node in term if node.keyword not in directions]
    return len(nodes) == 1 and nodes[0].kind in kinds
