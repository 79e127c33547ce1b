"""A statement's plan, its full scans and sorts of large tables, and the index that would serve."""

from typing import Any

from .advice import has_unserved_filter, index_advice
from .databases import Database
from .recorded import restore
from .session import Sample, Session, Step
from .syntax import Node, walk
from .usage import Use, uses_of

#: With fewer rows, a scan or a sort costs about as little as an index.
LARGE_ROWS = 1000
_LIMITED_SCAN = "A scan that stops at the LIMIT, unless it counts rows or has a large OFFSET"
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
    problem = _problem(use, steps, session)
    size = session.size(use.table) if problem else None
    if size is None or size.rows < LARGE_ROWS:
        return None
    finding = {"table": use.table.name, "problem": f"{problem}. The table has {size}."}
    if problem != _LIMITED_SCAN:
        finding.update(index_advice(use, database, session))
    if model := database.models.get(use.table.name):
        finding.update(model.summary())
    return finding


def _problem(use: Use, steps: list[Step], session: Session) -> str | None:
    """Return what the plan does with a table that would be costly if the table is large."""
    sorts = [step for step in steps if step.is_sort]
    has_large_sort = any(step.rows is None or step.rows >= LARGE_ROWS for step in sorts)
    # A sort that is by no table's columns alone is put down to the first table.
    owns_sort = use.order or (use is use.neighbours[0] and not any(other.order for other in use.neighbours))
    is_sorted = has_large_sort and owns_sort
    if any(step.is_scan and _reads(step, use) for step in steps):
        is_filtered = any(not found.other for other in use.neighbours for found in other.comparisons)
        if use.has_limit and not is_filtered and not sorts:
            return _LIMITED_SCAN
        return "A full scan and a sort" if is_sorted else "A full scan"
    if has_unserved_filter(use, session):
        return "An index finds rows that are then filtered one by one, which is slow if it finds many"
    return "A sort" if is_sorted else None
