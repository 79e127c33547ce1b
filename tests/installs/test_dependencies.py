"""What the source imports is declared, and CI's lowest versions are the declared floors."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.docs.pages import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [
    Requirement(line) for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["fast"]
]
# These plugins look inside an app, and import the app's own libraries once the app has.
OBSERVERS = ("plugins/manydoor_app/", "plugins/manydoor_profiler/")
BROUGHT_BY_TEST_LIBRARIES = {"asgiref", "billiard", "greenlet", "jinja2", "kombu", "urllib3", "werkzeug"}
ONLY_IN_APPS = {"flask-login", "wagtail", "wtforms"}
PYTEST_PLUGIN = "core/manydoor/testing/_pytest.py"


def imported_by(file):
    """The top-level modules that a file imports from outside Manydoor and the standard library."""
    modules = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            modules.add(node.module.partition(".")[0])
    return {module for module in modules - sys.stdlib_module_names if not module.startswith("manydoor")}


def test_every_import_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in REQUIREMENTS}
    tested_with = {
        canonicalize_name(Requirement(line).name) for line in PROJECT["optional-dependencies"]["test"]
    }
    of_apps = tested_with | BROUGHT_BY_TEST_LIBRARIES | ONLY_IN_APPS
    providers = packages_distributions()
    undeclared = []
    for folder in ("core", "adapters", "plugins"):
        for file in (ROOT / folder).rglob("*.py"):
            path = file.relative_to(ROOT).as_posix()
            allowed = declared | of_apps if path.startswith((*OBSERVERS, PYTEST_PLUGIN)) else declared
            for module in imported_by(file):
                if allowed.isdisjoint(map(canonicalize_name, providers.get(module, [module]))):
                    undeclared.append(f"{path}: {module}")
    assert undeclared == []


def test_the_lowest_versions_are_the_floors():
    lines = (ROOT / "constraints-lowest.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for requirement in REQUIREMENTS:
        (floor,) = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        assert Version(pins[requirement.name]) == Version(floor), f"Run .ci/pin for {requirement.name}."
