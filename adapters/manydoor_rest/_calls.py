"""The requests that run a function: a tool's call, a prompt and a resource's read. Also those on a task."""

import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request

from manydoor import Caller, Channel, Deferred, Failure, Gateway, Reply, Spec, parse_json
from manydoor.access import Guard
from manydoor.doors import STATUS, CredentialSource, Kind, Parked, Parking, Workload, item_lines, reply_json
from manydoor.http import WhileConnected, credentials_of, headers_of, read_body
from manydoor_rest._asking import MIDWAY, Asking, forms_document, read_fields
from manydoor_rest._credentials import OwnClientsCredentials
from manydoor_rest._responses import Responder, to_line
from manydoor_rest._tasks import act_on_task
from manydoor_rest._wire import (
    ANSWERS,
    ASK,
    AT_END,
    BATCHES,
    DETACH,
    EACH,
    FORM,
    ITEMS,
    JSON,
    ONLY_BEFORE,
    READ_RESOURCE,
    RETRY,
    TIMEOUT,
)

_OPTIONS = {
    name.encode() for name in (ASK, ANSWERS, RETRY, TIMEOUT, FORM, DETACH, ITEMS, "origin", "traceparent")
}
_ROUTES = {"tool": "/v1/tools/{name}", "prompt": "/v1/prompts/{name}", "resource": READ_RESOURCE}
_ACCEPTED = 202
_NO_QUERY = "A call takes no query, so nothing ran. Send the arguments as a JSON object in the body."


class Calls:
    """Passes calls to the gateway. The guard's secret signs the retries of those that ask questions."""

    def __init__(self, gateway: Gateway, guard: Guard) -> None:
        self._gateway = gateway
        self._limits = gateway.app.config.limits
        self._guard = guard
        self._parking = Parking()

    async def answer(
        self, kind: Kind, name: str, request: Request, caller: Caller, responder: Responder
    ) -> tuple[bytes, int]:
        """Make the call, and send its events. Returns its result or its questions, with the status.

        Raises:
            Failure: The request is wrong, or the call failed.
            ClientDisconnect: The client left, and the call was cancelled.
        """
        options = _options_of(request)
        trace = request.headers if "traceparent" in options else None
        credentials: CredentialSource = credentials_of(request, self._guard)
        if FORM in options:
            credentials = OwnClientsCredentials(credentials)
        channel = Channel(
            caller,
            trace=trace,
            span_attributes=partial(_attributes, request, kind),
            credentials=credentials,
        )
        with Workload(self._limits) as workload:
            try:
                _check_request(request, options)
                body = await read_body(request, self._limits)
                arguments = await workload.read(body, parse_json, self._limits) if body else {}
                if kind == "resource":
                    name, arguments = _uri_in(arguments), {}
                if options or responder.streams:
                    channel = _with_options(channel, options, responder)
                if _asks(options) and not options.get(RETRY, "").startswith(MIDWAY):
                    asking = await workload.run(
                        len(body), Asking, self._guard.secret, caller, kind, name, body
                    )
                    asking.resume(options.get(RETRY), options.get(ANSWERS), self._limits)
                    channel = channel._replace(ask=asking.ask)
            except Failure as failure:
                self._gateway.record_refusal(kind, name, failure, channel)
                raise
            call = partial(self._gateway.request, kind, name, arguments)
            return await self._outcome(call, channel, request, options, workload)

    async def answer_on_task(
        self, id: str, action: str, request: Request, caller: Caller, responder: Responder
    ) -> tuple[bytes, int]:
        """Wait for a task, answer it or cancel it. Returns and raises as `answer` does."""
        options = _options_of(request)
        _check_request(request, options)
        with Workload(self._limits) as workload:
            body = await read_body(request, self._limits)
            if action == "wait":
                channel = _with_options(Channel(caller), options, responder)
                return await self._outcome(
                    partial(self._gateway.tasks.wait, id), channel, request, options, workload
                )
            document = await workload.read(body, parse_json, self._limits) if body else {}
            task = await self._gateway.app.in_thread(act_on_task, self._gateway, id, action, document, caller)
            return to_line(task), 200

    async def _outcome(
        self,
        call: Callable[[Channel], Awaitable[Reply]],
        channel: Channel,
        request: Request,
        options: dict[str, str],
        workload: Workload,
    ) -> tuple[bytes, int]:
        outcome: Reply | Parked
        try:
            with WhileConnected(request):
                if not (options and _asks(options)) or options.get(ASK) == ONLY_BEFORE:
                    outcome = await call(channel)
                elif (retry := options.get(RETRY, "")).startswith(MIDWAY):
                    answers = read_fields(options.get(ANSWERS), self._limits)
                    outcome = await self._parking.resume(retry.removeprefix(MIDWAY), answers, channel)
                else:
                    outcome = await self._parking.run(call, channel)
        except Deferred as deferred:
            (questions,) = deferred.args
            return to_line(questions), STATUS[questions["error"]["code"]].http
        if isinstance(outcome, Parked):
            return to_line(forms_document(outcome)), STATUS["invalid_argument"].http
        line = await workload.write(outcome, _result_line, _is_true(options, FORM))
        return line, _ACCEPTED if outcome.task else 200


def _options_of(request: Request) -> dict[str, str]:
    """The headers that change a call. Most calls have none."""
    headers = headers_of(request.scope)
    return {name.decode(): headers[name].decode(errors="replace") for name in _OPTIONS.intersection(headers)}


def _is_true(options: dict[str, str], name: str) -> bool:
    return options.get(name, "").lower() == "true"


def _asks(options: dict[str, str]) -> bool:
    """Whether the client can answer questions."""
    return RETRY in options or ANSWERS in options or options.get(ASK, "").lower() in ("true", ONLY_BEFORE)


def _with_options(channel: Channel, options: dict[str, str], responder: Responder) -> Channel:
    """Apply the headers that shape a call.

    Raises:
        Failure: One has a wrong value.
    """
    timeout = _seconds(options[TIMEOUT]) if TIMEOUT in options else None
    channel = channel._replace(timeout=timeout, detach=_is_true(options, DETACH))
    form_of_items = options.get(ITEMS, EACH).lower()
    if form_of_items not in (EACH, BATCHES, AT_END):
        raise Failure(f"The header {ITEMS} must be {EACH}, {BATCHES} or {AT_END}.", "invalid_argument")
    if not responder.streams:
        return channel

    async def send_items(reply: Reply) -> None:
        await responder.send_lines(item_lines(reply) if form_of_items == EACH else _batch_line(reply))

    items = None if form_of_items == AT_END else send_items
    return channel._replace(progress=responder.progress, log=responder.log, items=items)


def _check_request(request: Request, options: dict[str, str]) -> None:
    """Refuse a POST that cannot mean what it seems to.

    Raises:
        Failure: It has a query, or comes from a web page that did not ask first.
    """
    if "origin" in options:
        _check_was_preflighted(request)
    if request.scope["query_string"]:  # Passing over `?dry_run=true` would do harm.
        raise Failure(_NO_QUERY, "invalid_argument")


def _check_was_preflighted(request: Request) -> None:
    """Refuse what a browser sends without asking first, since the Origin check passes any port of loopback.

    Raises:
        Failure: The request is such a one.
    """
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != JSON:
        raise Failure(f"A call from a web page needs the header `content-type: {JSON}`.", "permission_denied")


def _uri_in(body: Any) -> str:
    match body:
        case {"uri": str(uri), **others} if not others:
            return uri
    raise Failure('To read a resource, send {"uri": URI}.', "invalid_argument")


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise Failure(f"The header {TIMEOUT} must be a number of seconds above 0.", "invalid_argument")
    return seconds


def _result_line(reply: Reply, with_form: bool) -> bytes:
    text = reply_json(reply, form=_form_of(reply)) if with_form else reply_json(reply)
    return f"{text}\n".encode()


def _batch_line(reply: Reply) -> bytes:
    return f'{{"items":{reply_json(reply, form=_form_of(reply))}}}\n'.encode()


def _form_of(reply: Reply) -> dict[str, Any]:
    """What a client must know to show or save a result, and cannot tell from its JSON."""
    return {
        "name": reply.spec.name,
        "mime_type": reply.mime_type,
        "is_content": reply.is_content,
        "is_base64": "contentEncoding" in (reply.spec.output_schema or ()),
        "streams": reply.spec.streams,
    }


def _attributes(request: Request, kind: Kind, spec: Spec | None, outcome: str | None) -> dict[str, str]:
    """Describe a request by OpenTelemetry's conventions for HTTP, as `Channel.span_attributes` does."""
    return {"http.request.method": "POST", "http.route": _ROUTES[kind], "url.scheme": request.scope["scheme"]}
