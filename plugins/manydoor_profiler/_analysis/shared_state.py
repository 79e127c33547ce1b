"""Finds the statements that change what outlives a call, and so can reach a later request or test."""

import ast

from manydoor_profiler._analysis.syntax import last_name

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_CHANGING_METHODS = frozenset(
    {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "discard", "clear"}
    | {"sort", "reverse"}
)
#: Frameworks offer these as globals, but each stands for the present request or its session.
_OF_ONE_REQUEST = frozenset({"g", "request", "session", "db", "current_user"})
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_CONTAINER_CLASSES = frozenset({"list", "dict", "set", "defaultdict", "Counter", "deque", "OrderedDict"})


class SharedState:
    """What one function shares with its other calls: globals, its class's containers and its defaults."""

    def __init__(self, function: Definition, owner: ast.ClassDef | None) -> None:
        nodes = list(ast.walk(function))
        declared = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        self._globals = {name for node in declared for name in node.names}
        self._locals = local_names(function) - self._globals
        self._class_containers = _class_containers(owner) if owner else set()
        #: The local names for something shared.
        self._aliases = {"cls"}
        self._aliases |= {name for name, value in defaults_of(function).items() if is_container(value)}
        for node in nodes:
            if isinstance(node, ast.Assign) and self._is_shared(node.value):
                self._aliases |= {target.id for target in node.targets if isinstance(target, ast.Name)}

    def is_changed_by(self, statement: ast.AST) -> bool:
        """Whether a simple statement changes any of it."""
        match statement:
            case ast.Assign(targets=targets) | ast.Delete(targets=targets):
                if any(map(self._is_set_by, targets)):
                    return True
            case ast.AugAssign(target, operator, value):
                # `+=` changes a list in place, but only gives a name another number or text.
                is_in_place = isinstance(operator, ast.BitOr) or is_container(value)
                if self._is_set_by(target) or (is_in_place and self._is_shared(target)):
                    return True
        calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
        methods = (call for call in calls if isinstance(call, ast.Attribute))
        return any(method.attr in _CHANGING_METHODS and self._is_shared(method.value) for method in methods)

    def _is_set_by(self, target: ast.expr) -> bool:
        if isinstance(target, ast.Attribute | ast.Subscript):
            return self._is_shared(target.value)
        return isinstance(target, ast.Name) and target.id in self._globals

    def _is_shared(self, value: ast.expr) -> bool:
        match value:
            case ast.Attribute(value=ast.Name(id="self"), attr=attribute):
                return attribute in self._class_containers
            case ast.Attribute(value=holder) | ast.Subscript(value=holder):
                return self._is_shared(holder)
            case ast.Name(id=name):
                return name in self._aliases or name not in self._locals | _OF_ONE_REQUEST
        return False


def local_names(function: Definition) -> set[str]:
    """Return the parameters of a function and of those inside it, and the names that they assign."""
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def defaults_of(function: Definition) -> dict[str, ast.expr]:
    """Return the default of each parameter that has one. Python makes it once, for all calls."""
    parameters = function.args
    positional = [*parameters.posonlyargs, *parameters.args]
    pairs = [
        *zip(reversed(positional), reversed(parameters.defaults), strict=False),
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def is_container(value: ast.expr) -> bool:
    """Whether an expression makes a list, dict or set."""
    if isinstance(value, ast.Call):
        return last_name(value.func) in _CONTAINER_CLASSES
    return isinstance(value, _CONTAINERS)


def _class_containers(owner: ast.ClassDef) -> set[str]:
    """Return the containers in a class's body that no method replaces with the instance's own."""
    names = set()
    for statement in owner.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if is_container(value):
                    names.add(name)
    assigned = (node for node in ast.walk(owner) if isinstance(node, ast.Assign))
    targets = (target for node in assigned for target in node.targets)
    return names - {target.attr for target in targets if isinstance(target, ast.Attribute)}
