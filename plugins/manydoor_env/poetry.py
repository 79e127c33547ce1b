"""Translate Poetry's dependency tables into standard requirements."""

import re
from collections.abc import Iterator
from typing import Any

_CLAUSE = re.compile(r"(?P<operator>[\^~<>=!]*)\s*(?P<version>\d[^\s,]*)")
_STANDARD_CLAUSE = re.compile(r"(?P<operator>[<>=!~]+)(?P<version>[^,]+)")
_AFTER_RELEASE = re.compile(r"[^\d.]")


def requirements(name: str, declaration: Any) -> Iterator[tuple[str, bool]]:
    """Yield each requirement of a version, a table or a list of tables, and whether it is optional.

    Raises:
        AttributeError: The declaration, or a version in it, has another type.
    """
    choices = declaration if isinstance(declaration, list) else [declaration]
    for choice in choices:
        table = {"version": choice} if isinstance(choice, str) else choice
        requirement = name + specifier(table.get("version", "*"))
        if markers := _markers(table):
            requirement += f"; {' and '.join(markers)}"
        yield requirement, bool(table.get("optional"))


def specifier(constraint: str) -> str:
    """Return a Poetry constraint in standard form. Alternatives (`||`) have none, and stay as they are."""
    if "|" in constraint:
        return f" {constraint}"
    clauses = []
    for operator, version in _CLAUSE.findall(constraint):
        if operator in ("^", "~"):
            clauses += [f">={version}", f"<{_upper_bound(operator, version)}"]
        elif operator in ("", "="):
            clauses.append(f"=={version}")
        else:
            clauses.append(operator + version)
    return ",".join(clauses)


def _upper_bound(operator: str, version: str) -> str:
    """A caret keeps the first number that is not zero. A tilde keeps the minor version, if one is given."""
    release = [int(number) for number in _AFTER_RELEASE.split(version)[0].strip(".").split(".")]
    last = len(release) - 1
    first_nonzero = next((index for index, number in enumerate(release) if number), last)
    raised = first_nonzero if operator == "^" else min(1, last)
    return ".".join(map(str, [*release[:raised], release[raised] + 1]))


def _markers(table: dict[str, Any]) -> list[str]:
    markers = []
    for operator, version in _STANDARD_CLAUSE.findall(specifier(table.get("python", "*"))):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {operator} '{version}'")
    if "platform" in table:
        markers.append(f"sys_platform == '{table['platform']}'")
    if "markers" in table:
        markers.append(f"({table['markers']})")
    return markers
