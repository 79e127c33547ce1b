"""The `grpc` client of `manydoor.testing`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf import json_format, message_factory
from google.rpc import error_details_pb2, status_pb2

from manydoor import Failure
from manydoor.doors import STATUS, Kind
from manydoor.testing import Answer, Stage
from manydoor_grpc import manydoor_v1_pb2 as v1

_SERVICE = v1.DESCRIPTOR.services_by_name["Capabilities"]


class Client:
    """Speaks to `manydoor.v1.Capabilities` at `address`, without TLS. Close its `channel`."""

    def __init__(self, address: str, token: str = "") -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(address, options)
        self.metadata = (("authorization", f"Bearer {token}"),)

    def rpc(self, method: str, /, **fields: Any) -> Any:
        """Call any unary method with a request of these fields, and return its response.

        Raises:
            Failure: The call failed.
        """
        descriptor = _SERVICE.methods_by_name[method]
        request_class = message_factory.GetMessageClass(descriptor.input_type)
        response_class = message_factory.GetMessageClass(descriptor.output_type)
        call = self.channel.unary_unary(
            f"/{_SERVICE.full_name}/{method}", request_class.SerializeToString, response_class.FromString
        )
        try:
            return call(request_class(**fields), metadata=self.metadata)
        except grpc.RpcError as error:
            failure = failure_of(error)
            raise failure from error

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
        beside = json.loads(reply.content_json or "[]") if kind == "tool" else []
        return Answer(json.loads(reply.result_json), reply.untrusted, reply.redacted, tuple(beside))


@contextmanager
def connect(stage: Stage) -> Iterator[Client]:
    """Serve the stage's project on a free port for the block, and yield a client. Fails as `stage.serve`."""
    with stage.serve("grpc=127.0.0.1:0") as server:
        client = Client(server.addresses["grpc"], server.token)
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
