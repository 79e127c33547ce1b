"""Turns one tool's typed requests into arguments, and its replies into typed responses."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import DecodeError

from manydoor import Failure, Reply, Spec
from manydoor.doors import Limits, Tally
from manydoor_grpc._layout import add_tool
from manydoor_grpc._messages import fields_beside_result, malformed
from manydoor_grpc._names import package_of
from manydoor_grpc._pieces import PIECE_BYTES, count_messages, pieces_of
from manydoor_grpc._proto_file import SERVICE_NAME, ProtoFile
from manydoor_grpc._shapes import MISFIT, STALE_CLIENT_HINT, read_json_field, request_tally

_ITEMS_IN_A_PART = 50_000


class Codec:
    """The messages of one tool. Making it raises `Failure` if the tool can have no typed method."""

    def __init__(self, spec: Spec, limits: Limits) -> None:
        self.spec = spec
        self._limits = limits
        file = ProtoFile(package_of(spec.plugin))
        self._request, self._response = add_tool(file, spec, limits)
        [method] = file.built.services_by_name[SERVICE_NAME].methods
        self.request_class: Any = message_factory.GetMessageClass(method.input_type)
        self.response_class: Any = message_factory.GetMessageClass(method.output_type)
        self._has_typed_result = "result" in method.output_type.fields_by_name

    def decode(self, raw: bytes) -> tuple[dict[str, Any], bool]:
        """Return the arguments, and whether the caller accepts JSON for a result that does not fit.

        Raises:
            Failure: The request is malformed, too large, or made for other parameters than the tool has.
        """
        tally = Tally(self._limits) if len(raw) > PIECE_BYTES else None
        request_tally.set(tally)
        try:
            request = self._parse_in_pieces(raw, tally) if tally else self._parse(self.request_class, raw)
        except (DecodeError, LookupError):
            raise malformed(self.request_class) from None
        more = read_json_field("more_json", request.more_json, self._limits) if request.more_json else {}
        if not isinstance(more, dict):
            raise Failure("more_json must be a JSON object, keyed by name.", "invalid_argument")
        return self._request.read(request) | more, request.accept_json

    def encode(self, reply: Reply, accept_json: bool) -> bytes:
        """Return the response, with the result in its typed field if it has one, or else as JSON text.

        Raises:
            Failure: The typed field cannot hold the result, and the caller does not accept JSON.
        """
        beside = fields_beside_result(reply)
        if self._has_typed_result:
            try:
                parts = _parts_of(reply.value)
                return b"".join([self._serialize(next(parts), **beside), *map(self._serialize, parts)])
            except MISFIT:
                if not accept_json:  # A client that did not ask would read the empty `result` as zero.
                    raise Failure(
                        f"{self.spec.name} ran, but its typed field cannot hold the result. Set accept_json "
                        "to get such a result, as with an integer past int64, in result_json.",
                        "too_large",
                    ) from None
        return bytes(self.response_class(result_json=reply.json, **beside).SerializeToString())

    def _parse(self, message_class: Any, raw: bytes) -> Any:
        """Read a message.

        Raises:
            Failure: It has a field that its class does not.
            DecodeError: It is malformed.
        """
        message = message_class.FromString(raw)  # Methods are called on the class, as a field could hide one.
        size = message_class.ByteSize(message)
        message_class.DiscardUnknownFields(message)
        if message_class.ByteSize(message) != size:
            problem = f"The request sets a field that {self.spec.name} does not have, or whose type changed."
            raise Failure(f"{problem} {STALE_CLIENT_HINT}", "invalid_argument")
        return message

    def _parse_in_pieces(self, raw: bytes, tally: Tally) -> Any:
        count_messages(self.request_class.DESCRIPTOR, memoryview(raw), tally)
        request = self.request_class()
        for part, piece in pieces_of(request, memoryview(raw)):
            self._parse(type(part), piece)
            type(part).MergeFromString(part, piece)
        return request

    def _serialize(self, value: Any, /, **beside: Any) -> bytes:
        response = self.response_class(**self._response.write({"result": value}), **beside)
        return bytes(response.SerializeToString())


def _parts_of(value: Any) -> Iterator[Any]:
    """A long list or map is written as a run of responses, which protobuf's rules merge into one."""
    if not isinstance(value, (list, dict)) or len(value) <= _ITEMS_IN_A_PART:
        yield value
        return
    items = iter(value.items() if isinstance(value, dict) else value)
    while part := type(value)(islice(items, _ITEMS_IN_A_PART)):
        yield part
