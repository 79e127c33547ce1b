"""The `grpc` client of `manydoor.testing`."""

import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import grpc
from google.protobuf import json_format, message_factory
from google.rpc import error_details_pb2, status_pb2

from manydoor import Failure
from manydoor.doors import STATUS, Form, Kind
from manydoor.testing import Answer, Stage
from manydoor_grpc import manydoor_v1_pb2 as v1

_SERVICE = v1.DESCRIPTOR.services_by_name["Capabilities"]


class Client:
    """Speaks to `manydoor.v1.Capabilities` at `address`, without TLS. Close its `channel`."""

    def __init__(self, address: str, token: str = "", metadata: Mapping[str, str] = {}) -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(address, options)
        self.metadata = (("authorization", f"Bearer {token}"), *metadata.items())

    def rpc(self, method: str, /, **fields: Any) -> Any:
        """Call any unary method with a request of these fields, and return its response.

        Raises:
            Failure: The call failed.
        """
        call, request = self._prepare(method, fields, self.channel.unary_unary)
        with _translating_errors():
            return call(request, metadata=self.metadata)

    def events(self, method: str, /, **fields: Any) -> Generator[Any, None, None]:
        """Like `rpc`, for a method that returns a stream. Closing the iterator cancels the call."""
        call, request = self._prepare(method, fields, self.channel.unary_stream)
        responses = call(request, metadata=self.metadata)
        try:
            with _translating_errors():
                yield from responses
        finally:
            responses.cancel()

    def stream(self, name: str, arguments: Mapping[str, Any], on_item: Callable[[Any], None]) -> None:
        """Call `StreamTool` for a tool's items. Raises `Failure` if that fails."""
        request = {"name": name, "arguments_json": json.dumps(arguments), "stream_items": True}
        with closing(self.events("StreamTool", **request)) as events:
            for event in events:
                if event.HasField("items"):
                    for item in json.loads(event.items.result_json):
                        on_item(item)
                elif event.HasField("result") and event.result.result_json != "[]":
                    on_item(json.loads(event.result.result_json))

    def submit(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Call `SubmitTask`, and return the task's id."""
        return str(self.rpc("SubmitTask", name=name, arguments_json=json.dumps(arguments)).id)

    def task(self, id: str) -> tuple[bool, Sequence[Form]]:
        """Call `GetTask`."""
        task = self.rpc("GetTask", id=id)
        return bool(task.expires), [
            Form(form.key, form.message, json.loads(form.schema_json)) for form in task.questions
        ]

    def result(self, id: str) -> Answer:
        """Call `WaitTask`."""
        *_, last = self.events("WaitTask", id=id)
        return _answer_in(last.result)

    def answer(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """Call `AnswerTask`."""
        self.rpc("AnswerTask", id=id, key=key, fields_json=json.dumps(fields))

    def cancel(self, id: str) -> None:
        """Call `CancelTask`."""
        self.rpc("CancelTask", id=id)

    def _prepare(self, method: str, fields: dict[str, Any], make_call: Callable[..., Any]) -> tuple[Any, Any]:
        descriptor = _SERVICE.methods_by_name[method]
        request_class = message_factory.GetMessageClass(descriptor.input_type)
        response_class = message_factory.GetMessageClass(descriptor.output_type)
        path = f"/{_SERVICE.full_name}/{method}"
        return make_call(path, request_class.SerializeToString, response_class.FromString), request_class(
            **fields
        )

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """The specs of one kind from every page, as JSON. Raises `Failure` if the server refuses."""
        entries = []
        token = ""
        while True:
            page = self.rpc(f"List{kind.title()}s", page_token=token)
            entries += [_spec_json(entry) for entry in getattr(page, f"{kind}s")]
            token = page.next_page_token
            if not token:
                return entries

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, read a resource or get a prompt. Raises `Failure` if that fails."""
        if kind == "resource":
            reply = self.rpc("ReadResource", uri=name)
        else:
            method = "CallTool" if kind == "tool" else "GetPrompt"
            reply = self.rpc(method, name=name, arguments_json=json.dumps(arguments))
        return _answer_in(reply)


def _answer_in(response: Any) -> Answer:
    beside = json.loads(getattr(response, "content_json", "") or "[]")
    return Answer(json.loads(response.result_json), response.untrusted, response.redacted, tuple(beside))


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        failure = failure_of(error)
        raise failure from error


@contextmanager
def connect(stage: Stage) -> Iterator[Client]:
    """Serve the stage's project on a free port for the block, and yield a client. Fails as `stage.serve`."""
    with stage.serve("grpc=127.0.0.1:0") as server:
        client = Client(server.addresses["grpc"], server.token, stage.credential_headers)
        with client.channel:
            yield client


def failure_of(error: Any) -> Failure:
    """What a failed call means. One that gRPC itself ended has only its status to go by."""
    if trailer := dict(error.trailing_metadata() or ()).get("grpc-status-details-bin"):
        status = status_pb2.Status.FromString(trailer)
        reason = error_details_pb2.ErrorInfo.FromString(status.details[0].value).reason
        return Failure(status.message, reason.lower())
    codes = (code for code, statuses in STATUS.items() if statuses.grpc == error.code().name)
    return Failure(error.details(), next(codes, "internal"))


def _spec_json(entry: Any) -> dict[str, Any]:
    fields = json_format.MessageToDict(entry, preserving_proto_field_name=True)
    spec = {"description": ""}  # Protobuf leaves an empty string out.
    for name, value in fields.items():
        if name.endswith("_json"):
            spec[name.removesuffix("_json")] = json.loads(value)
        else:
            spec[name] = value
    return spec
