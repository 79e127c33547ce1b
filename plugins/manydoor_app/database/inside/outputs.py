"""Finds the columns that each column of a result is worked out from, by the statement's select lists."""

from collections.abc import Iterator

from .syntax import Node, clauses, selects, split

# These tell how many or how long, and nothing of the content.
_MEASURES = ("COUNT", "LENGTH", "CHAR_LENGTH", "CHARACTER_LENGTH", "OCTET_LENGTH")
_NULL_TESTS = (["IS", "NULL"], ["IS", "NOT", "NULL"])


def names_behind(statement: list[Node], columns: list[str], renamed: set[int]) -> list[set[str]]:
    """Return, for each column of a statement's result, the names whose content it may show.

    An expression in a subquery or beside a `*` has no known place. It counts for the column that has its
    alias, and for each place in `renamed`, which are those of the columns that no table has.
    """
    behind: list[set[str]] = [set() for _ in columns]
    outermost = split(statement, ("UNION", "INTERSECT", "EXCEPT"))
    for select in selects(statement):
        outputs = _outputs(select)
        if select in outermost and len(outputs) == len(columns):
            for names, output in zip(behind, outputs, strict=True):
                names.update(_shown_names(output))
            continue
        for output in filter(_is_expression, outputs):
            shown = set(_shown_names(output))
            for place, column in enumerate(columns):
                if place in renamed or column.lower() == output[-1].name:
                    behind[place] |= shown
    return behind


def _outputs(select: list[Node]) -> list[list[Node]]:
    nodes = clauses(select).get("SELECT", [])[1:]
    return split([node for node in nodes if node.keyword != "DISTINCT"], [","])


def _is_expression(output: list[Node]) -> bool:
    """Whether it is more than a column under its own name."""
    return any(len(part) > 1 or any(node.nodes for node in part) for part in split(output, ["."]))


def _shown_names(expression: list[Node]) -> Iterator[str]:
    keywords = [node.keyword for node in expression]
    for place, node in enumerate(expression):
        previous = keywords[place - 1] if place else ""
        is_null_test = any(keywords[place + 1 : place + 1 + len(test)] == test for test in _NULL_TESTS)
        if is_null_test or previous == "AS" or (node.nodes and previous in _MEASURES):
            continue
        if node.is_query:
            for output in _outputs(node.nodes):
                yield from _shown_names(output)
        elif node.name:
            yield node.name
        else:
            yield from _shown_names(node.nodes)
