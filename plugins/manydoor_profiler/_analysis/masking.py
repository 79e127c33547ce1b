"""Hides the strings that source gives to names like those of secrets. The redactor knows fewer names."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from manydoor import REDACTED
from manydoor_profiler._analysis.shared_state import Definition, defaults_of
from manydoor_profiler._analysis.syntax import last_name
from manydoor_profiler._parsing import parse

#: For a constant, a module's variable or a class's attribute, whose string seldom explains a bug.
_SECRET_SETTING = (
    r"(?i)key|salt|pepper|pass|pw$|auth(?!ors?\b|or_)|signature|secret|token|credential|private|dsn|webhook"
)
#: For a local variable, an argument or an item, where `key` and `author` are everyday words.
_SECRET_VARIABLE = (
    r"(?i)(?:salt|pepper|password|passwd|secret|token|(?:api|secret|private|signing|access)_?key)s?$"
)
#: These name code, as `AUTHENTICATION_BACKENDS` does.
_HARMLESS = r"(?i)_(?:classes|backends|validators|hashers|model|type)$"
#: What precedes the name of an environment variable, and how far back to look for that.
_LOOKUP = r"\b(?:environ\[|(?:environ\.get|getenv|env)\()\s*$"
_LOOKUP_REACH = 60
_VARIABLE = r"[A-Z]+(?:_[A-Z\d]+)*"
_STRING = re.compile(r"""(?s)('''|\"\"\")(?:\\.|[^\\])*?\1|(['"])(?:\\.|[^\\\n])*?\2""")
_ASSIGNED_STRING = re.compile(r"""\b(\w+)['"]?\s*[=:]\s*("[^"{]*"|'[^'{]*')""")


@lru_cache(256)  # Each failure, and each profile of a page, asks for the same files.
def masked(name: str, source: str) -> list[str]:
    """Return the lines of a module or a template, which its file's name tells apart, without such strings."""
    # Not `splitlines`, which also splits at a form feed, where Python counts no line.
    lines = source.split("\n")
    return masked_python(lines) if name.endswith(".py") else masked_template(lines)


def masked_template(source: Sequence[str]) -> list[str]:
    """Return a template's lines with such strings replaced, as in a script's `MAPS_KEY = "..."`."""

    def replaced(found: re.Match[str]) -> str:
        name, string = found.groups()
        if not _is_secret(name, is_setting=name.isupper()):
            return found[0]
        return found[0].removesuffix(string) + _without_strings(string, name)

    return [_ASSIGNED_STRING.sub(replaced, line) for line in source]


def masked_python(source: Sequence[str]) -> list[str]:
    """Return a module's lines with such strings replaced. No line moves."""
    module = parse("\n".join(source))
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
    hidden: set[ast.AST] = set()
    while waiting:
        node, is_in_function = waiting.pop()
        secrets: dict[ast.expr, str] = {}
        for name, value in _named_values(node):
            is_declared = isinstance(node, ast.Assign | ast.AnnAssign) and not is_in_function
            if _is_secret(name, is_setting=name.isupper() or is_declared):
                secrets |= dict.fromkeys(_literals_of(value) if is_in_function else [value], name)
        hidden |= secrets.keys()
        yield from ((name, value) for value, name in secrets.items())
        is_in_function = is_in_function or isinstance(node, Definition)
        waiting += [(child, is_in_function) for child in ast.iter_child_nodes(node) if child not in hidden]


def _is_secret(name: str, *, is_setting: bool) -> bool:
    if is_setting and re.search(_SECRET_SETTING, name) and not re.search(_HARMLESS, name):
        return True
    return bool(re.search(_SECRET_VARIABLE, name))


def _literals_of(value: ast.expr) -> list[ast.expr]:
    """Return the parts of a value that it may come to equal. `headers["X-Token"]` has none."""
    match value:
        case ast.Constant() | ast.JoinedStr() | ast.BinOp() | ast.List() | ast.Tuple():
            return [value]
        case ast.BoolOp(_, parts):
            return [literal for part in parts for literal in _literals_of(part)]
        case ast.Call(function, arguments, keywords) if last_name(function) in ("get", "getenv", "env"):
            return [*arguments[1:], *(keyword.value for keyword in keywords)]
    return []


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each value that a node assigns, passes, has as a default or holds under a key, with its name."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(map(_name_of, targets), values, strict=False)
        case ast.Assign(targets, value):
            yield from ((_name_of(target), value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.AugAssign(target, _, value):
            yield _name_of(target), value
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            yield from zip(map(_name_of, keys), values, strict=True)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield from defaults_of(node).items()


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
        text = string[0].strip("'\"")
        is_looked_up = re.search(_LOOKUP, code[max(0, string.start() - _LOOKUP_REACH) : string.start()])
        if text.lower() in ("", name.lower()) or (is_looked_up and re.fullmatch(_VARIABLE, text)):
            return string[0]
        return f'"{REDACTED}"' + "\n" * string[0].count("\n")

    return _STRING.sub(replaced, code)
