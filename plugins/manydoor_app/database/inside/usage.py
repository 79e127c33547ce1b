"""Finds how a statement uses each of its tables: what it compares, joins on and sorts by."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .session import Column, Session, Table
from .syntax import Node, clauses, selects, split, walk

_JOINS = (",", "JOIN", "STRAIGHT_JOIN")
_NOT_ALIASES = ("INNER", "LEFT", "RIGHT", "FULL", "CROSS", "OUTER", "NATURAL", "USING", "USE", "FORCE")
_EQUALITIES = ("=", "IN", "IS")
_RANGES = ("<", "<=", ">", ">=", "BETWEEN")
_OTHER_COMPARISONS = ("LIKE", "ILIKE", "<>", "!=", "NOT")
_DIRECTIONS = ("ASC", "DESC")


class Comparison(NamedTuple):
    """A column that is compared with a value, or with another table's column."""

    column: Column
    function: str
    """What is applied to the column first, such as `lower`."""
    operator: Node
    value: list[Node]
    other: "Use | None"
    """The table on the other side, in a join."""
    is_required: bool
    """False under an OR, where a row need not meet it."""

    @property
    def is_equality(self) -> bool:
        """Whether it picks some values of the column. `IS NOT` does not."""
        return self.operator.keyword in _EQUALITIES and self.value[0].keyword != "NOT"

    @property
    def is_range(self) -> bool:
        """Whether it picks a stretch of the column's values."""
        return self.operator.keyword in _RANGES


@dataclass(eq=False)
class Use:
    """One mention of a table in a FROM clause."""

    table: Table
    alias: str
    columns: dict[str, Column]
    has_limit: bool
    neighbours: list["Use"] = field(repr=False)
    """The tables of the same FROM clause, this one among them."""
    comparisons: list[Comparison] = field(default_factory=list)
    order: list[tuple[Column, bool]] = field(default_factory=list)
    """The ORDER BY, if it has only this table's columns, and whether each descends."""


def uses_of(statement: list[Node], session: Session) -> list[Use]:
    """Return the uses of tables. An alias that two subqueries share is renamed, to tell them apart."""
    tables = session.tables_named({node.name for node in walk(statement)})
    columns = session.columns(tables)
    uses: list[Use] = []
    for select in selects(statement):
        found = clauses(select)
        own: list[Use] = []
        conditions = [found.get("WHERE", [])[1:]]
        for source in split(found.get("FROM", [])[1:], _JOINS):
            head, *join_conditions = split(source, ["ON"])
            conditions += join_conditions
            if named := _table_and_alias(head, tables):
                table, alias = named
                if alias is not None and any(use.alias == alias.name for use in uses):
                    _rename(select, alias.name, f"{alias.name}_{len(uses) + len(own)}")
                name = alias.name if alias else table.name.rpartition(".")[2].lower()
                by_name = {column.name.lower(): column for column in columns[table.name]}
                own.append(Use(table, name, by_name, "LIMIT" in found or "FETCH" in found, own))
        visible = [*own, *uses]
        for condition in conditions:
            _note_comparisons(condition, visible, is_required=True)
        _note_order(found.get("ORDER", [])[2:], split(found.get("SELECT", [])[1:], [","]), own)
        uses += own
    return uses


def _table_and_alias(source: list[Node], tables: list[Table]) -> tuple[Table, Node | None] | None:
    has_schema = len(source) > 2 and source[1].keyword == "."
    name_length = 3 if has_schema else 1
    parts = [node.name for node in source[:name_length:2]]
    by_name = {table.name.lower(): table for table in tables}
    table = by_name.get(".".join(parts)) or by_name.get("".join(parts[-1:]))
    rest = [node for node in source[name_length:] if node.keyword != "AS"]
    has_alias = rest and rest[0].name and rest[0].keyword not in _NOT_ALIASES
    return (table, rest[0] if has_alias else None) if table else None


def _rename(select: list[Node], old: str, new: str) -> None:
    for node in walk(select):
        if node.name == old:
            node.kind, node.text = "word", new


def _note_comparisons(condition: list[Node], uses: list[Use], *, is_required: bool) -> None:
    alternatives = split(condition, ["OR"])
    is_required = is_required and len(alternatives) == 1
    for alternative in alternatives:
        for term in _terms(alternative):
            if len(term) == 1 and term[0].kind == "group" and not term[0].is_query:
                _note_comparisons(term[0].nodes, uses, is_required=is_required)
            else:
                _note_comparison(term, uses, is_required)


def _terms(conjunction: list[Node]) -> Iterator[list[Node]]:
    """Split at each AND but that of a BETWEEN."""
    parts = iter(split(conjunction, ["AND"]))
    for part in parts:
        is_between = any(node.keyword == "BETWEEN" for node in part)
        yield [*part, *next(parts, ())] if is_between else part


def _note_comparison(term: list[Node], uses: list[Use], is_required: bool) -> None:
    operators = (*_EQUALITIES, *_RANGES, *_OTHER_COMPARISONS)
    place = next((place for place, node in enumerate(term[:-1]) if node.keyword in operators), 0)
    if not place:
        return
    left, operator, right = term[:place], term[place], term[place + 1 :]
    for side, value in ((left, right), (right, left)):
        is_call = len(side) == 2 and side[0].kind == "word" and side[1].kind == "group"
        if own := _column(side[1].nodes if is_call else side, uses):
            use, column = own
            other = _column(value, uses)
            function = side[0].name if is_call else ""
            use.comparisons.append(
                Comparison(column, function, operator, value, other[0] if other else None, is_required)
            )


def _note_order(order: list[Node], outputs: list[list[Node]], uses: list[Use]) -> None:
    found = []
    for term in split(order, [","]):
        expression = split(term, _DIRECTIONS)[0]
        position = int(expression[0].text) if expression and expression[0].text.isdecimal() else 0
        if 0 < position <= len(outputs):
            expression = split(outputs[position - 1], ["AS"])[0]
        if not (own := _column(expression, uses)):
            return
        found.append((*own, any(node.keyword == "DESC" for node in term)))
    if len({use for use, _, _ in found}) == 1:
        found[0][0].order = [(column, descends) for _, column, descends in found]


def _column(expression: list[Node], uses: list[Use]) -> tuple[Use, Column] | None:
    """Return the column that an expression is, such as `"t"."email"::text`, or None."""
    while len(expression) == 1 and expression[0].kind == "group" and not expression[0].is_query:
        expression = expression[0].nodes
    parts = split(split(expression, ["::"])[0], ["."])
    if any(len(part) != 1 for part in parts):
        return None
    *qualifiers, name = (part[0].name for part in parts)
    for use in uses:
        if name in use.columns and qualifiers[-1:] in ([], [use.alias]):
            return use, use.columns[name]
    return None
