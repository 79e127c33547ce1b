"""Describes a Django QuerySet from its parts. Compiling it would run the app's fields, and may connect."""

from typing import Any

from manydoor_profiler._watching.inspecting import class_attribute, class_name, fields_of, is_a, lineage
from manydoor_profiler._watching.output import Output

_OPERATORS = {"exact": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


def add_queryset(out: Output, queryset: object) -> None:
    """Add a QuerySet's model, filter, order and slice, and its rows if it has fetched them."""
    fields = fields_of(queryset)
    rows = fields["_result_cache"]
    state = "not evaluated" if rows is None else f"{len(rows)} rows"
    out.add(f"<QuerySet of {class_name(fields['model'])}, {state}")
    _add_clauses(out, fields["_query"])
    if deferred := fields.get(
        "_deferred_filter"
    ):  # A related manager's filter waits here until it is needed.
        out.add(", for ")
        out.add_value("", deferred[-1])
    if rows:
        out.add(": ")
        out.add_value("", rows)
    out.add(">")


def add_condition(out: Output, node: Any, table: str | None = None) -> None:
    """Add a `Q`, or a node of a query's filter. The columns of `table` go without its name."""
    fields, bases = fields_of(node), lineage(type(node))
    if "django.Node" in bases:
        _add_group(out, fields, table)
    elif type(node) is tuple:
        out.add(f"{node[0]}=")
        _add_operand(out, _field_of_lookup(node[0]), node[1], table)
    elif "django.Lookup" in bases:
        lookup = str(class_attribute(type(node), "lookup_name"))
        _add_operand(out, "", fields["lhs"], table)
        out.add(f" {_OPERATORS.get(lookup, lookup)} ")
        _add_operand(out, _name_of(fields["lhs"]), fields["rhs"], table)
    elif "django.NothingNode" in bases:
        out.add("nothing matches")
    else:
        _add_operand(out, "", node, table)


def _add_clauses(out: Output, query: object) -> None:
    fields = fields_of(query)
    if fields.get("combinator"):
        out.add(f", the {fields['combinator']} of ")
        for index, part in enumerate(fields["combined_queries"]):
            out.add(" and " if index else "")
            _add_operand(out, "", part, None)
    elif fields_of(fields["where"])["children"]:
        out.add(", where ")
        add_condition(out, fields["where"], next(iter(fields["alias_map"]), None))
    else:
        out.add(", no filter")
    if fields.get("distinct"):
        out.add(", distinct")
    if fields.get("order_by"):
        out.add(", order by ")
        for index, key in enumerate(fields["order_by"]):
            out.add(", " if index else "")
            _add_operand(out, "", key, None)
    if fields.get("standard_ordering") is False:
        out.add(", reversed")
    low, high = fields.get("low_mark", 0), fields.get("high_mark")
    if low or high is not None:
        out.add(f", slice [{low}:{'' if high is None else high}]")


def _add_group(out: Output, fields: dict[str, Any], table: str | None) -> None:
    children = fields["children"]
    has_brackets = fields["negated"] or (fields["connector"] != "AND" and len(children) > 1) or not children
    out.add("NOT " if fields["negated"] else "")
    out.add("(" if has_brackets else "")
    for index, child in enumerate(children):
        out.add(f" {fields['connector']} " if index else "")
        if index and out.is_full:
            out.add("…")
            break
        add_condition(out, child, table)
    out.add(")" if has_brackets else "")


def _add_operand(out: Output, name: str, operand: Any, table: str | None) -> None:
    """Add a column, an expression, a subquery or a value, which is compared with the field `name`."""
    fields, bases = fields_of(operand), lineage(type(operand))
    if "django.Col" in bases:
        alias = fields["alias"]
        out.add(_name_of(operand) if alias in (table, None) else f"{alias}.{_name_of(operand)}")
    elif "django.Query" in bases:
        out.add(f"({class_name(fields['model'])}")
        _add_clauses(out, operand)
        out.add(")")
    elif "django.Value" in bases:
        out.add_value(name, fields["value"])
    elif "django.F" in bases:
        out.add(fields["name"])
    elif "django.CombinedExpression" in bases:
        _add_operand(out, name, fields["lhs"], table)
        out.add(f" {fields['connector']} ")
        _add_operand(out, name, fields["rhs"], table)
    elif "django.OrderBy" in bases:
        _add_operand(out, name, fields["expression"], table)
        out.add(" desc" if fields["descending"] else "")
    elif "django.BaseExpression" in bases:
        out.add(f"{fields.get('key_name') or class_name(type(operand))}(")
        arguments = fields.get("source_expressions") or [fields[key] for key in ("query",) if key in fields]
        for index, argument in enumerate(arguments):
            out.add(", " if index else "")
            _add_operand(out, name, argument, table)
        out.add(")" if arguments else "…)")
    else:
        out.add_value(name, operand)


def _name_of(expression: object) -> str:
    """Return the name of the field that an expression reads, or ""."""
    fields = fields_of(expression)
    if "target" in fields:
        return str(fields_of(fields["target"]).get("attname", ""))
    if is_a(fields.get("key_name"), str):
        return str(fields["key_name"])
    return _name_of(fields["source_expressions"][0]) if fields.get("source_expressions") else ""


def _field_of_lookup(lookup: str) -> str:
    """Return "token" for "owner__token__in"."""
    *path, last = lookup.split("__")
    is_operator = last in (*_OPERATORS, "in", "iexact") or last.endswith(("contains", "with"))
    return path[-1] if path and is_operator else last
