"""One call from the client's side: its request, its events, its questions and its reply."""

import json
import logging
from collections.abc import Mapping
from inspect import isawaitable
from typing import Any

from manydoor import Channel, Client, Failure, Reply, Spec
from manydoor.doors import APPROVE, Kind, Question
from manydoor_rest._link import Link, path_of
from manydoor_rest._reading import Json, Reader, expecting_the_door
from manydoor_rest._wire import ANSWERS, ASK, FORM, JSON, NDJSON, READ_RESOURCE, RETRY, TIMEOUT

_TRACE_HEADERS = ("traceparent", "tracestate", "baggage")
_RESULT_START = '{"result":'
_ROUNDS = 3  # The call, its retry with the values, and its retry with the approval.
_SECONDS_PAST_TIMEOUT = 2  # The server applies the timeout, and its own answer says more.
_LONGEST_TIMEOUT = 1e9  # A socket takes no larger one.

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class RemoteCall:
    """Makes one call on the server at `link`."""

    def __init__(self, link: Link, client: Client, kind: Kind, name: str, channel: Channel) -> None:
        self._link = link
        self._client = client
        self._kind: Kind = kind
        self._name = name
        self._channel = channel

    async def run(self, arguments: Mapping[str, Any], approve_all: bool) -> Reply:
        """Make the call. It is sent again only when the server says that it awaits answers.

        Raises:
            Failure: The call failed, or the server was not reached or was lost.
        """
        body = _body_of({"uri": self._name} if self._kind == "resource" else arguments)
        headers = self._headers()
        can_answer = approve_all or self._channel.ask is not None
        if can_answer:
            headers[ASK] = "true"
        answers: Json = {}
        for _ in range(_ROUNDS):
            reader, outcome = await self._exchange(headers, body)
            with expecting_the_door(self._link.url):
                if "result" in outcome:
                    return self._reply(outcome, reader.text)
                failure = reader.failure_in(outcome)
                if not (can_answer and "questions" in outcome):
                    break
                questions = [
                    Question(asked["key"], asked["message"], asked["schema"])
                    for asked in outcome["questions"]
                ]
                headers[RETRY] = _header_value(outcome["retry"])
            answers |= await self._answers_to(questions, approve_all)
            headers[ANSWERS] = json.dumps(answers)
        raise failure

    def _headers(self) -> dict[str, str]:
        channel = self._channel
        headers = {"content-type": JSON, "accept": NDJSON, FORM: "true"}
        if channel.timeout is not None:
            headers[TIMEOUT] = str(min(channel.timeout, _LONGEST_TIMEOUT))
        trace = channel.trace or {}
        return headers | {name: _header_value(trace[name]) for name in _TRACE_HEADERS if name in trace}

    async def _exchange(self, headers: Mapping[str, str], body: bytes) -> tuple[Reader, Json]:
        """Send one request, pass its events on, and return its outcome."""
        timeout = self._channel.timeout
        seconds = None if timeout is None else min(max(timeout, 0), _LONGEST_TIMEOUT) + _SECONDS_PAST_TIMEOUT
        path = READ_RESOURCE if self._kind == "resource" else path_of(f"{self._kind}s", self._name)
        reader = Reader(self._link, path, headers, body, seconds)
        try:
            while True:
                document = await self._client.in_thread(reader.next_document)
                if "result" in document or "error" in document:
                    return reader, document
                await self._pass_on(document)
        finally:
            reader.abandon()

    async def _pass_on(self, event: Json) -> None:
        """Give an event to the channel. One of a kind that a later release sends is skipped."""
        channel = self._channel
        passed = None
        match event:
            case {"progress": {"done": float(done), "total": total, "message": message}} if channel.progress:
                passed = channel.progress(done, total, message)
            case {"log": {"level": "debug" | "info" | "warning" | "error" as level, "message": message}}:
                if channel.log:
                    passed = channel.log(level, message)
                else:
                    logging.getLogger("manydoor").log(getattr(logging, level.upper()), "%s", message)
        if isawaitable(passed):
            await passed

    async def _answers_to(self, questions: list[Question], approve_all: bool) -> Mapping[str, Any]:
        keys = [question.key for question in questions]
        if approve_all and keys == [APPROVE]:
            return {APPROVE: True}
        answers = await self._channel.ask(questions) if self._channel.ask else {}
        return {key: answers[key] for key in keys if key in answers}

    def _reply(self, outcome: Json, text: str) -> Reply:
        form = outcome["form"]
        spec = Spec(
            self._kind,
            form["name"],
            output_schema={"type": "string", "contentEncoding": "base64"} if form["is_base64"] else None,
            mime_type=form["mime_type"],
            untrusted=outcome.get("untrusted", False),
        )
        # The server's own text is kept, so that a number is spelled as it would be there.
        _, end = json.JSONDecoder().raw_decode(text, len(_RESULT_START))
        encoded = text[len(_RESULT_START) : end]
        content = tuple(outcome.get("content", ()))
        return Reply(
            spec, outcome["result"], encoded, form["is_content"], outcome.get("redacted", 0), content
        )


def _header_value(value: object) -> str:
    return " ".join(str(value).split()).encode("ascii", "replace").decode()


def _body_of(arguments: Any) -> bytes:
    """Arguments as JSON. Half a surrogate pair becomes its escape, for the server to judge.

    Raises:
        Failure: They are not JSON data.
    """
    try:
        return _json_text(arguments).encode(errors="backslashreplace")
    except RecursionError:
        raise Failure("The request nests too deep. Flatten it.", "too_large") from None
    except (TypeError, ValueError) as error:
        raise Failure(f"The arguments must be JSON data: {error}.", "invalid_argument") from None


def _json_text(value: Any) -> str:
    """Like `json.dumps`, but a number that `parse_json` rounded keeps its digits, so that none is lost."""
    if isinstance(value, Mapping):
        members = [f"{_encode(str(key))}:{_json_text(member)}" for key, member in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_json_text, value)) + "]"
    if isinstance(value, float) and hasattr(value, "literal"):
        return str(value.literal)
    return _encode(value)
