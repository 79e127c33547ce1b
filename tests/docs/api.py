"""`python -m tests.docs.api` rewrites docs/api.md from the docstrings of the core's public modules.

Every name that a public module lists is shown. A member of a class is left out if its name starts with an
underscore, if it has no docstring, if its docstring starts with "Not for authors", or if its signature names
a class that no public module lists. The fields of a named tuple are always shown, since they are its
signature, and so is a constructor whose arguments are documented.
"""

import ast
import copy
import re
import textwrap

from tests.docs.definitions import PUBLIC_MODULES, definitions_in, exports_of, find, public_nodes, tree_of
from tests.docs.pages import ROOT

OPENING = """# Python API

Generated from the docstrings by `python -m tests.docs.api`. Whatever else is in the package
`manydoor` is private. The [glossary](glossary.md) explains the terms, and the [reference](reference.md) has
the commands and the config."""
INTERNAL = "Not for authors"
WIDTH = 100
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# These change how a function is called.
SHOWN_DECORATORS = ("classmethod", "staticmethod", "contextmanager", "asynccontextmanager")
SECTION = re.compile(r"(Args|Attributes|Returns|Yields|Raises):\n(.*)", re.DOTALL)
NAMED_ENTRY = re.compile(r"^([\w.*]+): ")


def markdown(docstring):
    """Turn a Google-style docstring into Markdown: sections become lists, and indented blocks code."""
    paragraphs = []
    # A blank line ends a paragraph, unless it lies inside an indented block.
    for paragraph in re.split(r"\n\n(?! )", docstring):
        text, _, code = paragraph.partition("\n\n")
        if section := SECTION.fullmatch(text):
            entries = re.split(r"\n(?! )", textwrap.dedent(section[2]))
            items = ["- " + NAMED_ENTRY.sub(r"`\1`: ", " ".join(entry.split())) for entry in entries]
            paragraphs += [f"{section[1]}:", "\n".join(items)]
        elif text:
            paragraphs.append(text)
        if code:
            paragraphs.append(fenced(textwrap.dedent(code)))
    return paragraphs


def fenced(code):
    return f"```python\n{code}\n```"


class Readable(ast.NodeTransformer):
    """Unquotes a hint and spells out its private aliases. It notes the private classes that it meets."""

    def __init__(self, module):
        self.module = module
        self.private_classes = []

    def visit_Subscript(self, node):
        return node if ast.unparse(node.value) == "Literal" else self.generic_visit(node)

    def visit_Constant(self, node):
        return self.visit(ast.parse(node.value, mode="eval").body) if isinstance(node.value, str) else node

    def visit_Name(self, node):
        definition = find(self.module, node.id)
        if definition is None or definition.node in public_nodes():
            return node
        if isinstance(definition.node, ast.ClassDef):
            self.private_classes.append(node.id)
            return node
        if not isinstance(definition.node, ast.Assign) or isinstance(definition.node.value, ast.Call):
            return node  # A function, or a type variable.
        alias = Readable(definition.module)
        spelled_out = alias.visit(copy.deepcopy(definition.node.value))
        self.private_classes += alias.private_classes
        return spelled_out

    def hint(self, node):
        return node and self.visit(copy.deepcopy(node))


def signature(function, readable, name):
    """A function's signature under `name`, on one line if it fits, and without `self` or `cls`."""
    arguments = copy.deepcopy(function.args)
    for positional in (arguments.posonlyargs, arguments.args):
        positional[:] = [argument for argument in positional if argument.arg not in ("self", "cls")]
    for argument in [node for node in ast.walk(arguments) if isinstance(node, ast.arg)]:
        argument.annotation = readable.hint(argument.annotation)
    parameters = [
        re.sub(r"^(\w+: [^=]+)=", r"\1 = ", text) for text in split_at_commas(ast.unparse(arguments))
    ]
    opening = f"async {name}(" if isinstance(function, ast.AsyncFunctionDef) else f"{name}("
    closing = ")" if function.name == "__init__" else f") -> {ast.unparse(readable.hint(function.returns))}"
    lines = [opening + ", ".join(parameters) + closing]
    if len(lines[0]) > WIDTH:
        lines = [opening, *(f"    {parameter}," for parameter in parameters), closing]
    shown = [f"@{decorator}" for decorator in decorators(function) if decorator in SHOWN_DECORATORS]
    return "\n".join(shown + lines)


def split_at_commas(text):
    """Split at the commas that are in no brackets."""
    parts = []
    for piece in filter(None, text.split(", ")):
        if parts and sum(map(parts[-1].count, "([{")) > sum(map(parts[-1].count, ")]}")):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return parts


def decorators(function):
    return [ast.unparse(decorator).rpartition(".")[2] for decorator in function.decorator_list]


def is_shown(member):
    is_named_public = not member.name.startswith("_") or member.name == "__call__"
    return is_named_public and member.docstring and not member.docstring.startswith(INTERNAL)


def is_property(member):
    return isinstance(member.node, FUNCTIONS) and any("property" in name for name in decorators(member.node))


def bullet(name, hint, default, docstring):
    code = name
    if hint:
        code += f": {ast.unparse(hint)}"
    if default:
        code += f" = {ast.unparse(default)}"
    return f"- `{code}`. {' '.join(docstring.split())}".removesuffix(". ")


def fields(members):
    """List the fields of a named tuple."""
    for member in members:
        if isinstance(member.node, ast.AnnAssign):
            hint = Readable(member.module).hint(member.node.annotation)
            yield bullet(member.name, hint, member.node.value, member.docstring)


def attributes(members, constructor):
    """List the documented attributes and properties."""
    candidates = [
        member for member in members if not isinstance(member.node, FUNCTIONS) or is_property(member)
    ]
    parameters = {}
    if constructor:
        parameters = {
            node.arg: node.annotation for node in ast.walk(constructor.node.args) if isinstance(node, ast.arg)
        }
        assigned = [
            item._replace(name=item.name.removeprefix("self."))
            for item in definitions_in(constructor.module, constructor.node.body)
            if item.name.startswith("self.")
        ]
        candidates = assigned + candidates
    for member in filter(is_shown, candidates):
        readable = Readable(member.module)
        hint = None
        match member.node:
            case ast.FunctionDef(returns=declared) | ast.AnnAssign(annotation=declared):
                hint = readable.hint(declared)
            case ast.Assign(value=ast.Name(id=parameter)):
                hint = readable.hint(parameters.get(parameter))
            case ast.Assign(value=ast.Call(func=maker)):
                readable.hint(maker)  # Only to learn whether it makes an instance of a private class.
        if not readable.private_classes:
            yield bullet(member.name, hint, None, member.docstring)


def methods(owner, members):
    functions = [
        member for member in members if isinstance(member.node, FUNCTIONS) and not is_property(member)
    ]
    for method in filter(is_shown, functions):
        overloads = [
            other for other in functions if other.name == method.name and "overload" in decorators(other.node)
        ]
        readable = Readable(method.module)
        forms = [signature(form.node, readable, f"{owner}.{method.name}") for form in overloads or [method]]
        if not readable.private_classes:
            yield fenced("\n".join(forms))
            yield from markdown(method.docstring)


def describe_class(definition):
    members = list(definitions_in(definition.module, definition.node.body))
    constructor = next((member for member in members if member.name == "__init__"), None)
    bases = [ast.unparse(base) for base in definition.node.bases]
    heading = [f"class {definition.name}({', '.join(bases)})"] if bases else []
    if constructor and not constructor.docstring.startswith(INTERNAL):
        readable = Readable(definition.module)
        call = signature(constructor.node, readable, definition.name)
        if "Args:" in definition.docstring or not readable.private_classes:
            heading.append(call)
    yield fenced("\n".join(heading) or f"class {definition.name}")
    yield from markdown(definition.docstring)
    if "NamedTuple" in bases:
        functions = [member for member in members if isinstance(member.node, FUNCTIONS)]
        bullets = [*fields(members), *attributes(functions, None)]
    else:
        bullets = list(attributes(members, constructor))
    if bullets:
        yield from ["Attributes:", "\n".join(bullets)]
    yield from methods(definition.name, members)


def describe(definition):
    node, name = definition.node, definition.name
    readable = Readable(definition.module)
    if isinstance(node, ast.ClassDef):
        yield from describe_class(definition)
        return
    if isinstance(node, FUNCTIONS):
        yield fenced(signature(node, readable, name))
    elif isinstance(node, ast.AnnAssign):
        yield fenced(f"{name}: {ast.unparse(readable.hint(node.annotation))}")
    else:
        yield fenced(ast.unparse(node))
    yield from markdown(definition.docstring)


def page():
    contents = ["| Module | Purpose |", "|---|---|"]
    paragraphs = []
    for module in PUBLIC_MODULES:
        docstring = ast.get_docstring(tree_of(module))
        contents.append(f"| [`{module}`](#{module.replace('.', '')}) | {docstring.splitlines()[0]} |")
        paragraphs += [f"## {module}", *markdown(docstring)]
        for group, definition in exports_of(module):
            if group:
                paragraphs.append(f"### {group}")
            paragraphs += [f"#### `{definition.name}`", *describe(definition)]
    return "\n\n".join([OPENING, "\n".join(contents), *paragraphs]) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/api.md").write_text(page(), encoding="utf-8")
