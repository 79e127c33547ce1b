"""Why Django REST framework refused a request: a permission, an authenticator, a throttle or a serializer."""

import functools
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._frameworks import refusals
from manydoor_profiler._frameworks.hooks import after, before, follow_returns, monitor
from manydoor_profiler._frameworks.refusals import Problem, Refusal
from manydoor_profiler._places.declarations import class_place, denial_place, member_place
from manydoor_profiler._places.handled import frames_of
from manydoor_profiler._recording.guard import guard
from manydoor_profiler.collectors.django import for_each_subclass

# Keys in `Recording.state`.
_SAID_NO = "permission that said no"
_THROTTLE = "throttle that said no"

# The view's check, and the method of a permission that it calls.
_PERMISSION_METHODS = {
    "check_permissions": "has_permission",
    "check_object_permissions": "has_object_permission",
}


class RestViews(Collector):
    """Learns of the exceptions that a view answers, and of the class behind each denial."""

    def install(self) -> None:
        """Wrap the view's exception handler, and follow what permissions return where Python allows it."""
        from rest_framework.permissions import BasePermission  # type: ignore[import-untyped]
        from rest_framework.views import APIView  # type: ignore[import-untyped]

        before(APIView, "handle_exception", _note_exception)
        if monitor():
            _follow_permissions(BasePermission)


class RestThrottles(Collector):
    """Learns which throttle said no. The view asks all of them before it refuses."""

    def install(self) -> None:
        """Wrap the failure of a rate throttle."""
        from rest_framework.throttling import SimpleRateThrottle  # type: ignore[import-untyped]

        def note(recording: Recording, throttle: object) -> None:
            recording.state[_THROTTLE] = throttle

        before(SimpleRateThrottle, "throttle_failure", note)


class RestSerializers(Collector):
    """Learns of invalid serializers, and of the validators that found them so."""

    def install(self) -> None:
        """Wrap validation and its error."""
        from rest_framework.serializers import BaseSerializer, ListSerializer, ValidationError  # type: ignore[import-untyped]

        def note_validator(recording: Recording, _: None, error: Any, /, *__: object, **___: object) -> None:
            refusals.note_validator(recording, refusals.leaves(error.detail))

        after(ValidationError, "__init__", note_validator)
        for cls in (BaseSerializer, ListSerializer):
            cls.is_valid = _noting_errors(cls.is_valid)


def _follow_permissions(base: Any) -> None:
    """Note the line at which a permission returns something false. No other function is slowed."""

    def returned(code: CodeType, offset: int, result: object) -> None:
        is_no = result is False or result is None
        if is_no and (recording := current()) and (file := recording.sites.app_file(code.co_filename)):
            line = next(line for start, end, line in code.co_lines() if start <= offset < end)
            recording.state[_SAID_NO] = code, f"{file}:{line}"

    def follow(permission: type) -> None:
        for method in _PERMISSION_METHODS.values():
            if code := getattr(vars(permission).get(method), "__code__", None):
                follow_returns(code, returned)

    for_each_subclass(base, follow)


def _note_exception(recording: Recording, view: Any, exc: Exception) -> None:
    refusals.note_answered(recording, exc)
    answered = recording.state[refusals.ANSWERED]
    frames = {frame.f_code.co_name: frame for frame, _ in frames_of(exc.__traceback__)}
    check = next((name for name in _PERMISSION_METHODS if name in frames), None)
    if check and "permission_denied" in frames:
        permission = frames[check].f_locals.get("permission")
        by = _permission_name(permission)
        at = _permission_place(recording, permission, _PERMISSION_METHODS[check])
        at = at or member_place(recording.sites, type(view), "get_permissions", "permission_classes")
    elif "_authenticate" in frames:
        by, at = type(frames["_authenticate"].f_locals["authenticator"]).__name__, answered.at
    elif "throttled" in frames and "check_throttles" in frames:
        by, at = _throttle_name_and_place(recording, view)
    else:
        return
    recording.state[refusals.DENIED] = Refusal(answered.reason, at, by)


def _throttle_name_and_place(recording: Recording, view: Any) -> tuple[str, str]:
    """Name the throttle that said no, or all of the view's if it is none of the kind that is followed."""
    refusing = recording.state.get(_THROTTLE)
    throttles = view.throttle_classes if refusing is None else [type(refusing)]
    place = class_place(recording.sites, throttles[0]) if len(throttles) == 1 else ""
    place = place or member_place(recording.sites, type(view), "get_throttles", "throttle_classes")
    return " or ".join(throttle.__name__ for throttle in throttles), place


def _operands(permission: Any) -> Iterator[Any]:
    """Yield the permissions that `&`, `|` and `~` have combined into one."""
    operands = [getattr(permission, name) for name in ("op1", "op2") if hasattr(permission, name)]
    if not operands:
        yield permission
    for operand in operands:
        yield from _operands(operand)


def _permission_name(permission: Any) -> str:
    if hasattr(permission, "op2"):
        sign = "&" if type(permission).__name__ == "AND" else "|"
        return f"({_permission_name(permission.op1)} {sign} {_permission_name(permission.op2)})"
    return f"~{_permission_name(permission.op1)}" if hasattr(permission, "op1") else type(permission).__name__


def _permission_place(recording: Recording, permission: Any, method: str) -> str:
    functions = [getattr(type(operand), method, None) for operand in _operands(permission)]
    code, place = recording.state.get(_SAID_NO, (None, ""))
    if code and any(getattr(function, "__code__", None) is code for function in functions):
        return str(place)
    return denial_place(recording.sites, functions[0]) if len(functions) == 1 else ""


def _noting_errors(is_valid: Any) -> Any:
    @functools.wraps(is_valid)
    def call(serializer: Any, *args: Any, **named: Any) -> Any:
        try:
            return is_valid(serializer, *args, **named)
        finally:
            if (errors := vars(serializer).get("_errors")) and (recording := current()):
                with guard("note an invalid serializer"):
                    cls = type(getattr(serializer, "child", serializer))
                    place = class_place(recording.sites, cls)
                    problems = _problems(recording, serializer, errors, serializer.initial_data, [], place)
                    refusals.note_invalid(recording, cls.__name__, problems)

    return call


def _problems(
    recording: Recording, field: Any, errors: Any, data: Any, names: list[str], place: str
) -> Iterator[Problem]:
    """Walk the errors, the fields and the submitted data side by side."""
    if not isinstance(errors, Mapping | list):
        at = refusals.validator_place(recording, errors) or place
        yield Problem(".".join(names) or "non_field_errors", str(errors), at, list(refusals.leaves(data)))
        return
    fields = vars(field).get("fields", {})
    for key, inner in errors.items() if isinstance(errors, Mapping) else enumerate(errors):
        if key in fields:
            inner_place = member_place(recording.sites, type(field), str(key)) or place
            yield from _problems(
                recording, fields[key], inner, _item(data, key), [*names, str(key)], inner_place
            )
        elif isinstance(inner, str) or key == "non_field_errors" or not hasattr(field, "child"):
            yield from _problems(recording, field, inner, data, names, place)
        else:
            # The key of a dictionary is the client's own text.
            name = str(key) if isinstance(key, int) else "*"
            yield from _problems(recording, field.child, inner, _item(data, key), [*names, name], place)


def _item(data: Any, key: Any) -> Any:
    """Return the part of the data that an error is about, or all of it if that cannot be told."""
    if isinstance(data, list) and isinstance(key, int) and key < len(data):
        return data[key]
    return dict.get(data, key) if isinstance(data, dict) else data
