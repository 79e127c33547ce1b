"""The services `manydoor.tools.<plugin>.Tools`. Each method is built when it is first called."""

from typing import Any

from google.protobuf import descriptor_pool, message_factory

from manydoor import Channel, Failure, Gateway, Reply, Spec
from manydoor.doors import Limits, Unknown
from manydoor_grpc._calls import Context
from manydoor_grpc._generic import about_result, parse
from manydoor_grpc._layout import Layout
from manydoor_grpc._names import method_of, tool_of
from manydoor_grpc._shapes import MISFIT, STALE, json_text


class Codec:
    """Turns one tool's requests into arguments, and its replies into responses."""

    def __init__(self, spec: Spec, limits: Limits) -> None:
        self.spec = spec
        layout, pool = Layout(spec.plugin, limits), descriptor_pool.DescriptorPool()
        self._request, self._response = layout.add(spec)
        method = pool.AddSerializedFile(layout.file.SerializeToString()).services_by_name["Tools"].methods[0]
        self.request_class: Any = message_factory.GetMessageClass(method.input_type)
        self.response_class: Any = message_factory.GetMessageClass(method.output_type)
        self._typed = "result" in method.output_type.fields_by_name
        self._more: Any = json_text("more_json", limits).read

    def decode(self, raw: bytes) -> tuple[dict[str, Any], bool]:
        """Return the arguments, and whether the caller accepts JSON for a result that does not fit."""
        kind, request = self.request_class, parse(self.request_class, raw)
        size = kind.ByteSize(request)
        kind.DiscardUnknownFields(request)
        if kind.ByteSize(request) != size:
            problem = f"The request sets a field that {self.spec.name} does not have, or whose type changed."
            raise Failure(f"{problem} {STALE}", "invalid_argument")
        more = self._more(request.more_json) if request.more_json else {}
        if not isinstance(more, dict):
            raise Failure("more_json must be a JSON object, keyed by name.", "invalid_argument")
        return self._request.read(request) | more, request.accept_json

    def encode(self, reply: Reply, accept_json: bool) -> bytes:
        if self._typed:
            try:
                fields = self._response.write({"result": reply.value})
                return bytes(self.response_class(**fields, **about_result(reply)).SerializeToString())
            except MISFIT:
                if not accept_json:  # A client that did not ask would read the empty `result` as zero.
                    problem = f"{self.spec.name} ran, but its typed field cannot hold the result"
                    mend = (
                        "Set accept_json to get such a result, as with an integer past int64, in result_json."
                    )
                    raise Failure(f"{problem}. {mend}", "too_large") from None
        response = self.response_class(result_json=reply.json, **about_result(reply))
        return bytes(response.SerializeToString())


class Typed:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._codecs: dict[tuple[str, str], Codec] = {}

    def forget(self) -> None:
        self._codecs = {}

    async def call(self, plugin: str, method: str, raw: bytes, channel: Channel, _: Context) -> bytes:
        """Serve one typed call.

        Raises:
            Failure: The call failed, or its request does not fit the tool as that is now.
        """
        gateway = self._gateway
        codecs = self._codecs  # If the tools change meanwhile, what is built here is forgotten too.
        codec = codecs.get((plugin, method))
        if codec is None:
            codec = codecs[plugin, method] = await self._build(plugin, method, channel)
        try:
            arguments, accept_json = codec.decode(raw)
        except Failure as failure:
            await self._allowed_spec(
                codec.spec.name, channel
            )  # A refused caller learns nothing of the fields.
            gateway.record_refusal("tool", codec.spec.name, failure, channel)
            raise
        return codec.encode(await gateway.request("tool", codec.spec.name, arguments, channel), accept_json)

    async def _build(self, plugin: str, method: str, channel: Channel) -> Codec:
        app = self._gateway.app
        name = tool_of(plugin, method)
        if "__" in method:  # The method's name ends in a hash, which only the list can undo.
            for spec in await app.in_thread(self._gateway.specs, "tool", channel.caller):
                if (spec.plugin, method_of(spec.name)) == (plugin, method):
                    name = spec.name
        if method_of(name) != method:
            raise Unknown(f"There is no method called {method}. {STALE}")
        return await app.in_thread(Codec, await self._allowed_spec(name, channel), app.config.limits)

    async def _allowed_spec(self, name: str, channel: Channel) -> Spec:
        try:
            return await self._gateway.app.in_thread(self._gateway.spec, "tool", name, channel.caller)
        except Failure as failure:
            self._gateway.record_refusal("tool", name, failure, channel)
            raise
