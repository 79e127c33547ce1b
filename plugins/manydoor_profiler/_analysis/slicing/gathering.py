"""Gathers the passages that had a part in some work."""

import ast
import re
from collections import deque
from collections.abc import Iterable, Sequence

from manydoor_profiler._analysis.bindings import Binding
from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.profiles import (
    Profile,
    entries,
    file_and_line,
    has_whole_trail,
    is_launcher,
    is_test_file,
    lines_run_by,
    tables_in,
    trail_entries,
)
from manydoor_profiler._analysis.shared_state import Definition
from manydoor_profiler._analysis.slicing import python_code, templates, weights
from manydoor_profiler._analysis.slicing.passages import Kind, Line, Passage
from manydoor_profiler._analysis.slicing.unseen import called_by_name
from manydoor_profiler._analysis.syntax import lines_of

_MAX_DECLARATIONS = 500
_APP_FACTORY = r"(?:create|make|get|build)_app(?:lication)?"
_NOT_OF_THE_SCRIPT = Definition | ast.ClassDef | ast.Import | ast.ImportFrom


class Code:
    """The functions and templates that ran for some profiles, and the declarations that those rest on.

    Args:
        profiles: The work.
        places: Lines that are known to have had a part in it, which a trail may lack.
        functions: The project's source.
    """

    def __init__(self, profiles: Sequence[Profile], places: Iterable[str], functions: Functions) -> None:
        self.passages: list[Passage] = []
        #: Each line by its place.
        self.lines: dict[str, Line] = {}
        self._profiles = profiles
        self._functions = functions
        self._declarations: dict[ast.stmt, Passage] = {}
        #: The Python code whose names are yet to be followed, with its passage and the class of its `self`.
        self._unfollowed: deque[tuple[Passage, ast.stmt, ast.ClassDef | None]] = deque()
        known = list(dict.fromkeys(places))
        self._add_scripts()
        self._add_functions(known)
        self._add_templates(known)
        self._add_declarations_at(known)
        self._add_models()
        self._add_named_declarations(weights.DECLARATION)
        if self._has_loaded_app():
            self._add_set_up()
            self._add_named_declarations(weights.SET_UP)

    def _has_loaded_app(self) -> bool:
        """Whether there is any sign of the app in the work. A command may have nothing to do with it."""
        has_other_work = any(profile.row["kind"] != "command" for profile in self._profiles)
        return bool(has_other_work or self.passages or trail_entries(self._profiles, "settings"))

    def _add_scripts(self) -> None:
        """Add the top-level code of each script that was run, of which a trail has nothing."""
        names = (profile.row["url"] for profile in self._profiles if profile.row["kind"] == "command")
        for file in dict.fromkeys(filter(None, map(self._script_of, names))):
            body = self._functions.modules.tree(file).body
            if statements := [node for node in body if not isinstance(node, _NOT_OF_THE_SCRIPT)]:
                self._add_python(Passage(file, "function"), statements)

    def _script_of(self, command: str) -> str | None:
        """Return the file of a command that is named by its script or its module."""
        program = command.removeprefix("python -m ").partition(" ")[0]
        module = program.replace(".", "/")
        files = (command, program, f"{module}.py", f"{module}/__main__.py")
        found = (file for file in files if self._functions.modules.tree(file).body)
        return None if is_launcher(program) else next(found, None)

    def _add_functions(self, known: list[str]) -> None:
        lines_run = lines_run_by(self._profiles)
        seen = [found for file, lines in lines_run.items() for found in self._functions.that_ran(file, lines)]
        is_whole = all(map(has_whole_trail, self._profiles))
        holding = list(filter(None, map(self._functions.at, known)))
        guessed = [] if is_whole else called_by_name(holding, self._functions)
        incidental = self._incidental()
        certain = set(seen) if is_whole else set()
        for function in dict.fromkeys([*seen, *holding, *guessed]):
            prior = weights.TEST if is_test_file(function.file) else 1
            if function in incidental:
                prior = weights.INCIDENTAL
            known_lines = lines_run[function.file] if function in certain else None
            head = self._add_function(function, prior, known_lines)
            if head and is_whole and function not in certain:
                head.remark = "was not seen to run"

    def _incidental(self) -> set[Function | None]:
        """Return the functions that ran only for an import, or to handle an exception."""
        aside: set[Function | None] = set()
        proper: set[Function | None] = set()
        for step in trail_entries(self._profiles, "steps"):
            is_aside = "importing" in step or "handling" in step
            (aside if is_aside else proper).add(self._functions.at(step["at"]))
        return aside - proper

    def _add_function(self, function: Function, prior: float, lines_run: set[int] | None) -> Line | None:
        """Add the passage of a function, and return its `def`."""
        owner = function.owner
        passage = Passage(function.file, "function", prior, owner.name if owner else "")
        self._add_python(passage, [function.node], owner, lines_run)
        class_head = self._declare(function.file, owner) if owner else None
        if class_head and passage.head:
            class_head.link(passage.head, weights.TO_METHOD)
            passage.head.link(class_head, weights.TO_OWNER)
        return passage.head

    def _add_templates(self, known: list[str]) -> None:
        named = [file for file, _ in map(file_and_line, known) if not file.endswith(".py")]
        for file in dict.fromkeys([*trail_entries(self._profiles, "templates"), *named]):
            passage = Passage(file, "template", weights.TEMPLATE)
            templates.fill(passage, self._functions.source(file))
            self._keep(passage)

    def _add_declarations_at(self, places: list[str]) -> None:
        """Add what holds each place outside any function, such as a view's class or a model's field."""
        for file, number in (file_and_line(place) for place in places if place not in self.lines):
            for statement in self._functions.modules.tree(file).body:
                if number in lines_of(statement) and not isinstance(statement, Definition):
                    self._declare(file, statement)

    def _add_models(self) -> None:
        """Add the classes that are named as the tables that were queried."""
        queries = [entry for profile in self._profiles for entry in entries(profile.parts, "sql")]
        files = self._functions.modules.model_files if queries else []
        models = {
            statement.name.lower(): (file, statement)
            for file in files
            for statement in self._functions.modules.tree(file).body
            if isinstance(statement, ast.ClassDef)
        }
        for query in queries:
            site = self.lines.get(query.get("site", ""))
            for table in tables_in(query["text"]):
                # Django puts the name of the app first.
                names = (table.replace("_", ""), table.rpartition("_")[2], table.removesuffix("s"))
                model = next((models[name] for name in names if name in models), None)
                head = self._declare(*model) if model else None
                if site and head:
                    site.link(head, weights.TO_MODEL)

    def _add_named_declarations(self, prior: float) -> None:
        """Add the classes and constants that the code names, and those that these name in turn."""
        while self._unfollowed:
            passage, tree, owner = self._unfollowed.popleft()
            for node in ast.walk(tree):
                line = passage.lines.get(getattr(node, "lineno", 0))
                is_local = line and isinstance(node, ast.Name) and node.id not in line.uses
                if line and line.has_run and not is_local:
                    binding = self._functions.bindings.of(passage.file, node, owner)
                    self._link_to_binding(line, binding, prior)

    def _link_to_binding(self, line: Line, binding: Binding | None, prior: float) -> None:
        if binding is None:
            return
        known = self.lines.get(f"{binding.file}:{binding.statement.lineno}")
        if definition := known or self._declare(binding.file, binding.statement, prior):
            line.link(definition, _strength_of_link_to(binding))

    def _add_set_up(self) -> None:
        """Add the settings and the wiring of the app, which ran before the work and steer its libraries."""
        modules = self._functions.modules
        for file in (*modules.settings_files, *modules.wiring_files):
            for statement in modules.tree(file).body:
                is_new = f"{file}:{statement.lineno}" not in self.lines
                if is_new and _sets_up(statement, is_in_settings=file in modules.settings_files):
                    self._declare(file, statement, weights.SET_UP)

    def _declare(self, file: str, statement: ast.stmt, prior: float | None = None) -> Line | None:
        """Add the passage of a declaration unless it is there, and return the line that names it."""
        if statement not in self._declarations and len(self._declarations) < _MAX_DECLARATIONS:
            kind: Kind = "class" if isinstance(statement, ast.ClassDef) else "statement"
            passage = Passage(file, kind, prior or weights.DECLARATION)
            self._declarations[statement] = passage
            self._add_python(passage, [statement])
        return self._declarations[statement].head if statement in self._declarations else None

    def _add_python(
        self,
        passage: Passage,
        statements: Sequence[ast.stmt],
        owner: ast.ClassDef | None = None,
        lines_run: set[int] | None = None,
    ) -> None:
        if source := self._functions.source(passage.file):
            python_code.fill(passage, statements, source, lines_run)
            self._keep(passage)
            self._unfollowed += [(passage, statement, owner) for statement in statements]

    def _keep(self, passage: Passage) -> None:
        if passage.lines:
            self.passages.append(passage)
            for line in passage.lines.values():
                # The `def` of an inner function is in the outer one too.
                if line is passage.head or line.place not in self.lines:
                    self.lines[line.place] = line


def _strength_of_link_to(binding: Binding) -> float:
    if binding.value is None:
        return weights.TO_CLASS
    is_object = binding.name.islower() and isinstance(binding.value, ast.Call)
    return weights.TO_OBJECT if is_object else weights.TO_CONSTANT


def _sets_up(statement: ast.stmt, *, is_in_settings: bool) -> bool:
    if isinstance(statement, Definition):
        return bool(re.fullmatch(_APP_FACTORY, statement.name))
    if isinstance(statement, ast.ClassDef):
        return is_in_settings
    return not isinstance(statement, ast.Import | ast.ImportFrom)
