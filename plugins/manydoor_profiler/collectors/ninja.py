"""Why Django Ninja refused a request: an exception, an authenticator, a schema, or a returned status."""

from collections.abc import Iterable, Iterator
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks import refusals
from manydoor_profiler._frameworks.hooks import after, before
from manydoor_profiler._frameworks.parameters import Parameter, note_problems
from manydoor_profiler._places.declarations import return_place
from manydoor_profiler._places.handled import frames_of
from manydoor_profiler._places.handlers import unwrapped


class Ninja(Collector):
    """Learns of the exceptions that an API answers, and of the statuses that its operations return."""

    def install(self) -> None:
        """Wrap the API's exception handler and an operation's checks."""
        from ninja.main import NinjaAPI
        from ninja.operation import Operation

        before(NinjaAPI, "on_exception", _note_exception)
        after(Operation, "_run_authentication", _note_authentication)
        after(Operation, "_result_to_response", _note_result)


def _note_exception(recording: Recording, _api: object, _request: object, exc: Any) -> None:
    refusals.note_answered(recording, exc)
    frames = [frame for frame, _ in frames_of(exc.__traceback__)]
    if frames and frames[-1].f_code.co_name == "_get_values":  # The request's parameters were invalid.
        variables = frames[-1].f_locals
        errors = _with_details(list(exc.errors), variables.get("error_contexts", ()))
        note_problems(recording, list(_parameters(variables["self"])), errors)


def _parameters(operation: Any) -> Iterator[Parameter]:
    for declared in operation.signature.params:
        source = declared.source._param_source()
        yield Parameter(operation.view_func, declared.name, declared.alias, source, declared.annotation)


def _with_details(errors: list[dict[str, Any]], contexts: Iterable[Any]) -> list[dict[str, Any]]:
    """Give Ninja's errors back their input and their validator's exception, which newer releases keep."""
    originals = [error for context in contexts for error in context.pydantic_validation_error.errors()]
    if len(originals) != len(errors):
        return errors
    return [{**original, "loc": error["loc"]} for original, error in zip(originals, errors, strict=True)]


def _note_authentication(recording: Recording, response: object, operation: Any, _request: object) -> None:
    if response is not None and (answered := recording.state.get(refusals.ANSWERED)):
        names = [getattr(check, "__name__", type(check).__name__) for check in operation.auth_callbacks]
        recording.state[refusals.DENIED] = answered._replace(by=" or ".join(names))


def _note_result(
    recording: Recording, response: Any, operation: Any, _: object, result: Any, *__: object
) -> None:
    if response.status_code >= 400 and response is not result:
        answer = [response.status_code, *refusals.leaves(getattr(result, "__dict__", result))]
        place = return_place(recording.sites, unwrapped(operation.view_func), answer)
        refusals.note_response(recording, response.status_code, place)
