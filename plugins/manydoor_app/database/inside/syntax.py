"""Splits SQL into tokens and parenthesised groups.

This serves plans and advice. Nothing that keeps a statement from writing depends on it.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from .errors import Refusal

_PLAIN_STRING = r"'(?:[^']|'')*+'"
_BACKSLASH_STRING = r"'(?:[^'\\]|\\.|'')*+'"
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_DOUBLE_QUOTED = r'"(?:[^"]|"")*+"'
_BACKTICKED = r"`(?:[^`]|``)*+`"
# For each engine: its comments, strings and quoted names.
_QUOTING = {
    "sqlite": (_COMMENT, _PLAIN_STRING, rf"{_DOUBLE_QUOTED}|{_BACKTICKED}|\[[^]]*+\]"),
    "postgresql": (
        _COMMENT,
        rf"[eE]{_BACKSLASH_STRING}|{_PLAIN_STRING}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
        _DOUBLE_QUOTED,
    ),
    "mysql": (r"(?:[#]|--\s)[^\n]*|/\*.*?\*/", rf'{_BACKSLASH_STRING}|"(?:[^"\\]|\\.|"")*+"', _BACKTICKED),
}
_TOKEN = r"""(?sx) (?P<space> \s+ | {} ) | (?P<string> {} ) | (?P<name> {} )
  | (?P<placeholder> \?(?!&|\|[^|]) | %s\b | %\(\w+\)s | \$\d+ | (?<=[\s(,=<>]):[^\W\d]\w* )
  | (?P<number> \d[\w.]* ) | (?P<word> \w[\w$]* ) | (?P<symbol> \.\.\. | :: | ->>? | [<>!]= | <> | %% | . )"""


@dataclass(eq=False)
class Node:
    """A token, or a group in parentheses."""

    kind: str
    """`string`, `name` (a quoted one), `placeholder`, `number`, `word`, `symbol` or `group`."""
    text: str = ""
    space: str = ""
    """What stands between it and the token before."""
    nodes: list["Node"] = field(default_factory=list)
    """What a group holds."""

    @property
    def keyword(self) -> str:
        """A bare word in capitals, or a symbol. It is empty for any other kind."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str:
        """A word or a quoted name, bare and in small letters. It is empty for any other kind."""
        if self.kind == "name":
            return self.text[1:-1].lower()
        return self.text.lower() if self.kind == "word" else ""

    @property
    def is_query(self) -> bool:
        """Whether it is a subquery in its parentheses."""
        return bool(self.nodes) and self.nodes[0].keyword in ("SELECT", "WITH")


def tokens(sql: str, vendor: str) -> list[Node]:
    """Return a statement's tokens, without the semicolons and comments that follow it."""
    pattern = _TOKEN.format(*_QUOTING[vendor])
    found, space = [], ""
    for match in re.finditer(pattern, sql):
        if match.lastgroup == "space":
            space += match[0]
        else:
            found.append(Node(match.lastgroup or "", match[0], space))
            space = ""
    while found and found[-1].keyword == ";":
        found.pop()
    return found


def parse(sql: str, vendor: str) -> list[Node]:
    """Return a statement's tokens, with each pair of parentheses as one group.

    Raises:
        Refusal: The parentheses do not match.
    """
    open_groups = [Node("group")]
    for token in tokens(sql, vendor):
        if token.keyword == "(":
            group = Node("group", space=token.space)
            open_groups[-1].nodes.append(group)
            open_groups.append(group)
        elif token.keyword != ")":
            open_groups[-1].nodes.append(token)
        elif len(open_groups) > 1:
            open_groups.pop()
        else:
            raise Refusal("The statement closes a parenthesis that it did not open.")
    if len(open_groups) > 1:
        raise Refusal("The statement leaves a parenthesis open.")
    return open_groups[0].nodes


def render(nodes: list[Node]) -> str:
    """Return the SQL of some nodes."""
    return "".join(
        node.space + (f"({render(node.nodes)})" if node.kind == "group" else node.text) for node in nodes
    )


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Yield each node, and then what it holds."""
    for node in nodes:
        yield node
        yield from walk(node.nodes)


def split(nodes: list[Node], separators: Container[str]) -> list[list[Node]]:
    """Split nodes at some keywords, which are dropped. Groups stay whole."""
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if node.keyword in separators:
            parts.append([])
        else:
            parts[-1].append(node)
    return parts


_CLAUSES = "SELECT UPDATE DELETE SET FROM WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR RETURNING"


def clauses(nodes: list[Node]) -> dict[str, list[Node]]:
    """Return the clauses of one statement by their first keyword, in order. Each keeps that keyword."""
    unseen = set(_CLAUSES.split())
    clause: list[Node] = []
    found = {"": clause}
    previous = ""
    for node in nodes:
        # As in `IS DISTINCT FROM`, `FOR UPDATE`, `WITHIN GROUP` and a column called `t.offset`.
        if node.keyword in unseen and previous not in ("DISTINCT", "FOR", "KEY", "WITHIN", "."):
            unseen.remove(node.keyword)
            clause = found[node.keyword] = []
        clause.append(node)
        previous = node.keyword
    return found


def selects(nodes: list[Node]) -> Iterator[list[Node]]:
    """Yield each SELECT of a statement, outermost first: its subqueries, and the sides of a UNION."""
    for query in (nodes, *(node.nodes for node in walk(nodes) if node.is_query)):
        yield from split(query, ("UNION", "INTERSECT", "EXCEPT"))
