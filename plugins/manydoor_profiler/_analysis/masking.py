"""Hides the strings that Python code gives to names like those of secrets. The redactor knows fewer."""

import ast
import re
from collections.abc import Iterator, Sequence

from manydoor import REDACTED
from manydoor_profiler._analysis.shared_state import Definition

#: For a constant, a module's variable or a class's attribute, whose string seldom explains a bug.
_MAY_BE_SECRET = (
    r"(?i)key|salt|pepper|pass|pw$|auth(?!ors?\b|or_)|signature|secret|token|credential"
    r"|private|dsn|webhook"
)
#: For a local variable, an argument or an item, where `key` and `author` are everyday words.
_IS_SECRET = r"(?i)(?:salt|pepper|password|passwd|secret|token|(?:api|secret|private|signing|access)_?key)s?$"
#: These name code, as `AUTHENTICATION_BACKENDS` does.
_HARMLESS = r"(?i)_(?:classes|backends|validators|hashers|model|type)$"
_STRING = re.compile(r"""(?s)('''|\"\"\")(?:\\.|[^\\])*?\1|(['"])(?:\\.|[^\\\n])*?\2""")


def masked(source: Sequence[str], module: ast.Module) -> list[str]:
    """Return a module's lines with such strings replaced. No line moves."""
    lines = [line.encode() for line in source]  # A node's columns count bytes.
    # From the end, so that no replacement shifts another.
    for name, value in sorted(_secrets(module), key=lambda found: _start(found[1]), reverse=True):
        first, last = value.lineno - 1, (value.end_lineno or 0) - 1
        code = b"\n".join(lines[first : last + 1])
        start, end = value.col_offset, len(code) - len(lines[last]) + (value.end_col_offset or 0)
        hidden = _without_strings(code[start:end].decode(errors="replace"), name)
        lines[first : last + 1] = (code[:start] + hidden.encode() + code[end:]).split(b"\n")
    return [line.decode(errors="replace") for line in lines]


def _secrets(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Yield each value that may hold a secret, with its name. None lies inside another."""
    waiting: list[tuple[ast.AST, bool]] = [(module, False)]
    while waiting:
        node, is_in_function = waiting.pop()
        secrets = {}
        for name, value in _named_values(node):
            is_constant = isinstance(node, ast.Assign | ast.AnnAssign) and (
                name.isupper() or not is_in_function
            )
            # What a function computes, as in `token = headers["X-Token"]`, is not in its source.
            is_spelt_out = isinstance(value, ast.Constant) or not is_in_function
            may_be_secret = is_constant and re.search(_MAY_BE_SECRET, name) and not re.search(_HARMLESS, name)
            if may_be_secret or (is_spelt_out and re.search(_IS_SECRET, name)):
                secrets[value] = name
        yield from ((name, value) for value, name in secrets.items())
        is_in_function = is_in_function or isinstance(node, Definition)
        waiting += [(child, is_in_function) for child in ast.iter_child_nodes(node) if child not in secrets]


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield the values that a node assigns, passes by keyword or holds under a key, each with its name."""
    match node:
        case ast.Assign(targets, value):
            yield from ((_name_of(target), value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield _name_of(target), value
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            yield from zip(map(_name_of, keys), values, strict=True)


def _name_of(node: ast.expr | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, key):
            return _name_of(key)
    return ""


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _without_strings(code: str, name: str) -> str:
    def replaced(string: re.Match[str]) -> str:
        # As in `TOKEN = os.environ["TOKEN"]`.
        if string[0].strip("'\"").lower() in ("", name.lower()):
            return string[0]
        return f'"{REDACTED}"' + "\n" * string[0].count("\n")

    return _STRING.sub(replaced, code)
