"""A statement's plan, its full scans and sorts of large tables, and the index that would serve."""

import re
from collections.abc import Iterator
from typing import Any

from .databases import Database
from .recorded import restore
from .session import Index, Sample, Session, Step
from .syntax import Node, walk
from .usage import Comparison, Use, uses_of

#: With fewer rows, a scan or a sort costs about as little as an index.
LARGE_ROWS = 1000
_MAX_INDEX_NAME = 63
# MySQL indexes only the start of a TEXT column, and this length fits its oldest row formats.
_MYSQL_PREFIX = 191
_CASE_FUNCTIONS = ("lower", "upper")
_PLACEHOLDER_NOTES = {
    "postgresql": "This is the generic plan, for any values. A LIMIT with no value is taken to be 20.",
    "mysql": "This engine plans with values, so each placeholder was given one from its column.",
}


def explain(database: Database, session: Session, sql: str) -> dict[str, Any]:
    """Return a statement's `plan`, `findings` and `notes`.

    Raises:
        Refusal: The database cannot plan it.
    """
    statement, notes = restore(sql, session)
    uses = uses_of(statement, session)
    has_placeholders = any(node.kind == "placeholder" for node in walk(statement))
    if has_placeholders and session.vendor in _PLACEHOLDER_NOTES:
        notes.append(_PLACEHOLDER_NOTES[session.vendor])
    steps = session.plan(statement, _samples(uses, session) if session.vendor == "mysql" else {})
    findings = []
    for use in uses:
        if (finding := _finding(use, steps, database, session)) and finding not in findings:
            findings.append(finding)
    explained = {step for use in uses for step in steps if _reads(step, use)}
    if hidden := [step.alias for step in steps if step.is_scan and step not in explained]:
        notes.append(f"Scans of subqueries, views or partitions are not judged: {', '.join(hidden[:10])}.")
    elif not findings:
        notes.insert(0, f"No table of {LARGE_ROWS:,} rows or more is scanned in full or sorted.")
    return {"plan": [step.text for step in steps], "findings": findings, "notes": notes}


def _samples(uses: list[Use], session: Session) -> dict[Node, Sample]:
    """Choose values that match few rows, as a query that is worth an index does."""
    samples = {}
    for use in uses:
        if use.table.is_view:
            continue
        indexed = {index.columns[0] for index in session.indexes(use.table)}
        by_column: dict[str, Sample] = {}
        for comparison in use.comparisons:
            name, operator = comparison.column.name, comparison.operator
            placeholders = [node for node in walk(comparison.value) if node.kind == "placeholder"]
            if not placeholders or any(node.is_query for node in comparison.value):
                continue
            order = ""
            if comparison.is_range and name in indexed:
                order = "ASC" if operator.keyword.startswith("<") else "DESC"
            if operator.keyword in ("<", ">"):
                operator.text += "="  # Both ends of a range get the same value.
            sample = by_column.setdefault(name, Sample(use.table, name, order))
            samples.update(dict.fromkeys(placeholders, sample))
    return samples


def _reads(step: Step, use: Use) -> bool:
    # PostgreSQL numbers the later mentions of a table that has no alias.
    alias = step.alias.lower()
    return alias == use.alias or (step.table.lower() == use.alias and alias.startswith(f"{use.alias}_"))


def _finding(use: Use, steps: list[Step], database: Database, session: Session) -> dict[str, Any] | None:
    is_scanned = any(step.is_scan and _reads(step, use) for step in steps)
    has_large_sort = any(step.is_sort and (step.rows is None or step.rows >= LARGE_ROWS) for step in steps)
    # A sort that is by no table's columns alone is put down to the first table.
    owns_sort = use.order or (use is use.neighbours[0] and not any(other.order for other in use.neighbours))
    is_sorted = has_large_sort and owns_sort
    size = session.size(use.table) if is_scanned or is_sorted else None
    if size is None or size.rows < LARGE_ROWS:
        return None
    if use.has_limit and not use.comparisons and not any(step.is_sort for step in steps):
        problem = "A scan, which can stop at the LIMIT"
    elif is_scanned:
        problem = "A full scan and a sort" if is_sorted else "A full scan"
    else:
        problem = "A sort"
    finding = {"table": use.table.name, "problem": f"{problem}. The table has {size}."}
    finding.update(_advice(use, database, session))
    if model := database.models.get(use.table.name):
        finding.update(model.summary())
    return finding


def _advice(use: Use, database: Database, session: Session) -> dict[str, str]:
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


def _wanted_terms(use: Use, session: Session) -> tuple[list[str], list[str]]:
    """Return an index's leading terms, which may come in any order, and those that must follow in order."""
    functions = ("",) if session.vendor == "mysql" else ("", *_CASE_FUNCTIONS)
    usable = [found for found in use.comparisons if found.is_required and found.function in functions]
    filters = [found for found in usable if not found.other]
    equal = [_term(found) for found in filters if found.is_equality]
    ranges = [_term(found) for found in filters if found.is_range]
    equal = equal or [_term(found) for found in usable if found.is_equality and _narrows(found, use)]
    equal = list(dict.fromkeys(equal))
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
