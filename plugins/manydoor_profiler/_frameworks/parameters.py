"""The parameters and fields behind a 422 of FastAPI or Ninja."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from manydoor_profiler._frameworks.refusals import Problem, leaves, note_invalid
from manydoor_profiler._places.declarations import member_place, parameter_place
from manydoor_profiler._places.handled import raised_at
from manydoor_profiler._places.handlers import unwrapped
from manydoor_profiler._places.schemas import follow, models_in
from manydoor_profiler._recording.recording import Recording


class Parameter(NamedTuple):
    """A parameter of an endpoint or of a dependency."""

    function: Any
    name: str
    #: Its name in the request.
    alias: str
    #: "body", "query", "path" and so on.
    source: str
    annotation: object


def note_problems(recording: Recording, parameters: list[Parameter], errors: list[dict[str, Any]]) -> None:
    """Note pydantic's errors, whose `loc` begins with the part of the request that was wrong."""
    located = [_locate(recording, parameters, error) for error in errors]
    by = next((owner for _, owner in located if owner), None)
    note_invalid(recording, by, (problem for problem, _ in located))


def _locate(
    recording: Recording, parameters: list[Parameter], error: Mapping[str, Any]
) -> tuple[Problem, str | None]:
    """Return an error as a problem, with the name of the model or function that declares its field."""
    sites = recording.sites
    source, *steps = error["loc"] or ("body",)
    candidates = [parameter for parameter in parameters if parameter.source == source]
    names: list[str] = []
    place, owner = "", None
    for parameter in candidates:
        # A lone body model's fields stand for themselves; other parameters come first in `loc` by name.
        names, field = follow(parameter.annotation, steps)
        if steps[:1] == [parameter.alias] and (not field or names[0] == "*"):
            inner_names, field = follow(parameter.annotation, steps[1:])
            names = [parameter.alias, *inner_names]
        elif not field and len(candidates) > 1:
            continue
        function = unwrapped(parameter.function)
        model = field[0] if field else next(models_in(parameter.annotation), None)
        owner = getattr(model or function, "__name__", None)
        place = (field and member_place(sites, *field)) or parameter_place(sites, function, parameter.name)
        break
    cause = error.get("ctx", {}).get("error")
    validator = raised_at(sites, cause) if isinstance(cause, BaseException) else None
    # The input of a missing field is the whole object round it, which its message does not quote.
    values = [] if error["type"] == "missing" else list(leaves(error.get("input")))
    return Problem(".".join([source, *names]), error["msg"], validator or place, values), owner
