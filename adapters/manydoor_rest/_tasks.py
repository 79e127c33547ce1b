"""The requests that answer or cancel a task."""

from typing import Any

from manydoor import Caller, Failure, Gateway

Json = dict[str, Any]

_ANSWER_FORM = (
    'To answer, send {"fields": OBJECT}, or {"fields": null} to decline. Add "key" to choose a form.'
)


def act_on_task(gateway: Gateway, id: str, action: str, body: Any, caller: Caller) -> Json:
    """Carry out `answer` or `cancel`, and return the task as it then stands. It blocks.

    Raises:
        Failure: The body is wrong, or the task refuses.
    """
    if action == "cancel":
        return {"task": gateway.tasks.cancel(id, caller).to_json()}
    match body:
        case {"fields": dict() | None as fields, **others} if others.keys() <= {"key"}:
            key = others.get("key")
            if key is None or isinstance(key, str):
                return {"task": gateway.tasks.answer(id, fields, caller, key).to_json()}
    raise Failure(_ANSWER_FORM, "invalid_argument")
