"""Questions and approval by a signed retry, so that any worker or replica can take the answers."""

import hashlib
import hmac
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from manydoor import Caller, Deferred, Failure, parse_json
from manydoor.doors import APPROVE, Kind, Limits, Parked, Question, error_json
from manydoor_rest._wire import ANSWERS, RETRY

RETRY_SECONDS = 600

# The two rounds of a call, in their order. A retry is `ROUND.EXPIRY.SIGNATURE`.
_VALUES = "values"
_APPROVAL = "approval"
MIDWAY = "midway."
"""Starts the retry of a call that is running. The rest is the ticket under which it is parked."""

_HOW_TO_ANSWER = f"Send the same body again, with `retry` in the header {RETRY} and the answers in {ANSWERS}."


class Asking:
    """The questions of one request.

    A retry is signed over the caller, the capability, the body and its expiry. A retry for approval is also
    signed over the values that were answered before it, since they are among the arguments that it shows.
    """

    def __init__(self, secret: bytes, caller: Caller, kind: Kind, name: str, body: bytes) -> None:
        self._secret = secret
        self._name = name
        self._call = ["rest", caller.name, kind, name, hashlib.sha256(body).hexdigest()]
        self._answered_round: str | None = None
        self._values: dict[str, Any] = {}
        self._is_approved = False

    def resume(self, retry: str | None, answers_text: str | None, limits: Limits) -> None:
        """Take the answers that came with a retry, if this request is one.

        Raises:
            Failure: The answers are malformed, or the retry is not for this call or has expired.
        """
        if retry is None and answers_text is None:
            return
        answers = read_answers(answers_text, limits)
        self._is_approved = answers.pop(APPROVE, None) is True
        self._values = answers
        round_name, _, rest = (retry or "").partition(".")
        expiry, _, _ = rest.partition(".")
        if not hmac.compare_digest(self._retry(round_name, expiry).encode(), (retry or "").encode()):
            message = (
                f"The header {RETRY} is not one that this caller was given for this call, so nothing ran."
            )
            raise Failure(message, "invalid_argument")
        if int(expiry) < time.time():
            message = f"The answers came after over {RETRY_SECONDS} s, so nothing ran. Make the call again."
            raise Failure(message, "invalid_argument")
        self._answered_round = round_name

    async def ask(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        """`Channel.ask`.

        Raises:
            Deferred: There are no answers yet. It holds the document that asks.
        """
        is_approval = questions[0].key == APPROVE
        if is_approval and self._answered_round == _APPROVAL:
            return {APPROVE: self._is_approved}
        if not is_approval and self._answered_round:
            return self._values
        if is_approval:
            failure = Failure(f"{self._name} needs approval. {_HOW_TO_ANSWER}", "permission_denied")
        else:
            failure = Failure(f"{self._name} has questions. {_HOW_TO_ANSWER}", "invalid_argument")
        expiry = str(int(time.time()) + RETRY_SECONDS)
        retry = self._retry(_APPROVAL if is_approval else _VALUES, expiry)
        asked = [question._asdict() for question in questions]
        raise Deferred(error_json(failure) | {"questions": asked, "retry": retry})

    def _retry(self, round_name: str, expiry: str) -> str:
        shown_values = self._values if round_name == _APPROVAL else None
        signed = json.dumps([*self._call, round_name, expiry, shown_values], sort_keys=True)
        return f"{round_name}.{expiry}.{hmac.digest(self._secret, signed.encode(), 'sha256').hex()}"


def read_answers(text: str | None, limits: Limits) -> dict[str, Any]:
    """The answers in a retry's header.

    Raises:
        Failure: They are no JSON object.
    """
    answers = parse_json(text or "{}", limits)
    if not isinstance(answers, dict):
        raise Failure(f"The header {ANSWERS} must be a JSON object, keyed by question.", "invalid_argument")
    return answers


def read_fields(text: str | None, limits: Limits) -> dict[str, dict[str, Any] | None]:
    """The answers to a running call's forms.

    Raises:
        Failure: One is neither an object nor null.
    """
    answers = read_answers(text, limits)
    if not all(fields is None or isinstance(fields, dict) for fields in answers.values()):
        message = (
            f"In the header {ANSWERS}, give each form's key an object of its fields, or null to decline."
        )
        raise Failure(message, "invalid_argument")
    return answers


def forms_document(parked: Parked) -> dict[str, Any]:
    """The document with which a running call asks."""
    failure = Failure(f"The call is running, and waits for answers. {_HOW_TO_ANSWER}", "invalid_argument")
    forms = [form._asdict() for form in parked.forms]
    return error_json(failure) | {"forms": forms, "retry": MIDWAY + parked.ticket}
