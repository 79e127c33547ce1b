"""`Form`: a question that a function puts in mid-call."""

from typing import NamedTuple

from manydoor._model.spec import Schema

ANSWER = "answer"
"""The one field of a form that asks for a single value."""


class Form(NamedTuple):
    """What a running function asks the person, with `ctx.ask`."""

    key: str
    """Tells it from the call's other forms."""
    message: str
    """The question, for the person to read."""
    schema: Schema
    """The JSON Schema of an object, with a property for each field. Text answers are converted by it."""
