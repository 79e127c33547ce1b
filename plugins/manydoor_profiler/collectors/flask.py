"""A Flask request's route, its exceptions, and why it was refused.

Methods are wrapped in place of listening to signals, which Flask 2.2 sends only if blinker is installed.
"""

import sys
from collections.abc import Iterator
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks import refusals
from manydoor_profiler._frameworks.hooks import after, before
from manydoor_profiler._frameworks.refusals import Problem, Refusal
from manydoor_profiler._places.declarations import member_place, return_place
from manydoor_profiler._places.handlers import HANDLER


class Flask(Collector):
    """Learns of the route that matched, of a view's exceptions, and of the responses that are built."""

    def install(self) -> None:
        """Wrap the steps of Flask's dispatch."""
        from flask.app import Flask
        from werkzeug.sansio.response import Response

        before(Flask, "preprocess_request", _note_route)
        before(Flask, "handle_user_exception", _note_exception)
        before(Flask, "handle_exception", lambda recording, *_, **__: recording.fail(sys.exception()))
        after(Flask, "make_response", _note_result)
        after(Response, "__init__", _note_response)


class FlaskLogin(Collector):
    """Learns that Flask-Login turned a visitor away."""

    def install(self) -> None:
        """Wrap the login manager's answer to a visitor who is not logged in."""
        from flask_login.login_manager import LoginManager  # type: ignore[import-not-found]

        def note(recording: Recording, manager: Any) -> None:
            reason = "redirected to the login page" if manager.login_view else "not logged in"
            recording.state[refusals.DENIED] = Refusal(reason, by="login_required")

        before(LoginManager, "unauthorized", note)


class WtForms(Collector):
    """Learns of invalid WTForms forms, and of the validators that found them so."""

    def install(self) -> None:
        """Wrap validation and its error."""
        from wtforms.form import BaseForm  # type: ignore[import-untyped]
        from wtforms.validators import StopValidation, ValidationError  # type: ignore[import-untyped]

        def note_validator(recording: Recording, _: None, error: Any, /, *__: object, **___: object) -> None:
            refusals.note_validator(recording, error.args[:1])

        def note_form(recording: Recording, is_valid: bool, form: Any, *_: object, **__: object) -> None:
            if not is_valid:
                refusals.note_invalid(recording, type(form).__name__, _problems(recording, form))

        after(ValidationError, "__init__", note_validator)
        after(StopValidation, "__init__", note_validator)
        after(BaseForm, "validate", note_form)


def _note_route(recording: Recording, app: Any, *_: object) -> None:
    request = sys.modules["flask"].request
    if rule := request.url_rule:
        view = app.view_functions.get(rule.endpoint)
        recording.route(request.script_root + rule.rule, view, request.view_args or {})


def _note_exception(recording: Recording, *arguments: Any) -> None:
    error = arguments[-1]
    if error is sys.modules["flask"].request.routing_exception and error.code == 404:
        recording.handled = error, error.__traceback__
    else:
        refusals.note_answered(recording, error)


def _note_response(recording: Recording, _: None, response: Any, /, *__: object, **___: object) -> None:
    refusals.note_response(recording, response.status_code)


def _note_result(recording: Recording, response: Any, _app: object, rv: object) -> None:
    """Find the line of a view that returned a body and a status. The view's frame is gone by now."""
    if response.status_code >= 400 and isinstance(rv, tuple):
        handler = recording.state.get(HANDLER)
        answer = [response.status_code, *refusals.leaves(rv)]
        place = return_place(recording.sites, handler.function, answer) if handler else None
        refusals.note_response(recording, response.status_code, place)


def _problems(recording: Recording, form: Any) -> Iterator[Problem]:
    for name, field in form._fields.items():
        place = member_place(recording.sites, type(form), name)
        # A field that holds other fields has no data of its own, and its errors are nested.
        values = list(refusals.leaves(field.raw_data))
        for message in _messages(field.errors):
            yield Problem(name, message, refusals.validator_place(recording, message) or place, values)


def _messages(errors: object) -> Iterator[str]:
    """Yield the messages among nested errors. One that is translated lazily is not yet a `str`."""
    if isinstance(errors, dict | list | tuple):
        for inner in errors.values() if isinstance(errors, dict) else errors:
            yield from _messages(inner)
    else:
        yield str(errors)
