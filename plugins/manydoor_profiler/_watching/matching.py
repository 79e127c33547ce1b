"""Which code objects a watch is about, and at which of their instructions its line counts as reached."""

import os
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple

from manydoor_profiler._watching.probe import COMPREHENSIONS, Probe
from manydoor_profiler._watching.target import Target


class Plan(NamedTuple):
    """What to do in one code object."""

    #: Held so that its id is not used again.
    code: CodeType
    #: The probes for each call.
    calls: list[Probe]
    #: The probes for a line event, by the offset of its instruction.
    lines: dict[int, list[Probe]]


class Plans:
    """The plans for a set of probes, made as their code is met."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        self.probes = probes
        #: The probes in each file that has been met.
        self.in_file: dict[str, list[Probe]] = {}
        # By id, since equal code objects may be from different files.
        self._plans: dict[int, Plan] = {}

    def of(self, code: CodeType) -> Plan | None:
        """Return the plan for a code object, or None if nothing in it is watched."""
        name = code.co_filename
        probes = self.in_file.get(name)
        if probes is None:
            probes = self.in_file[name] = [probe for probe in self.probes if _is_file_of(probe, name)]
        if not probes:
            return None
        plan = self._plans.get(id(code))
        if plan is None:
            plan = self._plans[id(code)] = _plan(code, probes)
        return plan if plan.calls or plan.lines else None


def _is_file_of(probe: Probe, name: str) -> bool:
    path = os.path.realpath(name)
    if path == probe.path:
        return True
    library_file = probe.target.library_file
    if not library_file:
        return False
    # A container has its libraries elsewhere, and some of Python's own modules have no file.
    installed = os.path.normpath(f"-packages/{library_file}")
    return (
        path.endswith(installed) or name == f"<frozen {library_file.removesuffix('.py').replace('/', '.')}>"
    )


def _plan(code: CodeType, probes: list[Probe]) -> Plan:
    plan = Plan(code, [], {})
    for probe in probes:
        if not probe.target.function:
            for offset in _arrivals(code, probe.target):
                plan.lines.setdefault(offset, []).append(probe)
        elif probe.target.function == code.co_qualname:
            plan.calls.append(probe)
    return plan


def _arrivals(code: CodeType, target: Target) -> list[int]:
    """Return the offsets at which a line event is an arrival at the line.

    Python comes back to a line as it works through a statement of several lines. So of each stretch of the
    statement's instructions, only the first run on the line counts. A `finally` has two stretches.
    """
    if code.co_name in COMPREHENSIONS and code.co_firstlineno == target.line:
        return []  # The code around it has reached that line already.
    first, last = target.statement
    offsets: list[int] = []
    has_arrived = has_moved_on = False
    for start, end, line in code.co_lines():
        if line == target.line:
            if not has_moved_on:
                offsets += range(start, end, 2)
            has_arrived = True
        elif line is None:
            continue
        elif first <= line <= last or target.is_with:
            has_moved_on = has_arrived
        else:
            has_arrived = has_moved_on = False
    return offsets
