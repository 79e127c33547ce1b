"""Which index would serve a statement's use of a table."""

import re
from collections.abc import Iterator

from .databases import Database
from .session import Index, Session
from .usage import Comparison, Use

_MAX_INDEX_NAME = 63
# MySQL indexes only the start of a TEXT column, and this length fits its oldest row formats.
_MYSQL_PREFIX = 191
_CASE_FUNCTIONS = ("lower", "upper")


def index_advice(use: Use, database: Database, session: Session) -> dict[str, str]:
    """Return the index that would serve, or else the reason why there is none to add."""
    equal, ordered = _wanted_terms(use, session)
    if not equal and not ordered:
        return {"advice": _why_no_index(use)}
    for index in session.indexes(use.table):
        if _serves(index, equal, ordered):
            partial = f", but only where {index.where}" if index.where else ""
            reason = "The planner expects to read much of the table, or its statistics are old."
            return {"advice": f"The index {index.name} has these columns already{partial}. {reason}"}
    terms = [*equal, *ordered]
    name = "_".join([use.table.name, *(word for term in terms for word in _words(term)), "idx"])
    name = re.sub(r"\W", "_", name)[-_MAX_INDEX_NAME:].lstrip("0123456789")
    spelt = ", ".join(_spelt(term, use, session) for term in terms)
    advice = {"index": f"CREATE INDEX {name} ON {use.table.sql_name} ({spelt})"}
    model = database.models.get(use.table.name)
    if model and all(term in model.fields for term in terms):
        advice["declare"] = database.index_declaration(model, name, terms)
    return advice


def has_unserved_filter(use: Use, session: Session) -> bool:
    """Whether no index has all the columns that a table is filtered by, and no key picks its rows."""
    equal, ranges = _filter_terms(use, session)
    if use.table.is_view or not (equal or ranges):
        return False
    joined = _join_terms(use)
    return not any(
        _serves(index, equal, ranges[:1]) or (index.is_unique and _serves(index, [*equal, *joined], []))
        for index in session.indexes(use.table)
    )


def _filter_terms(use: Use, session: Session) -> tuple[list[str], list[str]]:
    """Return what every row must have equal to a value, and what in a range."""
    functions = ("",) if session.vendor == "mysql" else ("", *_CASE_FUNCTIONS)
    filters = [
        found
        for found in use.comparisons
        if found.is_required and found.function in functions and not found.other
    ]
    equal = list(dict.fromkeys(_term(found) for found in filters if found.is_equality))
    return equal, [_term(found) for found in filters if found.is_range and _term(found) not in equal]


def _join_terms(use: Use) -> list[str]:
    """Return the columns by which a few rows of another table pick this one's."""
    joins = [found for found in use.comparisons if found.is_required and found.is_equality]
    return list(dict.fromkeys(_term(join) for join in joins if not join.function and _narrows(join, use)))


def _wanted_terms(use: Use, session: Session) -> tuple[list[str], list[str]]:
    """Return an index's leading terms, which may come in any order, and those that must follow in order."""
    equal, ranges = _filter_terms(use, session)
    equal = equal or _join_terms(use)
    has_one_direction = len({descends for _, descends in use.order}) == 1
    order = [
        f"{column.name} DESC" if descends and not has_one_direction else column.name
        for column, descends in use.order
        if column.name not in equal
    ]
    if ranges and ranges[:1] != order[:1]:
        return equal, [term for term in ranges[:1] if term not in equal]
    # To read a whole table in the order of an index is no quicker than to sort it.
    return equal, order if equal or ranges or use.has_limit else []


def _narrows(join: Comparison, use: Use) -> bool:
    """Whether the other side of a join gives few rows: it is filtered, or it is an outer query's row."""
    other = join.other
    if other is None or other is use:
        return False
    return other not in use.neighbours or any(not found.other for found in other.comparisons)


def _term(comparison: Comparison) -> str:
    name = comparison.column.name
    return f"{comparison.function}({name})" if comparison.function else name


def _words(term: str) -> tuple[str, ...]:
    """Return what is the same in `upper(email)`, `UPPER("email") DESC` and `upper(email::text)`."""
    return tuple(re.findall(r"\w+", re.sub(r"::[\w ]+| desc$", "", term.lower())))


def _serves(index: Index, equal: list[str], ordered: list[str]) -> bool:
    has = list(map(_words, index.columns))
    leading, following = set(map(_words, equal)), list(map(_words, ordered))
    if index.is_unique and leading.issuperset(has):
        return True
    return set(has[: len(leading)]) == leading and has[len(leading) :][: len(following)] == following


def _spelt(term: str, use: Use, session: Session) -> str:
    if call := re.fullmatch(r"(lower|upper)\((.+)\)", term):
        return f"{call[1]}({session.quote(call[2])})"
    name = term.removesuffix(" DESC")
    needs_prefix = session.vendor == "mysql" and use.columns[name.lower()].type.endswith(("text", "blob"))
    prefix = f"({_MYSQL_PREFIX})" if needs_prefix else ""
    return session.quote(name) + prefix + term.removeprefix(name)


def _why_no_index(use: Use) -> str:
    reasons = list(dict.fromkeys(_obstacles(use)))
    return " ".join(reasons) or "No condition on a column of this table was found that an index could serve."


def _obstacles(use: Use) -> Iterator[str]:
    for found in use.comparisons:
        name = found.column.name
        if found.operator.keyword in ("LIKE", "ILIKE"):
            yield f"A LIKE on {name} needs a trigram or full-text index, unless it has a fixed start."
        elif found.function:
            yield f"{found.function}() hides {name} from a plain index. Compare the column itself."
        elif not found.is_required:
            yield f"{name} is compared under an OR, where each side needs an index of its own."
