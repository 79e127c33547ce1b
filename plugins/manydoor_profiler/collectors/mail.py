"""Mail that is sent through Django or smtplib: its subject and recipients, and never its body."""

import re
from importlib import import_module
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler._recording.folding import add_folded
from manydoor_profiler._recording.tracing import Call, around
from manydoor_profiler.collectors.django import for_each_subclass

_MAX_HEADER_CHARACTERS = 16_000
#: A word with a digit may be a one-time code, as in "Confirmation code: 457639".
_POSSIBLE_CODE = r"\b(?=\w*\d)\w{3,}"


def _add(call: Call, subject: object, recipients: Any, sent: bool | None, host: object) -> None:
    add_folded(
        call.recording,
        "mail",
        re.sub(_POSSIBLE_CODE, "?", str(subject)),
        since=call.since,
        important=bool(call.failure),
        error=call.failure,
        to=recipients if isinstance(recipients, str) else ", ".join(map(str, recipients)),
        sent=sent,
        target=f"smtp://{host}" if host else None,
    )


def _host_of(backend: object) -> str | None:
    host, port = getattr(backend, "host", None), getattr(backend, "port", None)
    return f"{host}:{port}" if isinstance(host, str) else None


class DjangoMessages(Collector):
    """Records each message that Django drops because it has no recipient, and so no backend sees."""

    def install(self) -> None:
        """Trace `EmailMessage.send`."""

        def note(call: Call) -> None:
            message = call.args[0]
            if not message.recipients():
                _add(call, message.subject, "", False, None)

        # Under another name than "mail", or the backend's call would count as nested in this one.
        around(import_module("django.core.mail.message").EmailMessage, "send", "unsent mail", note)


class DjangoBackends(Collector):
    """Records each message that one of Django's mail backends is given."""

    def install(self) -> None:
        """Trace `send_messages` of each backend, present and future."""

        def trace_backend(backend: type) -> None:
            around(backend, "send_messages", "mail", _note_batch)

        for_each_subclass(import_module("django.core.mail.backends.base").BaseEmailBackend, trace_backend)


def _note_batch(call: Call) -> None:
    messages = call.argument(1, "email_messages", "messages")
    host = _host_of(call.args[0])
    if not isinstance(messages, list | tuple):  # The backend has used up an iterator.
        _add(call, "(a batch of messages)", "", bool(call.result), host)
        return
    # A backend tells how many it sent, and not which.
    sent = {0: False, len(messages): True}.get(call.result or 0)
    for message in messages:
        _add(call, message.subject, message.recipients(), sent, host)
        call.since = call.recording.mark()  # The first message has the time of the whole batch.


class Smtplib(Collector):
    """Records each message that smtplib sends, and each connection that it fails to make."""

    def install(self) -> None:
        """Trace `sendmail`, which `send_message` calls too."""

        def note_message(call: Call) -> None:
            recipients = call.argument(2, "to_addrs")
            if not isinstance(recipients, str | list | tuple | set):
                recipients = ""
            subject = _subject_of(call.argument(3, "msg"))
            _add(call, subject, recipients, call.error is None, call.args[0]._host)

        def note_connection(call: Call) -> None:
            if call.error is not None:
                _add(call, "(connecting)", "", False, call.argument(1, "host"))

        smtp = import_module("smtplib").SMTP
        around(smtp, "sendmail", "mail", note_message)
        around(smtp, "connect", "mail", note_connection)


def _subject_of(message: str | bytes) -> str:
    from email import parser, policy

    start = message[:_MAX_HEADER_CHARACTERS]
    text = start if isinstance(start, str) else start.decode(errors="replace")
    return str(parser.HeaderParser(policy=policy.default).parsestr(text)["subject"] or "(no subject)")
