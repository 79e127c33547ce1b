"""Describes a SQLAlchemy statement from its parts. Compiling it would run the app's types and mappers."""

from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from manydoor_profiler._watching.inspecting import class_name, fields_of, is_a, lineage
from manydoor_profiler._watching.output import Output

_OPERATORS = {
    "eq": "=",
    "ne": "!=",
    "gt": ">",
    "ge": ">=",
    "lt": "<",
    "le": "<=",
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "inv": "NOT",
}
_CONSTANTS = {"Null": "NULL", "True_": "true", "False_": "false"}
# The field, the words before its items, and those between them.
_CLAUSES = (
    ("_from_obj", " FROM ", ", "),
    ("_where_criteria", " WHERE ", " AND "),
    ("_group_by_clauses", " GROUP BY ", ", "),
    ("_having_criteria", " HAVING ", " AND "),
    ("_order_by_clauses", " ORDER BY ", ", "),
)


def add_statement(out: Output, statement: object) -> None:
    """Add a statement, a legacy `Query` or an expression, as something close to its SQL."""
    out.add(f"<{class_name(type(statement))}, not run: ")
    _add(out, statement)
    out.add(">")


def _add(out: Output, element: Any, name: str = "") -> None:
    """Add any element. A value in it is compared with the column `name`."""
    fields, bases = fields_of(element), lineage(type(element))
    kind = class_name(type(element))
    if out.is_full:
        out.add("…")
    elif "_raw_columns" in fields or "sqlalchemy.UpdateBase" in bases:
        _add_clauses(out, kind, fields)
    elif "sqlalchemy.BindParameter" in bases:
        _add_parameter(out, fields, name)
    elif "sqlalchemy.BinaryExpression" in bases:
        _add(out, fields["left"], _name_of(fields["right"]) or name)
        out.add(f" {_operator(fields['operator'])} ")
        _add(out, fields["right"], _name_of(fields["left"]) or name)
    elif "sqlalchemy.ColumnClause" in bases:
        table = _name_of(fields.get("table"))
        out.add(f"{table}.{_name_of(element)}" if table else _name_of(element))
    elif "sqlalchemy.QueryableAttribute" in bases:
        out.add(str(fields["key"]))
    elif "sqlalchemy.TextClause" in bases:
        out.add_text(fields["text"])
    elif "sqlalchemy.FunctionElement" in bases:
        out.add(_name_of(element) or kind)
        _add(out, fields.get("clause_expr"), name)
    elif "clauses" in fields:
        operator = _operator(fields.get("operator"))
        out.add("(" if operator == "OR" else "")
        _add_all(out, fields["clauses"], ", " if operator == "COMMA" else f" {operator} ", name)
        out.add(")" if operator == "OR" else "")
    elif "selects" in fields:
        _add_all(out, fields["selects"], f" {fields_of(fields['keyword']).get('_value_', 'UNION')} ")
    elif "onclause" in fields:
        _add(out, fields["left"])
        _add_join(out, fields["right"], fields["onclause"], fields["isouter"])
    elif "element" in fields or "_element" in fields:
        _add_wrapper(out, fields, "sqlalchemy.GroupedElement" in bases, name)
    else:
        out.add(_CONSTANTS.get(kind) or _name_of(element) or f"<{kind}>")


def _add_clauses(out: Output, kind: str, fields: dict[str, Any]) -> None:
    if "table" in fields:
        out.add(f"{kind.upper()} {_name_of(fields['table'])}")
    else:
        out.add("SELECT DISTINCT " if fields.get("_distinct") else "SELECT ")
        _add_all(out, fields["_raw_columns"], ", ")
    for field, keyword, separator in _CLAUSES:
        if elements := fields.get(field):
            out.add(keyword)
            _add_all(out, elements, separator)
        if field == "_from_obj":
            for target, condition, _, flags in fields.get("_setup_joins", ()):
                _add_join(out, target, condition, flags.get("isouter"))
    for field, keyword in (("_limit_clause", " LIMIT "), ("_offset_clause", " OFFSET ")):
        if fields.get(field) is not None:
            out.add(keyword)
            _add(out, fields[field])


def _add_join(out: Output, target: object, condition: object, is_outer: bool) -> None:
    out.add(" LEFT JOIN " if is_outer else " JOIN ")
    _add(out, target)
    if condition is not None:
        out.add(" ON ")
        _add(out, condition)


def _add_parameter(out: Output, fields: dict[str, Any], name: str) -> None:
    if fields.get("callable") is not None:
        out.add("<a value that is read when it runs>")
    elif fields.get("required"):
        out.add(f":{fields['key']}")
    else:
        out.add_value(name, fields["value"])


def _add_wrapper(out: Output, fields: dict[str, Any], has_brackets: bool, name: str) -> None:
    """Add a label, an alias, a subquery, a group, or an operator with one operand."""
    inner = fields.get("element", fields.get("_element"))
    has_brackets = has_brackets or "_raw_columns" in fields_of(inner)
    if fields.get("operator") is not None:
        out.add(f"{_operator(fields['operator'])} ")
    out.add("(" if has_brackets else "")
    _add(out, inner, name)
    out.add(")" if has_brackets else "")
    if fields.get("modifier") is not None:
        out.add(f" {_operator(fields['modifier'])}")


def _add_all(out: Output, elements: Iterable[object], separator: str, name: str = "") -> None:
    for index, element in enumerate(elements):
        out.add(separator if index else "")
        was_full = out.is_full
        _add(out, element, name)
        if was_full:
            break


def _operator(operator: Any) -> str:
    if not is_a(operator, (FunctionType, BuiltinFunctionType)):
        return str(fields_of(operator).get("opstring", "?"))
    name: str = operator.__name__
    return _OPERATORS.get(name) or name.removesuffix("_op").replace("_", " ").strip().upper()


def _name_of(element: object) -> str:
    """Return the name of a table, or of the column that an expression reads, or ""."""
    fields = fields_of(element)
    name: Any = fields.get("name")
    if is_a(name, str) and not str.startswith(name, "%("):  # That starts a name that is made up later.
        return str.__str__(name)
    return _name_of(fields["element"]) if "element" in fields else ""
