"""Compares what is installed with what is declared."""

import json
from collections import defaultdict
from importlib.metadata import Distribution, distributions
from urllib.parse import unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from manydoor_env.declared import Declarations, Declared
from manydoor_env.interpreter import Interpreter
from manydoor_env.reports import Packages, Unmet


def compare(declarations: Declarations, python: Interpreter, only: str | None) -> Packages:
    """Report which requirements the interpreter meets. One whose marker cannot be evaluated is `unchecked`.

    Args:
        declarations: What the project requires.
        python: The interpreter whose packages are looked at.
        only: List every installed package with this in its name, in place of the satisfied requirements.
    """
    installed, editable = _installed(python)
    problems = []
    satisfied = set()
    unchecked = list(declarations.unchecked)
    absent_by_group = defaultdict(set)
    for declared in declarations.found:
        requirement, source, group = declared
        environment = python.markers | {"extra": group or ""}
        try:
            applies = not requirement.marker or requirement.marker.evaluate(environment)
        except (ValueError, KeyError):
            unchecked.append(f"{source}: cannot evaluate the marker of {requirement}")
            continue
        if not applies:
            continue
        name: str = canonicalize_name(requirement.name)
        version = installed.get(name)
        if version and allows(str(requirement.specifier), version):
            satisfied.add(name)
        elif group and not version:
            absent_by_group[group].add(name)
        else:
            problems.append(_unmet(declared, name, version))
    if only is None:
        # A package may meet one of its declarations and not another.
        listed = satisfied - {problem["package"] for problem in problems}
    else:
        listed = {name for name in installed if canonicalize_name(only) in name}
    return Packages(
        problems=problems,
        unchecked=unchecked,
        optional_missing=[
            f"{group} needs {', '.join(sorted(names))}" for group, names in absent_by_group.items()
        ],
        editable=sorted(editable),
        packages=[f"{name} {installed[name]}" for name in sorted(listed)],
        installed_count=len(installed),
        python=python.executable,
        chosen_because=python.reason,
    )


def allows(specifier: str, version: str) -> bool | None:
    """Whether a version meets a specifier; None if either is not in the standard form."""
    try:
        return not specifier or SpecifierSet(specifier).contains(version, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        return None


def _installed(python: Interpreter) -> tuple[dict[str, str], list[str]]:
    """Return each package's version by its name, and a line for each editable install."""
    versions: dict[str, str] = {}
    editable = []
    for distribution in distributions(path=python.path):
        metadata = distribution.metadata
        name = canonicalize_name(metadata["Name"] or "")
        # The first on the path is the one that gets imported.
        if name and name not in versions:
            versions[name] = metadata["Version"] or "unknown"
            if location := _editable_location(distribution):
                editable.append(f"{name} {versions[name]} from {location}")
    return versions, editable


def _editable_location(distribution: Distribution) -> str | None:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        return unquote(origin["url"].removeprefix("file://"))
    return None


def _unmet(declared: Declared, name: str, installed: str | None) -> Unmet:
    requirement, source, group = declared
    # The group of a secondary requirements file is that file's name, which the source has already.
    needs_group = group and not source.startswith(group)
    return Unmet(
        package=name,
        problem="wrong version" if installed else "missing",
        required=str(requirement.specifier) or "any version",
        installed=installed,
        declared_in=f"{source} ({group})" if needs_group else source,
    )
