"""One call from the client's side: its request, its events, its questions and its reply."""

import json
import logging
from collections.abc import Mapping
from inspect import isawaitable
from typing import Any

from manydoor import Channel, Client, Reply, Spec, Task
from manydoor.doors import APPROVE, Form, Kind, Question, exact_json
from manydoor_rest._link import Link
from manydoor_rest._reading import Json, Reader, expecting_the_door
from manydoor_rest._wire import (
    ANSWERS,
    ASK,
    AT_END,
    BATCHES,
    DETACH,
    FORM,
    ITEMS,
    JSON,
    NDJSON,
    ONLY_BEFORE,
    RETRY,
    TIMEOUT,
)

_TRACE_HEADERS = ("traceparent", "tracestate", "baggage")
_RESULT_START = '{"result":'
_ITEMS_START = '{"items":'
_ROUNDS = 2  # Before a call runs, a server may ask for its values and then for approval.
_SECONDS_PAST_TIMEOUT = 2  # The server applies the timeout, and its own answer says more.
_LONGEST_TIMEOUT = 1e9  # A socket takes no larger one.


class RemoteCall:
    """Makes one call by a POST to `path` on the server at `link`."""

    def __init__(self, link: Link, client: Client, kind: Kind, path: str, channel: Channel) -> None:
        self._link = link
        self._client = client
        self._kind: Kind = kind
        self._path = path
        self._channel = channel

    async def run(
        self, arguments: Mapping[str, Any], approve_all: bool, credentials: Mapping[str, str] = {}
    ) -> Reply:
        """Make the call. It is sent again only when the server says that it awaits answers.

        Raises:
            Failure: The call failed, or the server was not reached or was lost.
        """
        channel = self._channel
        body = exact_json(arguments)
        headers = {**credentials, **self._headers()}
        if approve_all or channel.ask or channel.elicit:
            headers[ASK] = "true" if channel.elicit else ONLY_BEFORE
        answers: Json = {}
        rounds_left = _ROUNDS if ASK in headers else 0
        while True:
            reader, outcome = await self._exchange(headers, body)
            with expecting_the_door(self._link.url):
                if "result" in outcome:
                    return self._reply(outcome, reader.text)
                if "task" in outcome:
                    task = Task.from_json(outcome["task"])
                    return Reply(Spec("tool", task.tool, task=True), None, None, False, 0, task=task)
                failure = reader.failure_in(outcome)
                forms = [Form(*_parts_of(asked)) for asked in outcome.get("forms", ())]
                questions = [Question(*_parts_of(asked)) for asked in outcome.get("questions", ())]
                headers[RETRY] = _header_value(outcome.get("retry"))
            if forms and channel.elicit:
                headers[ANSWERS] = json.dumps({form.key: await channel.elicit(form) for form in forms})
            elif questions and rounds_left:
                rounds_left -= 1
                answers |= await self._answers_to(questions, approve_all)
                headers[ANSWERS] = json.dumps(answers)
            else:
                raise failure

    def _headers(self) -> dict[str, str]:
        channel = self._channel
        headers = {"content-type": JSON, "accept": NDJSON, FORM: "true"}
        headers[ITEMS] = BATCHES if channel.items else AT_END
        if channel.detach:
            headers[DETACH] = "true"
        if channel.timeout is not None:
            headers[TIMEOUT] = str(min(channel.timeout, _LONGEST_TIMEOUT))
        trace = channel.trace or {}
        return headers | {name: _header_value(trace[name]) for name in _TRACE_HEADERS if name in trace}

    async def _exchange(self, headers: Mapping[str, str], body: bytes) -> tuple[Reader, Json]:
        """Send one request, pass its events on, and return its outcome."""
        timeout = self._channel.timeout
        seconds = None if timeout is None else min(max(timeout, 0), _LONGEST_TIMEOUT) + _SECONDS_PAST_TIMEOUT
        reader = Reader(self._link, self._path, headers, body, seconds)
        try:
            while True:
                document = await self._client.in_thread(reader.next_document)
                if document.keys() & {"result", "task", "error"}:
                    return reader, document
                if "items" in document and self._channel.items:
                    with expecting_the_door(self._link.url):
                        items = self._reply(document["items"], reader.text.removeprefix(_ITEMS_START))
                    await self._channel.items(items)
                else:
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
            streams=form.get("streams", False),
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


def _parts_of(asked: Json) -> tuple[str, str, Json]:
    return asked["key"], asked["message"], asked["schema"]
