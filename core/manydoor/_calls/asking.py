"""The two things that a call may ask of the person first: missing values, then approval."""

import json
from collections.abc import Mapping
from typing import Any

from manydoor._calls.policy import Policy
from manydoor._model.channel import APPROVE, Channel, Question
from manydoor._model.errors import Failure
from manydoor._model.rendering import printable
from manydoor._model.spec import Spec
from manydoor._redaction import Redactor
from manydoor._runtime.workload import offload

_ROOM_FOR_ARGUMENTS = 100_000


async def with_answers(spec: Spec, arguments: Mapping[str, Any], channel: Channel) -> Mapping[str, Any]:
    """Add the person's answers. What stays missing is for validation to name."""
    questions = [
        Question(name, question, spec.input_schema["properties"][name])
        for name, question in spec.asks.items()
        if name not in arguments
    ]
    if not questions or channel.ask is None:
        return arguments
    answers = await channel.ask(questions)
    asked = [question.key for question in questions]
    return {**arguments, **{name: answers[name] for name in asked if name in answers}}


async def get_approval(
    spec: Spec, values: Mapping[str, Any], channel: Channel, policy: Policy, redactor: Redactor
) -> None:
    """Ask whether a destructive tool may run with `values`, which must be all that it will be given.

    Raises:
        Failure: The person did not agree, or nobody can be asked.
    """
    if channel.ask is None:
        raise Failure(policy.how_to_approve(spec), "permission_denied")
    arguments = await offload(values, _spelt_out, values, redactor)
    question = Question(APPROVE, f"{spec.name} is destructive. Run it with {arguments}?", {"type": "boolean"})
    answers = await channel.ask([question])
    if answers.get(APPROVE) is not True:
        raise Failure(f"{spec.name} was not approved, so it did not run.", "permission_denied")


def _spelt_out(values: Mapping[str, Any], redactor: Redactor) -> str:
    from manydoor._schema.abridging import shown

    return printable(json.dumps(shown(values, redactor, _ROOM_FOR_ARGUMENTS), ensure_ascii=False))
