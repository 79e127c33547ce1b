"""Why Django refused a request: an exception, CSRF, a demand to log in, a form, or a view's answer."""

import sys
import traceback
from collections.abc import Iterator
from itertools import islice
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks import refusals, shadowing
from manydoor_profiler._frameworks.hooks import after, before
from manydoor_profiler._frameworks.refusals import Problem, Refusal
from manydoor_profiler._places.declarations import class_place, member_place
from manydoor_profiler._places.handlers import DJANGO_PATH

_LOGIN_DEPTH = 8


class DjangoRefusals(Collector):
    """Learns of the exceptions that Django answers, and of the responses that are built."""

    def install(self) -> None:
        """Wrap the making of responses."""
        from django.core.handlers import exception
        from django.http.response import HttpResponseBase

        before(exception, "response_for_exception", _note_exception)
        after(HttpResponseBase, "__init__", _note_response)

    def finish(self, recording: Recording) -> None:
        """For a request that Django routed and that went wrong, name a view that its route hides."""
        status, _ = recording.state.get("response", (0, ()))
        if status >= 400 and (path := recording.state.get(DJANGO_PATH)):
            shadowing.note_django(recording, path)


class DjangoCsrf(Collector):
    """Learns why the CSRF check failed."""

    def install(self) -> None:
        """Wrap the middleware's rejection."""
        from django.middleware.csrf import CsrfViewMiddleware

        def note(recording: Recording, _middleware: object, _request: object, reason: str) -> None:
            recording.state[refusals.DENIED] = Refusal(
                f"CSRF check failed: {reason}", by="CsrfViewMiddleware"
            )

        before(CsrfViewMiddleware, "_reject", note)


class DjangoForms(Collector):
    """Learns of invalid forms, and of the validators that found them so."""

    def install(self) -> None:
        """Wrap what runs only when validation fails."""
        from django.core.exceptions import ValidationError
        from django.forms.forms import BaseForm

        after(ValidationError, "__init__", _note_validator)
        after(BaseForm, "add_error", _note_form)


def _note_exception(recording: Recording, _request: object, exc: Exception) -> None:
    # Its text lists every pattern that was tried.
    if type(exc).__name__ != "Resolver404":
        refusals.note_answered(recording, exc)


def _note_response(recording: Recording, _: None, response: Any, /, *__: object, **___: object) -> None:
    if response.status_code == 302:
        _note_login_redirect(recording)
    refusals.note_response(recording, response.status_code)


def _note_login_redirect(recording: Recording) -> None:
    """Note a redirect that `redirect_to_login` is building, with the decorator or view that asked for it."""
    frames = islice(traceback.walk_stack(sys._getframe()), _LOGIN_DEPTH)
    redirecting = next((frame for frame, _ in frames if frame.f_code.co_name == "redirect_to_login"), None)
    if redirecting is None:
        return
    caller: Any = redirecting.f_back
    if caller.f_code.co_name == "_redirect_to_login":
        caller = caller.f_back
    # A decorator has a test that was defined inside it, and a mixin is known by its view.
    test, view = caller.f_locals.get("test_func"), caller.f_locals.get("self")
    decorator = getattr(test, "__qualname__", "").partition(".")[0]
    view_name = None if view is None else type(view).__name__
    recording.state[refusals.DENIED] = Refusal("redirected to the login page", by=decorator or view_name)


def _messages(error: Any) -> Iterator[str]:
    """Put off reading the messages, which translates them, until they are wanted."""
    yield from error.messages


def _note_validator(recording: Recording, _: None, error: Any, /, *__: object, **___: object) -> None:
    refusals.note_validator(recording, _messages(error))


def _note_form(recording: Recording, _: None, form: Any, field: str | None, error: object) -> None:
    if isinstance(error, str):
        refusals.note_validator(recording, [error])
    # A page that binds its form to an empty query has had nothing submitted to it.
    if form.data or recording.parts["request"].get("method") != "GET":
        refusals.note_invalid(recording, type(form).__name__, _problems(recording, form))


def _problems(recording: Recording, form: Any) -> Iterator[Problem]:
    sites, cls = recording.sites, type(form)
    submitted = list(form.data.lists() if hasattr(form.data, "lists") else form.data.items())
    for name, messages in form._errors.items():
        is_field = name in form.fields
        place = member_place(sites, cls, name) if is_field else class_place(sites, cls)
        key = form.add_prefix(name)
        data = [value for given, value in submitted if not is_field or given.startswith(key)]
        values = list(refusals.leaves(data))
        for message in messages:
            yield Problem(key, str(message), refusals.validator_place(recording, message) or place, values)
