"""Reads the arguments of a calling tool: the name of the real tool, and the arguments for that."""

from collections.abc import Mapping
from typing import Any

from manydoor._calls.view import DoorView
from manydoor._model.errors import Failure
from manydoor._model.limits import parse_json
from manydoor._runtime.workload import offload

_KEYS = {"name", "arguments"}
_USAGE = 'Send {"name": TOOL, "arguments": {PARAMETER: VALUE}}.'


async def open_envelope(envelope: Mapping[str, Any], view: DoorView) -> tuple[str, Mapping[str, Any]]:
    """Return the name and the arguments. Those may come as JSON text, as some models send any object.

    Raises:
        Failure: The envelope has another shape, or its text is past a limit.
    """
    name = envelope.get("name") if isinstance(envelope, Mapping) else None
    if not isinstance(name, str) or not name:
        raise Failure(f"name must be a tool's name. {_USAGE}", "invalid_argument")
    if not (envelope.keys() <= _KEYS or view.policy.config.ignore_unknown_arguments):
        raise Failure(f"The tool's own arguments belong within `arguments`. {_USAGE}", "invalid_argument")
    arguments = envelope.get("arguments")
    if arguments is None or arguments == "":
        return name, {}
    if isinstance(arguments, str):
        arguments = await offload(arguments, parse_json, arguments, view.services.config.limits)
    if not isinstance(arguments, Mapping):
        raise Failure(f"arguments must be an object. {_USAGE}", "invalid_argument")
    return name, arguments
